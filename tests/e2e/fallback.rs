//! When the email goes out, and when it does not.

use noroshi_core::time::{Moment, Span};
use noroshi_protocol::{Ack, ClientFrame, EventKind};
use serde_json::{Value, json};

use crate::support::{Setup, World, delivery, eventually};

on_both_profiles!(
    an_offline_user_gets_one_email_without_the_wait,
    only_an_ack_stops_the_email,
    a_step_can_wait_for_a_read,
    a_step_can_stand_in_for_a_failed_provider,
    closing_one_connection_does_not_make_a_user_absent,
    a_gateway_outage_does_not_turn_into_email,
    nor_does_a_restart_of_every_node,
    a_client_that_never_returns_from_an_outage_gets_the_email,
);

fn with_email_after(user: &str, after: &str) -> Value {
    json!({"to": user, "body": "x", "fallback": [{"channel": "email", "after": after}]})
}

/// Checks that the email was sent, and says how long after the publish it was queued.
async fn email_delay(world: &World, id: &str) -> Span {
    let time = |value: &Value| value.as_str().unwrap().parse::<Moment>().unwrap();
    time(&world.api.ends(id, "email", "sent").await["timeline"][0]["at"])
        - time(&world.api.status(id).await["send_at"])
}

async fn an_offline_user_gets_one_email_without_the_wait(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let id = world.api.publish(with_email_after("alice", "1h")).await;
    world.api.ends(&id, "email", "sent").await;
    world.api.ends(&id, "push", "skipped no_address").await;
    assert_eq!(
        (world.mailed(), device.websocket().await.replayed),
        (vec!["alice@example.com".into()], vec![id])
    );
}

async fn only_an_ack_stops_the_email(setup: Setup) {
    let world = setup.start().await;
    let mut desktops = Vec::new();
    for user in ["attentive", "locked", "silent"] {
        let mut desktop = world.device(user).await.websocket().await;
        let id = world.api.publish(with_email_after(user, "4s")).await;
        desktop.notification().await;
        if user != "silent" {
            desktop
                .link
                .send(&ClientFrame::Ack(Ack { ids: vec![id.clone()], idle: user == "locked" }))
                .await
                .unwrap();
        }
        desktops.push((id, desktop));
    }
    for (id, _) in &desktops[1..] {
        assert!(email_delay(&world, id).await >= Span::seconds(4));
    }
    world.api.ends(&desktops[1].0, "desktop", "delivered").await;
    world.api.ends(&desktops[0].0, "email", "skipped confirmed_elsewhere").await;
    assert_eq!(world.mailed(), ["locked@example.com", "silent@example.com"]);
}

async fn a_step_can_wait_for_a_read(setup: Setup) {
    let world = setup.start().await;
    let mut desktop = world.device("alice").await.quic().await;
    let publish = json!({"to": "alice", "body": "x", "fallback": [{"channel": "email", "after": "4s", "unless": "read"}]});
    let ids = world.api.publish_all([publish.clone(), publish].into_iter()).await;
    desktop.notification().await;
    desktop.notification().await;
    desktop.report(&ids[0], EventKind::Opened, None).await;
    desktop.report(&ids[1], EventKind::Dismissed, None).await;
    assert!(email_delay(&world, &ids[1]).await >= Span::seconds(4));
    world.api.ends(&ids[0], "email", "skipped confirmed_elsewhere").await;
    assert_eq!(world.mail.count(), 1);
}

async fn a_step_can_stand_in_for_a_failed_provider(setup: Setup) {
    let world = setup.start().await;
    let to = json!({"id": "alice", "email": "alice@example.com", "phone": "+819012345678"});
    let route = |first, then| json!({"to": to, "body": "x", "channels": [first], "fallback": [{"channel": then, "after": "1h", "unless": "sent"}]});
    let sms_first = world.api.publish(route("sms", "email")).await;
    world.api.ends(&sms_first, "sms", "skipped no_provider").await;
    world.api.ends(&sms_first, "email", "sent").await;
    world
        .api
        .ends(&world.api.publish(route("email", "sms")).await, "sms", "skipped confirmed_elsewhere")
        .await;
}

async fn closing_one_connection_does_not_make_a_user_absent(setup: Setup) {
    let world = setup.start().await;
    let (laptop, tower) = (world.device("alice").await, world.device("alice").await);
    // The laptop is back before its old socket is cleaned up.
    let (old, other_node, mut new) = (laptop.websocket().await, tower.quic().await, laptop.websocket().await);
    old.link.close().await;
    other_node.link.close().await;
    let connected = async || {
        world
            .api
            .list("/v1/users/alice/devices", 10)
            .await
            .iter()
            .map(|it| it["connected"] == true)
            .collect::<Vec<_>>()
    };
    eventually("the tower to be gone", async || (connected().await == [true, false]).then_some(())).await;
    let long_ago = "UPDATE devices SET last_seen_at = 0";
    world.setup.sql(long_ago, long_ago).await;

    let id = world.api.publish(with_email_after("alice", "1h")).await;
    assert_eq!(new.notification().await.id, id);
    assert_eq!(delivery(&world.api.status(&id).await, "email")["status"], "scheduled");
}

async fn a_gateway_outage_does_not_turn_into_email(setup: Setup) {
    let mut world = setup.with("outage_grace = '1h'").start().await;
    let device = world.device("alice").await;
    let _cut_off = device.websocket().await;
    let ordinary = world.api.publish(with_email_after("alice", "6s")).await;
    let mut critical = with_email_after("alice", "7s");
    critical["priority"] = json!("critical");
    let critical = world.api.publish(critical).await;
    world.crash("gateway").await;

    // The later, critical one shows that the other is overdue.
    world.api.ends(&critical, "email", "sent").await;
    assert_eq!(delivery(&world.api.status(&ordinary).await, "email")["status"], "scheduled");
    let mut back = device.quic().await;
    back.ack(&[&ordinary]).await;
    world.api.ends(&ordinary, "email", "skipped confirmed_elsewhere").await;
    assert_eq!(world.mail.count(), 1);
}

async fn nor_does_a_restart_of_every_node(setup: Setup) {
    let mut world = setup.with("outage_grace = '1h'").start().await;
    let device = world.device("alice").await;
    let _sent_away = device.websocket().await;
    for node in 0..world.nodes.len() {
        assert!(world.nodes[node].process.terminate().await.success());
        world.nodes[node].process.start_again();
        world.ready().await;
    }
    // She is not back yet, and must not pass for offline.
    let id = world.api.publish(with_email_after("alice", "1s")).await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    device.websocket().await.ack(&[&id]).await;
    world.api.ends(&id, "email", "skipped confirmed_elsewhere").await;
    assert_eq!(world.mail.count(), 0);
}

async fn a_client_that_never_returns_from_an_outage_gets_the_email(setup: Setup) {
    let mut world = setup.with("outage_grace = '5s'").start().await;
    let _cut_off = world.device("alice").await.websocket().await;
    let id = world.api.publish(with_email_after("alice", "3s")).await;
    assert!(world.node("gateway").process.terminate().await.success());
    world.node("gateway").process.start_again();
    world.ready().await;
    assert!(email_delay(&world, &id).await >= Span::seconds(5));
}
