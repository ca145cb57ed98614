//! Who owns a push token, and when one is removed.

use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::json;

use crate::support::{Reply, Setup, World, eventually, push_token, until};

on_both_profiles!(
    a_token_has_one_owner_at_the_time_of_sending,
    a_changed_token_replaces_the_old,
    only_the_token_that_the_service_calls_dead_is_removed,
    a_rejection_older_than_the_registration_removes_nothing,
    a_mass_rejection_alerts_and_removes_nothing,
);

fn refuse(status: u16) -> Fault {
    Fault::Refuse(status, String::new())
}

async fn is_removed(world: &World, user: &str) {
    eventually("the token's removal", async || world.api.push_tokens(user).await.is_empty().then_some(()))
        .await;
}

async fn a_token_has_one_owner_at_the_time_of_sending(setup: Setup) {
    let world = setup.with_provider(Kind::Apns, "").start().await;
    let (phone, apns) =
        (json!({"platform": "ios", "push_token": push_token(0xabc)}), world.script(Kind::Apns));
    let first = world.api.add_device("a", phone).await;
    apns.fail_all(Some(refuse(503)));
    let for_a = world.api.push("a").await;
    until("the first try", || apns.faults() > 0).await;
    world
        .api
        .add_device("b", json!({"platform": "ios", "push_token": push_token(0xabc).to_uppercase()}))
        .await;
    world.api.ends(&for_a, "push", "skipped no_address").await;
    apns.fail_all(None);
    world.api.delete(&format!("/v1/users/a/devices/{}", first["id"].as_str().unwrap())).await.expect(404);
    world.api.ends(&world.api.push("b").await, "push", "sent").await;
    assert_eq!(apns.count(), 1);
}

async fn a_changed_token_replaces_the_old(setup: Setup) {
    let world = setup.with_provider(Kind::Fcm, "").start().await;
    let phone = |token| json!({"platform": "android", "push_token": token, "installation": "pixel"});
    let (first, second) =
        (world.api.add_device("a", phone("one")).await, world.api.add_device("a", phone("two")).await);
    assert_eq!((&first["id"], world.api.push_tokens("a").await), (&second["id"], vec![json!("two")]));
    let from_the_phone =
        world.api.anonymous("PUT", "/v1/me/push").bearer_auth(second["token"].as_str().unwrap());
    Reply::to(from_the_phone.json(&json!({"push_token": "three"}))).await.expect(204);
    world.api.ends(&world.api.push("a").await, "push", "sent").await;
    assert_eq!((world.script(Kind::Fcm).count(), &*world.last(Kind::Fcm).to), (1, "three"));
}

async fn only_the_token_that_the_service_calls_dead_is_removed(setup: Setup) {
    let world = setup.with_providers(&[Kind::Fcm, Kind::WebPush]).start().await;
    let users = world.api.add_phones("android", 5).await;
    let faults = [refuse(404), refuse(400), refuse(401), refuse(503), Fault::Refuse(404, "<html>".into())];
    faults
        .into_iter()
        .enumerate()
        .for_each(|(number, fault)| world.script(Kind::Fcm).fail_for(&push_token(number), fault));
    world
        .api
        .add_device(
            "web",
            json!({"platform": "web", "subscription": world.setup.simulators.subscription("gone")}),
        )
        .await;
    world.script(Kind::WebPush).fail_for("gone", refuse(410));
    let id = world.api.push(&users).await;
    world.api.ends(&world.api.push("web").await, "push", "failed dead_address").await;
    tokio::join!(is_removed(&world, "u0"), is_removed(&world, "web"));
    let deliveries = world.api.counts(&id, "failed", 2).await["deliveries"].take();
    for (user, reason) in users.iter().zip([Some("dead_address"), Some("rejected"), None, None, None]) {
        assert_eq!(
            deliveries.as_array().unwrap().iter().find(|it| it["user"] == **user).unwrap()["reason"].as_str(),
            reason
        );
        assert_eq!(world.api.push_tokens(user).await.len(), usize::from(user != "u0"));
    }
}

async fn a_rejection_older_than_the_registration_removes_nothing(setup: Setup) {
    let world = setup.with_provider(Kind::Apns, "").start().await;
    let (users, apns) = (world.api.add_phones("ios", 2).await, world.script(Kind::Apns));
    apns.fail_for(
        &push_token(0),
        Fault::Refuse(410, json!({"reason": "Unregistered", "timestamp": 1_700_000_000_000_u64}).to_string()),
    );
    apns.fail_for(&push_token(1), refuse(410));
    for user in &users {
        world.api.ends(&world.api.push(user).await, "push", "failed dead_address").await;
    }
    is_removed(&world, "u1").await;
    assert_eq!(world.api.push_tokens("u0").await, [push_token(0)]);
}

async fn a_mass_rejection_alerts_and_removes_nothing(setup: Setup) {
    let world = setup
        .with("alerts = { email = 'ops@example.com', interval = '1s' }")
        .with_provider(Kind::Apns, "")
        .start()
        .await;
    let (users, apns) = (world.api.add_phones("ios", 40).await, world.script(Kind::Apns));
    world.api.counts(&world.api.push(&users).await, "sent", 40).await;
    apns.fail_all(Some(refuse(400)));
    let id = world.api.push(&users).await;
    until("the alert", || world.mail.count() > 0).await;
    assert!(
        String::from_utf8_lossy(&world.mail.received()[0].body).contains("push tokens, and all were kept")
    );
    world.api.counts(&id, "failed", 40).await;
    apns.fail_all(None);
    let replayed = world
        .api
        .send("POST", "/v1/dead-letters/replay", json!({"reason": "dead_address"}))
        .await
        .expect(200);
    assert_eq!(replayed["replayed"], 40);
    world.api.counts(&id, "sent", 40).await;
}
