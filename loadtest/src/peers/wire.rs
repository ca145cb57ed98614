//! Publishing to a peer and subscribing at it.

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use hyper::Method;
use noroshi_desktop::Trust;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{Peer, PeerServer};
use crate::http::Api;

const NATS_HELLO: &str = "CONNECT {\"verbose\":false}\r\n";

pub(crate) enum Publisher {
    /// With what comes before the channel in the path.
    Http(Api, &'static str),
    /// With the subject that answers come to.
    Nats(BufReader<TcpStream>, String),
}

pub(crate) struct Subscription {
    socket: WebSocketStream<TcpStream>,
    /// NATS sends a stream of lines, which frames may cut anywhere.
    unfinished: Option<Vec<u8>>,
}

/// Succeeds once the peer can store a message.
pub(super) async fn prepare(server: &PeerServer) -> Result<()> {
    let mut publisher = Publisher::new(server, None).await?;
    if server.peer == Peer::Nats {
        publisher
            .request(
                "$JS.API.STREAM.CREATE.load",
                r#"{"name":"load","subjects":["user.>"],"storage":"file"}"#,
            )
            .await?;
    }
    publisher.publish("ready", "x".into()).await
}

impl Publisher {
    /// `api` saves reading the system's certificates again.
    pub(crate) async fn new(server: &PeerServer, api: Option<Api>) -> Result<Self> {
        if server.peer != Peer::Nats {
            let api = api.map_or_else(
                || Api::new(&[format!("http://127.0.0.1:{}", server.port)], &Trust::new(None)?),
                Ok,
            )?;
            return Ok(Self::Http(api, if server.peer == Peer::Ntfy { "/" } else { "/pub?id=" }));
        }
        let (mut stream, inbox) = (connect(server.port).await?, format!("inbox.{}", fastrand::u64(..)));
        stream.write_all(format!("{NATS_HELLO}SUB {inbox} 1\r\n").as_bytes()).await?;
        Ok(Self::Nats(BufReader::new(stream), inbox))
    }

    /// Returns once the peer has said that it has it.
    pub(crate) async fn publish(&mut self, channel: &str, body: String) -> Result<()> {
        let Self::Http(api, prefix) = self else {
            return self.request(&format!("user.{channel}"), &body).await;
        };
        let (status, reply) = api.call(Method::POST, &format!("{prefix}{channel}"), body.into()).await?;
        ensure!(status.is_success(), "a publish got {status}: {}", String::from_utf8_lossy(&reply));
        Ok(())
    }

    async fn request(&mut self, subject: &str, body: &str) -> Result<()> {
        let Self::Nats(stream, inbox) = self else { unreachable!("only NATS has subjects") };
        stream.write_all(format!("PUB {subject} {inbox} {}\r\n{body}\r\n", body.len()).as_bytes()).await?;
        let mut line = String::new();
        while !line.starts_with('{') {
            line.clear();
            ensure!(stream.read_line(&mut line).await? > 0, "NATS hung up");
            if line.starts_with("PING") {
                stream.write_all(b"PONG\r\n").await?;
            }
        }
        ensure!(!line.contains("\"error\""), "NATS answered {line}");
        Ok(())
    }
}

impl Subscription {
    pub(crate) async fn open(server: &PeerServer, channel: &str) -> Result<Self> {
        let path = match server.peer {
            Peer::NchanRedis | Peer::NchanMemory => format!("sub?id={channel}"),
            Peer::Ntfy => format!("{channel}/ws"),
            Peer::Nats => String::new(),
        };
        let (url, config) = (
            format!("ws://127.0.0.1:{}/{path}", server.websocket_port),
            WebSocketConfig::default().read_buffer_size(2048),
        );
        let (mut socket, _) =
            client_async_with_config(url, connect(server.websocket_port).await?, Some(config)).await?;
        if server.peer == Peer::Nats {
            socket.send(Message::binary(format!("{NATS_HELLO}SUB user.{channel} 1\r\nPING\r\n"))).await?;
            while !socket.next().await.context("NATS hung up")??.into_text()?.contains("PONG") {}
        }
        Ok(Self { socket, unfinished: (server.peer == Peer::Nats).then(Vec::new) })
    }

    /// Gives `take` each message, among other text, until the connection ends.
    pub(crate) async fn read(mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        while let Some(frame) = self.socket.next().await {
            let bytes = frame?.into_data();
            let Some(buffer) = &mut self.unfinished else {
                take(&bytes);
                continue;
            };
            buffer.extend_from_slice(&bytes);
            let whole: Vec<_> = buffer
                .drain(..buffer.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1))
                .collect();
            for line in whole.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end) {
                match line {
                    b"PING" => self.socket.send(Message::binary("PONG\r\n")).await?,
                    line => take(line),
                }
            }
        }
        Ok(())
    }
}

async fn connect(port: u16) -> Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
