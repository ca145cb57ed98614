//! Starting a peer, set up as its own manual advises for load.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::{Peer, wire};
use crate::site::Target;
use crate::site::child::Child;
use crate::site::own::{Launcher, free_port};

/// Debian's, and then Fedora's.
const NCHAN_MODULES: [&str; 2] =
    ["/usr/lib/nginx/modules/ngx_nchan_module.so", "/usr/lib64/nginx/modules/ngx_nchan_module.so"];

/// The fields end in this order.
pub(crate) struct PeerServer {
    pub(crate) peer: Peer,
    pub(crate) port: u16,
    pub(crate) websocket_port: u16,
    process: Child,
    redis: Option<Child>,
    _dir: TempDir,
}

impl PeerServer {
    pub(crate) async fn start(peer: Peer, target: &Target) -> Result<Self> {
        let (dir, launcher, port, other_port) =
            (target.new_dir()?, target.launcher(), free_port()?, free_port()?);
        let run = async |program: &str, arguments: &str, port: u16| {
            start(&launcher, dir.path(), program, arguments, port).await
        };
        let write = |text: String| std::fs::write(dir.path().join("settings"), text);
        let mut redis = None;
        if peer == Peer::NchanRedis {
            let arguments = format!(
                "--bind 127.0.0.1 --port {other_port} --appendonly yes --appendfsync everysec --dir ."
            );
            redis = Some(run("redis-server", &arguments, other_port).await?);
        }
        let process = match peer {
            Peer::NchanRedis | Peer::NchanMemory => {
                write(nginx(port, redis.is_some().then_some(other_port))?)?;
                run("nginx", "-p . -e stderr -c settings", port).await?
            }
            Peer::Ntfy => {
                write(ntfy(port))?;
                run("ntfy", "serve --config settings", port).await?
            }
            Peer::Nats => {
                write(format!(
                    "listen: 127.0.0.1:{port}\njetstream {{ store_dir: streams }}\nwebsocket {{ listen: 127.0.0.1:{other_port}, no_tls: true }}\n"
                ))?;
                run("nats-server", "--config settings", port).await?
            }
        };
        let websocket_port = if peer == Peer::Nats { other_port } else { port };
        let this = Self { peer, port, websocket_port, process, redis, _dir: dir };
        this.process.wait_until(async || wire::prepare(&this).await.is_ok()).await?;
        Ok(this)
    }

    /// The processes that hold connections, and then the others.
    pub(crate) fn pids(&self) -> (Vec<u32>, Vec<u32>) {
        let pid = self.process.pid();
        let children =
            std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        (
            children.split_whitespace().flat_map(str::parse).chain([pid]).collect(),
            self.redis.iter().map(Child::pid).collect(),
        )
    }
}

async fn start(launcher: &Launcher, dir: &Path, program: &str, arguments: &str, port: u16) -> Result<Child> {
    let mut command = launcher.command(program);
    command.current_dir(dir).args(arguments.split(' '));
    // A killed nginx would leave its worker running.
    let child = Child::start(
        command,
        dir.join(format!("{program}.log")),
        if program == "nginx" { "TERM" } else { "KILL" },
    )?;
    child.wait_until(async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await?;
    Ok(child)
}

/// Nchan's default of ten messages a channel would drop a backlog, and its `backup` mode loses accepted messages in a crash.
fn nginx(port: u16, redis: Option<u16>) -> Result<String> {
    let module = NCHAN_MODULES
        .into_iter()
        .find(|path| Path::new(path).exists())
        .context("nginx's Nchan module is not installed")?;
    let (upstream, storage) = redis
        .map(|port| (format!("upstream redis {{ nchan_redis_server 127.0.0.1:{port}; nchan_redis_storage_mode distributed; }}"), "nchan_redis_pass redis;"))
        .unwrap_or_default();
    let folders: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path .; "))
        .concat();
    let channel = format!("nchan_channel_id $arg_id; nchan_message_buffer_length 10000; {storage}");
    Ok(format!(
        "load_module {module}; daemon off; pid nginx.pid; worker_processes 1; events {{ worker_connections 19000; }}
         http {{
             access_log off; keepalive_requests 1000000000; nchan_shared_memory_size 2G; {folders} {upstream}
             server {{
                 listen 127.0.0.1:{port} backlog=8192;
                 location = /pub {{ nchan_publisher http; {channel} }}
                 location = /sub {{ nchan_subscriber websocket; {channel} }}
             }}
         }}"
    ))
}

/// YAML takes JSON.
fn ntfy(port: u16) -> String {
    json!({
        "listen-http": format!("127.0.0.1:{port}"), "log-level": "warn",
        "cache-file": "cache.db", "cache-batch-size": 25, "cache-batch-timeout": "1s",
        "cache-startup-queries": "pragma journal_mode = WAL; pragma synchronous = normal; pragma temp_store = memory; pragma busy_timeout = 15000;",
        "global-topic-limit": 1_000_000, "visitor-subscription-limit": 1_000_000, "visitor-request-limit-burst": 1_000_000,
        "visitor-request-limit-exempt-hosts": "127.0.0.1",
    })
    .to_string()
}
