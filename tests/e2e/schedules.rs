//! Recurring notifications.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Setup, World, eventually};

on_both_profiles!(
    each_run_fires_once_with_two_dispatchers,
    missed_runs_collapse_or_are_skipped_and_a_bad_one_stops_no_other,
    each_recipient_gets_it_at_their_own_time,
    a_bad_schedule_is_refused_by_name,
    an_apps_pile_of_runs_does_not_go_before_another_apps_one,
);

fn mail(to: impl Into<Value>) -> Value {
    json!({"to": to.into(), "body": "x", "channels": ["email"]})
}

async fn each_run_fires_once_with_two_dispatchers(setup: Setup) {
    let mut world = setup.start().await;
    world.another("dispatcher").await;
    let api = &world.api;
    api.add_user("a").await;
    api.put("/v1/schedules/s", json!({"cron": "* * * * * *", "timezone": "UTC", "notification": mail("a")}))
        .await;
    crate::support::until("four runs", || world.mail.count() >= 4).await;
    api.delete("/v1/schedules/s").await.expect(204);
    let (runs, mut seconds) = (api.list("/v1/deliveries", 100).await, BTreeSet::new());
    for run in &runs {
        let status = api.status(run["notification"].as_str().unwrap()).await;
        assert!(seconds.insert(status["created_at"].as_str().unwrap()[..19].to_owned()), "{runs:?}");
    }
    world.letters("a", runs.len()).await;
    assert!(api.list("/v1/schedules", 10).await.is_empty());
}

/// As though the server had been stopped for that long.
async fn go_back(world: &World, hours: i64) {
    let sql =
        format!("UPDATE schedules SET due_at = 1, covered_until = covered_until - {}", hours * 3_600_000);
    world.setup.sql(&sql, &sql).await;
    eventually("the runs", async || {
        (world.setup.count("schedules WHERE due_at = 1").await == 0).then_some(())
    })
    .await;
}

/// A daily cron line for that many hours ago, by the clocks of the zone.
fn daily(zone: &str, hours_ago: i64) -> String {
    let then = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours_ago)).in_tz(zone).unwrap();
    format!("{} {} * * *", then.minute(), then.hour())
}

async fn missed_runs_collapse_or_are_skipped_and_a_bad_one_stops_no_other(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.put("/v1/templates/gone", json!({"body": "x"})).await;
    for (name, missed, notification) in [
        ("bad", "once", json!({"to": "bad", "template": "gone"})),
        ("once", "once", mail("once")),
        ("skip", "skip", mail("skip")),
        (
            "stale",
            "once",
            json!({"to": "stale", "body": "In 10 minutes", "channels": ["email"], "ttl": "10m"}),
        ),
    ] {
        api.add_user(name).await;
        let schedule = json!({"cron": daily("Asia/Tokyo", 5), "timezone": "Asia/Tokyo", "missed": missed, "notification": notification});
        api.put(&format!("/v1/schedules/{name}"), schedule).await;
    }
    api.delete("/v1/templates/gone").await.expect(204);
    go_back(&world, 72).await;
    let all = api.list("/v1/schedules", 2).await;
    assert!(all[0]["last_error"].as_str().unwrap().contains("gone"), "{all:?}");
    api.ends(all[1]["last_notification"].as_str().unwrap(), "email", "sent").await;
    assert!(all[2]["last_notification"].is_null() && all.iter().all(|it| it["next_run_at"].is_string()));
    assert!(all[3]["last_notification"].is_null());
    assert_eq!(world.mailed(), ["once@example.com"]);
}

async fn each_recipient_gets_it_at_their_own_time(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    for (id, zone) in [("tokyo", "Asia/Tokyo"), ("paris", "Europe/Paris")] {
        api.put(&format!("/v1/users/{id}"), json!({"email": format!("{id}@example.com"), "timezone": zone}))
            .await;
    }
    api.subscribe("all", &["tokyo", "paris"]).await;
    for (name, to) in [("topic", json!({"topic": "all"})), ("list", json!(["tokyo", "paris"]))] {
        let schedule =
            json!({"cron": daily("Asia/Tokyo", 1), "timezone": "recipient", "notification": mail(to)});
        api.put(&format!("/v1/schedules/{name}"), schedule).await;
    }
    go_back(&world, 2).await;
    world.letters("tokyo", 2).await;
    assert!(api.list("/v1/deliveries?user=paris", 10).await.is_empty());

    let own = json!({"cron": "0 8 29 2 *", "timezone": "recipient", "notification": mail("tokyo")});
    assert!(
        api.put("/v1/schedules/own", own).await["next_run_at"].as_str().unwrap().contains("-02-28T23:00")
    );
    api.send("PATCH", "/v1/users/tokyo", json!({"timezone": "Europe/Paris"})).await.expect(200);
    let moved =
        async || api.get("/v1/schedules/own").await.body["next_run_at"].as_str()?.find("-02-29T07:00");
    eventually("the run to follow the user", moved).await;
    api.delete("/v1/users/tokyo").await.expect(204);
    api.get("/v1/schedules/own").await.expect(404);
}

async fn a_bad_schedule_is_refused_by_name(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("a").await;
    for (cron, zone, notification, named) in [
        ("61 8 * * *", "UTC", mail("a"), "61 8 * * *"),
        ("0 8 30 2 *", "UTC", mail("a"), "0 8 30 2 *"),
        ("0 8 * * *", "Mars/Olympus", mail("a"), "Mars/Olympus"),
        ("0 8 * * *", "UTC", mail("nobody"), "nobody"),
        ("0 8 * * *", "UTC", json!({"to": "a", "template": "absent"}), "absent"),
    ] {
        let schedule = json!({"cron": cron, "timezone": zone, "notification": notification});
        let refused = world.api.send("PUT", "/v1/schedules/s", schedule).await.expect(422);
        assert!(refused["detail"].as_str().unwrap().contains(named), "{refused}");
    }
}

async fn an_apps_pile_of_runs_does_not_go_before_another_apps_one(setup: Setup) {
    let world = setup.start().await;
    let (other, notification) = (world.create_app("other"), json!({"to": "a", "body": "x"}));
    for (api, name) in [(&world.api, "pile"), (&other, "one")] {
        api.add_user("a").await;
        let schedule = json!({"cron": daily("UTC", 1), "timezone": "UTC", "notification": notification});
        api.put(&format!("/v1/schedules/{name}"), schedule).await;
    }
    let pile_up = "BEGIN;
        WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 2000)
        INSERT INTO schedules (app_id, name, covered_until, due_at, settings)
            SELECT app_id, name || n, 1, 1, settings FROM schedules, copies WHERE name = 'pile';
        UPDATE schedules SET due_at = 2, covered_until = 1 WHERE name = 'one'; COMMIT";
    world.setup.sql(pile_up, pile_up).await;
    eventually("the runs", async || (world.setup.count("notifications").await == 2001).then_some(())).await;
    let earlier = "notifications WHERE id < (SELECT last_notification FROM schedules WHERE name = 'one')";
    assert!(world.setup.count(earlier).await < 1000);
}
