//! Metrics and logs.

use serde_json::{Value, json};

use crate::support::{Setup, World, eventually};

on_both_profiles!(metrics_show_a_backlog_come_and_go, a_log_line_is_json_and_names_its_notification);

/// Of all nodes.
async fn scrape(world: &World) -> String {
    let mut text = String::new();
    for node in &world.nodes {
        let request =
            world.api.client.get(format!("http://127.0.0.1:{}/metrics", node.port)).bearer_auth("hunter2");
        text += &request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    }
    text
}

async fn shows(world: &World, series: &str, label: &str, holds: impl Fn(f64) -> bool) {
    eventually(series, async || {
        let text = scrape(world).await;
        let lines = text.lines().filter(|line| line.starts_with(series) && line.contains(label));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .reduce(f64::max)
            .filter(|&most| holds(most))
    })
    .await;
}

async fn metrics_show_a_backlog_come_and_go(setup: Setup) {
    let world = setup.with("metrics.token = 'hunter2'").with_relay("concurrency = 8").start().await;
    assert_eq!(world.api.get("/metrics").await.status, 401);
    let _desktop = world.device("alice").await.quic().await;
    shows(&world, "noroshi_connections{", "quic", |count| count == 1.0).await;
    world.mail.stall(true);
    let id =
        world.api.publish(json!({"to": crate::email::crowd(100), "body": "x", "channels": ["email"]})).await;
    shows(&world, "noroshi_backlog_rows", "email", |rows| rows >= 50.0).await;
    shows(&world, "noroshi_backlog_oldest_seconds", "email", |age| age > 0.5).await;
    world.mail.stall(false);
    world.api.counts(&id, "sent", 100).await;
    shows(&world, "noroshi_backlog_rows", "email", |rows| rows == 0.0).await;
    shows(&world, "noroshi_stream_entries", "email", |entries| entries == 0.0).await;
    shows(&world, "noroshi_provider_call_seconds_count", "relay", |calls| calls == 100.0).await;
    shows(&world, "noroshi_accepted_total", "", |count| count == 1.0).await;
    shows(&world, "noroshi_commit_seconds_count", "", |count| count > 0.0).await;
    let text = scrape(&world).await;
    assert!(!text.contains("alice") && !text.contains(&id), "{text}");
}

async fn a_log_line_is_json_and_names_its_notification(setup: Setup) {
    let mut world = setup.with("log_format = 'json'\nlog = 'debug'").start().await;
    world.api.add_user("alice").await;
    let id = world.api.publish(json!({"to": "alice", "body": "private", "channels": ["email"]})).await;
    world.api.ends(&id, "email", "sent").await;
    for role in ["api", "dispatcher"] {
        let process = &world.node(role).process;
        process.prints(&id).await;
        let log = process.output();
        let line: Value =
            serde_json::from_str(log.lines().rfind(|line| line.contains(&id)).unwrap()).unwrap();
        assert_eq!(line["notification"], id);
        assert!(!log.contains("private") && !log.contains(&world.api.secret));
    }
}
