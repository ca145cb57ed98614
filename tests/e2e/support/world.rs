//! One test's Noroshi: its processes, its storage and its mail relay.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use noroshi_desktop::Trust;
use noroshi_loadtest::simulators::{Script, Simulators, smtp};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;

use super::services::Database;
use super::{Api, Certificates, Process, Proxy, Redis, eventually, free_port, program};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Embedded,
    Cluster,
}

/// Storage that is ready, and settings that a test may still change.
pub(crate) struct Setup {
    pub(crate) cluster: Option<Cluster>,
    pub(crate) relay: smtp::Options,
    pub(crate) simulators: Simulators,
    pub(super) providers: String,
    settings: String,
    relay_settings: Option<String>,
    https: Option<PathBuf>,
    /// Also trusted by the programs, as if the system did.
    pub(crate) authority: Option<PathBuf>,
    dir: TempDir,
}

/// The nodes reach both through a proxy, which a test may cut.
pub(crate) struct Cluster {
    pub(crate) redis: Redis,
    pub(crate) redis_link: Proxy,
    pub(crate) database_link: Proxy,
    /// In place of the links.
    pub(crate) redis_url: Option<String>,
    pub(crate) database_url: Option<String>,
    pub(crate) database: Database,
}

pub(crate) struct Node {
    pub(crate) process: Process,
    pub(crate) port: u16,
    roles: &'static str,
    url: String,
}

pub(crate) struct World {
    pub(crate) nodes: Vec<Node>,
    pub(crate) api: Api,
    pub(crate) mail: Arc<Script>,
    pub(crate) trust: Trust,
    pub(crate) setup: Setup,
}

impl Setup {
    pub(crate) async fn new(profile: Profile) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut cluster = None;
        if profile == Profile::Cluster {
            let (redis, database) = tokio::join!(Redis::start(dir.path()), Database::create());
            cluster = Some(Cluster {
                redis_link: Proxy::start(redis.port).await,
                database_link: Proxy::start(database.port).await,
                redis_url: None,
                database_url: None,
                redis,
                database,
            });
        }
        Self {
            cluster,
            relay: smtp::Options::default(),
            simulators: super::providers::simulators().await,
            providers: String::new(),
            settings: String::new(),
            relay_settings: Some(String::new()),
            https: None,
            authority: None,
            dir,
        }
    }

    pub(crate) fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Adds top-level lines to the configuration file.
    pub(crate) fn with(mut self, settings: &str) -> Self {
        self.settings += &format!("{settings}\n");
        self
    }

    /// For a server that has a certificate.
    pub(crate) fn ca_file(&self) -> &str {
        self.https.as_ref().unwrap().to_str().unwrap()
    }

    /// Adds lines to the relay's table. Other providers' tables may follow them.
    pub(crate) fn with_relay(self, settings: &str) -> Self {
        Self { relay_settings: Some(settings.into()), ..self }
    }

    pub(crate) fn without_relay(self) -> Self {
        Self { relay_settings: None, ..self }
    }

    pub(crate) fn with_https(self) -> Self {
        let Certificates { ca, cert, key, .. } = Certificates::new(self.dir());
        Self { https: Some(ca), ..self }.with(&format!("tls = {{ cert = {cert:?}, key = {key:?} }}"))
    }

    /// `noroshi` with this storage's flags.
    pub(crate) fn noroshi(&self, arguments: &[&str]) -> Command {
        let mut command = program("noroshi");
        command.args(arguments).arg("--data-dir").arg(self.dir().join("data"));
        if let Some(cluster) = &self.cluster {
            let (database, redis) = (
                cluster.database.url(cluster.database_link.port),
                format!("redis://127.0.0.1:{}", cluster.redis_link.port),
            );
            command.args(["--database", cluster.database_url.as_ref().unwrap_or(&database)]);
            command.args(["--redis", cluster.redis_url.as_ref().unwrap_or(&redis)]);
        }
        command.envs(self.authority.iter().map(|file| ("SSL_CERT_FILE", file)));
        command
    }

    /// Runs SQL as an operator might, in the form for this profile's engine.
    pub(crate) async fn sql(&self, sqlite: &str, postgres: &str) {
        match &self.cluster {
            Some(cluster) => cluster.database.execute(postgres).await,
            None => self.sqlite().execute_batch(sqlite).unwrap(),
        }
    }

    /// Takes a table, and any `WHERE` that both engines read.
    pub(crate) async fn count(&self, rows: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {rows}");
        match &self.cluster {
            Some(cluster) => cluster.database.number(&sql).await,
            None => self.sqlite().query_row(&sql, [], |row| row.get(0)).unwrap(),
        }
    }

    pub(crate) async fn psql(&self) -> tokio_postgres::Client {
        self.cluster.as_ref().unwrap().database.connect().await
    }

    fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.dir().join("data/noroshi.db")).unwrap()
    }

    /// A cluster's nodes all start at once, on the empty database.
    pub(crate) async fn start(self) -> World {
        self.start_with_app("test").await
    }

    pub(crate) async fn start_with_app(self, app: &str) -> World {
        let (mail, listener) = (Arc::<Script>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let relay = self.relay_settings.as_ref().map(|more| {
            let url = format!("{}://{}", if self.relay.implicit_tls { "smtps" } else { "smtp" }, listener.local_addr().unwrap());
            format!("[[providers]]\nname = 'relay'\nkind = 'smtp'\nurl = '{url}'\nfrom = 'Example <notify@example.com>'\n{more}")
        });
        tokio::spawn(smtp::serve(listener, self.relay.clone(), mail.clone()));
        let (api_port, mut settings) = (free_port(), self.settings.clone());
        if !self.providers.is_empty() {
            // Receipts must come to the node that has the API.
            settings += &format!("public_url = 'http://127.0.0.1:{api_port}'\n{}", self.providers);
            self.simulators.send_receipts_to(&format!("http://127.0.0.1:{api_port}"));
        }
        std::fs::write(self.config_file(), settings + &relay.unwrap_or_default()).unwrap();

        let layout: &[_] = if self.cluster.is_some() {
            &["api", "dispatcher", "gateway", "gateway"]
        } else {
            &["api,dispatcher,gateway"]
        };
        let nodes: Vec<_> = layout
            .iter()
            .map(|roles| self.node(roles, if roles.contains("api") { api_port } else { free_port() }))
            .collect();
        let trust = Trust::new(self.https.as_deref()).unwrap();
        let mut world =
            World { api: Api::new(nodes[0].url.clone(), &trust), nodes, mail, trust, setup: self };
        world.ready().await;
        world.api = world.create_app(app);
        world
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.dir().join("noroshi.toml")
    }

    fn node(&self, roles: &'static str, port: u16) -> Node {
        let mut command =
            self.noroshi(&["serve", "--roles", roles, "--listen", &format!("127.0.0.1:{port}")]);
        command.arg("--config").arg(self.config_file());
        if roles == "gateway" && !self.providers.is_empty() {
            command.args(["--public-url", &format!("http://127.0.0.1:{port}")]);
        }
        let url = format!("{}://127.0.0.1:{port}", if self.https.is_some() { "https" } else { "http" });
        Node {
            process: Process::start(command, self.dir().join(format!("{roles}-{port}.log"))),
            port,
            roles,
            url,
        }
    }
}

impl World {
    pub(crate) async fn ready(&mut self) {
        for Node { process, url, .. } in &mut self.nodes {
            eventually("a node to be ready", async || {
                process.assert_running();
                self.api.client.get(format!("{url}/readyz")).send().await.ok()?.error_for_status().ok()
            })
            .await;
        }
    }

    /// Through the command line, beside the running server.
    pub(crate) fn create_app(&self, name: &str) -> Api {
        let output = self.setup.noroshi(&["app", "create", name, "--json"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self.api.with_key(&serde_json::from_slice::<Value>(&output.stdout).unwrap())
    }

    /// The first node with that role.
    pub(crate) fn node(&mut self, role: &str) -> &mut Node {
        self.nodes.iter_mut().find(|node| node.roles.contains(role)).unwrap()
    }

    /// `kill -9`, and start again.
    pub(crate) async fn crash(&mut self, role: &str) {
        self.node(role).process.kill();
        self.node(role).process.start_again();
        self.ready().await;
    }

    /// Another node with this role in a cluster, and the same one when embedded.
    pub(crate) async fn another(&mut self, role: &'static str) -> Api {
        if self.setup.cluster.is_some() {
            self.nodes.push(self.setup.node(role, free_port()));
            self.ready().await;
        }
        Api { url: self.nodes[self.nodes.len() - 1].url.clone(), ..self.api.clone() }
    }

    /// The one-time link to the console that the API node printed.
    pub(crate) fn first_link(&self) -> String {
        self.printed("/console#/join/")
    }

    /// The first word that holds this in the API node's output.
    pub(crate) fn printed(&self, part: &str) -> String {
        self.nodes[0].process.output().split_whitespace().find(|word| word.contains(part)).unwrap().into()
    }

    pub(crate) fn gateway_urls(&self) -> Vec<String> {
        self.nodes.iter().filter(|node| node.roles.contains("gateway")).map(|node| node.url.clone()).collect()
    }

    pub(crate) fn cluster(&mut self) -> &mut Cluster {
        self.setup.cluster.as_mut().unwrap()
    }

    /// The addresses that the relay has taken mail for, sorted.
    pub(crate) fn mailed(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.mail.received().into_iter().map(|mail| mail.to).collect();
        addresses.sort();
        addresses
    }
}
