//! One port for all the HTTP providers, in HTTP/1.1 and HTTP/2. The path says which is meant.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::exchange::{Answer, Request, Verdict};
use super::{Fault, Kind, Shared, apns, control, fcm, mailchimp, sendgrid, twilio, vonage, web_push};

const MAX_BODY: usize = 30 * 1024 * 1024;
const STREAMS: u32 = 100;

#[derive(Default)]
pub(super) struct Connection {
    /// The last token that was verified here, and its time.
    pub(super) token: Mutex<Option<(String, serde_json::Value)>>,
    hang_up: CancellationToken,
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = tokio::task::JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(converse(stream, shared.clone()));
    }
}

async fn converse(stream: TcpStream, shared: Arc<Shared>) {
    let (_, connection) = (stream.set_nodelay(true), Arc::<Connection>::default());
    let service = hyper::service::service_fn(|request| respond(request, shared.clone(), connection.clone()));
    let mut builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
    builder.http2().max_concurrent_streams(STREAMS);
    let mut served = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if connection.hang_up.run_until_cancelled(served.as_mut()).await.is_none() {
        served.as_mut().graceful_shutdown();
        let _ = served.await;
    }
}

async fn respond(
    request: hyper::Request<Incoming>,
    shared: Arc<Shared>,
    connection: Arc<Connection>,
) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let Answer { status, header, body } = match Limited::new(body, MAX_BODY).collect().await {
        Ok(body) => {
            answer(
                Request { head, body: body.to_bytes(), arrived: std::time::Instant::now() },
                &shared,
                &connection,
            )
            .await
        }
        Err(error) => Answer::new(413, error),
    };
    let response = hyper::Response::builder().status(status).header("content-type", "application/json");
    let response = header.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    Ok(response.body(body.into()).unwrap_or_default())
}

async fn answer(request: Request, shared: &Arc<Shared>, connection: &Connection) -> Answer {
    type Protocol = (Kind, fn(&Request, &Shared, &Connection) -> Verdict, fn(u16) -> Answer);
    let (kind, read, failure): Protocol = match request.head.uri.path().split('/').nth(1).unwrap_or_default()
    {
        "3" => (Kind::Apns, apns::read, apns::failure),
        "v1" | "token" => (Kind::Fcm, fcm::read, fcm::failure),
        "push" => (Kind::WebPush, web_push::read, |status| Answer::new(status, "")),
        "2010-04-01" => (Kind::Twilio, twilio::read, twilio::failure),
        "sms" | "account" => (Kind::Vonage, vonage::read, vonage::failure),
        "v3" => (Kind::SendGrid, sendgrid::read, sendgrid::failure),
        "messages" | "users" => (Kind::Mailchimp, mailchimp::read, mailchimp::failure),
        _ => return control::answer(&request, shared),
    };
    let script = shared.script(kind);
    script.wait_out_stall().await;
    let (message, acceptance) = match read(&request, shared, connection) {
        Ok(taken) => taken,
        Err(answer) => return answer,
    };
    let fault = script.fault_for(&message.to);
    match &fault {
        Some(Fault::Refuse(status, body)) if body.is_empty() => return failure(*status),
        Some(Fault::Refuse(status, body)) => return Answer::new(*status, body),
        Some(Fault::Throttle(wait)) => return failure(429).with("retry-after", wait.as_secs()),
        Some(Fault::HangUp) => connection.hang_up.cancel(),
        Some(Fault::Swallow) | None => {}
    }
    // They race the answer, as real ones do.
    for receipt in
        script.receipt().and_then(|event| shared.receipts(kind, &message, event).ok()).unwrap_or_default()
    {
        tokio::spawn(receipt.send());
    }
    script.take(message).await;
    if fault == Some(Fault::Swallow) {
        std::future::pending::<()>().await;
    }
    acceptance
}
