//! Providers that hang, fail or throttle, and what happens to their messages.

use std::time::Duration;

use noroshi_core::time::Moment;
use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::{Value, json};

use crate::email::crowd;
use crate::sms::{PHONE, text};
use crate::support::{QUICK_RETRIES, Setup, delivery, events, push_token, until};

on_both_profiles!(
    one_publish_reaches_every_channel_and_no_failure_spreads,
    an_open_breaker_spares_the_provider_and_the_attempts,
    a_stalled_provider_is_passed_over,
    retry_after_is_honoured,
    a_rate_keeps_room_for_urgent_messages,
    dead_letters_are_listed_and_replayed,
);

fn unavailable() -> Option<Fault> {
    Some(Fault::Refuse(503, String::new()))
}

async fn one_publish_reaches_every_channel_and_no_failure_spreads(setup: Setup) {
    let others = [Kind::Fcm, Kind::Twilio, Kind::SendGrid, Kind::Mailchimp];
    let world = setup
        .with_provider(Kind::Apns, "timeout = '3s'\nconcurrency = 10")
        .with_providers(&others)
        .without_relay()
        .start()
        .await;
    let users = world.api.add_phones("ios", 30).await;
    world.api.add_device("u0", json!({"platform": "android", "push_token": "pixel"})).await;
    let publish =
        json!({"to": {"id": "u0", "phone": PHONE}, "body": "x", "channels": ["push", "sms", "email"]});
    world.api.counts(&world.api.publish(publish.clone()).await, "sent", 4).await;
    let reached = [Kind::Apns, Kind::Fcm, Kind::Twilio, Kind::SendGrid].map(|kind| world.last(kind).to);
    assert_eq!(reached, [&*push_token(0), "pixel", PHONE, "u0@example.com"]);

    world.script(Kind::Apns).stall(true);
    world.script(Kind::SendGrid).fail_all(unavailable());
    let held = world.api.push(&users[1..]).await;
    until("APNs to hold every permit", || world.script(Kind::Apns).waiting() >= 8).await;
    let id = world.api.publish(publish).await;
    let email = delivery(&world.api.counts(&id, "sent", 3).await, "email").clone();
    assert_eq!(
        (events(&email), &email["provider"], &email["attempts"]),
        (vec!["queued", "deferred", "sent"], &json!("mailchimp"), &json!(1))
    );
    world.api.status_when(&held, |status| status.to_string().contains("outcome_unknown")).await;

    world.script(Kind::Apns).stall(false);
    tokio::join!(world.api.counts(&held, "sent", 29), world.api.counts(&id, "sent", 4));
    assert_eq!([Kind::Twilio, Kind::Fcm, Kind::Mailchimp].map(|kind| world.script(kind).count()), [2, 2, 1]);
}

async fn an_open_breaker_spares_the_provider_and_the_attempts(setup: Setup) {
    let world = setup
        .with(QUICK_RETRIES)
        .with_provider(Kind::SendGrid, "concurrency = 5")
        .without_relay()
        .start()
        .await;
    let sendgrid = world.script(Kind::SendGrid);
    sendgrid.fail_all(unavailable());
    let id = world.api.publish(json!({"to": crowd(200), "body": "x", "channels": ["email"]})).await;
    until("the breaker to open", || sendgrid.faults() >= 5).await;
    // Without it, this is time for every message to use up its attempts.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(sendgrid.faults() < 20);
    sendgrid.fail_all(None);
    world.api.counts(&id, "sent", 200).await;
    assert_eq!(sendgrid.count(), 200);
}

async fn a_stalled_provider_is_passed_over(setup: Setup) {
    let world = setup.with_provider(Kind::SendGrid, "concurrency = 5\ntimeout = '10m'").start().await;
    world.script(Kind::SendGrid).stall(true);
    let id = world.api.publish(json!({"to": crowd(50), "body": "x", "channels": ["email"]})).await;
    world.api.counts(&id, "sent", 46).await;
    world.script(Kind::SendGrid).stall(false);
    world.api.counts(&id, "sent", 50).await;
    assert_eq!((world.script(Kind::SendGrid).count(), world.mail.count()), (4, 46));
}

async fn retry_after_is_honoured(setup: Setup) {
    let world = setup.with(QUICK_RETRIES).with_provider(Kind::Twilio, "").start().await;
    world.script(Kind::Twilio).fail_once(Fault::Throttle(Duration::from_secs(3)));
    let first = world.api.publish(text("first")).await;
    let status = world.api.status_when(&first, |it| events(delivery(it, "sms")).contains(&"deferred")).await;
    let time = |entry: &Value| entry["at"].as_str().unwrap().parse::<Moment>().unwrap().0;
    // The limit is the account's, so other messages wait too.
    for id in [world.api.publish(text("second")).await, first] {
        let sent = world.api.ends(&id, "sms", "sent").await["timeline"]
            .as_array()
            .unwrap()
            .last()
            .map(time)
            .unwrap();
        assert!(sent >= time(&delivery(&status, "sms")["timeline"][1]) + 3000);
    }
}

async fn a_rate_keeps_room_for_urgent_messages(setup: Setup) {
    let world = setup.with_provider(Kind::Twilio, "rate = 0.005").start().await;
    world.api.publish_all((0..20).map(|_| text("ordinary"))).await;
    until("the first text", || world.script(Kind::Twilio).count() == 1).await;
    world
        .api
        .ends(
            &world.api.publish(json!({"to": {"phone": PHONE}, "body": "123456", "priority": "high"})).await,
            "sms",
            "sent",
        )
        .await;
    assert_eq!(world.script(Kind::Twilio).count(), 2);
}

async fn dead_letters_are_listed_and_replayed(setup: Setup) {
    let world = setup.with("retry.attempts = 1").with_provider(Kind::Twilio, "").start().await;
    world.script(Kind::Twilio).fail_all(unavailable());
    world.mail.fail_all(Some(Fault::Refuse(451, "4.3.0 not now".into())));
    let (sms, mails) = (
        world.api.publish(text("x")).await,
        world.api.publish(json!({"to": crowd(4), "body": "x", "channels": ["email"]})).await,
    );
    tokio::join!(
        world.api.counts(&mails, "failed", 4),
        world.api.ends(&sms, "sms", "failed attempts_exhausted")
    );
    world.script(Kind::Twilio).fail_all(None);
    world.mail.fail_all(None);
    for (filter, count) in [
        ("", 5),
        ("?channel=email", 4),
        ("?user=u1&provider=relay", 1),
        ("?reason=rejected", 0),
        ("?until=2020-01-01T00:00:00Z", 0),
    ] {
        assert_eq!(world.api.list(&format!("/v1/dead-letters{filter}"), 2).await.len(), count, "{filter}");
    }
    assert_eq!(
        world.api.get("/v1/dead-letters?channel=fax").await.expect_problem(400, "bad_query")["field"],
        "channel"
    );
    let (letter, other) =
        (world.api.list("/v1/dead-letters?channel=sms", 9).await.remove(0), world.create_app("other"));
    let id = letter["id"].as_str().unwrap();
    other.send("POST", &format!("/v1/dead-letters/{id}/replay"), json!({})).await.expect(404);
    assert!(other.list("/v1/dead-letters", 9).await.is_empty());

    let command = |arguments: &[&str]| {
        let mut command = world.setup.noroshi(&[&["dead-letters"], arguments].concat());
        let output = command
            .args(["--url", &world.api.url, "--key", &world.api.key, "--secret", &world.api.secret])
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    assert!(
        command(&["list", "--channel", "sms"]).unwrap().contains("sms  -  twilio  attempts_exhausted  503")
    );
    assert_eq!(
        (command(&["replay"]), command(&["replay", id]), command(&["replay", id])),
        (None, Some(format!("Queued {id} again\n")), None)
    );
    assert_eq!(
        events(&world.api.ends(&sms, "sms", "sent").await),
        ["queued", "deferred", "replayed", "sent"]
    );
    world.api.set_email("u0", false).await;
    assert_eq!(command(&["replay", "--user", "u1"]).unwrap(), "Queued 1 again\n");
    assert_eq!(command(&["replay", "--all"]).unwrap(), "Queued 3 again\n");
    tokio::join!(world.api.counts(&mails, "sent", 3), world.api.counts(&mails, "skipped", 1));
    assert_eq!(command(&["list"]).unwrap(), "");
}
