//! The server under test: one that is started for the run, or someone's own.

pub(crate) mod child;
mod databases;
pub(crate) mod own;
mod relay;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Method;
use noroshi_desktop::{Preference, Trust};
use serde::Deserialize;

pub(crate) use self::own::{Needs, Own};
use crate::http::Api;
use crate::peers::{Peer, PeerServer};
use crate::simulators::{Kind, Script};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Target {
    /// Aim at this server, in apps that only capture [default: start one]
    #[arg(long, global = true)]
    pub url: Option<String>,
    /// With --url, an admin key
    #[arg(long, global = true, env = "NOROSHI_KEY")]
    key: Option<String>,
    #[arg(long, global = true, env = "NOROSHI_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// With --url, also trust this certificate authority (PEM)
    #[arg(long, global = true, value_name = "FILE", requires = "url")]
    ca_file: Option<PathBuf>,
    /// With --url, measure this process and its children, on Linux; repeat it for the databases
    #[arg(long = "pid", global = true, value_name = "PID", requires = "url")]
    pids: Vec<u32>,
    /// Start it on PostgreSQL and Redis, in place of embedded
    #[arg(long, global = true, conflicts_with = "url")]
    pub(crate) cluster: bool,
    /// Start this other server in its place, for throughput, latency, connections and broadcast
    #[arg(long, global = true, value_enum, conflicts_with_all = ["url", "cluster", "tls"])]
    pub(crate) peer: Option<Peer>,
    /// With --cluster, start this many processes of each role [default: one with all roles; 2 for faults]
    #[arg(long, global = true, requires = "cluster", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    each_role: Option<u8>,
    /// Start it with HTTPS
    #[arg(long, global = true, conflicts_with = "url")]
    pub(crate) tls: bool,
    /// Keep it and its databases on these cores, as taskset names them
    #[arg(long, global = true, value_name = "LIST", conflicts_with = "url")]
    server_cpus: Option<String>,
    /// Where to keep its data meanwhile. In memory, as /tmp may be, fsync would cost nothing
    #[arg(long, global = true, value_name = "DIR", default_value = "/var/tmp")]
    work_dir: PathBuf,
    #[arg(long, global = true, value_enum, default_value = "websocket")]
    pub transport: Preference,
    /// How long to go on waiting when nothing arrives, before the rest counts as lost
    #[arg(long, global = true, default_value = "60s", value_parser = humantime::parse_duration)]
    pub patience: Duration,
}

pub(crate) struct Site {
    pub(crate) target: Target,
    pub(crate) trust: Trust,
    pub(crate) own: Option<Own>,
    pub(crate) peer: Option<PeerServer>,
    admin: Api,
}

#[derive(Deserialize)]
struct Key {
    key: String,
    secret: String,
}

impl Target {
    pub(crate) fn new_dir(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix("noroshi-loadtest.")
            .tempdir_in(std::path::absolute(&self.work_dir)?)
            .context("--work-dir")
    }

    pub(crate) fn launcher(&self) -> own::Launcher {
        own::Launcher(self.server_cpus.clone())
    }
}

impl Site {
    pub(crate) async fn open(target: &Target, needs: Needs) -> Result<Arc<Self>> {
        if let Some(peer) = target.peer {
            let (server, trust) = (PeerServer::start(peer, target).await?, Trust::new(None)?);
            let admin = Api::new(&[format!("http://127.0.0.1:{}", server.port)], &trust)?;
            return Ok(Arc::new(Self {
                target: target.clone(),
                trust,
                own: None,
                peer: Some(server),
                admin,
            }));
        }
        let Some(url) = &target.url else {
            let own = Own::start(target, needs).await?;
            let trust = Trust::new(own.ca_file.as_deref())?;
            let admin = Api::new(&own.api_urls(), &trust)?;
            return Ok(Arc::new(Self { target: target.clone(), trust, own: Some(own), peer: None, admin }));
        };
        let (key, secret) =
            target.key.as_ref().zip(target.secret.as_ref()).context("--url needs --key and --secret")?;
        let trust = Trust::new(target.ca_file.as_deref())?;
        let admin = Api::new(std::slice::from_ref(url), &trust)?.with_key(key, secret)?;
        Ok(Arc::new(Self { target: target.clone(), trust, own: None, peer: None, admin }))
    }

    /// An app for the run. A scenario may have a few, by label.
    pub(crate) async fn app(&self, label: &str) -> Result<Api> {
        let Key { key, secret } = match &self.own {
            None if self.peer.is_some() => return Ok(self.admin.clone()),
            Some(own) => serde_json::from_slice(&own.command(&["app", "create", label, "--json"]).await?)?,
            None => {
                self.admin
                    .clone()
                    .expect(Method::POST, &format!("/v1/app/sandboxes/{label}"), String::new())
                    .await?
            }
        };
        self.admin.with_key(&key, &secret)
    }

    /// `None` where messages are captured, and no provider is called.
    pub(crate) fn script(&self, kind: Kind) -> Option<&Arc<Script>> {
        self.own.as_ref().map(|own| own.simulators.script(kind))
    }

    /// The servers' processes, and then the databases'.
    pub(crate) fn pids(&self) -> (Vec<u32>, Vec<u32>) {
        if let Some(peer) = &self.peer {
            return peer.pids();
        }
        let (servers, others) = self.target.pids.split_at(self.target.pids.len().min(1));
        self.own.as_ref().map_or((servers.into(), others.into()), Own::pids)
    }

    pub(crate) fn describe(&self) -> String {
        if let Some(peer) = self.target.peer {
            return peer.name().into();
        }
        match (&self.target.url, self.own.as_ref().map_or(0, |own| own.nodes.len())) {
            (Some(url), _) => url.clone(),
            _ if !self.target.cluster => "embedded".into(),
            (_, 1) => "one process on PostgreSQL and Redis".into(),
            (_, processes) => format!("{processes} processes on PostgreSQL and Redis"),
        }
    }
}
