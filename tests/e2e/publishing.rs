//! Accepting publishes: bad input, idempotency, batches and back-pressure.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Api, Reply, Setup, eventually};

on_both_profiles!(
    bad_bodies_get_an_error_that_names_the_cause,
    one_idempotency_key_gives_one_notification,
    a_batch_answers_each_item_in_order,
    a_write_that_fails_does_not_fail_its_neighbours,
    a_full_backlog_refuses_only_what_would_add_to_it,
    the_openapi_document_describes_what_is_served,
);

const PUBLISH: &str = "/v1/notifications";

async fn bad_bodies_get_an_error_that_names_the_cause(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    let long = format!(r#"{{"to":"alice","body":"{}"}}"#, "x".repeat(70_000));
    for (body, status, code, field) in [
        ("", 400, "bad_json", None),
        (r#"{"to":"alice","body":"x"} tail"#, 400, "bad_json", None),
        (r#"["alice",null,"x"]"#, 422, "invalid_field", None),
        (r#"{"to":"alice"}"#, 422, "invalid_field", Some("body")),
        (r#"{"to":7,"body":"x"}"#, 422, "invalid_field", Some("to")),
        (r#"{"to":"alice","body":"a\u0000"}"#, 422, "invalid_field", Some("body")),
        (r#"{"to":"alice","body":"x","titel":"y"}"#, 422, "unknown_field", Some("titel")),
        (r#"{"to":"alice","body":"x","priority":"asap"}"#, 422, "invalid_field", Some("priority")),
        (
            r#"{"to":"alice","body":"x","fallback":[{"channel":"email"}]}"#,
            422,
            "invalid_field",
            Some("fallback[0].after"),
        ),
        (r#"{"to":"alice","body":"x","url":"javascript:alert(1)"}"#, 422, "invalid_field", Some("url")),
        (&long, 422, "invalid_field", Some("body")),
        (&" ".repeat(3_000_000), 413, "too_large", None),
    ] {
        let problem = Reply::to(world.api.request("POST", PUBLISH).body(body.to_owned()))
            .await
            .expect_problem(status, code);
        assert_eq!(problem["field"].as_str(), field, "{problem}");
    }
    let partly_unknown = json!({"to": ["alice", "mallory", {"id": "new"}], "body": "x"});
    assert_eq!(
        world.api.send("POST", PUBLISH, partly_unknown).await.expect_problem(422, "unknown_user")["detail"],
        "unknown user: mallory"
    );
    world.api.get("/v1/users/new").await.expect(404);
    world.api.get(PUBLISH).await.expect_problem(405, "method_not_allowed");
    assert!(world.device("alice").await.websocket().await.replayed.is_empty());
}

async fn with_key(api: &Api, path: &str, key: &str, body: &Value) -> Reply {
    Reply::to(api.request("POST", path).header("idempotency-key", key).json(body)).await
}

async fn one_idempotency_key_gives_one_notification(setup: Setup) {
    let mut world = setup.start().await;
    let nodes = [world.another("api").await, world.api.clone()];
    let device = world.device("alice").await;
    let body = json!({"to": "alice", "body": "once", "channels": ["desktop"]});
    let mut ids = Vec::new();
    for key in ["a", "b", "c", "d", "e"] {
        let replies =
            join_all(nodes.iter().cycle().take(20).map(|api| with_key(api, PUBLISH, key, &body))).await;
        ids.extend(replies.into_iter().map(|reply| reply.expect(202)["id"].as_str().unwrap().to_owned()));
    }
    ids.dedup();
    assert_eq!((ids.len(), &device.websocket().await.replayed), (5, &ids));

    world.crash("api").await;
    assert_eq!(with_key(&world.api, PUBLISH, "a", &body).await.expect(202)["id"], ids[0]);
    let different = json!({"to": "alice", "body": "twice"});
    with_key(&world.api, PUBLISH, "a", &different).await.expect_problem(422, "idempotency_key_reused");
    let a_day_later = "UPDATE idempotency_keys SET created_at = created_at - 86400001";
    world.setup.sql(a_day_later, a_day_later).await;
    assert_ne!(with_key(&world.api, PUBLISH, "a", &different).await.expect(202)["id"], ids[0]);
}

async fn a_batch_answers_each_item_in_order(setup: Setup) {
    let world = setup.start().await;
    let (api, path) = (&world.api, "/v1/notifications/batch");
    let keyed = json!({"to": "alice", "body": "1", "idempotency_key": "k"});
    let batch = json!({"notifications": [
        {"to": {"id": "alice"}, "body": "0"}, keyed, {"to": "nobody", "body": "2"}, {"to": "alice"}, keyed,
        {"to": "alice", "body": "5", "idempotency_key": "k"},
    ]});
    let reply = with_key(api, path, "whole", &batch).await.expect(202);
    let codes: Vec<_> =
        reply["items"].as_array().unwrap().iter().map(|item| item["error"]["code"].as_str()).collect();
    assert_eq!(
        codes,
        [None, None, Some("unknown_user"), Some("invalid_field"), None, Some("idempotency_key_reused")]
    );
    assert_eq!(reply["items"][1], reply["items"][4]);

    assert_eq!(with_key(api, path, "whole", &batch).await.expect(202), reply);
    let longer = json!({"notifications": vec![json!({"to": "alice", "body": "x"}); 10]});
    with_key(api, path, "whole", &longer).await.expect_problem(422, "idempotency_key_reused");
    api.send("POST", path, json!({"notifications": vec![&keyed; 1001]}))
        .await
        .expect_problem(422, "invalid_field");
    assert_eq!(world.device("alice").await.websocket().await.replayed.len(), 2);
}

async fn a_write_that_fails_does_not_fail_its_neighbours(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let sqlite = "CREATE TRIGGER poison BEFORE INSERT ON notifications WHEN NEW.category = 'poison' BEGIN SELECT RAISE(ABORT, 'no'); END";
    world.setup.sql(sqlite, "ALTER TABLE notifications ADD CHECK (category <> 'poison')").await;
    let categories = (0..200).map(|number| if number % 50 == 7 { "poison" } else { "fine" });
    let publish = |category| {
        world.api.send(
            "POST",
            PUBLISH,
            json!({"to": "alice", "body": "x", "category": category, "channels": ["desktop"]}),
        )
    };
    for (reply, category) in join_all(categories.clone().map(publish)).await.into_iter().zip(categories) {
        reply.expect(if category == "poison" { 500 } else { 202 });
    }
    assert_eq!(device.websocket().await.replayed.len(), 196);
}

async fn a_full_backlog_refuses_only_what_would_add_to_it(setup: Setup) {
    let mut world = setup.with("limits.backlog = 50").start().await;
    world.mail.stall(true);
    let mail = |priority| json!({"to": {"email": "a@example.com"}, "body": "x", "priority": priority});
    let mut accepted = Vec::new();
    let refusal = eventually("a refusal", async || {
        let reply = world.api.send("POST", PUBLISH, mail("normal")).await;
        accepted.extend(reply.body["id"].as_str().map(String::from));
        (reply.status != 202).then_some(reply)
    });
    refusal.await.expect_problem(429, "backlog_full");
    assert!(accepted.len() >= 50);
    accepted.push(world.api.publish(mail("high")).await);
    world.api.publish(json!({"to": {"id": "alice"}, "body": "x", "channels": ["desktop"]})).await;
    world.create_app("other").publish(mail("normal")).await;

    world.crash("dispatcher").await;
    world.mail.stall(false);
    for id in &accepted {
        world.api.ends(id, "email", "sent").await;
    }
    eventually("room", async || {
        (world.api.send("POST", PUBLISH, mail("normal")).await.status == 202).then_some(())
    })
    .await;
}

async fn the_openapi_document_describes_what_is_served(setup: Setup) {
    let world = setup.with("limits.failed_sign_ins = 1000").start().await;
    let document = Reply::to(world.api.anonymous("GET", "/openapi.json")).await.expect(200);
    assert!(document["paths"][PUBLISH]["post"]["responses"]["202"].is_object());
    assert_eq!(
        document["components"]["schemas"]["Priority"]["enum"],
        json!(["low", "normal", "high", "critical"])
    );
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is not defined");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let reply =
                Reply::to(world.api.anonymous(&method.to_uppercase(), &path.replace(['{', '}'], ""))).await;
            let open = operation["security"] == json!([{}]);
            assert!(
                if open {
                    reply.status != 405 && reply.body["detail"] != "this node serves no such path"
                } else {
                    reply.status == 401
                },
                "{method} {path}: {reply:?}"
            );
        }
    }
}
