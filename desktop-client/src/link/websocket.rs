use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use noroshi_protocol::{CONNECT_PATH, MAX_SERVER_FRAME};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use tokio_util::either::Either;

use super::{LinkError, Step, Trace, net};
use crate::Gateway;
use crate::proxy::Proxy;

pub(crate) struct WebSocket(WebSocketStream<Either<TcpStream, Box<TlsStream<TcpStream>>>>);

impl WebSocket {
    pub(crate) async fn connect(
        gateway: &Gateway,
        proxy: Option<Proxy>,
        tls: &Arc<ClientConfig>,
        trace: Trace<'_>,
    ) -> Result<Self, LinkError> {
        let (host, port) = proxy.as_ref().map_or((gateway.host(), gateway.port()), Proxy::address);
        trace(Step::Resolve);
        let addresses = net::resolve(host, port).await?;
        trace(Step::Connect);
        let mut tcp = net::connect(&addresses).await.map_err(|error| {
            LinkError::Broken(format!("cannot connect to {host} on port {port}: {error}"))
        })?;
        if let Some(proxy) = &proxy {
            trace(Step::Tunnel);
            proxy.tunnel(&mut tcp, gateway).await?;
        }
        let stream = if gateway.is_tls() {
            trace(Step::Tls);
            let name = ServerName::try_from(gateway.host().to_owned()).map_err(LinkError::broken)?;
            Either::Right(Box::new(
                TlsConnector::from(tls.clone()).connect(name, tcp).await.map_err(LinkError::broken)?,
            ))
        } else {
            Either::Left(tcp)
        };
        let config = WebSocketConfig::default()
            .read_buffer_size(2048)
            .max_message_size(Some(MAX_SERVER_FRAME))
            .max_frame_size(Some(MAX_SERVER_FRAME));
        trace(Step::Upgrade);
        let url = gateway.url(CONNECT_PATH).replacen("http", "ws", 1);
        let (socket, _) =
            client_async_with_config(url, stream, Some(config)).await.map_err(LinkError::broken)?;
        Ok(Self(socket))
    }

    pub(super) async fn send(&mut self, text: String) -> Result<(), LinkError> {
        self.0.send(Message::text(text)).await.map_err(LinkError::broken)
    }

    pub(super) async fn ping(&mut self) -> Result<(), LinkError> {
        self.0.send(Message::Ping(Default::default())).await.map_err(LinkError::broken)
    }

    pub(super) async fn receive(&mut self) -> Result<Option<Utf8Bytes>, LinkError> {
        match self.0.next().await.transpose().map_err(LinkError::broken)? {
            Some(Message::Text(text)) => Ok(Some(text)),
            Some(Message::Close(Some(frame))) => Err(LinkError::from_code(u16::from(frame.code).into())),
            Some(Message::Close(None)) | None => Err(LinkError::broken("the server closed the connection")),
            Some(_) => Ok(None),
        }
    }

    pub(super) async fn close(mut self) {
        if self.0.close(None).await.is_ok() {
            while let Some(Ok(_)) = self.0.next().await {}
        }
    }
}
