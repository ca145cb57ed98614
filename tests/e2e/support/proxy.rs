//! Relays on loopback: one that stands in for a network which fails, and a forward proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::Relaxed};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;

use super::free_port;

pub(crate) struct Proxy {
    pub(crate) port: u16,
    rules: Arc<Rules>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Rules {
    target: AtomicU16,
    refusing: AtomicBool,
    /// Connections older than this pass nothing, and stay open.
    silenced_below: AtomicUsize,
    opened: AtomicUsize,
    cut: tokio::sync::Notify,
    /// How many more datagrams may pass towards the client.
    datagrams_left: AtomicUsize,
    largest_datagram: AtomicUsize,
}

impl Proxy {
    pub(crate) async fn start(target: u16) -> Self {
        let (port, rules, mut tasks) = (free_port(), Arc::<Rules>::default(), JoinSet::new());
        tasks.spawn(relay_tcp(TcpListener::bind(("127.0.0.1", port)).await.unwrap(), rules.clone()));
        tasks.spawn(relay_udp(UdpSocket::bind(("127.0.0.1", port)).await.unwrap(), rules.clone()));
        let proxy = Self { port, rules, _tasks: tasks };
        proxy.point_at(target);
        proxy.limit_udp(usize::MAX, usize::MAX);
        proxy
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// For new connections only.
    pub(crate) fn point_at(&self, target: u16) {
        self.rules.target.store(target, Relaxed);
    }

    /// Closes every TCP connection, and new ones too while `down`.
    pub(crate) fn set_down(&self, down: bool) {
        self.rules.refusing.store(down, Relaxed);
        if down {
            self.rules.cut.notify_waiters();
        }
    }

    /// Makes today's TCP connections half-open.
    pub(crate) fn silence(&self) {
        self.rules.silenced_below.store(self.rules.opened.load(Relaxed), Relaxed);
    }

    pub(crate) fn limit_udp(&self, count: usize, bytes: usize) {
        self.rules.datagrams_left.store(count, Relaxed);
        self.rules.largest_datagram.store(bytes, Relaxed);
    }
}

async fn relay_tcp(listener: TcpListener, rules: Arc<Rules>) {
    let mut relays = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        let (rules, number) = (rules.clone(), rules.opened.fetch_add(1, Relaxed));
        relays.spawn(async move {
            let cut = rules.cut.notified();
            let server = TcpStream::connect(("127.0.0.1", rules.target.load(Relaxed))).await;
            let Some(mut server) = server.ok().filter(|_| !rules.refusing.load(Relaxed)) else { return };
            let _ = (client.set_nodelay(true), server.set_nodelay(true));
            let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
            let silenced = || number < rules.silenced_below.load(Relaxed);
            tokio::select! {
                _ = pump(from_client, to_server, silenced) => {}
                _ = pump(from_server, to_client, silenced) => {}
                () = cut => {}
            }
        });
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    silenced: impl Fn() -> bool,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await;
        if silenced() {
            std::future::pending::<()>().await;
        }
        match length? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}

/// Serves one client at a time.
async fn relay_udp(socket: UdpSocket, rules: Arc<Rules>) {
    let (mut buffer, mut client) = (vec![0; 64 * 1024], None);
    while let Ok((length, from)) = socket.recv_from(&mut buffer).await {
        let server = ([127, 0, 0, 1], rules.target.load(Relaxed)).into();
        let to = if from == server {
            client.filter(|_| {
                rules.datagrams_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
            })
        } else {
            client = Some(from);
            Some(server)
        };
        if let Some(to) = to.filter(|_| length <= rules.largest_datagram.load(Relaxed)) {
            let _ = socket.send_to(&buffer[..length], to).await;
        }
    }
}

/// Takes CONNECT from `me:secret`, and is the only way to `notify.test`, which it finds on loopback.
pub(crate) struct ForwardProxy {
    port: u16,
    _task: JoinSet<()>,
}

impl ForwardProxy {
    pub(crate) async fn start() -> Self {
        let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
        let port = listener.local_addr().unwrap().port();
        task.spawn(async move {
            let mut tunnels = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                tunnels.spawn(tunnel(BufReader::new(client)));
            }
        });
        Self { port, _task: task }
    }

    pub(crate) fn url(&self, password: &str) -> String {
        format!("http://me:{password}@127.0.0.1:{}", self.port)
    }
}

async fn tunnel(mut client: BufReader<TcpStream>) -> std::io::Result<()> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    if !head.contains("Basic bWU6c2VjcmV0") {
        return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await;
    }
    let (port, _) = head.strip_prefix("CONNECT notify.test:").unwrap().split_once(' ').unwrap();
    let mut server = TcpStream::connect(format!("127.0.0.1:{port}")).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
