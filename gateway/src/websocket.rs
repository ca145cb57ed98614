//! WebSocket: one frame per text message.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use noroshi_core::peer::Peer;
use noroshi_protocol::{CONNECT_PATH, Close, MAX_CLIENT_FRAME};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes};

use crate::connection::{self, End, Transport};
use crate::seats::{Full, Seat};
use crate::{Gateway, Shared};

const NOT_AN_UPGRADE: &str = r#"{"type":"about:blank","title":"Upgrade Required","status":426,"code":"upgrade_required","detail":"this path takes only WebSocket connections"}"#;
const NO_ROOM: &str = r#"{"type":"about:blank","title":"Service Unavailable","status":503,"code":"unavailable","detail":"this gateway takes no more connections"}"#;
const TOO_MANY: &str = r#"{"type":"about:blank","title":"Too Many Requests","status":429,"code":"too_many_connections","detail":"your address has as many connections as it may"}"#;
const EMPTY_PING: &[u8] = &[0x89, 0];
const CLOSE_WAIT: Duration = Duration::from_secs(1);

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

impl Gateway {
    /// The WebSocket endpoint, for a server that wraps each `S` in [`TokioIo`]. Knowing the type
    /// lets an upgrade free the HTTP buffers, which are larger than all the rest of a connection.
    pub fn router<S: Socket>(&self) -> Router {
        Router::new().route(CONNECT_PATH, get(handshake::<S>)).with_state(self.0.clone())
    }
}

async fn handshake<S: Socket>(
    State(gateway): State<Arc<Shared>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
) -> Response {
    let Ok(response) = create_response_with_body(&request, Body::empty) else {
        let headers = [(header::CONTENT_TYPE, "application/problem+json"), (header::UPGRADE, "websocket")];
        return (StatusCode::UPGRADE_REQUIRED, headers, NOT_AN_UPGRADE).into_response();
    };
    let seat = match Seat::take(&gateway, peer, false) {
        Ok(seat) => seat,
        Err(full) => {
            let (status, body) = if matches!(full, Full::Node) {
                (StatusCode::SERVICE_UNAVAILABLE, NO_ROOM)
            } else {
                (StatusCode::TOO_MANY_REQUESTS, TOO_MANY)
            };
            return (
                status,
                [(header::CONTENT_TYPE, "application/problem+json"), (header::RETRY_AFTER, "10")],
                body,
            )
                .into_response();
        }
    };
    tokio::spawn(upgrade::<S>(seat, hyper::upgrade::on(&mut request)));
    response
}

async fn upgrade<S: Socket>(seat: Seat, upgrade: OnUpgrade) {
    let Ok(upgraded) = upgrade.await else { return };
    let parts = upgraded.downcast::<TokioIo<S>>().expect("the router was made for this server's socket type");
    let config = WebSocketConfig::default()
        // Most frames from a client are one ack. The default of 128 KiB would be held while idle.
        .read_buffer_size(256)
        .write_buffer_size(0)
        .max_write_buffer_size(1024)
        .max_frame_size(Some(MAX_CLIENT_FRAME))
        .max_message_size(Some(MAX_CLIENT_FRAME));
    let early = parts.read_buf.to_vec();
    let socket =
        WebSocketStream::from_partially_read(parts.io.into_inner(), early, Role::Server, Some(config)).await;
    seat.gateway.clone().connections.spawn(connection::serve(seat, socket));
}

impl<S: Socket> Transport for WebSocketStream<S> {
    type Text = Utf8Bytes;

    async fn receive(&mut self) -> Result<Option<Utf8Bytes>, End> {
        match self.next().await {
            Some(Ok(Message::Text(text))) => Ok(Some(text)),
            Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => Ok(None),
            Some(Err(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) => Err(None),
            Some(Ok(Message::Binary(_)) | Err(Error::Utf8(_) | Error::Protocol(_))) => {
                Err(Some(Close::BadFrame))
            }
            Some(Err(Error::Capacity(_))) => Err(Some(Close::FrameTooLarge)),
            Some(Ok(Message::Close(_)) | Err(_)) | None => Err(None),
        }
    }

    fn frame(text: &[u8], wire: &mut Vec<u8>) {
        let header = FrameHeader { opcode: OpCode::Data(Data::Text), ..FrameHeader::default() };
        header.format(text.len() as u64, wire).expect("a Vec takes every write");
        wire.extend_from_slice(text);
    }

    /// Writes past the library, whose buffer would keep the size of the largest burst for good.
    async fn write(&mut self, wire: &[u8]) -> Result<(), End> {
        // A pong that is half written must finish first.
        self.flush().await.map_err(|_| None)?;
        self.get_mut().write_all(wire).await.map_err(|_| None)?;
        self.get_mut().flush().await.map_err(|_| None)
    }

    fn ping() -> Option<&'static [u8]> {
        Some(EMPTY_PING)
    }

    async fn close(&mut self, end: End) {
        let goodbye = async {
            match end {
                // The stream stops in the middle of a frame, where nothing can follow.
                Some(Close::SlowReader) => return Ok(()),
                Some(close) => {
                    let frame = CloseFrame { code: close.code().into(), reason: close.reason().into() };
                    self.send(Message::Close(Some(frame))).await?;
                }
                None => self.flush().await?,
            }
            // Closing with unread input resets the socket, and the client may never see the code.
            self.get_mut().shutdown().await?;
            tokio::io::copy(self.get_mut(), &mut tokio::io::sink()).await?;
            Ok::<_, Error>(())
        };
        let _ = tokio::time::timeout(CLOSE_WAIT, goodbye).await;
    }
}
