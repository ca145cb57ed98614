//! Backup, restore, the move to PostgreSQL, and a full disk.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::commands::{fails, succeeds};
use crate::support::{Api, Profile, Setup, World, eventually, in_seconds, under_load};

fn mail(body: &str) -> Value {
    json!({"to": "alice", "body": body, "channels": ["email"]})
}

/// A mail is stuck at the relay, so it is on its way.
async fn with_a_mail_on_its_way() -> (World, String) {
    let world = Setup::new(Profile::Embedded).await.with("retry.max_delay = '2s'").start().await;
    world.api.add_user("alice").await;
    world.mail.fail_all(Some(noroshi_loadtest::simulators::Fault::Refuse(451, String::new())));
    let id = world.api.publish(mail("waiting")).await;
    (world, id)
}

/// The old server's key, at the new one.
async fn take_over(setup: Setup, old: &World) -> World {
    let mut world = setup.start_with_app("another").await;
    world.api = Api { url: world.api.url.clone(), ..old.api.clone() };
    world
}

async fn restored(old: &World) -> World {
    let (file, setup) = (old.setup.dir().join("backup.db"), Setup::new(Profile::Embedded).await);
    succeeds(old.setup.noroshi(&["backup"]).arg(&file));
    fails(old.setup.noroshi(&["backup"]).arg(&file), "replaces nothing");
    fails(setup.noroshi(&["restore"]).arg(old.setup.config_file()), "cannot restore");
    succeeds(setup.noroshi(&["restore"]).arg(&file));
    fails(setup.noroshi(&["restore"]).arg(&file), "holds a database");
    take_over(setup, old).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_restored_server_sends_nothing_until_it_is_resumed() {
    let (old, waiting) = with_a_mail_on_its_way().await;
    let cursor = old.api.get("/v1/feed").await.expect(200)["next"].take();
    let world = restored(&old).await;
    let new = world.api.publish(mail("new")).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(world.mail.count(), 0);
    world.api.get(&format!("/v1/feed?after={}", cursor.as_str().unwrap())).await.expect(410);
    assert!(succeeds(&mut world.setup.noroshi(&["resume"])).contains("has resumed"));
    for id in [waiting, new] {
        world.api.ends(&id, "email", "sent").await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_may_have_gone_since_the_backup_can_be_dropped() {
    let (old, waiting) = with_a_mail_on_its_way().await;
    let world = restored(&old).await;
    let new = world.api.publish(mail("new")).await;
    succeeds(&mut world.setup.noroshi(&["resume", "--expire-unsent"]));
    world.api.ends(&new, "email", "sent").await;
    world.api.ends(&waiting, "email", "expired ttl_elapsed").await;
    assert_eq!(world.mail.count(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_under_load_holds_all_that_was_accepted_before_it() {
    let mut old = Setup::new(Profile::Embedded).await.start().await;
    under_load(&mut old, 4, async |old| {
        let before = old.setup.count("notifications").await;
        assert!(restored(old).await.setup.count("notifications").await >= before);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn postgres_takes_over_with_everything() {
    let (mut old, waiting) = with_a_mail_on_its_way().await;
    old.api.put("/v1/templates/hello", json!({"body": "こんにちは {{ user.id }}"})).await;
    old.api.subscribe("news", &["alice"]).await;
    old.api.add_user("bob").await;
    old.api.set_email("bob", false).await;
    let (mut device, inbox) =
        (old.device("alice").await, old.api.publish(json!({"to": "alice", "body": "x"})).await);
    let later = old
        .api
        .publish(json!({"to": "alice", "template": "hello", "channels": ["email"], "send_at": in_seconds(6)}))
        .await;
    let paths = [
        "/v1/users",
        "/v1/users/bob/preferences",
        "/v1/users/alice/topics",
        "/v1/templates/hello",
        "/v1/topics/news/members",
    ];
    let read = async |api: &Api| {
        futures_util::future::join_all(paths.map(async |path| api.get(path).await.expect(200))).await
    };
    let (before, feed) = (read(&old.api).await, old.api.get("/v1/feed").await.expect(200));

    let setup = Setup::new(Profile::Cluster).await;
    let url = setup.cluster.as_ref().map(|it| it.database.url(it.database.port)).unwrap();
    let mut migrate = old.setup.noroshi(&["migrate-to", &url]);
    fails(&mut migrate, "stop the server first");
    old.node("api").process.kill();
    succeeds(&mut migrate);
    fails(&mut migrate, "already has an app");

    let world = take_over(setup, &old).await;
    assert_eq!(read(&world.api).await, before);
    device.credentials.gateways = world.gateway_urls();
    assert!(device.websocket().await.replayed.contains(&inbox));
    for id in [waiting, later] {
        world.api.ends(&id, "email", "sent").await;
    }
    world.api.add_user("carol").await;
    let rest = world
        .api
        .get(&format!("/v1/feed?types=user.created&after={}", feed["next"].as_str().unwrap()))
        .await
        .expect(200);
    assert!(rest["items"].as_array().unwrap().len() == 1 && rest.to_string().contains("carol"), "{rest}");
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_full_disk_refuses_publishes_until_there_is_room() {
    let mut world = Setup::new(Profile::Embedded).await.start().await;
    world.api.add_user("alice").await;
    // A write past this limit fails as one to a full disk does.
    let pid = world.node("api").process.id().to_string();
    let limit =
        |size: &str| succeeds(Command::new("prlimit").args(["--pid", &pid, &format!("--fsize={size}:")]));
    limit(&(world.setup.dir().join("data/noroshi.db-wal").metadata().unwrap().len() + 500_000).to_string());
    let mut accepted = Vec::new();
    let refusal = eventually("a refusal", async || {
        let reply = world.api.send("POST", "/v1/notifications", mail(&"x".repeat(3000))).await;
        if reply.status != 202 {
            return Some(reply);
        }
        accepted.push(reply.expect(202)["id"].as_str().unwrap().to_owned());
        None
    });
    refusal.await.expect_problem(503, "unavailable");
    limit("unlimited");
    world.ready().await;
    accepted.push(world.api.publish(mail("again")).await);
    world.crash("api").await;
    for id in &accepted {
        world.api.ends(id, "email", "sent").await;
    }
    assert_eq!(world.setup.count("notifications").await, accepted.len() as i64);
}
