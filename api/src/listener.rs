//! Accepts HTTP/1.1 connections, with or without TLS.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures_util::TryFutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use noroshi_core::peer::Proxies;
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
    proxies: Proxies,
    stop: CancellationToken,
) {
    let proxies = Arc::new(proxies);
    let tls = tls.map(|mut config| {
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        TlsAcceptor::from(Arc::new(config))
    });
    // Prepares the handlers once. Otherwise each request would.
    let router = router.with_state(());
    accept(listener, &stop, |stream, from| {
        converse(stream, tls.clone(), service(router.clone(), proxies.clone(), from), stop.child_token())
    })
    .await;
}

/// Gives each connection a task until `stop`, and then waits for those.
pub(crate) async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    stop: &CancellationToken,
    converse: impl Fn(TcpStream, IpAddr) -> F,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, from)) => {
                let _ = stream.set_nodelay(true);
                connections.spawn(converse(stream, from.ip()));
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

pub(crate) async fn handshake(stream: TcpStream, tls: &TlsAcceptor) -> std::io::Result<Socket> {
    Ok(Either::Right(Box::new(Box::pin(tokio::time::timeout(HANDSHAKE_LIMIT, tls.accept(stream))).await??)))
}

/// Tells the handlers who is calling, and counts their answers.
fn service(
    router: Router,
    proxies: Arc<Proxies>,
    from: IpAddr,
) -> impl Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Send {
    let router = TowerToHyperService::new(router);
    service_fn(move |mut request: Request<Incoming>| {
        let peer = proxies.peer(
            from,
            request
                .headers()
                .get_all("x-forwarded-for")
                .iter()
                .map(|header| header.to_str().unwrap_or_default()),
        );
        request.extensions_mut().insert(peer);
        router.call(request).inspect_ok(|response| {
            let status = match response.status().as_u16() {
                429 => "429",
                503 => "503",
                status => ["1xx", "2xx", "3xx", "4xx", "5xx"][usize::from(status / 100).clamp(1, 5) - 1],
            };
            metrics::counter!("noroshi_http_responses_total", "status" => status).increment(1);
        })
    })
}

async fn converse(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    service: impl Service<Request<Incoming>, Response = Response, Error = Infallible>,
    stop: CancellationToken,
) {
    let socket = match tls {
        None => Ok(Either::Left(stream)),
        Some(tls) => handshake(stream, &tls).await,
    };
    let Ok(socket) = socket else { return };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .max_buf_size(MAX_HEAD)
        // Most answers are small, and copying them is cheaper than a vectored write.
        .writev(false)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
