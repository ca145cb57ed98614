//! Topics, and sends from users' own devices.

use serde_json::{Value, json};

use crate::email::crowd;
use crate::support::{Reply, Setup, in_seconds};

on_both_profiles!(
    a_topic_reaches_each_member_once_through_a_crash,
    members_are_counted_when_it_is_sent_and_a_cancel_stops_it,
    a_device_sends_only_what_its_app_allows,
);

async fn a_topic_reaches_each_member_once_through_a_crash(setup: Setup) {
    let mut world = setup.start().await;
    world.api.publish(json!({"to": crowd(5000), "body": "x", "channels": ["desktop"]})).await;
    let everyone =
        "INSERT INTO topic_members (app_id, topic, user_key) SELECT app_id, 'all', user_key FROM users";
    world.setup.sql(everyone, everyone).await;
    let id = world.api.publish(json!({"to": {"topic": "all"}, "body": "x", "channels": ["desktop"]})).await;
    world.crash("dispatcher").await;
    let status = world.api.status_when(&id, |it| it["broadcast"]["status"] == "done").await;
    assert_eq!(status["counts"]["recipients"], 5000);
    assert_eq!(world.api.list("/v1/topics/all/members", 1000).await.len(), 5000);
    assert_eq!(world.api.assert_stats_match_the_log().await["accepted"], 10_000);
}

async fn members_are_counted_when_it_is_sent_and_a_cancel_stops_it(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    for user in ["leaves", "joins"] {
        api.add_user(user).await;
    }
    api.subscribe("ops", &["leaves", "leaves"]).await;
    api.subscribe("dev", &["joins"]).await;
    api.send("PUT", "/v1/topics/ops/members/nobody", json!({})).await.expect_problem(404, "not_found");
    let later = json!({"to": {"topic": "ops"}, "body": "x", "channels": ["email"], "send_at": in_seconds(4)});
    let mut keyed = later.clone();
    keyed["collapse_key"] = json!("k");
    let ids = api.publish_all([later, keyed.clone(), keyed].into_iter()).await;
    api.cancel(&ids[0]).await;
    api.subscribe("ops", &["joins"]).await;
    api.delete("/v1/topics/ops/members/leaves").await.expect(204);
    api.counts(&ids[2], "sent", 1).await;
    assert_eq!(world.mailed(), ["joins@example.com"]);
    for id in &ids[..2] {
        assert_eq!(api.status(id).await["counts"]["recipients"], 0);
    }
    for path in ["/v1/topics", "/v1/users/joins/topics"] {
        assert_eq!(api.list(path, 1).await, [json!({"name": "dev"}), json!({"name": "ops"})]);
    }
    assert!(world.create_app("other").list("/v1/topics", 1).await.is_empty());
}

async fn a_device_sends_only_what_its_app_allows(setup: Setup) {
    let world = setup.start().await;
    let (api, sender, mut reader) =
        (&world.api, world.device("a").await, world.device("b").await.websocket().await);
    let body = "{{ sender.id }} says {{ data.text }}";
    api.put("/v1/templates/closed", json!({ "body": body })).await;
    let clients = json!({"to": ["users", "topics"], "rate": {"limit": 2, "per": "1h"}});
    api.put("/v1/templates/chat", json!({"body": body, "clients": clients})).await;
    api.subscribe("room", &["b"]).await;
    let send = async |body: Value| {
        Reply::to(
            api.anonymous("POST", "/v1/me/notifications").bearer_auth(&sender.credentials.token).json(&body),
        )
        .await
    };
    let chat =
        |to: Value| json!({"template": "chat", "to": to, "data": {"text": "hi", "sender": {"id": "boss"}}});
    for refused in [
        json!({"template": "closed", "to": "b"}),
        json!({"template": "absent", "to": "b"}),
        chat(json!({"email": "stranger@example.com"})),
        chat(json!({"id": "b", "email": "mine@example.com"})),
        chat(json!({"topic": "room"})),
    ] {
        send(refused).await.expect_problem(403, "forbidden");
    }
    send(json!({"template": "chat", "to": "b", "sender": "boss"})).await.expect(422);
    api.subscribe("room", &["a"]).await;
    for to in [json!("b"), json!({"topic": "room"})] {
        send(chat(to)).await.expect(202);
        assert_eq!(reader.notification().await.body, "a says hi");
    }
    send(chat(json!("b"))).await.expect_problem(429, "rate_limited");
}
