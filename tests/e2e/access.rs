//! Keys, scopes, tokens, and the walls between apps and between users.

use noroshi_desktop::{LoginError, log_in};
use noroshi_protocol::EventKind;
use serde_json::json;

use crate::support::{Reply, Setup, delivery, eventually};

on_both_profiles!(
    wrong_credentials_are_refused,
    a_key_does_only_what_its_scope_allows,
    a_revoked_key_stops_working_on_every_node,
    apps_cannot_see_or_touch_each_other,
    a_device_token_reaches_only_its_own_inbox,
    a_login_link_works_once_and_expires,
);

async fn wrong_credentials_are_refused(setup: Setup) {
    let world = setup.start().await;
    let (api, token) = (&world.api, world.device("alice").await.credentials.token);
    let request = || api.anonymous("GET", "/v1/users");
    for request in [
        request(),
        request().basic_auth(&api.key, Some("wrong")),
        request().basic_auth("key_\0", Some(&api.secret)),
        request().header("authorization", "Basic !!!"),
        request().bearer_auth(&token),
        api.request("GET", "/v1/me/inbox"),
        api.anonymous("GET", "/v1/me/inbox").bearer_auth(format!("{token}0")),
    ] {
        let reply = Reply::to(request).await;
        assert!(reply.headers.contains_key("www-authenticate"));
        reply.expect_problem(401, "unauthorized");
    }
    Reply::to(api.request("GET", "/v1/users").header("sec-fetch-site", "cross-site"))
        .await
        .expect_problem(403, "forbidden");
    assert!(world.nodes.iter().all(|node| !node.process.output().contains("sec_")));
}

async fn a_key_does_only_what_its_scope_allows(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    for (scope, expected) in
        [("publish", [202, 403, 403, 403]), ("read", [403, 200, 403, 403]), ("admin", [202, 200, 200, 201])]
    {
        let api = world
            .api
            .with_key(&world.api.send("POST", "/v1/keys", json!({ "scope": scope })).await.expect(201));
        let replies = [
            api.send("POST", "/v1/notifications", json!({"to": "alice", "body": "x"})).await,
            api.get("/v1/users/alice").await,
            api.send("PUT", "/v1/users/bob", json!({})).await,
            api.send("POST", "/v1/keys", json!({"scope": "admin"})).await,
        ];
        assert_eq!(replies.map(|reply| reply.status), expected, "{scope}");
    }
    let keys = world.api.list("/v1/keys", 2).await;
    assert_eq!((keys.len(), keys.iter().any(|key| key.get("secret").is_some())), (5, false));
}

async fn a_revoked_key_stops_working_on_every_node(setup: Setup) {
    let mut world = setup.start().await;
    let key = world.api.send("POST", "/v1/keys", json!({"scope": "read"})).await.expect(201);
    let (here, there) = (world.api.with_key(&key), world.another("api").await.with_key(&key));
    here.get("/v1/users").await.expect(200);
    there.get("/v1/users").await.expect(200);
    world.api.delete(&format!("/v1/keys/{}", here.key)).await.expect(204);
    here.get("/v1/users").await.expect(401);
    eventually("the other node to refuse", async || {
        (there.get("/v1/users").await.status == 401).then_some(())
    })
    .await;
}

async fn apps_cannot_see_or_touch_each_other(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let mut desktop = device.websocket().await;
    let publish = json!({"to": "alice", "body": "ours", "idempotency_key": "k"});
    let ours = world.api.publish(publish.clone()).await;

    let other = world.create_app("other");
    other.send("POST", "/v1/notifications", publish.clone()).await.expect_problem(422, "unknown_user");
    other.get("/v1/users/alice").await.expect_problem(404, "not_found");
    other.add_user("alice").await;
    other.set_email("alice", false).await;
    assert_ne!(other.publish(publish).await, ours);
    other.get(&format!("/v1/notifications/{ours}")).await.expect_problem(404, "not_found");
    other.get(&format!("/v1/notifications/{ours}/deliveries")).await.expect_problem(404, "not_found");
    for path in [
        format!("/v1/notifications/{ours}"),
        format!("/v1/users/alice/devices/{}", device.credentials.device),
        format!("/v1/keys/{}", world.api.key),
    ] {
        other.delete(&path).await.expect_problem(404, "not_found");
    }

    let last = world.api.publish(json!({"to": "alice", "body": "last"})).await;
    assert_eq!([desktop.notification().await.id, desktop.notification().await.id], [ours, last]);
    assert_eq!(world.api.get("/v1/users/alice/preferences").await.expect(200)["channels"]["email"], true);
}

async fn a_device_token_reaches_only_its_own_inbox(setup: Setup) {
    let world = setup.start().await;
    let (alice, bob) = (world.device("alice").await, world.device("bob").await);
    let id = world.api.publish(json!({"to": "alice", "body": "private"})).await;
    world.api.publish(json!({"to": "alice", "body": "not for the inbox", "channels": ["email"]})).await;
    let mut snoop = bob.quic().await;
    assert!(snoop.replayed.is_empty());
    snoop.ack(&[&id]).await;
    snoop.report(&id, EventKind::Opened, None).await;
    assert_eq!(delivery(&world.api.status(&id).await, "desktop")["status"], "queued");

    let inbox = async |token| {
        Reply::to(world.api.anonymous("GET", "/v1/me/inbox").bearer_auth(token)).await.expect(200)["items"]
            .take()
    };
    assert_eq!(inbox(&bob.credentials.token).await, json!([]));
    let opened = json!({"type": "event", "id": id, "event": "opened"});
    Reply::to(
        world.api.anonymous("POST", "/v1/me/events").bearer_auth(&alice.credentials.token).json(&opened),
    )
    .await
    .expect(204);
    let items = inbox(&alice.credentials.token).await;
    assert_eq!(
        (items.as_array().unwrap().len(), &items[0]["body"], &items[0]["read"]),
        (1, &json!("private"), &json!(true))
    );
}

async fn a_login_link_works_once_and_expires(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    let (link, stale) = (world.login_link("alice").await, world.login_link("alice").await);
    assert_eq!(world.api.client.get(&link).send().await.unwrap().status(), 200);
    assert_eq!(log_in(&link, &world.trust).await.unwrap().user, "alice");
    let a_day_ago =
        "UPDATE devices SET registered_at = registered_at - 86400001 WHERE linked_token_hash IS NULL";
    world.setup.sql(a_day_ago, a_day_ago).await;
    for link in [link, stale] {
        assert!(matches!(log_in(&link, &world.trust).await, Err(LoginError::Refused(_))));
    }
}
