//! One keep-alive connection to the API. A pooling client would cost as much as the server does.

use std::sync::Arc;
use std::time::Duration;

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
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::Target;

const DEADLINE: Duration = Duration::from_secs(20);

struct Server {
    address: Gateway,
    prefix: String,
    host: HeaderValue,
    authorization: HeaderValue,
    tls: TlsConnector,
}

/// A clone has a connection of its own.
pub(crate) struct Api {
    server: Arc<Server>,
    connection: Option<SendRequest<Full<Bytes>>>,
}

impl Clone for Api {
    fn clone(&self) -> Self {
        Self { server: self.server.clone(), connection: None }
    }
}

impl Api {
    pub(crate) fn new(target: &Target, trust: &Trust) -> Result<Self> {
        let uri: hyper::Uri = target.url.parse().context("--url")?;
        let server = Server {
            address: Gateway::parse(&target.url).context("--url")?,
            prefix: uri.path().trim_end_matches('/').into(),
            host: uri.authority().context("--url has no host")?.as_str().parse()?,
            authorization: format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{}:{}", target.key, target.secret))
            )
            .parse()?,
            tls: Arc::new(trust.client_config(None)).into(),
        };
        Ok(Self { server: Arc::new(server), connection: None })
    }

    /// For set-up, where anything but success ends the run.
    pub(crate) async fn expect<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<T> {
        let (status, reply) = self
            .call(method, path, body.into())
            .await
            .with_context(|| format!("cannot reach {}", self.server.address))?;
        ensure!(status.is_success(), "{path} answered {status}: {}", String::from_utf8_lossy(&reply));
        Ok(serde_json::from_slice(&reply)?)
    }

    pub(crate) async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes)> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server.prefix))
            .header(HOST, &self.server.host)
            .header(AUTHORIZATION, &self.server.authorization)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(Full::new(body))?;
        let exchange = async {
            let mut connection = match self.connection.take().filter(|connection| !connection.is_closed()) {
                Some(connection) => connection,
                None => Box::pin(self.server.connect()).await?,
            };
            connection.ready().await?;
            let response = connection.send_request(request).await?;
            let reply = (response.status(), response.into_body().collect().await?.to_bytes());
            self.connection = Some(connection);
            Ok(reply)
        };
        tokio::time::timeout(DEADLINE, exchange).await?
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
