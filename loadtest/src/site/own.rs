//! A server that is started for the run, with its databases and simulated providers.

use std::ffi::OsStr;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hyper::Method;
use noroshi_desktop::Trust;
use tempfile::TempDir;

use super::Target;
use super::child::Child;
use super::databases::Databases;
pub(crate) use super::relay::{Line, Relay};
use crate::http::Api;
use crate::simulators::{Accounts, Kind, NO_LIMITS, Ports, Simulators};

const ROLES: [&str; 3] = ["api", "dispatcher", "gateway"];

/// What a scenario asks of the server.
#[derive(Default)]
pub(crate) struct Needs {
    pub(crate) providers: Vec<Kind>,
    /// A cluster then has two of each role, unless told otherwise.
    pub(crate) spares: bool,
    /// Every link goes through a relay, and Redis has a replica.
    pub(crate) breakable: bool,
    /// Top-level lines for its settings.
    pub(crate) settings: String,
}

/// The fields end in this order: the servers before their databases, and all before their folder.
pub(crate) struct Own {
    pub(crate) nodes: Vec<Node>,
    pub(crate) databases: Option<Databases>,
    pub(crate) simulators: Simulators,
    pub(crate) provider_link: Option<Relay>,
    pub(super) ca_file: Option<PathBuf>,
    launcher: Launcher,
    pub(crate) dir: TempDir,
}

pub(crate) struct Node {
    pub(crate) roles: String,
    pub(crate) process: Child,
    /// To PostgreSQL and to Redis.
    pub(crate) links: Option<[Relay; 2]>,
    url: String,
}

pub(crate) struct Launcher(pub(super) Option<String>);

impl Launcher {
    /// The caller's own settings must not reach it, since they may name real providers.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(if self.0.is_some() { "taskset".as_ref() } else { program.as_ref() });
        if let Some(cpus) = &self.0 {
            command.args(["-c", cpus]).arg(program);
        }
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }
}

impl Own {
    pub(super) async fn start(target: &Target, needs: Needs) -> Result<Self> {
        let dir = target.new_dir()?;
        let accounts = Arc::new(Accounts::kept_in(dir.path())?);
        let (launcher, simulators) =
            (target.launcher(), Simulators::start(accounts.clone(), Ports::default()).await?);
        let roles: Vec<String> =
            match target.each_role.or(needs.spares.then_some(2)).filter(|_| target.cluster) {
                Some(count) => ROLES.repeat(count.into()).into_iter().map(String::from).collect(),
                None => vec![ROLES.join(",")],
            };
        let (mut databases, mut provider_link) = (None, None);
        if target.cluster {
            databases = Some(Databases::start(&launcher, dir.path(), needs.breakable, roles.len()).await?);
        }
        if needs.breakable {
            provider_link = Some(Relay::start(simulators.ports.http).await?);
        }
        let ports = Ports {
            http: provider_link.as_ref().map_or(simulators.ports.http, |link| link.port),
            ..simulators.ports
        };
        let (tls, ca_file) = target.tls.then(|| certify(dir.path())).transpose()?.unzip();
        let tables = needs.providers.iter().map(|&kind| accounts.settings(kind, ports) + NO_LIMITS);
        std::fs::write(
            dir.path().join("noroshi.toml"),
            tls.into_iter().chain([needs.settings]).chain(tables).collect::<String>(),
        )?;
        let mut own =
            Self { nodes: Vec::new(), databases, simulators, provider_link, ca_file, launcher, dir };
        for roles in roles {
            let node = own.start_node(roles, needs.breakable).await?;
            own.nodes.push(node);
        }
        own.ready().await.map(|()| own)
    }

    async fn start_node(&self, roles: String, breakable: bool) -> Result<Node> {
        let (port, mut links) = (free_port()?, None);
        if let Some(databases) = self.databases.as_ref().filter(|_| breakable) {
            links = Some([
                Relay::start(databases.postgres_port).await?,
                Relay::start(databases.redis_port()).await?,
            ]);
        }
        let mut command = self.noroshi(links.as_ref());
        command.args(["serve", "--roles", &roles, "--listen", &format!("127.0.0.1:{port}")]);
        let process = Child::start(command, self.dir.path().join(format!("node-{port}.log")), "KILL")?;
        Ok(Node {
            roles,
            process,
            links,
            url: format!("{}://127.0.0.1:{port}", if self.ca_file.is_some() { "https" } else { "http" }),
        })
    }

    fn noroshi(&self, links: Option<&[Relay; 2]>) -> Command {
        let beside_us = std::env::current_exe()
            .map(|path| path.with_file_name("noroshi"))
            .ok()
            .filter(|path| path.exists());
        let mut command = self.launcher.command(beside_us.unwrap_or("noroshi".into()));
        command.current_dir(self.dir.path()).args(["--data-dir", "data", "--config", "noroshi.toml"]);
        if let Some(databases) = &self.databases {
            let [postgres, redis] = links
                .map_or([databases.postgres_port, databases.redis_port()], |links| {
                    links.each_ref().map(|link| link.port)
                });
            command.args([
                "--database",
                &format!("postgres://noroshi@127.0.0.1:{postgres}/postgres"),
                "--redis",
                &format!("redis://127.0.0.1:{redis}"),
            ]);
        }
        command
    }

    /// Runs `noroshi` on the same storage, and gives what it prints.
    pub(super) async fn command(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = tokio::process::Command::from(self.noroshi(None)).args(arguments).output().await?;
        ensure!(
            output.status.success(),
            "noroshi {}: {}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(output.stdout)
    }

    pub(crate) async fn ready(&self) -> Result<()> {
        let trust = Trust::new(self.ca_file.as_deref())?;
        for Node { process, url, .. } in &self.nodes {
            let mut api = Api::new(std::slice::from_ref(url), &trust)?;
            process
                .wait_until(async || {
                    api.call(Method::GET, "/readyz", Default::default())
                        .await
                        .is_ok_and(|(status, _)| status.is_success())
                })
                .await?;
        }
        Ok(())
    }

    pub(crate) fn with_role(&self, role: &str) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.roles.contains(role))
    }

    /// `kill -9` for the first node with that role, which is then started again.
    pub(crate) async fn crash(&self, role: &str) -> Result<()> {
        let node = self.with_role(role).next().context("no node has that role")?;
        node.process.stop(None).await;
        node.process.start_again()
    }

    pub(crate) async fn fail_redis_over(&self) -> Result<()> {
        let databases = self.databases.as_ref().context("there is no Redis")?;
        databases.swap_redises().await?;
        self.nodes
            .iter()
            .flat_map(|node| &node.links)
            .for_each(|[_, redis]| redis.point_at(databases.redis_port()));
        Ok(())
    }

    pub(super) fn api_urls(&self) -> Vec<String> {
        self.with_role("api").map(|node| node.url.clone()).collect()
    }

    pub(super) fn pids(&self) -> (Vec<u32>, Vec<u32>) {
        (
            self.nodes.iter().map(|node| node.process.pid()).collect(),
            self.databases.iter().flat_map(Databases::pids).collect(),
        )
    }
}

/// Below the range that outgoing connections use, so that it stays free while its process restarts.
pub(crate) fn free_port() -> Result<u16> {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..20_000)).take(100);
    ports.find(|&port| TcpStream::connect(("127.0.0.1", port)).is_err()).context("no port is free")
}

/// Gives the settings' line, and the certificate to trust.
fn certify(dir: &Path) -> Result<(String, PathBuf)> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    std::fs::write(dir.join("cert.pem"), identity.cert.pem())?;
    std::fs::write(dir.join("key.pem"), identity.signing_key.serialize_pem())?;
    Ok(("tls = { cert = 'cert.pem', key = 'key.pem' }\n".into(), dir.join("cert.pem")))
}
