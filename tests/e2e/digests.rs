//! Gathering notifications into digests.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use noroshi_loadtest::simulators::Fault;
use noroshi_protocol::EventKind;
use serde_json::json;

use crate::support::{Setup, delivery};

on_both_profiles!(
    each_notification_is_in_one_digest_however_they_race,
    users_channels_and_groups_each_get_their_own,
    what_was_read_or_canceled_is_left_out,
    odd_items_and_long_waits_lose_nothing,
    a_cancel_reaches_into_a_digest_that_waits_for_its_provider,
    an_item_that_expires_leaves_a_digest_that_waits_for_its_provider,
    a_digest_seen_on_the_desktop_is_not_mailed,
);

async fn each_notification_is_in_one_digest_however_they_race(setup: Setup) {
    let mut world = setup.start().await;
    world.another("dispatcher").await;
    let (second, api) = (world.another("api").await, &world.api);
    api.add_user("a").await;
    api.put("/v1/templates/d", json!({"body": "{% for it in data.items %}{{ it.body }} {% endfor %}"})).await;
    api.put("/v1/categories/c", json!({"channels": ["email"], "digest": {"window": "1s", "template": "d"}}))
        .await;
    // They go on coming while several digests close.
    let ids = join_all((0..).zip([api, &second].repeat(50)).map(async |(number, node)| {
        tokio::time::sleep(std::time::Duration::from_millis(number / 4 * 125)).await;
        node.publish(json!({"to": "a", "body": number.to_string(), "category": "c"})).await
    }))
    .await;
    let mut digests = BTreeSet::new();
    for id in ids {
        digests
            .insert(api.ends(&id, "email", "skipped digested").await["digest"].as_str().unwrap().to_owned());
    }
    let letters = world.letters("a", digests.len()).await;
    let mut numbers: Vec<u64> =
        letters.iter().flat_map(|it| it.text.split_whitespace()).map(|it| it.parse().unwrap()).collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..100));
    api.assert_stats_match_the_log().await;
}

async fn users_channels_and_groups_each_get_their_own(setup: Setup) {
    let mut world = setup.start().await;
    let devices = [world.device("a").await, world.device("b").await];
    let template = json!({"title": "{{ data.group }}: {{ data.count }}", "body": "{{ data.items[0].body }}"});
    world.api.put("/v1/templates/d", template).await;
    let rules = json!([
        {"channels": ["desktop"], "window": "1h", "group_by": "project", "template": "d"},
        {"channels": ["email"], "cron": "0 9 29 2 *", "group_by": "project", "template": "d"},
    ]);
    world.api.put("/v1/categories/c", json!({"channels": ["desktop", "email"], "digest": rules})).await;
    let events = [("a", "red"), ("b", "blue"), ("b", "red"), ("a", "blue")].repeat(3).into_iter();
    let events =
        events.map(|(to, it)| json!({"to": to, "body": to, "category": "c", "data": {"project": it}}));
    world.api.publish_all(events).await;
    world.crash("dispatcher").await;
    world.setup.close_digests().await;

    for (user, device) in ["a", "b"].into_iter().zip(devices) {
        let mailed =
            world.letters(user, 2).await.into_iter().map(|it| format!("{} {}", it.subject, it.text.trim()));
        let expected = BTreeSet::from([format!("red: 3 {user}"), format!("blue: 3 {user}")]);
        assert_eq!(BTreeSet::from_iter(mailed), expected);
        assert_eq!(device.websocket().await.replayed.len(), 2);
    }
    world.api.assert_stats_match_the_log().await;
}

async fn what_was_read_or_canceled_is_left_out(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    let digest = json!({"channels": ["email"], "window": "1h", "unread_only": true});
    api.put("/v1/categories/c", json!({"channels": ["desktop", "email"], "digest": digest})).await;
    let bodies = ["read", "canceled", "first", "second"];
    let ids = api.publish_all(bodies.iter().map(|it| json!({"to": "a", "body": it, "category": "c"}))).await;
    for _ in bodies {
        desktop.notification().await;
    }
    desktop.report(&ids[0], EventKind::Opened, None).await;
    api.cancel(&ids[1]).await;
    world.setup.close_digests().await;
    let letter = world.letters("a", 1).await.remove(0);
    assert_eq!([&letter.subject, letter.text.trim()], ["first (+1)", "first\n\nsecond"]);
    api.ends(&ids[0], "email", "skipped confirmed_elsewhere").await;
    api.ends(&ids[1], "email", "canceled canceled").await;
    api.assert_stats_match_the_log().await;
}

async fn odd_items_and_long_waits_lose_nothing(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.put("/v1/templates/d", json!({"body": "{% for it in data.items %}<{{ it.body }}>{% endfor %}"}))
        .await;
    api.put("/v1/categories/c", json!({"channels": ["email"], "digest": {"window": "30d", "template": "d"}}))
        .await;
    api.send("PUT", "/v1/categories/never", json!({"digest": {"cron": "0 0 31 2 *"}})).await.expect(422);
    let deep = (0..125).fold(json!({}), |inner, _| json!({ "a": inner }));
    for (user, data) in [("deep", deep), ("large", json!({"a": "x".repeat(60_000)})), ("large", json!({}))] {
        api.add_user(user).await;
        api.publish(json!({"to": user, "body": "x", "category": "c", "data": data})).await;
    }
    let id = api.publish(json!({"to": "large", "body": "y", "category": "c"})).await;
    let status = api.status(&id).await;
    assert!(status["expires_at"].as_str() > delivery(&status, "email")["due_at"].as_str(), "{status}");
    world.setup.close_digests().await;
    assert_eq!(world.letters("large", 1).await[0].text.trim(), "<x><x><y>");
    assert_eq!(world.letters("deep", 1).await[0].text.trim(), "x");
}

async fn a_cancel_reaches_into_a_digest_that_waits_for_its_provider(setup: Setup) {
    let world = setup.with("retry = { first_delay = '1s', max_delay = '1s', attempts = 90 }").start().await;
    let api = &world.api;
    api.put("/v1/categories/c", json!({"channels": ["email"], "digest": {"window": "1h"}})).await;
    let item = |(to, body)| json!({"to": {"id": to, "email": format!("{to}@example.com")}, "body": body, "category": "c"});
    let ids =
        api.publish_all([("a", "canceled"), ("b", "canceled"), ("a", "kept")].into_iter().map(item)).await;
    world.mail.fail_all(Some(Fault::Refuse(451, "try later".into())));
    world.setup.close_digests().await;
    let emptied = api.ends(&ids[1], "email", "skipped digested").await["digest"].take();
    api.cancel(&ids[0]).await;
    api.cancel(&ids[1]).await;
    api.ends(emptied.as_str().unwrap(), "email", "canceled canceled").await;
    // A call that was cleared before the cancel may still be made for a second.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    world.mail.fail_all(None);
    assert_eq!(world.letters("a", 1).await[0].text.trim(), "kept");
    api.assert_stats_match_the_log().await;
}

async fn an_item_that_expires_leaves_a_digest_that_waits_for_its_provider(setup: Setup) {
    let world = setup.with("retry = { first_delay = '1s', max_delay = '1s', attempts = 90 }").start().await;
    let api = &world.api;
    api.add_user("a").await;
    api.put("/v1/categories/c", json!({"channels": ["email"], "digest": {"window": "1h"}})).await;
    let ids = api
        .publish_all(["expired", "kept"].iter().map(|it| json!({"to": "a", "body": it, "category": "c"})))
        .await;
    world.mail.fail_all(Some(Fault::Refuse(451, "try later".into())));
    world.setup.close_digests().await;
    api.ends(&ids[0], "email", "skipped digested").await;
    let expire = "UPDATE notifications SET expires_at = 1 WHERE id = (SELECT min(id) FROM notifications)";
    world.setup.sql(expire, expire).await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    world.mail.fail_all(None);
    assert_eq!(world.letters("a", 1).await[0].text.trim(), "kept");
}

async fn a_digest_seen_on_the_desktop_is_not_mailed(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    api.add_user("away").await;
    let fallback = json!([{"channel": "email", "after": "1s"}]);
    api.put(
        "/v1/categories/c",
        json!({"channels": ["desktop"], "fallback": fallback, "digest": {"window": "1h"}}),
    )
    .await;
    let id = api.publish(json!({"to": ["a", "away"], "body": "x", "category": "c"})).await;
    let all_open = async || (world.setup.count("digests").await == 4).then_some(());
    crate::support::eventually("both digests of each", all_open).await;
    let first = "UPDATE digests SET due_at = 1 WHERE channel = 'desktop'";
    world.setup.sql(first, first).await;
    let shown = desktop.notification().await.id;
    desktop.ack(&[&shown]).await;
    api.counts(&shown, "delivered", 1).await;
    world.setup.close_digests().await;
    api.ends(&id, "email", "skipped confirmed_elsewhere").await;
    world.letters("away", 1).await;
    assert_eq!(api.assert_stats_match_the_log().await["sent"], 2);
}
