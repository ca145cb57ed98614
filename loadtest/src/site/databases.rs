//! PostgreSQL and Redis for one run, with their default settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::child::Child;
use super::own::{Launcher, free_port};

pub(crate) struct Databases {
    pub(crate) postgres: Child,
    pub(super) postgres_port: u16,
    /// With a replica, for a run that fails over.
    redises: Vec<(Child, u16)>,
    primary: AtomicUsize,
}

impl Databases {
    pub(super) async fn start(
        launcher: &Launcher,
        dir: &Path,
        with_replica: bool,
        nodes: usize,
    ) -> Result<Self> {
        let (data, postgres_port) = (dir.join("postgres"), free_port()?);
        std::fs::create_dir(&data)?;
        let command = |program| {
            let mut command = launcher.command(postgres_program(program));
            command.current_dir(&data).args(["-D", "."]);
            as_owner(command, dir, &data)
        };
        let made = command("initdb")?
            .args(["-U", "noroshi", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"])
            .output();
        let made = made.context("--cluster needs PostgreSQL's initdb and postgres, and redis-server")?;
        ensure!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr));
        let mut serve = command("postgres")?;
        serve.args([
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &postgres_port.to_string(),
            "-N",
            &(20 * nodes).max(100).to_string(),
        ]);
        let (postgres, mut redises) = (Child::start(serve, dir.join("postgres.log"), "QUIT")?, Vec::new());
        for _ in 0..=usize::from(with_replica) {
            let (mut command, port) = (launcher.command("redis-server"), free_port()?);
            command
                .args([
                    "--bind",
                    "127.0.0.1",
                    "--save",
                    "",
                    "--port",
                    &port.to_string(),
                    "--dbfilename",
                    &format!("{port}.rdb"),
                    "--dir",
                ])
                .arg(dir);
            redises.push((Child::start(command, dir.join(format!("redis-{port}.log")), "KILL")?, port));
        }
        let this = Self { postgres, postgres_port, redises, primary: AtomicUsize::new(0) };
        this.ready().await?;
        for (_, port) in this.redises.iter().skip(1) {
            ask(*port, &format!("REPLICAOF 127.0.0.1 {}", this.redis_port())).await?;
        }
        Ok(this)
    }

    pub(crate) async fn ready(&self) -> Result<()> {
        self.postgres.wait_until(async || self.psql("SELECT 1").await.is_ok()).await?;
        for (redis, port) in &self.redises {
            redis
                .wait_until(async || ask(*port, "PING").await.is_ok_and(|reply| reply.starts_with("+PONG")))
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn psql(&self, sql: &str) -> Result<()> {
        let mut command = tokio::process::Command::new(postgres_program("psql"));
        let output = command
            .args(["-X", "-c", sql, &format!("postgres://noroshi@127.0.0.1:{}/postgres", self.postgres_port)])
            .output()
            .await?;
        ensure!(output.status.success(), "psql: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub(crate) fn redis(&self) -> &Child {
        &self.redises[self.primary.load(Ordering::Relaxed)].0
    }

    pub(super) fn redis_port(&self) -> u16 {
        self.redises[self.primary.load(Ordering::Relaxed)].1
    }

    pub(super) fn pids(&self) -> impl Iterator<Item = u32> {
        self.redises.iter().map(|(redis, _)| redis).chain([&self.postgres]).map(Child::pid)
    }

    pub(crate) async fn tell_redis(&self, command: &str) -> Result<String> {
        ask(self.redis_port(), command).await
    }

    pub(crate) async fn redis_bytes(&self) -> Option<u64> {
        let memory = self.tell_redis("INFO memory").await.ok()?;
        memory.lines().find_map(|line| line.strip_prefix("used_memory:"))?.parse().ok()
    }

    /// The old primary keeps its connections, and answers them as a replica.
    pub(super) async fn swap_redises(&self) -> Result<()> {
        let old = self.redis_port();
        self.primary.fetch_xor(1, Ordering::Relaxed);
        self.tell_redis("REPLICAOF NO ONE").await?;
        ask(old, &format!("REPLICAOF 127.0.0.1 {}", self.redis_port())).await.map(drop)
    }
}

async fn ask(port: u16, command: &str) -> Result<String> {
    let exchange = async {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).await?, String::new());
        stream.write_all(format!("{command}\r\nQUIT\r\n").as_bytes()).await?;
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    Ok(tokio::time::timeout(Duration::from_millis(500), exchange).await??)
}

/// Debian keeps them off the PATH.
fn postgres_program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

/// PostgreSQL refuses to run as root.
#[cfg(unix)]
fn as_owner(mut command: Command, dir: &Path, data: &Path) -> Result<Command> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    if dir.metadata()?.uid() == 0 {
        std::fs::set_permissions(dir, PermissionsExt::from_mode(0o711))?;
        chown(data, Some(NOBODY), Some(NOBODY))?;
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}

#[cfg(not(unix))]
fn as_owner(command: Command, _: &Path, _: &Path) -> Result<Command> {
    Ok(command)
}
