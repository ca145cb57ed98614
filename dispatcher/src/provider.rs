//! The configured providers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::channel::{Channel, Outlet};
use noroshi_core::input::{self, Checked, Invalid};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::adapter::Adapter;
use crate::permits::Permits;
use crate::smtp::Smtp;

const MAX_CONCURRENCY: usize = 10_000;

/// One `[[providers]]` table.
#[derive(Deserialize)]
pub struct ProviderConfig {
    name: String,
    kind: Kind,
    /// Only these apps may use it.
    apps: Option<Vec<String>>,
    concurrency: Option<usize>,
    /// The settings of its kind.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Smtp,
}

pub(crate) struct Provider {
    pub(crate) name: String,
    pub(crate) adapter: Box<dyn Adapter>,
    pub(crate) permits: Permits,
    apps: Option<Vec<String>>,
    failing: AtomicBool,
}

pub struct Providers(Vec<Arc<Provider>>);

impl Providers {
    pub fn new(configs: Vec<ProviderConfig>) -> Checked<Self> {
        let mut providers: Vec<Arc<Provider>> = Vec::new();
        for (index, config) in configs.into_iter().enumerate() {
            let provider = match providers.iter().any(|other| other.name == config.name) {
                true => Err(Invalid::new("name", "is used by an earlier provider")),
                false => Provider::new(config),
            };
            providers.push(Arc::new(provider.map_err(|fault| fault.within(&format!("providers[{index}]")))?));
        }
        Ok(Self(providers))
    }

    pub fn channels_without(&self) -> Vec<Channel> {
        let served = |channel| self.0.iter().any(|provider| provider.adapter.outlet().channel() == channel);
        Channel::ALL
            .iter()
            .copied()
            .filter(|&channel| channel != Channel::Desktop && !served(channel))
            .collect()
    }

    /// In the order of the configuration.
    pub(crate) fn serving(&self, app: &str, outlet: Outlet) -> impl Iterator<Item = &Arc<Provider>> {
        let allowed = move |provider: &Provider| {
            provider.apps.as_ref().is_none_or(|apps| apps.iter().any(|name| name == app))
        };
        self.0.iter().filter(move |provider| provider.adapter.outlet() == outlet && allowed(provider))
    }
}

impl Provider {
    fn new(ProviderConfig { name, kind, apps, concurrency, rest }: ProviderConfig) -> Checked<Self> {
        input::name("name", &name)?;
        let (adapter, usual_concurrency): (Box<dyn Adapter>, _) = match kind {
            // Relays commonly refuse more than 20 to 50 connections from one address.
            Kind::Smtp => (Box::new(Smtp::new(settings(rest)?)?), 16),
        };
        let concurrency = concurrency.unwrap_or(usual_concurrency);
        if !(1..=MAX_CONCURRENCY).contains(&concurrency) {
            return Err(Invalid::new("concurrency", format!("must be from 1 to {MAX_CONCURRENCY}")));
        }
        Ok(Self { name, adapter, permits: Permits::new(concurrency), apps, failing: AtomicBool::new(false) })
    }

    /// Logs when calls start or stop failing, and not each failure.
    pub(crate) fn note(&self, outcome: &Outcome) {
        let failing = !matches!(outcome.class, Class::Accepted | Class::DeadAddress | Class::BadMessage);
        match (self.failing.swap(failing, Ordering::Relaxed), failing) {
            (false, true) => tracing::warn!(
                provider = self.name,
                detail = outcome.detail,
                "calls fail and will be retried"
            ),
            (true, false) => tracing::info!(provider = self.name, "calls succeed again"),
            _ => {}
        }
    }
}

fn settings<T: DeserializeOwned>(table: Map<String, Value>) -> Checked<T> {
    serde_path_to_error::deserialize(Value::Object(table)).map_err(|error| {
        let message = error.inner().to_string();
        match message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
            Some(field) => Invalid::new(field, "is required"),
            None => Invalid::new(error.path().to_string(), message),
        }
    })
}
