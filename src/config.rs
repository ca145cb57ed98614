//! The settings, and the combinations of them that can work.

mod sources;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use noroshi_core::attempt::RetryPolicy;
use noroshi_core::credential::Secret;
use noroshi_core::peer::Proxies;
use noroshi_core::time::Span;
use noroshi_dispatcher::{AlertSettings, Alerts, MailSettings, ProviderConfig, Providers};
use noroshi_store::{Location, Retention};
use serde::{Deserialize, Serialize};

pub(crate) use self::sources::{ServeFlags, StorageFlags, load};
use crate::data_dir::DataDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Config {
    data_dir: Option<PathBuf>,
    pub(crate) listen: SocketAddr,
    pub(crate) public_url: Option<String>,
    database: Option<Secret>,
    pub(crate) redis: Option<Secret>,
    pub(crate) roles: Vec<Role>,
    pub(crate) log: String,
    pub(crate) log_format: LogFormat,
    pub(crate) metrics: crate::metrics::Settings,
    pub(crate) trusted_proxies: Proxies,
    pub(crate) tls: Option<Tls>,
    /// Three times the desktop client's longest wait between attempts to reconnect.
    pub(crate) outage_grace: Span,
    pub(crate) gateway: noroshi_gateway::Settings,
    pub(crate) retry: RetryPolicy,
    pub(crate) limits: Limits,
    pub(crate) sandbox: bool,
    pub(crate) mail: MailSettings,
    pub(crate) retention: Retention,
    pub(crate) webhooks: noroshi_core::webhook::Policy,
    pub(crate) smtp: noroshi_api::SmtpSettings,
    pub(crate) ntfy: Ntfy,
    alerts: AlertSettings,
    providers: Vec<ProviderConfig>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Api,
    Dispatcher,
    Gateway,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    Text,
    Json,
}

const ALL_ROLES: [Role; 3] = [Role::Api, Role::Dispatcher, Role::Gateway];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tls {
    pub(crate) cert: PathBuf,
    pub(crate) key: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    /// Deliveries that one app may have waiting on one channel and lane.
    pub(crate) backlog: usize,
    /// From one address in a minute.
    pub(crate) failed_sign_ins: u32,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ntfy {
    pub(crate) listen: Option<SocketAddr>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { backlog: 5_000_000, failed_sign_ins: 60 }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: None,
            listen: SocketAddr::from(([127, 0, 0, 1], 8080)),
            public_url: None,
            database: None,
            redis: None,
            roles: ALL_ROLES.into(),
            log: "info".into(),
            log_format: LogFormat::Text,
            metrics: Default::default(),
            trusted_proxies: Proxies::default(),
            tls: None,
            outage_grace: Span::seconds(30),
            gateway: Default::default(),
            retry: Default::default(),
            limits: Default::default(),
            sandbox: false,
            mail: Default::default(),
            retention: Default::default(),
            webhooks: Default::default(),
            smtp: Default::default(),
            ntfy: Default::default(),
            alerts: Default::default(),
            providers: Vec::new(),
        }
    }
}

impl Config {
    pub(crate) fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub(crate) fn role_names(&self) -> Vec<String> {
        self.roles.iter().map(|role| format!("{role:?}").to_lowercase()).collect()
    }

    pub(crate) fn data_dir(&self) -> Result<DataDir> {
        let usual = || directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("noroshi"));
        DataDir::at(
            &self.data_dir.clone().or_else(usual).context("there is no home folder; pass --data-dir")?,
        )
    }

    pub(crate) fn is_embedded(&self) -> bool {
        self.database.is_none()
    }

    pub(crate) fn location(&self) -> Result<Location> {
        match &self.database {
            None => Ok(Location::Sqlite(self.data_dir()?.database()?)),
            Some(url)
                if ["postgres://", "postgresql://"].iter().any(|scheme| url.expose().starts_with(scheme)) =>
            {
                Ok(Location::Postgres(url.clone()))
            }
            Some(_) => {
                bail!("database: must be a postgres:// URL; leave it out to use SQLite in the data folder")
            }
        }
    }

    /// Reads their keys and checks their settings. It can be called once.
    pub(crate) fn take_providers(&mut self, public_url: &str) -> Result<(Providers, Alerts)> {
        let providers = Providers::new(std::mem::take(&mut self.providers), public_url, &self.mail)?;
        let alerts = Alerts::new(&self.alerts, &providers)?;
        Ok((providers, alerts))
    }

    /// Refuses what cannot work, and puts the URLs in one form.
    pub(crate) fn check_for_serving(&mut self) -> Result<()> {
        ensure!(!self.roles.is_empty(), "roles: is empty");
        ensure!(
            ALL_ROLES.into_iter().all(|role| self.has(role)) || !self.is_embedded() && self.redis.is_some(),
            "roles: nodes with separate roles share their work through PostgreSQL and Redis; set --database and --redis"
        );
        ensure!(
            self.is_embedded() || self.redis.is_some(),
            "redis: is required with PostgreSQL, or each node would have a bus of its own; set --redis"
        );
        let gateway = &self.gateway;
        for (field, span) in [
            ("gateway.heartbeat", gateway.heartbeat),
            ("gateway.hello_timeout", gateway.hello_timeout),
            ("gateway.write_timeout", gateway.write_timeout),
            ("retry.first_delay", self.retry.first_delay),
            ("retry.max_delay", self.retry.max_delay),
            ("webhooks.timeout", self.webhooks.timeout),
        ] {
            ensure!(span >= Span(10), "{field}: must be at least 10ms");
        }
        self.retention.check()?;
        self.smtp.check(self.tls.is_some())?;
        ensure!(
            gateway.drain <= Span::seconds(20),
            "gateway.drain: must be at most 20s, since a stop ends after 25s"
        );
        ensure!(
            self.metrics.token.as_ref().is_none_or(|token| !token.expose().is_empty()),
            "metrics.token: is empty"
        );
        ensure!(self.retry.attempts > 0, "retry.attempts: must be at least 1");
        ensure!(self.limits.backlog > 0, "limits.backlog: must be at least 1");
        for (field, url) in [("public_url", &mut self.public_url), ("gateway.url", &mut self.gateway.url)] {
            if let Some(url) = url {
                *url = noroshi_core::input::link(field, url)?.trim_end_matches('/').into();
            }
        }
        Ok(())
    }
}
