//! What operators are told.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::{Value, json};

use crate::email::crowd;
use crate::support::{Setup, until};

on_both_profiles!(
    a_storm_of_trouble_is_a_few_messages,
    a_growing_backlog_is_reported_with_its_remedy,
    a_bouncing_domain_is_reported_even_if_the_webhook_first_fails
);

/// A webhook that refuses its first `failures` calls. Gives the setting, and what it took.
async fn webhook(failures: usize) -> (String, Arc<Mutex<Vec<Value>>>) {
    let (listener, taken) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<Value>>>::default());
    let setting =
        format!("webhook = 'http://{}/hook-secret', interval = '2s'", listener.local_addr().unwrap());
    let (log, failures) = (taken.clone(), Arc::new(Mutex::new(0..failures)));
    let take = move |Json(body)| {
        std::future::ready(match failures.lock().unwrap().next() {
            Some(_) => StatusCode::BAD_GATEWAY,
            None => {
                log.lock().unwrap().push(body);
                StatusCode::OK
            }
        })
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
    (setting, taken)
}

fn kinds(messages: &Mutex<Vec<Value>>) -> Vec<String> {
    let messages = messages.lock().unwrap();
    messages
        .iter()
        .flat_map(|it| it["alerts"].as_array().unwrap())
        .map(|alert| alert["kind"].as_str().unwrap().into())
        .collect()
}

async fn a_storm_of_trouble_is_a_few_messages(setup: Setup) {
    let (setting, posted) = webhook(0).await;
    let setup = setup.with(&format!(
        "retry.attempts = 1\nalerts = {{ email = 'ops@example.com, boss@example.com', {setting} }}"
    ));
    let mut world = setup.with_provider(Kind::Apns, "").start().await;
    world.another("dispatcher").await;
    world.script(Kind::Apns).fail_all(Some(Fault::Refuse(403, json!({"reason": "<!channel>"}).to_string())));
    let id = world.api.push(world.api.add_phones("ios", 100).await).await;
    until("all three alerts", || {
        ["bad_credentials", "breaker_open", "dead_letters"]
            .iter()
            .all(|kind| kinds(&posted).contains(&kind.to_string()))
    })
    .await;
    until("the mails", || world.mail.count() == 2 * posted.lock().unwrap().len()).await;
    let so_far = posted.lock().unwrap().clone();
    assert!(
        so_far.len() <= 3 && so_far[0]["text"].as_str().unwrap().contains("403 &lt;!channel&gt;"),
        "{so_far:?}"
    );

    // The same trouble goes on, and is not news.
    world.api.push("u0").await;
    let failed = world.api.status(&id).await["counts"]["failed"].as_u64();
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert!(failed >= Some(5) && world.script(Kind::Apns).faults() as u64 > failed.unwrap());
    assert_eq!(*posted.lock().unwrap(), so_far);
}

async fn a_bouncing_domain_is_reported_even_if_the_webhook_first_fails(setup: Setup) {
    let (setting, posted) = webhook(1).await;
    let mut world = setup.with(&format!("alerts = {{ {setting} }}\nmail.alert_after = 20")).start().await;
    world
        .api
        .counts(
            &world.api.publish(json!({"to": crowd(20), "body": "x", "channels": ["email"]})).await,
            "sent",
            20,
        )
        .await;
    world.mail.fail_all(Some(Fault::Refuse(550, "5.1.1 no such user".into())));
    world.api.publish(json!({"to": ["u0", "u1"], "body": "x", "channels": ["email"]})).await;
    until("the alert", || kinds(&posted) == ["bounce_rate"]).await;
    assert_eq!(posted.lock().unwrap()[0]["alerts"][0]["subject"], "the app test to example.com");
    let log = world.node("dispatcher").process.output();
    assert!(log.contains("is bouncing (9.1% of 22") && !log.contains("hook-secret"), "{log}");
}

async fn a_growing_backlog_is_reported_with_its_remedy(setup: Setup) {
    let (setting, posted) = webhook(0).await;
    let world = setup
        .with(&format!("alerts = {{ backlog_after = '2s', {setting} }}"))
        .with_relay("concurrency = 2")
        .start()
        .await;
    world.mail.set_latency(std::time::Duration::from_millis(200));
    world.api.publish(json!({"to": crowd(1000), "body": "x", "channels": ["email"]})).await;
    until("the alert", || kinds(&posted).contains(&"backlog".into())).await;
    let message = posted.lock().unwrap()[0].to_string();
    assert!(message.contains("email") && message.contains("dispatcher role"), "{message}");
}
