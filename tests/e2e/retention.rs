//! Removing what has had its time.

use noroshi_loadtest::simulators::Fault;
use serde_json::json;

use crate::feed::Copy;
use crate::support::{Endpoint, Setup, World, eventually, in_seconds, rows};

on_both_profiles!(
    the_log_loses_only_what_is_finished,
    a_reader_past_retention_is_told_and_can_recover,
    jobs_and_old_lists_go
);

async fn shrinks_to(world: &World, table: &str, count: i64) {
    eventually(table, async || (world.setup.count(table).await == count).then_some(())).await;
}

async fn the_log_loses_only_what_is_finished(setup: Setup) {
    let world = setup
        .with("retention.log = '1s'\nretry = { first_delay = '1s', max_delay = '1s', attempts = 900 }")
        .start()
        .await;
    let api = &world.api;
    api.import("", rows(2500)).await;
    api.put("/v1/categories/daily", json!({"channels": ["email"], "digest": {"window": "1h"}})).await;
    world.mail.fail_all(Some(Fault::Refuse(451, "try later".into())));
    let unfinished = [
        json!({"to": "u0", "body": "unread", "channels": ["desktop"]}),
        json!({"to": "u1", "body": "retried", "channels": ["email"]}),
        json!({"to": "u2", "body": "gathered", "category": "daily"}),
        json!({"to": "u3", "body": "later", "send_at": in_seconds(3600)}),
        json!({"to": {"everyone": true}, "body": "slow", "channels": ["sms"], "rate": "1/h"}),
    ];
    let kept = api.publish_all(unfinished.into_iter()).await;
    let finished = api
        .publish_all(
            [json!({"everyone": true}), json!("u4"), json!({"topic": "empty"})]
                .into_iter()
                .map(|to| json!({"to": to, "body": "x", "channels": ["sms"]})),
        )
        .await;
    shrinks_to(&world, "notifications", 5).await;
    api.get(&format!("/v1/notifications/{}", finished[0])).await.expect(404);
    for id in &kept {
        assert_eq!(api.status(id).await["deliveries"][0]["notification"], *id);
    }
    assert_eq!([world.setup.count("recipients").await, world.setup.count("broadcasts").await], [5, 1]);
    assert_eq!(api.get("/v1/stats").await.body["total"]["skipped"], 2502);

    world.setup.close_digests().await;
    shrinks_to(&world, "digests", 0).await;
    world.mail.fail_all(None);
    assert_eq!(
        [world.letters("u1", 1).await[0].text.trim(), world.letters("u2", 1).await[0].text.trim()],
        ["retried", "gathered"]
    );
    shrinks_to(&world, "notifications", 3).await;
    assert_eq!(world.setup.count("deliveries").await + world.setup.count("digest_items").await, 0);
}

async fn a_reader_past_retention_is_told_and_can_recover(setup: Setup) {
    let world = setup.with("retention.feed = '3s'\nwebhooks.allow_private = true").start().await;
    let (api, endpoint) = (&world.api, Endpoint::start().await);
    api.put("/v1/feed/groups/g", json!({})).await;
    api.put("/v1/webhooks/w", json!({"url": endpoint.url, "paused": true})).await;
    api.import("topic=all", rows(1200)).await;
    api.import("", rows(1200).replace(",c", ",d")).await;
    api.add_device("gone", json!({"platform": "desktop"})).await;
    api.delete("/v1/users/gone").await.expect(204);
    let user = api.get("/v1/users/u0").await.expect(200);
    shrinks_to(&world, "changes", 1200).await;
    assert_eq!(
        (world.setup.count("changes WHERE state IS NOT NULL").await, api.get("/v1/users/u0").await.body),
        (0, user)
    );

    let refusal = api.get("/v1/feed?after=5").await.expect_problem(410, "cursor_expired");
    assert!(refusal["detail"].as_str().unwrap().contains("after=snapshot"));
    api.send("POST", "/v1/feed/groups/g/read", json!({})).await.expect(410);
    api.send("PUT", "/v1/webhooks/w", json!({"url": endpoint.url})).await.expect(410);
    assert_eq!(api.get("/v1/feed/groups/g").await.body["expired"], true);
    assert_eq!(api.put("/v1/feed/groups/g", json!({"start": "snapshot"})).await["expired"], false);
    let mut copy = Copy::default();
    copy.apply(&api.feed("limit=1000", &mut "snapshot".into()).await);
    copy.assert_exact(api).await;
    assert!(api.feed("", &mut String::new()).await.is_empty());
}

async fn jobs_and_old_lists_go(setup: Setup) {
    let world = setup.with("retention.jobs = '2s'").start().await;
    let api = &world.api;
    api.import("list=old", "email\nreplaced@example.com").await;
    api.import("list=old", "email\nkept@example.com\nbad").await;
    api.import("list=deleted", "email\nlater@example.com").await;
    let later = api.publish(json!({"to": {"list": "deleted"}, "body": "x"})).await;
    api.send("POST", &format!("/v1/broadcasts/{later}/pause"), json!({})).await.expect(200);
    api.delete("/v1/lists/deleted").await.expect(204);
    api.export(json!({"of": "deliveries"})).await;
    for table in ["jobs", "job_files", "job_rejections", "list_people"] {
        shrinks_to(&world, table, 0).await;
    }
    api.send("POST", &format!("/v1/broadcasts/{later}/resume"), json!({})).await.expect(200);
    world.letters("later", 1).await;
    shrinks_to(&world, "list_rows", 1).await;
    assert_eq!(api.list("/v1/lists/old/rows", 9).await[0]["row"]["email"], "kept@example.com");
}
