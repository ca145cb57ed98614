//! Frequency caps, quiet hours, and limits on an app's calls.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Api, Setup, World, delivery, events};

on_both_profiles!(
    a_cap_holds_across_nodes_and_leaves_the_rest_in_the_inbox,
    quiet_hours_defer_and_critical_passes,
    an_apps_calls_share_one_bucket_across_nodes,
    a_keys_limit_spares_the_other_keys,
);

async fn a_cap_holds_across_nodes_and_leaves_the_rest_in_the_inbox(setup: Setup) {
    let mut world = setup.start().await;
    let (second, device) = (world.another("api").await, world.device("a").await);
    let api = &world.api;
    api.put(
        "/v1/categories/ads",
        json!({"channels": ["desktop", "email"], "cap": {"limit": 3, "per": "1h"}}),
    )
    .await;
    let ad = json!({"to": "a", "body": "x", "category": "ads"});
    let ids = join_all([api, &second].repeat(10).into_iter().map(|node| node.publish(ad.clone()))).await;
    let capped = api.list("/v1/deliveries?user=a&channel=email&status=skipped", 5).await;
    assert_eq!(capped.iter().filter(|it| it["reason"] == "frequency_cap").count(), 17);
    world.letters("a", 3).await;
    assert_eq!(device.websocket().await.replayed.len(), 3);
    let inbox = device.call(&world, "GET", "/v1/me/inbox").await.expect(200);
    assert_eq!(inbox["items"].as_array().unwrap().len(), ids.len());
    let critical =
        api.publish(json!({"to": "a", "body": "x", "category": "ads", "priority": "critical"})).await;
    api.ends(&critical, "email", "sent").await;

    api.send("PATCH", "/v1/app", json!({"cap": {"limit": 1, "per": "1h", "channels": ["email"]}}))
        .await
        .expect(200);
    api.add_user("b").await;
    for end in ["sent", "skipped frequency_cap"] {
        api.ends(&api.publish(json!({"to": "b", "body": "x", "channels": ["email"]})).await, "email", end)
            .await;
    }
    api.assert_stats_match_the_log().await;
}

async fn quiet_hours_defer_and_critical_passes(setup: Setup) {
    let world = setup.start().await;
    let (api, device) = (&world.api, world.device("a").await);
    let mut desktop = device.websocket().await;
    api.keep_quiet_in_tokyo("a", 3600).await;
    let both = json!(["desktop", "email"]);
    let held = api.publish(json!({"to": "a", "body": "held", "channels": both})).await;
    let urgent =
        api.publish(json!({"to": "a", "body": "urgent", "channels": both, "priority": "critical"})).await;
    assert_eq!(desktop.notification().await.id, urgent);
    assert_eq!(world.letters("a", 1).await[0].text.trim(), "urgent");
    let status = api.status(&held).await;
    let mail = delivery(&status, "email");
    assert_eq!([&mail["status"], &mail["timeline"][0]["detail"]], ["scheduled", "quiet_hours"]);

    api.keep_quiet_in_tokyo("a", 2).await;
    assert_eq!(desktop.notification().await.id, held);
    assert_eq!(events(&api.ends(&held, "email", "sent").await), ["deferred", "queued", "sent"]);
    api.assert_stats_match_the_log().await;
}

fn limit(world: &World, arguments: &[&str]) {
    let output = world.setup.noroshi(&[&["app", "limit", "test"], arguments].concat()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A node learns of a new limit when it next reads the key.
async fn await_limit(api: &Api, limited: bool) -> Option<u32> {
    crate::support::eventually("the limit", async || {
        let headers = api.get("/v1/app").await.headers;
        let left = headers.get("ratelimit-remaining").map(|it| it.to_str().unwrap().parse().unwrap());
        (left.is_some() == limited).then_some(left)
    })
    .await
}

fn batch(size: usize) -> Value {
    json!({"notifications": vec![json!({"to": {"id": "a"}, "body": "x"}); size]})
}

async fn an_apps_calls_share_one_bucket_across_nodes(setup: Setup) {
    let mut world = setup.start().await;
    let (second, api) = (world.another("api").await, &world.api);
    limit(&world, &["--rate", "1/h", "--burst", "32"]);
    assert_eq!([await_limit(api, true).await, await_limit(&second, true).await], [Some(31), Some(30)]);
    api.send("POST", "/v1/notifications/batch", batch(33)).await.expect(422);
    api.send("POST", "/v1/notifications/batch", batch(20)).await.expect(202);
    second.send("POST", "/v1/notifications/batch", batch(11)).await.expect_problem(429, "rate_limited");
    let replies = join_all([api, &second].repeat(15).into_iter().map(|node| node.get("/v1/app"))).await;
    let (passed, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(passed.len(), 10);
    for reply in refused {
        assert_eq!([&reply.headers["ratelimit-limit"], &reply.headers["ratelimit-remaining"]], ["32", "0"]);
        reply.expect_problem(429, "rate_limited");
    }
    assert_eq!(world.setup.count("notifications").await, 20);
    world.create_app("other").get("/v1/app").await.expect(200);
    limit(&world, &["--none"]);
    await_limit(api, false).await;
}

async fn a_keys_limit_spares_the_other_keys(setup: Setup) {
    let world = setup.start().await;
    let key = world.api.send("POST", "/v1/keys", json!({"scope": "read"})).await.expect(201);
    let limited = world.api.with_key(&key);
    limit(&world, &["--key", &limited.key, "--rate", "1/h"]);
    await_limit(&limited, true).await;
    limited.get("/v1/app").await.expect_problem(429, "rate_limited");
    world.api.get("/v1/app").await.expect(200);
}
