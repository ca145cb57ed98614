//! Exports.

use serde_json::{Value, json};

use crate::support::{Setup, rows};

on_both_profiles!(
    users_stay_text_in_a_spreadsheet_and_import_again_unchanged,
    deliveries_are_filtered_and_none_is_missed
);

async fn users_stay_text_in_a_spreadsheet_and_import_again_unchanged(setup: Setup) {
    let world = setup.start().await;
    let (api, other) = (&world.api, world.create_app("other"));
    api.import("", rows(2100)).await;
    api.put(
        "/v1/users/007",
        json!({"name": "=HYPERLINK(\"x\");@y", "phone": "+819012345678", "data": {"n": [1, null]}}),
    )
    .await;
    let file = api.export(json!({"of": "users"})).await;
    let first = r#"'007,,'+819012345678,"'=HYPERLINK(""x"");@y",,,"{""n"":[1,null]}""#;
    assert_eq!(
        file.lines().take(2).collect::<Vec<_>>(),
        ["\u{feff}id,email,phone,name,locale,timezone,data", first]
    );
    other.import("", file.clone()).await;
    assert!(other.export(json!({"of": "users"})).await == file && file.lines().count() == 2102);
    let lines: Vec<Value> = api
        .export(json!({"of": "users", "format": "jsonl"}))
        .await
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert!(lines == api.list("/v1/users", 1000).await);
    api.send("POST", "/v1/exports", json!({"of": "users", "status": "sent"})).await.expect(422);
    other
        .get(&format!("/v1/exports/{}/file", api.list("/v1/exports", 1).await[0]["id"].as_str().unwrap()))
        .await
        .expect(404);
}

async fn deliveries_are_filtered_and_none_is_missed(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.import("", rows(2500)).await;
    let ids = api
        .publish_all(
            (0..3).map(|_| json!({"to": {"everyone": true}, "body": "x", "channels": ["desktop", "sms"]})),
        )
        .await;
    for id in &ids {
        api.counts(id, "skipped", 2500).await;
    }
    let file = api
        .export(json!({"of": "deliveries", "notification": ids[1], "status": "skipped", "notify": "u0"}))
        .await;
    let lines: std::collections::BTreeSet<_> = file.lines().skip(1).collect();
    assert!(
        lines.len() == 2500
            && lines
                .iter()
                .all(|line| line.starts_with(&ids[1]) && line.contains(",sms,skipped,no_address,"))
    );
    assert_eq!(world.letters("u0", 1).await[0].subject, "Your export is done");
    assert_eq!(api.export(json!({"of": "deliveries", "category": "none"})).await.lines().count(), 1);
}
