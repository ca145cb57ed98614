//! Accepts HTTP/1.1 connections, with or without TLS.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// For a request's head, and between requests. Longer than the 60 s that proxies keep a
/// connection, so that they close first and never send into one that we just closed.
const IDLE_LIMIT: Duration = Duration::from_secs(75);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const MAX_HEAD: usize = 64 * 1024;

/// What each connection runs on.
pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// Serves until `stop`, and then until the requests in progress are answered.
pub async fn serve(
    listener: TcpListener,
    tls: Option<rustls::ServerConfig>,
    router: Router,
    stop: CancellationToken,
) {
    let tls = tls.map(|mut config| {
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        TlsAcceptor::from(Arc::new(config))
    });
    // Prepares the handlers once. Otherwise each request would.
    let router = router.with_state(());
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                drop(connections.spawn(converse(stream, tls.clone(), router.clone(), stop.child_token())))
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept connections");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let socket: Socket = match tls {
        None => Either::Left(stream),
        Some(tls) => match Box::pin(tokio::time::timeout(HANDSHAKE_LIMIT, tls.accept(stream))).await {
            Ok(Ok(stream)) => Either::Right(Box::new(stream)),
            Ok(Err(_)) | Err(_) => return,
        },
    };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router))
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
