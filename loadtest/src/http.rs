//! One keep-alive connection to the API. A pooling client would cost as much as the server does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use noroshi_desktop::{Gateway, Trust};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

const DEADLINE: Duration = Duration::from_secs(20);

struct Server {
    url: String,
    address: Gateway,
    prefix: String,
    host: HeaderValue,
    tls: TlsConnector,
}

/// A clone has a connection of its own. It moves to the next server when one fails, as a load balancer would.
pub(crate) struct Api {
    servers: Arc<[Server]>,
    current: usize,
    authorization: HeaderValue,
    connection: Option<SendRequest<Full<Bytes>>>,
}

impl Clone for Api {
    fn clone(&self) -> Self {
        let current = fastrand::usize(..self.servers.len());
        Self {
            servers: self.servers.clone(),
            current,
            authorization: self.authorization.clone(),
            connection: None,
        }
    }
}

impl Api {
    pub(crate) fn new(urls: &[String], trust: &Trust) -> Result<Self> {
        let server = |url: &String| {
            let uri: hyper::Uri = url.parse().context("--url")?;
            Ok(Server {
                url: url.trim_end_matches('/').into(),
                address: Gateway::parse(url).context("--url")?,
                prefix: uri.path().trim_end_matches('/').into(),
                host: uri.authority().context("--url has no host")?.as_str().parse()?,
                tls: Arc::new(trust.client_config(None)).into(),
            })
        };
        Ok(Self {
            servers: urls.iter().map(server).collect::<Result<_>>()?,
            current: 0,
            authorization: HeaderValue::from_static(""),
            connection: None,
        })
    }

    pub(crate) fn with_key(&self, key: &str, secret: &str) -> Result<Self> {
        self.authorized(format!("Basic {}", BASE64_STANDARD.encode(format!("{key}:{secret}"))))
    }

    pub(crate) fn authorized(&self, header: String) -> Result<Self> {
        Ok(Self { authorization: header.parse()?, ..self.clone() })
    }

    pub(crate) fn url(&self) -> &str {
        &self.servers[self.current].url
    }

    pub(crate) async fn get(&mut self, path: &str) -> Result<Value> {
        self.expect(Method::GET, path, String::new()).await
    }

    pub(crate) async fn send(&mut self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.expect(method, path, body.to_string()).await
    }

    /// For a call that is safe to repeat, while the server may be down.
    pub(crate) async fn insist(
        &mut self,
        method: Method,
        path: &str,
        body: Value,
        patience: Duration,
    ) -> Result<Value> {
        let started = Instant::now();
        loop {
            match self.send(method.clone(), path, body.clone()).await {
                Err(_) if started.elapsed() < patience => {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                result => return result,
            }
        }
    }

    /// For set-up, where anything but success ends the run.
    pub(crate) async fn expect<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<T> {
        let (status, reply) = self
            .call(method, path, body.into())
            .await
            .with_context(|| format!("cannot reach {}", self.url()))?;
        ensure!(status.is_success(), "{path} answered {status}: {}", String::from_utf8_lossy(&reply));
        Ok(serde_json::from_slice(if reply.is_empty() { b"null" } else { &reply })?)
    }

    pub(crate) async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes)> {
        let (server, deadline) =
            (&self.servers[self.current], DEADLINE + Duration::from_micros(body.len() as u64));
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", server.prefix))
            .header(HOST, &server.host)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(Full::new(body))?;
        if !self.authorization.is_empty() {
            request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        }
        let exchange = async {
            let mut connection = match self.connection.take().filter(|connection| !connection.is_closed()) {
                Some(connection) => connection,
                None => Box::pin(server.connect()).await?,
            };
            connection.ready().await?;
            let response = connection.send_request(request).await?;
            let reply = (response.status(), response.into_body().collect().await?.to_bytes());
            self.connection = Some(connection);
            Ok(reply)
        };
        let reply = tokio::time::timeout(deadline, exchange).await.unwrap_or_else(|late| Err(late.into()));
        if self.servers.len() > 1
            && !matches!(reply, Ok((status, _)) if !StatusCode::is_server_error(&status))
        {
            (self.current, self.connection) = ((self.current + 1) % self.servers.len(), None);
        }
        reply
    }
}

impl Server {
    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>> {
        let tcp = TcpStream::connect((self.address.host(), self.address.port())).await?;
        tcp.set_nodelay(true)?;
        let stream = match self.address.is_tls() {
            true => Either::Right(self.tls.connect(self.address.host().to_owned().try_into()?, tcp).await?),
            false => Either::Left(tcp),
        };
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}
