//! Another database's change events, as Debezium's HTTP sink sends them.

use noroshi_core::webhook::sign;
use serde_json::{Value, json};

use crate::support::{Reply, Setup};

on_both_profiles!(a_table_keeps_the_users_current_whatever_is_repeated);

fn event(operation: &str, lsn: u32, before: Value, after: Value) -> Value {
    let source = json!({"connector": "postgresql", "db": "shop", "schema": "public", "table": "customers", "lsn": lsn, "ts_ms": 1_700_000_000_000_i64});
    json!({"before": before, "after": after, "source": source, "op": operation, "ts_ms": 1, "transaction": null})
}

fn row(id: u32, mail: &str, tier: Value) -> Value {
    json!({"id": id, "mail": mail, "tel": "090-1234-5678", "tier": tier, "password_hash": "never stored"})
}

async fn a_table_keeps_the_users_current_whatever_is_repeated(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.put("/v1/users/1", json!({"name": "Ours", "data": {"own": true}})).await;
    api.send("PUT", "/v1/sources/shop", json!({"table": "customers", "columns": {"mail": "email"}}))
        .await
        .expect(422);
    let columns = json!({"id": "id", "mail": "email", "tel": "phone", "tier": "data.tier"});
    let source = api
        .put("/v1/sources/shop", json!({"table": "public.customers", "columns": columns, "region": "JP"}))
        .await;
    let path = &source["url"].as_str().unwrap()[api.url.len()..];
    let post = async |secret: &str, event: &Value| {
        let (body, now) = (event.to_string(), jiff::Timestamp::now().as_second());
        let signature = sign(&secret.to_owned().into(), "msg_1", now, body.as_bytes());
        let request =
            api.anonymous("POST", path).header("webhook-id", "msg_1").header("webhook-timestamp", now);
        Reply::to(request.header("webhook-signature", signature).body(body)).await
    };
    let (secret, null) = (source["secret"].as_str().unwrap(), || Value::Null);
    let history = [
        json!({"schema": {"type": "struct"}, "payload": event("r", 10, null(), row(1, "a@example.com", json!(1)))}),
        event("r", 10, null(), row(2, "b@example.com", json!("gold"))),
        event("c", 20, null(), row(3, "c@example.com", null())),
        event("u", 30, null(), row(1, "new@example.com", json!(2))),
        event("u", 40, null(), row(2, "not an address", json!("__debezium_unavailable_value"))),
        event("d", 50, json!({"id": 3, "mail": ""}), null()),
    ];
    for event in &history {
        assert_eq!(post(secret, event).await.expect(200)["applied"], 1);
    }
    let users = api.list("/v1/users", 9).await;
    let fields = |user: &Value| json!([user["email"], user["phone"], user["name"], user["data"]]);
    let expected = json!([["new@example.com", "+819012345678", "Ours", {"own": true, "tier": 2}], [null, "+819012345678", null, {"tier": "gold"}]]);
    assert_eq!(Value::from_iter(users.iter().map(fields)), expected);
    assert!(api.get("/v1/sources/shop").await.body["last_problem"].to_string().contains("the user 2: mail"));

    let mut other_table = event("c", 60, null(), row(9, "", null()));
    other_table["source"]["table"] = json!("orders");
    let others = [
        other_table,
        null(),
        json!({"ts_ms": 5}),
        json!({"status": "BEGIN", "id": "7:8", "data_collections": null}),
        event("t", 70, null(), null()),
    ];
    let again = api
        .send("POST", path, Value::from_iter(history.iter().rev().chain(&others).cloned()))
        .await
        .expect(200);
    assert_eq!([&again["applied"], &again["ignored"]], [0, 11]);
    assert_eq!(api.list("/v1/users", 9).await, users);

    for (event, field) in [
        (row(1, "", null()), "op"),
        (event("d", 80, json!({"key": 1}), null()), "before"),
        (event("c", 80, null(), json!({"id": 4})), "after"),
    ] {
        assert_eq!(post(secret, &event).await.expect(422)["field"], field);
    }
    post("whsec_AAAA", &history[0]).await.expect(401);
    Reply::to(api.anonymous("POST", path).json(&history[0])).await.expect(401);
    world.create_app("other").send("POST", path, history[0].clone()).await.expect(404);
}
