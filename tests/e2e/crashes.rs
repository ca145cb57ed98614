//! Nothing that was accepted is lost, whatever is killed.

use std::collections::HashMap;
use std::time::Duration;

use noroshi_desktop::Preference;
use noroshi_loadtest::{Target, throughput};
use serde_json::json;

use crate::email::crowd;
use crate::support::{PATIENCE, Profile, Setup, World, eventually, until};

on_both_profiles!(
    killing_each_process_under_load_loses_nothing,
    a_dispatcher_killed_in_the_middle_of_a_send_reaches_everyone,
    a_stop_lets_calls_in_flight_finish,
    the_ledger_notices_a_loss,
);

fn load(world: &World, seconds: u64, patience: Duration) -> impl Future<Output = throughput::Report> + use<> {
    let (url, key, secret) = (world.api.url.clone(), world.api.key.clone(), world.api.secret.clone());
    let options = throughput::Options {
        users: 50,
        duration: Duration::from_secs(seconds),
        rate: Some(200),
        shape: throughput::Shape { publishers: 16, size: 64, batch: 1, retry: true, templated: false },
        target: Target {
            url,
            key,
            secret,
            ca_file: None,
            transport: Preference::WebSocket,
            pids: Vec::new(),
            patience,
        },
    };
    async { throughput::run(options).await.unwrap() }
}

/// Runs `faults` once the load is flowing, and checks the ledger.
pub(crate) async fn under_load(world: &mut World, seconds: u64, faults: impl AsyncFnOnce(&mut World)) {
    let (report, ()) = tokio::join!(load(world, seconds, PATIENCE), async {
        eventually("every device to connect", async || {
            let users = Some(world.api.list("/v1/users", 100).await).filter(|users| users.len() == 50)?;
            let devices =
                world.api.list(&format!("/v1/users/{}/devices", users[49]["id"].as_str()?), 1).await;
            (devices.first()?["connected"] == true).then_some(())
        })
        .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        faults(world).await;
    });
    assert!(report.ledger.is_clean() && report.ledger.accepted == report.ledger.published, "{report}");
}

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
    let report = load(&world, 2, Duration::from_secs(5)).await;
    assert!(report.ledger.lost > 0 && !report.ledger.is_clean(), "{report}");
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
