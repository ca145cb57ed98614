//! Notifications to a list or to everyone, and steering them on their way.

use std::collections::BTreeSet;
use std::time::Duration;

use noroshi_loadtest::simulators::Fault;
use noroshi_protocol::EventKind;
use serde_json::{Value, json};

use crate::support::{Api, Setup, rows, until};

on_both_profiles!(
    each_row_gets_its_own_text_or_fails_alone,
    a_list_is_mailed_through_a_crash_and_every_row_is_accounted_for,
    it_waits_for_its_provider_and_can_be_paused_resumed_and_canceled,
    a_rate_spreads_it_out_and_can_be_lifted,
);

/// The kept counts, checked against the deliveries one by one.
async fn counts(api: &Api, id: &str) -> Value {
    let (all, counts) = (
        api.list(&format!("/v1/notifications/{id}/deliveries"), 1000).await,
        api.status(id).await["counts"].take(),
    );
    for status in ["scheduled", "queued", "sent", "delivered", "skipped", "canceled", "expired", "failed"] {
        assert_eq!(
            counts[status],
            all.iter().filter(|it| it["status"] == status).count(),
            "{status} in {counts}"
        );
    }
    counts
}

async fn each_row_gets_its_own_text_or_fails_alone(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    let japanese = json!({"locale": "ja", "body": "{{ row.name }}様 {{ row.coupon_code }}"});
    api.put(
        "/v1/templates/t",
        json!({"body": "{{ user.email }} gets {{ row['Coupon Code'] }}", "variants": [japanese]}),
    )
    .await;
    api.put("/v1/templates/typo", json!({"body": "{{ user.name }} {{ row.coupon }}"})).await;
    api.put("/v1/categories/news", json!({"channels": ["desktop", "email"], "unsubscribe": true})).await;
    api.start_import(
        "list=l",
        "id,email,name,locale,Coupon Code\na,,,,A1\n,b@example.com,花子,ja,B2\n,c@example.com,,,\n",
    )
    .await;
    let publish = |template| json!({"to": {"list": "l"}, "template": template, "category": "news", "notify": "boss@example.com"});
    assert_eq!(api.send("POST", "/v1/notifications", publish("typo")).await.expect(422)["field"], "row");
    let id = api.publish(publish("t")).await;
    assert_eq!(desktop.notification().await.body, "a@example.com gets A1");
    assert!(world.letters("a", 1).await[0].text.starts_with("a@example.com gets A1"));
    let letter = world.letters("b", 1).await.remove(0);
    assert!(letter.text.starts_with("花子様 B2"), "{}", letter.text);
    for event in [EventKind::Opened, EventKind::Clicked, EventKind::Clicked] {
        desktop.report(&id, event, None).await;
    }
    let status = api
        .status_when(&id, |it| {
            it["counts"]["failed"] == 1 && it["counts"]["sent"] == 2 && it["counts"]["clicked"] == 1
        })
        .await;
    let failed = status["deliveries"].as_array().unwrap().iter().find(|it| it["status"] == "failed").unwrap();
    assert_eq!(
        [&failed["address"], &failed["line"], &failed["reason"]],
        [&json!("c@example.com"), &json!(4), &json!("template_error")]
    );
    assert_eq!(
        [&status["list"], &status["broadcast"]["total"], &counts(api, &id).await["opened"]],
        [&json!("l"), &json!(3), &json!(1)]
    );
    assert_eq!(world.letters("boss", 1).await[0].subject, "Your broadcast is done");

    api.unsubscribe(&letter).await;
    let again = api
        .publish(json!({"to": {"list": "l"}, "body": "x", "category": "news", "channels": ["email"]}))
        .await;
    api.status_when(&again, |it| it["counts"]["skipped"] == 1 && it["counts"]["sent"] == 2).await;
    assert_eq!(
        api.list("/v1/broadcasts", 1).await.iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        [&again, &id]
    );
    api.assert_stats_match_the_log().await;
}

async fn a_list_is_mailed_through_a_crash_and_every_row_is_accounted_for(setup: Setup) {
    let mut world = setup.start().await;
    world.api.start_import("list=l&columns=id:skip", rows(2500)).await;
    let id = world.api.publish(json!({"to": {"list": "l"}, "body": "x", "rate": "1000/s"})).await;
    until("some mail", || world.mail.count() > 100).await;
    world.crash("dispatcher").await;
    world.api.counts(&id, "sent", 2500).await;
    let all = world.api.list(&format!("/v1/notifications/{id}/deliveries"), 1000).await;
    let unknown = all.iter().filter(|it| it["timeline"].to_string().contains("outcome_unknown")).count();
    assert_eq!(BTreeSet::from_iter(world.mailed()).len(), 2500);
    assert!(world.mail.count() <= 2500 + unknown && counts(&world.api, &id).await["recipients"] == 2500);
}

async fn it_waits_for_its_provider_and_can_be_paused_resumed_and_canceled(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.import("", rows(12_000)).await;
    world.mail.set_latency(Duration::from_millis(200));
    let id = api.publish(json!({"to": {"everyone": true}, "body": "x", "channels": ["email"]})).await;
    let steer = async |verb| {
        api.send("POST", &format!("/v1/broadcasts/{id}/{verb}"), json!({})).await.expect(200)["broadcast"]
            .take()
    };
    api.status_when(&id, |it| {
        it["broadcast"]["total"] == 12_000 && it["counts"]["sent"].as_u64() > Some(100)
    })
    .await;
    let paused = steer("pause").await;
    assert!(paused["status"] == "paused" && paused["reached"].as_u64() < Some(12_000), "{paused}");
    // What was cleared before the pause may still leave for a second.
    tokio::time::sleep(Duration::from_secs(2)).await;
    let before = world.mail.count();
    api.ends(
        &api.publish(json!({"to": "u0", "body": "x", "channels": ["email"], "priority": "low"})).await,
        "email",
        "sent",
    )
    .await;
    assert_eq!((world.mail.count(), &api.status(&id).await["broadcast"]), (before + 1, &paused));
    assert_eq!(steer("resume").await["status"], "running");
    until("more mail", || world.mail.count() > before + 50).await;

    world.mail.fail_all(Some(Fault::Refuse(451, "try later".into())));
    api.cancel(&id).await;
    let status = api.status_when(&id, |it| it["counts"]["queued"] == 0).await;
    assert_eq!(
        [&status["broadcast"]["status"], &counts(api, &id).await["recipients"]],
        [&json!("canceled"), &status["broadcast"]["reached"]]
    );
    world
        .create_app("other")
        .send("POST", &format!("/v1/broadcasts/{id}/pause"), json!({}))
        .await
        .expect(404);
}

async fn a_rate_spreads_it_out_and_can_be_lifted(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.import("", rows(5)).await;
    api.send("POST", "/v1/notifications", json!({"to": "u0", "body": "x", "rate": "1/s"})).await.expect(422);
    let id = api
        .publish(json!({"to": {"everyone": true}, "body": "x", "channels": ["email"], "rate": "1/h"}))
        .await;
    let status = api.counts(&id, "sent", 1).await;
    assert_eq!([&status["broadcast"]["reached"], &status["broadcast"]["rate"]], [&json!(1), &json!("1/h")]);
    api.send("PATCH", &format!("/v1/broadcasts/{id}"), json!({"rate": null})).await.expect(200);
    assert_eq!(api.counts(&id, "sent", 5).await["broadcast"]["status"], "done");
}
