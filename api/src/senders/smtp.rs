//! The SMTP relay. It takes mail only from a client that has shown a key, so it is never open.

mod line;
mod session;

use std::net::SocketAddr;
use std::sync::Arc;

use dashmap::DashMap;
use noroshi_core::id::AppId;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::peer::Peer;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use self::session::Session;
use crate::{Api, listener};

const MAX_CONNECTIONS: usize = 1000;
/// For all the mails that are arriving or waiting for their commit.
const MAX_BYTES_HELD: usize = 256 << 20;
const LARGEST_LIMIT: usize = 50 << 20;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SmtpSettings {
    /// With STARTTLS, if there is a certificate.
    pub listen: Option<SocketAddr>,
    /// With TLS from the first byte.
    pub listen_tls: Option<SocketAddr>,
    /// In bytes.
    max_size: usize,
    /// Lets other machines send their key without TLS.
    plaintext: bool,
}

struct Relay {
    api: Api,
    settings: SmtpSettings,
    tls: Option<TlsAcceptor>,
    host: String,
    all: Space,
    /// An app may have half, so that it cannot shut the others out.
    shares: DashMap<AppId, Space>,
}

#[derive(Clone)]
struct Space {
    seats: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

impl Space {
    fn new(parts: usize) -> Self {
        Self {
            seats: Semaphore::new(MAX_CONNECTIONS / parts).into(),
            bytes: Semaphore::new(MAX_BYTES_HELD / parts).into(),
        }
    }
}

impl Relay {
    fn share_of(&self, app: AppId) -> Space {
        self.shares.entry(app).or_insert_with(|| Space::new(2)).clone()
    }
}

impl Default for SmtpSettings {
    fn default() -> Self {
        Self { listen: None, listen_tls: None, max_size: 25 << 20, plaintext: false }
    }
}

impl SmtpSettings {
    pub fn check(&self, has_certificate: bool) -> Checked {
        let is_exposed = self.listen.is_some_and(|address| !address.ip().is_loopback()) && !self.plaintext;
        if !(1..=LARGEST_LIMIT).contains(&self.max_size) {
            Err(Invalid::new("smtp.max_size", format!("must be from 1 to {LARGEST_LIMIT} bytes")))
        } else if self.listen_tls.is_some() && !has_certificate {
            Err(Invalid::new("smtp.listen_tls", "needs the certificate in [tls]"))
        } else if is_exposed && !has_certificate {
            Err(Invalid::new(
                "smtp.listen",
                "would take keys from the network unencrypted; add [tls], or `plaintext = true` on a network that you trust",
            ))
        } else {
            Ok(())
        }
    }
}

/// Serves until `stop`, and then until the mails that are arriving are answered.
pub(crate) async fn serve(
    api: Api,
    settings: SmtpSettings,
    listeners: Vec<(TcpListener, bool)>,
    tls: Option<rustls::ServerConfig>,
    stop: CancellationToken,
) {
    let host = gethostname::gethostname()
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    let tls = tls.map(|config| TlsAcceptor::from(Arc::new(config)));
    let relay = Arc::new(Relay { api, settings, tls, host, all: Space::new(1), shares: DashMap::new() });
    let (relay, stop) = (&relay, &stop);
    let serving = listeners.into_iter().map(|(listener, begins_with_tls)| {
        listener::accept(listener, stop, move |stream, from| {
            let (relay, stop) = (relay.clone(), stop.child_token());
            let may_be_plain = relay.settings.plaintext || from.to_canonical().is_loopback();
            async move {
                drop(
                    Session::run(&relay, stream, Peer::direct(from), (begins_with_tls, may_be_plain), &stop)
                        .await,
                )
            }
        })
    });
    futures_util::future::join_all(serving).await;
}
