//! Users, their devices and their preferences.

use serde_json::{Value, json};

use crate::support::Setup;

on_both_profiles!(
    users_are_normalised_replaced_and_patched,
    lists_are_paged_without_gaps,
    a_push_token_has_one_owner,
    preferences_changed_at_once_all_hold_and_outlive_the_user,
);

async fn users_are_normalised_replaced_and_patched(setup: Setup) {
    let world = setup.start().await;
    let (api, path) = (&world.api, "/v1/users/team%2F%E7%8B%BC");
    let fields = |user: Value| ["id", "email", "phone", "name", "data"].map(|field| user[field].clone());
    let profile =
        json!({"email": " Alice@EXAMPLE.com", "phone": "+81 90-1234-5678", "name": "A", "data": {"n": "\0"}});
    let expected = json!(["team/狼", "Alice@example.com", "+819012345678", "A", {"n": "\0"}]);
    assert_eq!(json!(fields(api.send("PUT", path, profile).await.expect(200))), expected);
    assert_eq!(json!(fields(api.get(path).await.expect(200))), expected);

    let patched = api.send("PATCH", path, json!({"phone": null, "name": "B"})).await.expect(200);
    assert_eq!(json!(fields(patched)), json!(["team/狼", "Alice@example.com", null, "B", {"n": "\0"}]));
    let replaced = api.send("PUT", path, json!({"name": "C"})).await.expect(200);
    assert_eq!(json!(fields(replaced)), json!(["team/狼", null, null, "C", null]));

    for (field, value) in [
        ("email", "alice"),
        ("phone", "090-1234-5678"),
        ("timezone", "Tokyo"),
        ("name", "a\0"),
        ("id", "bob"),
    ] {
        assert_eq!(
            api.send("PUT", path, json!({ field: value })).await.expect_problem(422, "invalid_field")["field"],
            field
        );
    }
    api.get("/v1/users/a%00b").await.expect_problem(422, "invalid_field");
    api.get("/v1/users/%FF").await.expect_problem(400, "bad_path");
    api.delete(path).await.expect(204);
    api.send("PATCH", path, json!({})).await.expect_problem(404, "not_found");
}

async fn lists_are_paged_without_gaps(setup: Setup) {
    let world = setup.start().await;
    let ids = ["B", "Z", "a", "b1", "b10", "b2", "c"];
    let id = world.api.publish(json!({"to": ids.map(|id| json!({ "id": id })), "body": "x"})).await;
    assert_eq!(world.api.list("/v1/users", 3).await.iter().map(|user| &user["id"]).collect::<Vec<_>>(), ids);
    let deliveries = world.api.list(&format!("/v1/notifications/{id}/deliveries"), 4).await;
    assert_eq!((deliveries.len(), json!(deliveries)), (21, world.api.status(&id).await["deliveries"].take()));
    world.api.get("/v1/users?limit=0").await.expect_problem(422, "invalid_field");
    world.api.get("/v1/users?offset=3").await.expect_problem(400, "bad_query");
}

async fn a_push_token_has_one_owner(setup: Setup) {
    let world = setup.start().await;
    let register = async |user: &str| {
        world.api.add_user(user).await;
        let device = json!({"platform": "ios", "push_token": "AB12"});
        world.api.send("POST", &format!("/v1/users/{user}/devices"), device).await.expect(201)["id"].take()
    };
    let alices = register("alice").await;
    assert_eq!(register("alice").await, alices);
    register("bob").await;
    world.api.delete(&format!("/v1/users/alice/devices/{}", alices.as_str().unwrap())).await.expect(404);
    assert!(world.api.list("/v1/users/alice/devices", 10).await.is_empty());
    assert_eq!(world.api.list("/v1/users/bob/devices", 10).await[0]["push_token"], "ab12");
    let id = world.api.publish(json!({"to": "bob", "body": "x"})).await;
    world.api.ends(&id, "push", "skipped no_provider").await;
    // With the push out of the running, the email need not wait its minute.
    world.api.ends(&id, "email", "sent").await;
}

async fn preferences_changed_at_once_all_hold_and_outlive_the_user(setup: Setup) {
    let mut world = setup.start().await;
    let (other_node, api, path) = (world.another("api").await, &world.api, "/v1/users/alice/preferences");
    api.add_user("alice").await;
    let (first, second) = tokio::join!(
        api.send("PATCH", path, json!({"channels": {"push": false}})),
        other_node.send("PATCH", path, json!({"categories": {"billing": {"channels": {"email": false}}}})),
    );
    assert_eq!((first.status, second.status), (200, 200));
    api.delete("/v1/users/alice").await.expect(204);
    api.add_user("alice").await;
    let channels = json!({"desktop": true, "push": false, "sms": true, "email": true});
    assert_eq!(
        api.preferences("alice").await,
        json!({"channels": channels, "categories": {"billing": {"channels": {"email": false}}}})
    );
    for (category, expected) in [("billing", "skipped opted_out"), ("ci", "sent")] {
        api.ends(
            &api.publish(json!({"to": "alice", "body": "x", "category": category})).await,
            "email",
            expected,
        )
        .await;
    }
}
