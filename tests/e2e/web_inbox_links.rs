//! Inbox links, signing out and marking all read, as calls without a browser.

use noroshi_desktop::Preference;
use noroshi_protocol::UpdateState;
use serde_json::{Value, json};

use crate::support::{Device, Reply, Setup, World, eventually};

on_both_profiles!(
    a_link_works_once_and_its_browser_is_revoked_with_the_parent,
    unused_links_expire_and_are_swept,
    links_and_browsers_are_capped_apart,
    a_browser_that_is_signed_in_keeps_its_device,
    marking_all_read_stops_at_what_was_seen,
);

fn code_in(link: Reply) -> String {
    link.expect(200)["url"].as_str().unwrap().split_once("/inbox#").unwrap().1.into()
}

async fn link(world: &World, device: &Device) -> String {
    code_in(device.call(world, "POST", "/v1/me/inbox-link").await)
}

async fn redeem(world: &World, code: &str, holding: Option<&Device>) -> Reply {
    let request = world.api.anonymous("POST", "/v1/login").json(&json!({ "code": code }));
    Reply::to(holding.iter().fold(request, |request, it| request.bearer_auth(&it.credentials.token))).await
}

async fn browser(world: &World, parent: &Device, holding: Option<&Device>) -> Device {
    world.device_with(redeem(world, &link(world, parent).await, holding).await.expect(200))
}

async fn devices(world: &World) -> Vec<Value> {
    world.api.list("/v1/users/alice/devices", 100).await
}

async fn a_link_works_once_and_its_browser_is_revoked_with_the_parent(setup: Setup) {
    let world = setup.start().await;
    let (laptop, other) = (world.device("alice").await, world.device("alice").await);
    let code = link(&world, &laptop).await;
    Reply::to(world.api.anonymous("GET", "/v1/me").bearer_auth(&code)).await.expect(401);
    let child = world.device_with(redeem(&world, &code, None).await.expect(200));
    redeem(&world, &code, None).await.expect_problem(401, "unauthorized");
    let me = child.call(&world, "GET", "/v1/me").await.expect(200);
    assert_eq!([&me["app"], &me["user"], &me["platform"]], ["test", "alice", "web"]);
    assert_eq!(devices(&world).await[2]["parent"], laptop.credentials.device);
    child.call(&world, "POST", "/v1/me/inbox-link").await.expect_problem(403, "forbidden");

    let (mut page, unused) = (child.websocket().await, link(&world, &laptop).await);
    laptop.call(&world, "DELETE", "/v1/me").await.expect(204);
    assert!(page.next().await.is_err());
    assert!(child.dial(Preference::WebSocket, &[]).await.is_err());
    laptop.call(&world, "DELETE", "/v1/me").await.expect(401);
    redeem(&world, &unused, None).await.expect(401);
    let left = devices(&world).await;
    assert_eq!(left.iter().map(|it| &it["id"]).collect::<Vec<_>>(), [&other.credentials.device]);
}

async fn unused_links_expire_and_are_swept(setup: Setup) {
    let world = setup.start().await;
    let (laptop, _unopened) = (world.device("alice").await, world.login_link("alice").await);
    let kept = browser(&world, &laptop, None).await;
    let from_service = code_in(world.api.send("POST", "/v1/users/alice/inbox-link", json!({})).await);
    world.api.send("POST", "/v1/users/nobody/inbox-link", json!({})).await.expect_problem(404, "not_found");
    let from_device = link(&world, &laptop).await;
    let later = "UPDATE devices SET registered_at = registered_at - 300001";
    world.setup.sql(later, later).await;
    redeem(&world, &from_device, Some(&kept)).await.expect(401);
    redeem(&world, &from_service, None).await.expect(401);
    eventually("the sweep", async || (devices(&world).await.len() == 3).then_some(())).await;
    kept.call(&world, "GET", "/v1/me").await.expect(200);
}

async fn links_and_browsers_are_capped_apart(setup: Setup) {
    let world = setup.start().await;
    let laptop = world.device("alice").await;
    let (mut browsers, mut codes) = (Vec::new(), Vec::new());
    for _ in 0..11 {
        browsers.push(browser(&world, &laptop, None).await);
    }
    for _ in 0..11 {
        codes.push(link(&world, &laptop).await);
    }
    assert_eq!(devices(&world).await.len(), 21);
    browsers[0].call(&world, "GET", "/v1/me").await.expect(401);
    browsers[1].call(&world, "GET", "/v1/me").await.expect(200);
    redeem(&world, &codes[0], None).await.expect(401);
    redeem(&world, &codes[1], None).await.expect(200);
}

async fn a_browser_that_is_signed_in_keeps_its_device(setup: Setup) {
    let world = setup.start().await;
    let (first, second, bob) =
        (world.device("alice").await, world.device("alice").await, world.device("bob").await);
    let page = browser(&world, &first, None).await;
    let code = link(&world, &second).await;
    let again = redeem(&world, &code, Some(&page)).await.expect(200);
    assert_eq!([&again["device"], &again["token"]], [&page.credentials.device, &page.credentials.token]);
    redeem(&world, &code, Some(&page)).await.expect(401);
    assert_eq!(devices(&world).await.len(), 3);
    assert_eq!(browser(&world, &bob, Some(&page)).await.credentials.user, "bob");
    assert_ne!(browser(&world, &first, Some(&second)).await.credentials.device, second.credentials.device);

    second.call(&world, "DELETE", "/v1/me").await.expect(204);
    page.call(&world, "GET", "/v1/me").await.expect(401);
}

async fn marking_all_read_stops_at_what_was_seen(setup: Setup) {
    let world = setup.start().await;
    let (laptop, bob) = (world.device("alice").await, world.device("bob").await);
    let publish = || json!({"to": ["alice", "bob"], "body": "x", "channels": ["desktop"]});
    let mut ids = world.api.publish_all((0..1100).map(|_| publish())).await;
    let read_all = async |body: Value| {
        let request = world.api.anonymous("POST", "/v1/me/inbox/read").bearer_auth(&laptop.credentials.token);
        Reply::to(request.json(&body)).await.expect(204)
    };
    let unseen = ids.pop().unwrap();
    read_all(json!({"through": ids.last()})).await;
    let mut desktop = laptop.websocket().await;
    assert_eq!(desktop.unread, [&*unseen]);
    assert_eq!(bob.websocket().await.replayed.len(), 1100);

    desktop.ack(&[&unseen]).await;
    world.api.status_when(&unseen, |status| status["counts"]["delivered"] == 1).await;
    read_all(json!({})).await;
    // Frames from before the connection may still be on their way to the gateway.
    let update = eventually("the update", async || match desktop.next().await.unwrap() {
        noroshi_protocol::ServerFrame::Update(update) if update.id == unseen => Some(update),
        _ => None,
    });
    assert_eq!(update.await.state, UpdateState::Read);
}
