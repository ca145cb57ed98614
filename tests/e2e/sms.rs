//! Text messages through Twilio and Vonage.

use std::collections::HashMap;

use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::{Value, json};

use crate::support::{Setup, World};

on_both_profiles!(
    the_alphabet_and_the_parts_are_chosen_and_recorded,
    a_number_that_the_provider_refuses_for_good_is_suppressed
);

pub(crate) const PHONE: &str = "+819012345678";

pub(crate) fn text(body: &str) -> Value {
    json!({"to": {"phone": PHONE}, "body": body})
}

pub(crate) fn form(world: &World, kind: Kind) -> HashMap<String, String> {
    form_urlencoded::parse(&world.last(kind).body).into_owned().collect()
}

async fn the_alphabet_and_the_parts_are_chosen_and_recorded(setup: Setup) {
    let world = setup
        .with_provider(Kind::Twilio, "apps = ['test']\nmax_segments = 3")
        .with_provider(Kind::Vonage, "")
        .start()
        .await;
    let other = world.create_app("other");
    for (body, kind, segments) in [
        ("あ".repeat(70), "unicode", 1),
        ("あ".repeat(71), "unicode", 2),
        ("あ".repeat(69) + "🔥", "unicode", 2),
        ("a".repeat(159) + "’", "unicode", 3),
        ("é&To=+1".repeat(20), "text", 1),
    ] {
        for api in [&world.api, &other] {
            assert_eq!(api.ends(&api.publish(text(&body)).await, "sms", "sent").await["segments"], segments);
        }
        let (twilio, vonage) = (form(&world, Kind::Twilio), form(&world, Kind::Vonage));
        assert_eq!(
            [&twilio["Body"], &twilio["To"], &vonage["text"], &vonage["type"]],
            [&*body, PHONE, &*body, kind]
        );
    }
    let long = json!({"to": {"phone": PHONE}, "body": "🔥".repeat(900), "url": "https://example.com/x"});
    assert_eq!(world.api.ends(&world.api.publish(long).await, "sms", "sent").await["segments"], 3);
    assert!(form(&world, Kind::Twilio)["Body"].ends_with("🔥...\nhttps://example.com/x"));
}

async fn a_number_that_the_provider_refuses_for_good_is_suppressed(setup: Setup) {
    let world = setup.with_provider(Kind::Twilio, "").start().await;
    for (phone, code, ending, listed) in [
        ("+819012340001", 21614, "failed dead_address", Some("bounce")),
        ("+819012340002", 21610, "skipped suppressed", Some("stop")),
        ("+819012340003", 99999, "failed rejected", None),
    ] {
        world
            .script(Kind::Twilio)
            .fail_once(Fault::Refuse(400, json!({"code": code, "message": "no"}).to_string()));
        let publish = json!({"to": {"phone": phone}, "body": "x", "priority": "critical"});
        world.api.ends(&world.api.publish(publish.clone()).await, "sms", ending).await;
        assert_eq!(world.api.get(&format!("/v1/suppressions/{phone}")).await.body["reason"].as_str(), listed);
        world
            .api
            .ends(&world.api.publish(publish).await, "sms", listed.map_or("sent", |_| "skipped suppressed"))
            .await;
    }
}
