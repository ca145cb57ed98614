//! Content that app keys cannot read, and that is erased once delivered.

use noroshi_loadtest::simulators::Fault;
use serde_json::{Value, json};

use crate::support::{Setup, World, eventually, until};

on_both_profiles!(
    it_is_kept_for_as_long_as_any_delivery_needs_it_and_never_shown,
    what_is_canceled_or_expires_is_erased_too,
    what_has_failed_cannot_be_replayed,
    the_sandbox_shows_it,
);

fn secret(more: Value) -> Value {
    let mut publish = json!({
        "to": "alice", "title": "hush", "body": "hush", "url": "https://example.com/hush", "data": {"code": "hush"},
        "actions": [{"id": "go", "label": "hush"}], "email": {"html": "<p>hush</p>"}, "category": "login", "sensitive": true,
    });
    publish.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    publish
}

async fn secrets_left(world: &World, count: i64) {
    let holding = "notifications WHERE content LIKE '%hush%' OR extras LIKE '%hush%'";
    eventually("the erasure", async || (world.setup.count(holding).await <= count).then_some(())).await;
    assert_eq!(world.setup.count(holding).await, count);
}

async fn it_is_kept_for_as_long_as_any_delivery_needs_it_and_never_shown(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    world.mail.stall(true);
    let mailed = world.api.publish(secret(json!({"channels": ["email"]}))).await;
    let shown = world.api.publish(secret(json!({"channels": ["desktop"]}))).await;
    // This one is final at once, so its erasure shows that the sweep has passed the others.
    world.api.publish(secret(json!({"channels": ["sms"]}))).await;
    secrets_left(&world, 2).await;
    let status = world.api.status(&shown).await;
    assert!(!status.to_string().contains("hush"), "{status}");
    assert_eq!((&status["sensitive"], &status["category"]), (&json!(true), &json!("login")));

    world.mail.stall(false);
    world.api.ends(&mailed, "email", "sent").await;
    assert!(String::from_utf8_lossy(&world.mail.received()[0].body).contains("<p>hush</p>"));
    secrets_left(&world, 1).await;

    assert_eq!(device.call(&world, "GET", "/v1/me/inbox").await.expect(200)["items"][0]["body"], "hush");
    let mut desktop = device.websocket().await;
    assert_eq!(desktop.replayed, [&*shown]);
    desktop.ack(&[&shown]).await;
    secrets_left(&world, 0).await;
    world.api.ends(&shown, "desktop", "delivered").await;
    assert_eq!(device.call(&world, "GET", "/v1/me/inbox").await.expect(200)["items"], json!([]));
    assert!(device.quic().await.replayed.is_empty());
}

async fn what_is_canceled_or_expires_is_erased_too(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    let plain = world.api.publish(json!({"to": "alice", "body": "kept", "channels": ["sms"]})).await;
    let scheduled = world
        .api
        .publish(secret(
            json!({"channels": ["sms"], "fallback": [{"channel": "email", "after": "1h", "unless": "read"}]}),
        ))
        .await;
    world.api.publish(secret(json!({"channels": ["desktop"], "ttl": "1s"}))).await;
    secrets_left(&world, 1).await;
    world.api.cancel(&scheduled).await;
    secrets_left(&world, 0).await;
    assert_eq!(world.api.status(&plain).await["body"], "kept");
}

async fn what_has_failed_cannot_be_replayed(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    world.mail.fail_once(Fault::Refuse(554, "5.6.0 no".into()));
    let id = world.api.publish(secret(json!({"channels": ["email"]}))).await;
    let status = world.api.status_when(&id, |status| status["counts"]["failed"] == 1).await;
    let failed = &status["deliveries"][0];
    let replay = format!("/v1/dead-letters/{}/replay", failed["id"].as_str().unwrap());
    world.api.send("POST", &replay, json!({})).await.expect_problem(404, "not_found");
    let all = world.api.send("POST", "/v1/dead-letters/replay", json!({"reason": failed["reason"]})).await;
    assert_eq!(all.expect(200)["replayed"], 0);
    secrets_left(&world, 0).await;

    world.api.publish(json!({"to": {"email": "bob@example.com"}, "body": "later"})).await;
    until("the later mail", || !world.mailed().is_empty()).await;
    assert_eq!(world.mailed(), ["bob@example.com"]);
}

async fn the_sandbox_shows_it(setup: Setup) {
    let world = setup.with("sandbox = true").start().await;
    world.api.add_user("alice").await;
    world
        .api
        .ends(&world.api.publish(secret(json!({"channels": ["email"]}))).await, "email", "captured")
        .await;
    secrets_left(&world, 0).await;
    assert!(world.api.list("/v1/captured", 10).await[0]["message"].to_string().contains("hush"));
}
