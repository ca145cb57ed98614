//! Nothing that was accepted is lost, whatever is killed.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;

use crate::email::crowd;
use crate::support::{Profile, Setup, eventually, load, under_load, until};

on_both_profiles!(
    killing_each_process_under_load_loses_nothing,
    a_dispatcher_killed_in_the_middle_of_a_send_reaches_everyone,
    a_stop_lets_calls_in_flight_finish,
    the_ledger_notices_a_loss,
);

async fn killing_each_process_under_load_loses_nothing(setup: Setup) {
    under_load(&mut setup.start().await, 10, async |world| {
        for role in ["gateway", "dispatcher", "api"] {
            world.crash(role).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    })
    .await;
}

async fn a_dispatcher_killed_in_the_middle_of_a_send_reaches_everyone(setup: Setup) {
    let mut world = setup.start().await;
    world.mail.set_latency(Duration::from_millis(20));
    let id = world.api.publish(json!({"to": crowd(2000), "body": "x", "channels": ["email"]})).await;
    until("300 mails", || world.mail.count() >= 300).await;
    world.crash("dispatcher").await;
    world.another("dispatcher").await;
    until("2,000 mails", || world.mail.count() >= 2000).await;
    world.api.status_when(&id, |status| status["counts"]["sent"] == 2000).await;

    let mut copies: HashMap<_, usize> = HashMap::new();
    world.mailed().into_iter().for_each(|address| *copies.entry(address).or_default() += 1);
    for it in world.api.list(&format!("/v1/notifications/{id}/deliveries"), 1000).await {
        let unknown = it["timeline"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["event"] == "outcome_unknown")
            .count();
        assert!(
            (1..=1 + unknown).contains(&copies[&format!("{}@example.com", it["user"].as_str().unwrap())]),
            "{it}"
        );
    }
}

async fn a_stop_lets_calls_in_flight_finish(setup: Setup) {
    let mut world = setup.start().await;
    world.mail.set_latency(Duration::from_millis(500));
    let id = world.api.publish(json!({"to": crowd(50), "body": "x", "channels": ["email"]})).await;
    until("mail to flow", || world.mail.count() > 0).await;
    assert!(world.node("dispatcher").process.terminate().await.success());
    world.node("dispatcher").process.start_again();
    world.ready().await;
    world.api.status_when(&id, |status| status["counts"]["sent"] == 50).await;
    assert_eq!(world.mail.count(), 50);
}

async fn the_ledger_notices_a_loss(setup: Setup) {
    let world = setup.start().await;
    // Planted: some users look opted out of the desktop, so their messages are accepted and never arrive.
    let opt_out = "INSERT INTO opt_outs VALUES (NEW.app_id, NEW.id, 'desktop', '', 0)";
    let sqlite =
        format!("CREATE TRIGGER plant AFTER INSERT ON users WHEN NEW.id LIKE '%7' BEGIN {opt_out}; END");
    let postgres = format!(
        "CREATE FUNCTION plant() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {opt_out}; RETURN NEW; END $$;
         CREATE TRIGGER plant AFTER INSERT ON users FOR EACH ROW WHEN (NEW.id LIKE '%7') EXECUTE FUNCTION plant()"
    );
    world.setup.sql(&sqlite, &postgres).await;
    let (code, report) = load(&world, 2, "5s").await;
    assert!(code == 1 && report["ledger"]["lost"].as_u64() > Some(0), "{report}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn without_postgres_publishes_are_refused_and_acks_are_kept() {
    let mut world = Setup::new(Profile::Cluster).await.start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    desktop.notification().await;
    world.cluster().database_link.set_down(true);
    desktop.ack(&[&id]).await;
    world
        .api
        .send("POST", "/v1/notifications", json!({"to": "alice", "body": "y"}))
        .await
        .expect_problem(503, "unavailable");
    eventually("/readyz to fail", async || (world.api.get("/readyz").await.status == 503).then_some(()))
        .await;
    world.cluster().database_link.set_down(false);
    world.ready().await;
    world.api.ends(&id, "desktop", "delivered").await;
    assert_eq!(world.api.publish(json!({"to": "alice", "body": "z"})).await, desktop.notification().await.id);
}
