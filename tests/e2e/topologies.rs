//! Redis alone, behind Sentinel and as a Cluster, each with TLS and a password; and PostgreSQL with TLS.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::{
    Certificates, Process, Profile, Redis, Setup, World, eventually, free_port, under_load, until,
};

const PASSWORD: &str = "hunter2";

struct Server {
    port: u16,
    process: Process,
    authority: PathBuf,
}

impl Server {
    /// It speaks nothing but TLS. A Sentinel's lines start with `sentinel`.
    async fn start(dir: &Path, Certificates { ca, cert, key, .. }: &Certificates, lines: &str) -> Self {
        let port = free_port();
        let file = dir.join(format!("{port}.conf"));
        let tls = format!(
            "port 0\ntls-port {port}\ntls-cert-file {cert:?}\ntls-key-file {key:?}\ntls-ca-cert-file {ca:?}\ntls-auth-clients no\ntls-replication yes"
        );
        let own = if lines.starts_with("sentinel") {
            String::new()
        } else {
            format!(
                "masterauth {PASSWORD}\nsave ''\ndbfilename {port}.rdb\nrepl-diskless-sync-delay 0\ncluster-config-file nodes-{port}.conf"
            )
        };
        std::fs::write(
            &file,
            format!("bind 127.0.0.1\ndir {dir:?}\nrequirepass {PASSWORD}\n{tls}\n{own}\n{lines}\n"),
        )
        .unwrap();
        let mut command = Redis::program();
        command.arg(file).args(own.is_empty().then_some("--sentinel"));
        let this = Self {
            port,
            process: Process::start(command, dir.join(format!("{port}.log"))),
            authority: ca.clone(),
        };
        this.answers("PING", "PONG").await;
        this
    }

    fn say(&self, words: &str) -> String {
        let mut command = Command::new("redis-cli");
        command.args(["--tls", "-p", &self.port.to_string(), "--cacert"]).arg(&self.authority);
        String::from_utf8(
            command.args(words.split(' ')).env("REDISCLI_AUTH", PASSWORD).output().unwrap().stdout,
        )
        .unwrap()
    }

    async fn answers(&self, words: &str, part: &str) {
        until(part, || self.say(words).contains(part)).await;
    }

    fn has_streams(&self) -> bool {
        self.say("KEYS *").contains("noroshi")
    }
}

async fn prepare() -> (Setup, Certificates) {
    let mut setup = Setup::new(Profile::Cluster).await;
    let certificates = Certificates::new(setup.dir());
    setup.authority = Some(certificates.ca.clone());
    (setup, certificates)
}

async fn start(mut setup: Setup, url: String) -> World {
    setup.cluster.as_mut().unwrap().redis_url = Some(url);
    setup.start().await
}

/// SQL alone would get messages out in the end, so this looks at Redis too.
async fn goes_through(world: &World, server: &Server) {
    server.say("CONFIG RESETSTAT");
    let mut desktop = world.device("alice").await.websocket().await;
    eventually("a message to go through Redis", async || {
        let id =
            world.api.publish(json!({"to": "alice", "body": "x", "channels": ["desktop", "email"]})).await;
        assert_eq!(desktop.notification().await.id, id);
        world.api.ends(&id, "email", "sent").await;
        (server.has_streams() && server.say("INFO commandstats").contains("cmdstat_xadd")).then_some(())
    })
    .await;
    assert!(world.nodes.iter().all(|node| !node.process.output().contains(PASSWORD)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_redis() {
    let (setup, certificates) = prepare().await;
    let server = Server::start(setup.dir(), &certificates, "").await;
    goes_through(&start(setup, format!("rediss://:{PASSWORD}@127.0.0.1:{}/0", server.port)).await, &server)
        .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sentinel_replaces_a_primary_that_died_under_load() {
    let (setup, certificates) = prepare().await;
    let mut primary = Server::start(setup.dir(), &certificates, "").await;
    let replica =
        Server::start(setup.dir(), &certificates, &format!("replicaof 127.0.0.1 {}", primary.port)).await;
    replica.answers("INFO replication", "master_link_status:up").await;
    let watch = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main {PASSWORD}\nsentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000",
        primary.port
    );
    let sentinel = Server::start(setup.dir(), &certificates, &watch).await;
    sentinel.answers("SENTINEL REPLICAS main", "master-link-status\nok").await;
    // Nothing is at the first address.
    let sentinels = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), sentinel.port);
    let mut world =
        start(setup, format!("rediss+sentinel://:{PASSWORD}@{sentinels}/main?sentinel_password={PASSWORD}"))
            .await;
    under_load(&mut world, 6, async |_| primary.process.kill()).await;
    goes_through(&world, &replica).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cluster_replaces_a_primary_that_died_under_load() {
    let (setup, certificates) = prepare().await;
    let (mut servers, mut bus_ports) = (Vec::new(), Vec::new());
    for _ in 0..6 {
        bus_ports.push(free_port());
        let lines = format!(
            "cluster-enabled yes\ntls-cluster yes\ncluster-node-timeout 3000\ncluster-replica-validity-factor 0\ncluster-port {}",
            bus_ports[servers.len()]
        );
        servers.push(Server::start(setup.dir(), &certificates, &lines).await);
    }
    let addresses: Vec<_> = servers.iter().map(|it| format!("127.0.0.1:{}", it.port)).collect();
    tokio::task::block_in_place(|| {
        servers[0]
            .say(&format!("--cluster create {} --cluster-replicas 1 --cluster-yes", addresses.join(" ")))
    });
    for server in &servers {
        server.answers("CLUSTER INFO", "cluster_state:ok").await;
    }
    let mut world = start(setup, format!("rediss+cluster://:{PASSWORD}@{}", addresses[..3].join(","))).await;
    until("a replica to have the streams", || servers.iter().filter(|it| it.has_streams()).count() == 2)
        .await;
    let owner =
        servers.iter().position(|it| it.has_streams() && it.say("ROLE").starts_with("master")).unwrap();
    under_load(&mut world, 6, async |_| drop(servers.remove(owner))).await;
    goes_through(&world, servers.iter().find(|it| it.has_streams()).unwrap()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn postgres_with_tls_must_show_a_trusted_certificate() {
    let (mut setup, _) = prepare().await;
    let cluster = setup.cluster.as_mut().unwrap();
    cluster.database_url = Some(cluster.database.url(cluster.database.port) + "?sslmode=require");
    let authority = cluster.database.authority();
    crate::commands::fails(&mut setup.noroshi(&["app", "list"]), "certificate");
    setup.authority = Some(authority);
    let world = setup.start().await;
    world.api.add_user("alice").await;
    world
        .api
        .ends(
            &world.api.publish(json!({"to": "alice", "body": "x", "channels": ["email"]})).await,
            "email",
            "sent",
        )
        .await;
    assert!(
        world
            .setup
            .count("pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND datname = current_database()")
            .await
            >= 4
    );
}
