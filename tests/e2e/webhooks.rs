//! Webhooks of the feed's entries.

use std::collections::BTreeSet;

use noroshi_core::time::Moment;
use noroshi_core::webhook::verify;
use serde_json::{Value, json};

use crate::support::{Endpoint, Setup, rows, until};

on_both_profiles!(
    entries_arrive_signed_and_in_order_beside_an_endpoint_that_hangs,
    failures_are_retried_shown_and_replayed,
    an_outage_and_a_crash_cost_no_entry,
    private_addresses_are_refused_by_default,
);

const QUICK: &str = "webhooks = { allow_private = true, retries = ['50ms', '50ms'] }";

async fn entries_arrive_signed_and_in_order_beside_an_endpoint_that_hangs(setup: Setup) {
    let world = setup.with(QUICK).start().await;
    let (api, endpoint, hanging) = (&world.api, Endpoint::start().await, Endpoint::start().await);
    api.add_user("before").await;
    hanging.answer(0);
    api.put("/v1/webhooks/hangs", json!({"url": hanging.url})).await;
    let old =
        api.put("/v1/webhooks/w", json!({"url": endpoint.url, "types": ["user.*"]})).await["secret"].take();
    let new = api.send("POST", "/v1/webhooks/w/rotate", json!({})).await.expect(200)["secret"].take();
    for number in 0..30 {
        api.put("/v1/users/a", json!({"name": number.to_string()})).await;
        api.subscribe(&number.to_string(), &["a"]).await;
    }
    until("the entries", || endpoint.taken().len() == 30).await;
    assert_eq!(endpoint.taken(), api.feed("types=user", &mut String::new()).await[1..]);
    let (call, now) = (endpoint.calls().remove(0), Moment(jiff::Timestamp::now().as_millisecond()));
    let signed = ["webhook-id", "webhook-timestamp", "webhook-signature"]
        .map(|name| call.headers[name].to_str().unwrap());
    assert!(
        old != new
            && [old, new].iter().all(|secret| verify(
                &secret.as_str().unwrap().to_owned().into(),
                signed,
                call.body.as_bytes(),
                now
            ))
    );
    assert!(api.list("/v1/webhooks", 1).await.iter().all(|it| it["secret"].is_null()));

    api.put("/v1/webhooks/w", json!({"url": endpoint.url, "types": ["user.created"], "start": "oldest"}))
        .await;
    until("the rewind", || endpoint.taken().len() == 32).await;
}

async fn failures_are_retried_shown_and_replayed(setup: Setup) {
    let world = setup.with(QUICK).start().await;
    let (api, endpoint) = (&world.api, Endpoint::start().await);
    api.put("/v1/webhooks/w", json!({"url": endpoint.url})).await;
    endpoint.answer(307);
    api.add_user("a").await;
    let failed =
        api.when("/v1/webhooks/w/messages?status=failed", |it| it["items"][0].is_object()).await["items"][0]
            .take();
    assert_eq!(
        [&failed["type"], &failed["attempts"][2]["detail"]],
        ["user.created", "redirects are not followed"]
    );
    assert_eq!(
        (
            endpoint.calls().len(),
            BTreeSet::from_iter(endpoint.calls().iter().map(|it| it.headers["webhook-id"].clone())).len()
        ),
        (3, 1)
    );

    endpoint.answer(204);
    for (replay, count) in [(json!({}), 1), (json!({"id": failed["id"]}), 2)] {
        assert_eq!(api.send("POST", "/v1/webhooks/w/replay", replay).await.expect(200)["replayed"], 1);
        api.when("/v1/webhooks/w/messages?status=delivered", |it| {
            it["items"][0]["attempts"][2 + count]["status"] == 204
        })
        .await;
    }

    endpoint.answer(410);
    api.add_user("b").await;
    api.when("/v1/webhooks/w", |it| it["disabled"].is_string()).await;
    endpoint.answer(204);
    api.add_user("c").await;
    assert_eq!(api.put("/v1/webhooks/w", json!({"url": endpoint.url})).await["disabled"], Value::Null);
    until("what it missed", || endpoint.taken().len() == 4).await;
    world.create_app("other").get("/v1/webhooks/w/messages").await.expect(404);
}

async fn an_outage_and_a_crash_cost_no_entry(setup: Setup) {
    let mut world = setup.with(QUICK).start().await;
    let endpoint = Endpoint::start().await;
    endpoint.answer(503);
    world.api.put("/v1/webhooks/w", json!({"url": endpoint.url})).await;
    world.api.import("", rows(700)).await;
    let down = world.api.when("/v1/webhooks/w", |it| it["failures_in_a_row"].as_u64() > Some(34)).await;
    assert!(down["behind"].as_u64() > Some(400) && endpoint.calls().len() < 100, "{down}");
    endpoint.answer(0);
    until("a call in flight", || endpoint.calls().last().unwrap().answer == 0).await;
    world.crash("dispatcher").await;
    endpoint.answer(204);
    until("every entry", || {
        BTreeSet::from_iter(endpoint.taken().iter().map(|it| it["user"].to_string())).len() == 700
    })
    .await;
}

async fn private_addresses_are_refused_by_default(setup: Setup) {
    let world = setup.start().await;
    let (api, endpoint) = (&world.api, Endpoint::start().await);
    let secure = endpoint.url.replace("http:", "https:");
    for url in [&endpoint.url, &secure, &secure.replace("127.0.0.1", "localhost")] {
        assert_eq!(
            api.send("PUT", "/v1/webhooks/w", json!({ "url": url })).await.expect(422)["field"],
            "url"
        );
    }
    // As if it had been saved while the server allowed it.
    api.put("/v1/webhooks/w", json!({"url": "https://hooks.example.invalid/", "paused": true})).await;
    let moved = format!("UPDATE webhooks SET settings = '{}', idle_until = 0", json!({"url": endpoint.url}));
    world.setup.sql(&moved, &moved).await;
    api.add_user("a").await;
    api.when("/v1/webhooks/w/messages", |it| {
        it["items"][0]["attempts"][0]["detail"].to_string().contains("allow_private")
    })
    .await;
    assert!(endpoint.calls().is_empty());
}
