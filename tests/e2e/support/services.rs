//! A Redis for each test, and one PostgreSQL with a database for each.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Certificates, Process, eventually, free_port, until};

const NOBODY: u32 = 65534;

/// Stops the server and removes its files once its input closes, however the tests end.
const RUN_POSTGRES: &str = r#"
    PATH=$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -V | tail -n 1):$PATH
    initdb -D data -U noroshi -A trust -E UTF8 --no-locale --no-sync >/dev/null || exit
    printf %s "$CERT" >data/server.crt; (umask 077; printf %s "$KEY" >data/server.key)
    postgres -D data -h 127.0.0.1 -p "$1" -k '' -c max_connections=400 -c ssl=on 2>log &
    read -r _
    kill -QUIT $! && wait
    rm -rf "$PWD""#;

static POSTGRES: LazyLock<(u16, Child, PathBuf)> = LazyLock::new(|| {
    let (port, dir) = (free_port(), tempfile::tempdir().unwrap().keep());
    let (mut command, Certificates { ca, cert, key, .. }) = (Command::new("sh"), Certificates::new(&dir));
    command
        .envs(
            [("CERT", cert), ("KEY", key)].map(|(name, file)| (name, std::fs::read_to_string(file).unwrap())),
        )
        .args(["-c", RUN_POSTGRES, "sh", &port.to_string()])
        .current_dir(&dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    // PostgreSQL refuses to run as root.
    if dir.metadata().unwrap().uid() == 0 {
        chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    // Its own group, so that Ctrl-C leaves it to clean up.
    (port, command.process_group(0).spawn().unwrap(), ca)
});

pub(crate) struct Database {
    pub(crate) port: u16,
    name: String,
}

impl Database {
    pub(super) async fn create() -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test{}", CREATED.fetch_add(1, Ordering::Relaxed));
        Self { port: POSTGRES.0, name: "postgres".into() }.execute(&format!("CREATE DATABASE {name}")).await;
        Self { port: POSTGRES.0, name }
    }

    pub(crate) fn url(&self, port: u16) -> String {
        format!("postgres://noroshi@127.0.0.1:{port}/{}", self.name)
    }

    /// What signed the server's certificate.
    pub(crate) fn authority(&self) -> PathBuf {
        POSTGRES.2.clone()
    }

    pub(super) async fn execute(&self, sql: &str) {
        self.connect().await.batch_execute(sql).await.unwrap();
    }

    pub(super) async fn number(&self, sql: &str) -> i64 {
        self.connect().await.query_one(sql, &[]).await.unwrap().get(0)
    }

    pub(super) async fn connect(&self) -> tokio_postgres::Client {
        let url = self.url(self.port);
        let (client, connection) = eventually("PostgreSQL", async || {
            tokio_postgres::connect(&url, tokio_postgres::NoTls).await.ok()
        })
        .await;
        tokio::spawn(connection);
        client
    }
}

pub(crate) struct Redis {
    pub(crate) port: u16,
    pub(crate) process: Process,
}

impl Redis {
    pub(crate) async fn start(dir: &Path) -> Self {
        let port = free_port();
        let mut command = Self::program();
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--dir"]).arg(dir);
        let redis = Self { port, process: Process::start(command, dir.join(format!("redis-{port}.log"))) };
        until("Redis", || redis.connect().is_ok()).await;
        redis
    }

    /// `REDIS_SERVER` may name another, such as `valkey-server`.
    pub(crate) fn program() -> Command {
        Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()))
    }

    pub(crate) fn run<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connect().unwrap()).unwrap()
    }

    fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(("127.0.0.1", self.port))?.get_connection()
    }
}
