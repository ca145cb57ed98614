//! The feed of changes and events.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use noroshi_protocol::EventKind;
use serde_json::{Value, json};

use crate::support::{Api, Profile, Setup, rows, soon};

on_both_profiles!(
    every_change_appears_in_order_with_its_state_and_version,
    events_tell_what_happened_to_each_delivery,
    a_consumer_that_was_down_ends_with_an_exact_copy,
    a_waiting_reader_sees_a_change_typed_into_the_database,
);

/// Users by id, as a consumer keeps them. It takes entries in any order.
#[derive(Default)]
pub(crate) struct Copy(BTreeMap<String, Value>);

impl Copy {
    pub(crate) fn apply(&mut self, entries: &[Value]) {
        for entry in entries.iter().filter(|it| it["type"].as_str().unwrap().starts_with("user.")) {
            let known = self.0.entry(entry["user"].as_str().unwrap().into()).or_default();
            if entry["version"].as_i64() > known["version"].as_i64() {
                *known = entry.clone();
            }
        }
    }

    pub(crate) async fn assert_exact(&self, api: &Api) {
        let users = self.0.values().filter(|it| it["type"] != "user.deleted").map(|it| it["data"].clone());
        assert_eq!(users.collect::<Vec<_>>(), api.list("/v1/users", 1000).await);
    }
}

fn types(entries: &[Value]) -> Vec<&str> {
    entries.iter().map(|it| it["type"].as_str().unwrap()).collect()
}

async fn every_change_appears_in_order_with_its_state_and_version(setup: Setup) {
    let world = setup.start().await;
    let (api, mut cursor) = (&world.api, String::new());
    let created = api.put("/v1/users/a", json!({"name": "Secret \"Name\"", "data": {"n": 1.50}})).await;
    let updated = api.put("/v1/users/a", json!({"email": "a@example.com"})).await;
    api.add_user("a").await;
    let device = api.add_device("a", json!({"platform": "desktop", "name": "Secret laptop"})).await;
    let changes = json!({"categories": {"news": {"channels": {"email": false}}}, "quiet_hours": {"start": "22:00", "end": "07:00"}});
    let preferences = api.send("PATCH", "/v1/users/a/preferences", changes.clone()).await.expect(200);
    api.subscribe("ops", &["a"]).await;
    let all = api.feed("limit=2", &mut cursor).await;
    let expected = [
        "user.created",
        "user.updated",
        "device.created",
        "preferences.updated",
        "preferences.updated",
        "member.added",
    ];
    assert_eq!(types(&all), expected);
    assert_eq!(
        [&all[0]["data"], &all[1]["data"], &all[1]["version"]],
        [&created, &updated, &updated["version"]]
    );
    assert_eq!(
        [&all[2]["data"]["id"], &all[2]["version"]],
        [&device["id"], &api.list("/v1/users/a/devices", 9).await[0]["version"]]
    );
    assert_eq!(
        [&all[3]["data"]["quiet_hours"], &all[4]["data"]["categories"]],
        [&changes["quiet_hours"], &changes["categories"]]
    );
    assert_eq!([&all[4]["version"], &all[5]["data"]], [&preferences["version"], &json!({"topic": "ops"})]);
    api.send("PATCH", "/v1/users/a/preferences", preferences).await.expect(200);

    let snapshot = api.feed("limit=1", &mut "snapshot".into()).await;
    assert_eq!(
        Value::from_iter(snapshot.iter().map(|it| it["data"].clone())),
        json!([updated, all[2]["data"], all[5]["data"], changes])
    );
    assert_eq!(
        types(&api.feed("types=member.*,user.updated", &mut String::new()).await),
        ["user.updated", "member.added"]
    );

    api.delete("/v1/users/a").await.expect(204);
    api.add_user("a").await;
    let later = api.feed("", &mut cursor).await;
    assert_eq!(
        types(&later),
        ["device.deleted", "member.removed", "user.deleted", "user.created", "preferences.updated"]
    );
    assert!(later.iter().all(|it| it["user"] == "a") && later.is_sorted_by_key(|it| it["version"].as_i64()));
    let whole = api.feed("", &mut String::new()).await;
    assert!(whole.len() == 11 && !json!(whole).to_string().contains("Secret"), "{whole:?}");
    assert!(world.create_app("other").feed("", &mut String::new()).await.is_empty());
    api.get("/v1/feed?after=999").await.expect_problem(410, "cursor_unknown");
    api.get("/v1/feed?types=users").await.expect_problem(422, "invalid_field");
}

async fn events_tell_what_happened_to_each_delivery(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    let id = api.publish(json!({"to": "a", "body": "Secret", "category": "ci"})).await;
    desktop.notification().await;
    desktop.report(&id, EventKind::Clicked, None).await;
    api.counts(&id, "clicked", 1).await;
    let mail =
        api.publish(json!({"to": {"email": "b@example.com"}, "body": "Secret", "sensitive": true})).await;
    let sent = api.ends(&mail, "email", "sent").await;
    let events = api.feed("types=delivery,notification&limit=3", &mut String::new()).await;
    let words = |it: &Value| {
        [&it["type"], &it["user"], &it["data"]["channel"], &it["data"]["reason"]]
            .map(|it| it.as_str().unwrap_or("-"))
            .join(" ")
    };
    assert_eq!(
        events.iter().map(words).collect::<Vec<_>>(),
        [
            "notification.accepted - - -",
            "delivery.skipped a push no_address",
            "delivery.delivered a desktop -",
            "delivery.opened a desktop -",
            "delivery.clicked a desktop -",
            "delivery.skipped a email confirmed_elsewhere",
            "notification.accepted - - -",
            "delivery.sent - email -",
        ]
    );
    assert_eq!([&events[2]["data"]["notification"], &events[2]["data"]["category"]], [&id, "ci"]);
    assert_eq!(
        [&events[7]["data"]["delivery"], &events[7]["data"]["address"]],
        [&sent["id"], &json!("b@example.com")]
    );
    assert!(!json!(events).to_string().contains("Secret"));
}

async fn a_consumer_that_was_down_ends_with_an_exact_copy(setup: Setup) {
    let mut world = setup.start().await;
    let (second, api) = (world.another("api").await, &world.api);
    api.import("", rows(300)).await;
    let write = async |node: &Api, seed: usize| {
        for step in 0..40 {
            let path = format!("/v1/users/u{}", (seed * 31 + step * 7) % 60 * 6);
            let reply = if step % 5 == 4 {
                node.delete(&path).await
            } else {
                node.send("PUT", &path, json!({"name": format!("{seed}.{step}")})).await
            };
            assert!(matches!(reply.status, 200 | 204 | 404), "{}", reply.body);
        }
    };
    let writers =
        |first| join_all((first..).zip([api, &second].repeat(4)).map(|(seed, node)| write(node, seed)));
    let (mut copy, mut cursor) = (Copy::default(), "snapshot".to_owned());
    copy.apply(&tokio::join!(api.feed("limit=7", &mut cursor), writers(0)).0);

    let by_hand = "UPDATE users SET name = 'By hand' WHERE id LIKE 'u1%'; UPDATE users SET id = 'renamed' WHERE id = 'u7'; DELETE FROM users WHERE id = 'u8'";
    tokio::join!(writers(8), world.setup.sql(by_hand, by_hand));
    let missed = second.feed("limit=1000", &mut cursor).await;
    copy.apply(&missed);
    copy.assert_exact(api).await;
    let mut latest = BTreeMap::new();
    for (user, version) in missed.iter().map(|it| (it["user"].to_string(), it["version"].as_i64().unwrap())) {
        assert!(latest.insert(user, version) < Some(version));
    }
}

async fn a_waiting_reader_sees_a_change_typed_into_the_database(setup: Setup) {
    let mut world = setup.start().await;
    world.api.add_user("a").await;
    let now = world.api.get("/v1/feed?after=now").await.expect(200)["next"].take();
    let path = format!("/v1/feed?wait=60s&after={}", now.as_str().unwrap());
    let by_hand = "UPDATE users SET locale = 'ja'";
    let (page, ()) = tokio::join!(world.api.get(&path), world.setup.sql(by_hand, by_hand));
    assert_eq!(page.body["items"][0]["data"], world.api.get("/v1/users/a").await.expect(200));

    let api = world.api.clone();
    let stop = async {
        api.get("/v1/users").await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        world.node("api").process.terminate().await
    };
    assert_eq!(
        soon(async { tokio::join!(api.get("/v1/feed?after=now&wait=60s"), stop) }).await.0.expect(200)["items"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_change_that_commits_late_is_not_skipped_and_holds_nobody_up() {
    let world = Setup::new(Profile::Cluster).await.start().await;
    let (api, mut cursor, psql) = (&world.api, String::new(), world.setup.psql().await);
    api.add_user("slow").await;
    psql.batch_execute("BEGIN; UPDATE users SET name = 'Late'").await.unwrap();
    api.add_user("quick").await;
    assert_eq!(types(&api.feed("", &mut cursor).await), ["user.created"; 2]);
    psql.batch_execute("COMMIT").await.unwrap();
    assert_eq!(api.feed("", &mut cursor).await[0]["data"]["name"], "Late");
    assert!(
        psql.batch_execute("TRUNCATE users")
            .await
            .unwrap_err()
            .as_db_error()
            .unwrap()
            .message()
            .contains("use DELETE")
    );
}
