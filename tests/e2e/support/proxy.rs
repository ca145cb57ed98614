//! A relay on loopback that stands in for a network which fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::Relaxed};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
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
