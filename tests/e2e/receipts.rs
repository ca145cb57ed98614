//! Providers' receipts, and the suppression list that they feed.

use std::time::Duration;

use noroshi_loadtest::simulators::{Event, Fault, Kind, Received};
use serde_json::{Value, json};

use crate::sms::{PHONE, text};
use crate::support::{Api, Reply, Setup, World, delivery, events, until};

on_both_profiles!(
    receipts_may_come_twice_and_out_of_order,
    a_receipt_may_come_before_the_reply,
    a_forged_receipt_is_refused,
    bounces_and_complaints_suppress_the_address_in_one_app,
    stop_holds_for_every_app_on_the_number_until_start,
    a_text_that_arrives_stops_the_next_step_and_one_that_fails_hastens_it,
    a_suppression_stops_queued_mail_and_can_be_lifted,
);

const KINDS: [Kind; 4] = [Kind::Twilio, Kind::Vonage, Kind::SendGrid, Kind::Mailchimp];

/// An app for each provider, with its channel.
async fn app_each(setup: Setup) -> (World, [(Kind, Api, &'static str); 4]) {
    let world = KINDS
        .iter()
        .fold(setup, |setup, &kind| setup.with_provider(kind, &format!("apps = ['{kind}']")))
        .start()
        .await;
    let apps = KINDS.map(|kind| {
        (kind, world.create_app(&kind.to_string()), if KINDS[..2].contains(&kind) { "sms" } else { "email" })
    });
    (world, apps)
}

/// As a text it has two parts.
fn message(channel: &str) -> Value {
    json!({"to": {"id": "a", "phone": PHONE, "email": "Alice@example.com"}, "body": "x".repeat(200), "channels": [channel]})
}

async fn report(world: &World, kind: Kind, message: &Received, event: Event) {
    for receipt in world.setup.simulators.receipts(kind, message, event).unwrap() {
        for copy in [receipt.try_clone().unwrap(), receipt] {
            Reply::to(copy).await.expect(200);
        }
    }
}

async fn receipts_may_come_twice_and_out_of_order(setup: Setup) {
    let (world, apps) = app_each(setup).await;
    for (kind, api, channel) in apps {
        let id = api.publish(message(channel)).await;
        api.ends(&id, channel, "sent").await;
        report(&world, kind, &world.last(kind), Event::Delivered).await;
        let parts = if kind == Kind::Vonage { 2 } else { 1 };
        assert_eq!(events(&api.ends(&id, channel, "delivered").await)[2..], vec!["delivered"; parts]);
        report(&world, kind, &world.last(kind), Event::Bounced).await;
        api.ends(&id, channel, "delivered").await;
    }
}

async fn a_receipt_may_come_before_the_reply(setup: Setup) {
    let (world, apps) = app_each(setup).await;
    let race = apps.iter().map(async |(kind, api, channel)| {
        world.script(*kind).send_receipts(Some(Event::Delivered));
        world.script(*kind).set_latency(Duration::from_secs(2));
        let id = api.publish(message(channel)).await;
        api.ends(&id, channel, "delivered").await;
        api.status_when(&id, |status| events(delivery(status, channel)).contains(&"sent")).await;
        api.ends(&id, channel, "delivered").await;
    });
    futures_util::future::join_all(race).await;
}

async fn a_forged_receipt_is_refused(setup: Setup) {
    let (world, apps) = app_each(setup).await;
    for (kind, api, channel) in apps {
        let id = api.publish(message(channel)).await;
        api.ends(&id, channel, "sent").await;
        let genuine = world
            .setup
            .simulators
            .receipts(kind, &world.last(kind), Event::Bounced)
            .unwrap()
            .remove(0)
            .build()
            .unwrap();
        let body = String::from_utf8(genuine.body().unwrap().as_bytes().unwrap().into()).unwrap();
        let to = || api.client.post(genuine.url().clone());
        let altered = body.replace("Alice", "Bob").replace("5678", "9999");
        for forgery in
            [to().headers(genuine.headers().clone()).body(altered), to().body(body.replace("sig=", "x="))]
        {
            Reply::to(forgery).await.expect_problem(403, "bad_signature");
        }
        api.ends(&id, channel, "sent").await;
        assert!(api.list("/v1/suppressions", 9).await.is_empty());
    }
    Reply::to(world.api.anonymous("HEAD", "/v1/receipts/mailchimp")).await.expect(200);
    Reply::to(world.api.anonymous("POST", "/v1/receipts/relay")).await.expect_problem(404, "not_found");
}

async fn bounces_and_complaints_suppress_the_address_in_one_app(setup: Setup) {
    let (world, apps) = app_each(setup).await;
    for (kind, api, channel) in apps {
        for (event, reason) in [
            (Event::Bounced, "bounce"),
            (Event::Complained, if channel == "sms" { "stop" } else { "complaint" }),
        ] {
            let id = api.publish(message(channel)).await;
            api.ends(&id, channel, "sent").await;
            report(&world, kind, &world.last(kind), event).await;
            api.ends(&id, channel, if event == Event::Bounced { "failed dead_address" } else { "sent" })
                .await;
            api.ends(&api.publish(message(channel)).await, channel, "skipped suppressed").await;
            let listed = api.list("/v1/suppressions", 9).await.remove(0);
            assert_eq!([&listed["reason"], &listed["provider"]], [reason, &kind.to_string()]);
            world.api.ends(&world.api.publish(message("email")).await, "email", "sent").await;
            api.delete(&format!("/v1/suppressions/{}", listed["address"].as_str().unwrap()))
                .await
                .expect(204);
        }
        if channel == "email" {
            let domain = api.list("/v1/email/domains", 9).await.remove(0);
            assert_eq!([&domain["bounce_rate"], &domain["complaint_rate"]], [0.5; 2]);
        }
    }
}

async fn stop_holds_for_every_app_on_the_number_until_start(setup: Setup) {
    let world = setup.with_provider(Kind::Twilio, "").start().await;
    let other = world.create_app("other");
    world.api.ends(&world.api.publish(message("sms")).await, "sms", "sent").await;
    let (sent, old_start) = (
        world.last(Kind::Twilio),
        world
            .setup
            .simulators
            .receipts(Kind::Twilio, &world.last(Kind::Twilio), Event::Forgiven)
            .unwrap()
            .remove(0),
    );
    assert_eq!(old_start.try_clone().unwrap().send().await.unwrap().text().await.unwrap(), "<Response/>");
    report(&world, Kind::Twilio, &sent, Event::Complained).await;
    Reply::to(old_start).await.expect(200);
    other.ends(&other.publish(text("x")).await, "sms", "skipped suppressed").await;
    assert_eq!(
        [world.api.list("/v1/suppressions", 9).await.len(), other.list("/v1/suppressions", 9).await.len()],
        [1, 0]
    );
    other.delete(&format!("/v1/suppressions/{PHONE}")).await.expect_problem(409, "stopped");
    report(&world, Kind::Twilio, &sent, Event::Forgiven).await;
    other.ends(&other.publish(text("x")).await, "sms", "sent").await;
}

async fn a_text_that_arrives_stops_the_next_step_and_one_that_fails_hastens_it(setup: Setup) {
    let world = setup.with_provider(Kind::Twilio, "").start().await;
    let mut publish = message("sms");
    publish["fallback"] = json!([{"channel": "email", "after": "1h"}]);
    for (event, ending) in [(Event::Delivered, "skipped confirmed_elsewhere"), (Event::Bounced, "sent")] {
        world.script(Kind::Twilio).send_receipts(Some(event));
        world.api.ends(&world.api.publish(publish.clone()).await, "email", ending).await;
    }
}

async fn a_suppression_stops_queued_mail_and_can_be_lifted(setup: Setup) {
    let world = setup.start().await;
    world.mail.fail_all(Some(Fault::Refuse(451, String::new())));
    let id = world.api.publish(message("email")).await;
    until("the first try", || world.mail.faults() > 0).await;
    assert_eq!(
        Reply::to(world.api.request("PUT", "/v1/suppressions/ALICE@example.com")).await.expect(200)["reason"],
        "manual"
    );
    world.api.ends(&id, "email", "skipped suppressed").await;
    world.mail.fail_all(None);
    world.api.get("/v1/suppressions/alice").await.expect_problem(422, "invalid_field");
    for status in [204, 404] {
        world.api.delete("/v1/suppressions/alice@example.com").await.expect(status);
    }
    world.api.ends(&world.api.publish(message("email")).await, "email", "sent").await;
}
