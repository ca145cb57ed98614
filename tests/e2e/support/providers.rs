//! Simulated providers, and people whom they can reach.

use std::sync::{Arc, LazyLock};

use noroshi_loadtest::simulators::{Accounts, Kind, Ports, Received, Script, Simulators};
use serde_json::{Value, json};

use super::{Api, Setup, World};

pub(crate) const QUICK_RETRIES: &str = "retry = { first_delay = '100ms', max_delay = '200ms', attempts = 4 }";

pub(crate) static ACCOUNTS: LazyLock<Arc<Accounts>> =
    LazyLock::new(|| Arc::new(Accounts::kept_in(tempfile::tempdir().unwrap().path()).unwrap()));

pub(super) async fn simulators() -> Simulators {
    Simulators::start(ACCOUNTS.clone(), Ports::default()).await.unwrap()
}

pub(crate) fn push_token(number: usize) -> String {
    format!("{number:064x}")
}

pub(crate) fn json_of(message: &Received) -> Value {
    serde_json::from_slice(&message.body).unwrap()
}

pub(crate) fn events(delivery: &Value) -> Vec<&str> {
    delivery["timeline"].as_array().unwrap().iter().map(|entry| entry["event"].as_str().unwrap()).collect()
}

impl Setup {
    /// Adds a simulator, with more lines for its table. They all come before the relay.
    pub(crate) fn with_provider(self, kind: Kind, more: &str) -> Self {
        let table = format!("{}{more}", self.simulators.settings(kind));
        self.with_table(&table)
    }

    pub(crate) fn with_providers(self, kinds: &[Kind]) -> Self {
        kinds.iter().fold(self, |setup, &kind| setup.with_provider(kind, ""))
    }

    pub(crate) fn with_table(mut self, table: &str) -> Self {
        self.providers += &format!("{table}\n");
        self
    }
}

impl World {
    pub(crate) fn script(&self, kind: Kind) -> Arc<Script> {
        self.setup.simulators.script(kind).clone()
    }

    /// The newest message that a simulator took.
    pub(crate) fn last(&self, kind: Kind) -> Received {
        self.script(kind).received().pop().unwrap()
    }
}

impl Api {
    /// Adds the user too.
    pub(crate) async fn add_device(&self, user: &str, device: Value) -> Value {
        self.add_user(user).await;
        self.send("POST", &format!("/v1/users/{user}/devices"), device).await.expect(201)
    }

    /// Users `u0`, `u1`… whose push tokens have their numbers.
    pub(crate) async fn add_phones(&self, platform: &str, count: usize) -> Vec<String> {
        let users: Vec<_> = (0..count).map(|number| format!("u{number}")).collect();
        for (first, users) in (0..).step_by(50).zip(users.chunks(50)) {
            let phones = (first..).zip(users).map(|(number, user)| {
                self.add_device(user, json!({"platform": platform, "push_token": push_token(number)}))
            });
            futures_util::future::join_all(phones).await;
        }
        users
    }

    pub(crate) async fn push(&self, to: impl serde::Serialize) -> String {
        self.publish(json!({"to": to, "body": "x", "channels": ["push"]})).await
    }

    pub(crate) async fn push_tokens(&self, user: &str) -> Vec<Value> {
        self.list(&format!("/v1/users/{user}/devices"), 100)
            .await
            .into_iter()
            .map(|mut device| device["push_token"].take())
            .collect()
    }

    /// Waits until that many deliveries have the status.
    pub(crate) async fn counts(&self, id: &str, status: &str, count: usize) -> Value {
        self.status_when(id, |it| it["counts"][status] == count).await
    }
}
