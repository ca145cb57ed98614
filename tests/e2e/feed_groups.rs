//! Consumer groups.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::feed::Copy;
use crate::support::{Api, Setup, rows};

on_both_profiles!(
    servers_share_a_groups_work_and_every_group_sees_everything,
    a_batch_comes_again_until_it_is_acknowledged
);

async fn take(api: &Api, group: &str, query: &str) -> Value {
    api.send("POST", &format!("/v1/feed/groups/{group}/read?{query}"), json!({})).await.expect(200)
}

async fn acknowledge(api: &Api, group: &str, batch: &Value) {
    api.send("POST", &format!("/v1/feed/groups/{group}/ack"), json!({"receipt": batch["receipt"]}))
        .await
        .expect(204);
}

async fn drain(api: &Api, group: &str) -> Vec<Value> {
    let mut all = Vec::new();
    loop {
        let batch = take(api, group, "limit=37").await;
        if batch["receipt"].is_null() {
            return all;
        }
        all.extend_from_slice(batch["items"].as_array().unwrap());
        acknowledge(api, group, &batch).await;
    }
}

async fn servers_share_a_groups_work_and_every_group_sees_everything(setup: Setup) {
    let mut world = setup.start().await;
    let (second, api) = (world.another("api").await, &world.api);
    api.import("topic=all", rows(500)).await;
    api.put("/v1/feed/groups/down", json!({})).await;
    api.put("/v1/feed/groups/copy", json!({"types": ["user.*"], "start": "snapshot"})).await;
    api.import("", rows(600).replace(",c", ",d")).await;
    api.delete("/v1/users/u3").await.expect(204);
    let (one, two) = tokio::join!(drain(api, "copy"), drain(&second, "copy"));
    let (mut copy, shared) = (Copy::default(), [two, one].concat());
    copy.apply(&shared);
    copy.assert_exact(api).await;
    assert_eq!(BTreeSet::from_iter(shared.iter().map(|it| it["id"].to_string())).len(), shared.len());

    let groups = api.list("/v1/feed/groups", 1).await;
    assert_eq!([&groups[0]["behind"], &groups[0]["unacknowledged"], &groups[1]["behind"]], [0, 0, 1602]);
    assert!(drain(api, "down").await == api.feed("limit=1000", &mut String::new()).await);
    world.create_app("other").send("POST", "/v1/feed/groups/copy/read", json!({})).await.expect(404);
}

async fn a_batch_comes_again_until_it_is_acknowledged(setup: Setup) {
    let mut world = setup.start().await;
    world.api.import("", rows(3)).await;
    for start in ["oldest", "snapshot"] {
        world.api.put("/v1/feed/groups/g", json!({"ack_timeout": "4s", "start": start})).await;
        let (dropped, kept) =
            (take(&world.api, "g", "limit=2").await, take(&world.api, "g", "limit=2").await);
        acknowledge(&world.api, "g", &kept).await;
        world.crash("api").await;
        let again = take(&world.api, "g", "wait=60s").await;
        assert_eq!(
            [&again["items"], &again["attempt"], &again["snapshot"]],
            [&dropped["items"], &json!(2), &json!(start == "snapshot")]
        );
        assert_eq!([&kept["items"][0]["user"], &kept["items"][1]], [&json!("u2"), &Value::Null]);
        acknowledge(&world.api, "g", &dropped).await;
        acknowledge(&world.api, "g", &again).await;
        assert_eq!(world.api.put("/v1/feed/groups/g", json!({})).await["unacknowledged"], 0);
        assert!(drain(&world.api, "g").await.is_empty());
    }
    world.api.delete("/v1/feed/groups/g").await.expect(204);
}
