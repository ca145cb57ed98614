//! What reaches connected and returning desktops.

use noroshi_desktop::Preference;
use noroshi_protocol::{EventKind, ServerFrame, Update, UpdateState};
use serde_json::json;

use crate::support::{Setup, World, delivery};

on_both_profiles!(
    both_transports_show_it_and_share_its_read_state,
    the_same_holds_over_tls,
    acknowledgements_are_per_id,
    replay_brings_everything_unacknowledged_and_the_newest_unread,
    an_unacknowledged_notification_is_sent_again,
    a_cancel_recalls_it,
    a_later_notification_replaces_one_with_its_collapse_key,
    a_scheduled_notification_waits_and_an_expired_one_is_not_replayed,
    a_new_user_with_an_old_id_starts_with_an_empty_inbox,
);

async fn both_transports_show_it_and_share_its_read_state(setup: Setup) {
    share_read_state(setup.start().await).await;
}

async fn the_same_holds_over_tls(setup: Setup) {
    let world = setup.with_https().start().await;
    let mut stranger = world.device("bob").await;
    stranger.trust = noroshi_desktop::Trust::new(None).unwrap();
    for transport in [Preference::WebSocket, Preference::Quic] {
        assert!(stranger.dial(transport, &[]).await.is_err(), "a private authority was trusted unasked");
    }
    share_read_state(world).await;
}

async fn share_read_state(world: World) {
    let (mut laptop, mut tower) =
        (world.device("alice").await.websocket().await, world.device("alice").await.quic().await);
    let actions = json!([{"id": "logs", "label": "Open logs", "url": "https://ci.example.com/log"}]);
    let id = world.api.publish(json!({"to": "alice", "title": "Build 412", "body": "狼煙\n🔥", "actions": actions, "data": {"n": 412}})).await;
    for desktop in [&mut laptop, &mut tower] {
        let shown = desktop.notification().await;
        assert_eq!((&shown.id, shown.title.as_deref(), &*shown.body), (&id, Some("Build 412"), "狼煙\n🔥"));
        assert_eq!((json!(shown.actions), shown.data.unwrap().get()), (actions.clone(), r#"{"n":412}"#));
    }
    laptop.ack(&[&id]).await;
    assert_eq!(world.api.ends(&id, "desktop", "delivered").await.get("opened_at"), None);

    tower.report(&id, EventKind::Clicked, Some("logs")).await;
    assert_eq!(laptop.update().await, Update { id: id.clone(), state: UpdateState::Read });
    let status = world.api.status(&id).await;
    assert_eq!(["delivered", "opened", "clicked"].map(|count| &status["counts"][count]), [1, 1, 1]);
    assert_eq!(delivery(&status, "desktop")["action"], "logs");
    assert!(world.device("alice").await.websocket().await.unread.is_empty());
}

async fn acknowledgements_are_per_id(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let ids =
        world.api.publish_all((0..5).map(|number| json!({"to": "alice", "body": number.to_string()}))).await;
    let mut desktop = device.websocket().await;
    assert_eq!(desktop.replayed, ids);
    desktop.ack(&[&ids[0], &ids[1], &ids[3], &ids[4], &ids[4], &"not ours".into()]).await;
    desktop.report(&ids[0], EventKind::Dismissed, None).await;
    desktop.report(&ids[1], EventKind::Opened, None).await;
    let unread = [0, 2, 3, 4].map(|index| ids[index].clone());
    for transport in [Preference::Quic, Preference::WebSocket] {
        let again = device.connect(transport, &ids).await;
        assert_eq!((&again.replayed[..], &again.unread[..]), (&ids[2..3], &unread[..]));
    }
    assert_eq!(device.websocket().await.replayed, unread);
}

async fn replay_brings_everything_unacknowledged_and_the_newest_unread(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let ids = world
        .api
        .publish_all((0..300).map(|_| json!({"to": "alice", "body": "x", "channels": ["desktop"]})))
        .await;
    let mut desktop = device.quic().await;
    assert_eq!(desktop.replayed, ids);
    desktop.ack(&ids.iter().collect::<Vec<_>>()).await;
    world.api.ends(&ids[299], "desktop", "delivered").await;
    let second = world.device("alice").await.websocket().await;
    assert_eq!((&second.replayed[..], &second.unread), (&ids[200..], &ids));
}

async fn an_unacknowledged_notification_is_sent_again(setup: Setup) {
    let world = setup.start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    for _ in 0..2 {
        assert!(
            matches!(crate::support::soon(desktop.link.receive()).await, Ok(ServerFrame::Notification(shown)) if shown.id == id)
        );
    }
}

async fn a_cancel_recalls_it(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let mut desktop = device.quic().await;
    let id = world.api.publish(json!({"to": "alice", "body": "oops"})).await;
    desktop.notification().await;
    world.api.cancel(&id).await;
    world.api.cancel(&id).await;
    assert_eq!(desktop.update().await, Update { id: id.clone(), state: UpdateState::Recalled });
    for channel in ["desktop", "email"] {
        world.api.ends(&id, channel, "canceled canceled").await;
    }
    assert!(device.websocket().await.unread.is_empty());
}

async fn a_later_notification_replaces_one_with_its_collapse_key(setup: Setup) {
    let world = setup.start().await;
    let (alice, bob) = (world.device("alice").await, world.device("bob").await);
    let publish = |to, key| json!({"to": to, "body": "x", "collapse_key": key, "channels": ["desktop"]});
    let first = world.api.publish(publish(json!(["alice", "bob"]), "build")).await;
    let later = world
        .api
        .publish_all(["build", "deploy", "build"].into_iter().map(|key| publish(json!("alice"), key)))
        .await;
    let mut scheduled = publish(json!("alice"), "build");
    scheduled["send_at"] = json!(world.api.status(&first).await["expires_at"]);
    let rescheduled = [world.api.publish(scheduled.clone()).await, world.api.publish(scheduled).await];

    assert_eq!(
        (&alice.websocket().await.replayed[..], bob.websocket().await.replayed),
        (&later[1..], vec![first])
    );
    for id in [&later[0], &rescheduled[0]] {
        world.api.ends(id, "desktop", "canceled replaced").await;
    }
}

async fn a_scheduled_notification_waits_and_an_expired_one_is_not_replayed(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let brief =
        world.api.publish(json!({"to": "alice", "body": "x", "ttl": "3s", "channels": ["desktop"]})).await;
    let send_at = world.api.status(&brief).await["expires_at"].take();
    let scheduled = world
        .api
        .publish(
            json!({"to": "alice", "body": "later", "send_at": send_at, "channels": ["desktop", "email"]}),
        )
        .await;
    let email = world.api.ends(&scheduled, "email", "sent").await;
    assert!(email["timeline"][0]["at"].as_str() >= send_at.as_str(), "{email}");
    world.api.ends(&brief, "desktop", "expired ttl_elapsed").await;
    assert_eq!(device.websocket().await.replayed, [scheduled]);
}

async fn a_new_user_with_an_old_id_starts_with_an_empty_inbox(setup: Setup) {
    let world = setup.start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    desktop.notification().await;
    world.api.delete("/v1/users/alice").await.expect(204);
    assert_eq!(desktop.next().await.unwrap_err().close(), Some(noroshi_protocol::Close::Revoked));
    world.api.ends(&id, "email", "skipped user_deleted").await;
    assert!(world.device("alice").await.websocket().await.replayed.is_empty());
}
