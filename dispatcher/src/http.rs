//! Calls to providers over HTTP: connections, deadlines, and whether a failed request had left.

mod body;
mod reply;
mod resolver;

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::time::Span;
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use url::{Host, Url};

use self::body::Departure;
pub(crate) use self::reply::Reply;
use self::resolver::{PrivateAddress, PublicOnly};
use crate::adapter::{Early, bad_message};
use crate::gate::Gate;

pub(crate) const JSON: &str = "application/json";
pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

/// What HTTP/2 servers commonly allow on one connection.
const STREAMS: usize = 100;
const PING_EVERY: Duration = Duration::from_secs(15);
/// Below what servers allow, so that we never write into a connection that they have just closed.
const KEEP_IDLE: Duration = Duration::from_secs(30);
/// For a request that the server says it did not look at.
const RESENDS: usize = 3;

/// The settings that every HTTP provider has.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Options {
    pub(crate) url: Option<String>,
    pub(crate) timeout: Option<Span>,
    pub(crate) ca_file: Option<PathBuf>,
}

impl Options {
    pub(crate) const FIELDS: [&str; 3] = ["url", "timeout", "ca_file"];
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Negotiated,
    /// HTTP/2 wherever there is TLS, on one connection from the first call.
    Multiplexed,
    /// HTTP/2 even without TLS. Connections are kept for as long as they answer pings.
    Http2,
    /// The URLs come from users.
    PublicOnly,
}

pub(crate) struct Http {
    /// Without a trailing slash.
    pub(crate) base: String,
    pub(crate) timeout: Span,
    style: Style,
    tls: ClientConfig,
    /// Each has its own connections. Its reference count is the number of its calls in flight.
    clients: Mutex<Vec<Arc<Client>>>,
}

impl Http {
    pub(crate) fn new(options: &Options, usual_url: &str, style: Style) -> Checked<Self> {
        let base = options.url.as_deref().map_or(Ok(usual_url.into()), |url| input::link("url", url))?;
        // FCM asks for at least 10 s.
        let timeout = options.timeout.unwrap_or(Span::seconds(15));
        if timeout < Span(10) {
            return Err(Invalid::new("timeout", "must be at least 10ms"));
        }
        let mut tls = trust(options).map_err(|error| Invalid::new("ca_file", error.to_string()))?;
        tls.alpn_protocols = vec![b"h2".into()];
        tls.alpn_protocols
            .extend(matches!(style, Style::Negotiated | Style::PublicOnly).then(|| b"http/1.1".into()));
        Ok(Self { base: base.trim_end_matches('/').into(), timeout, style, tls, clients: Mutex::default() })
    }

    /// Whether this provider can call `url` back. Some refuse a message that names a private one.
    pub(crate) fn can_reach(&self, url: &str) -> bool {
        is_public(url) || !is_public(&self.base)
    }

    /// `head` gives the method, URL and headers. The payload leaves only through the gate.
    pub(crate) async fn call(
        &self,
        gate: &Gate,
        (content_type, payload): (&'static str, Bytes),
        head: impl Fn(&Client) -> RequestBuilder,
    ) -> Early<Reply> {
        let deadline = tokio::time::Instant::now() + self.timeout.duration();
        let mut resends = 0..RESENDS;
        loop {
            let (client, departure) = (self.client()?, Departure::default());
            let mut request = head(&client);
            if !payload.is_empty() {
                request =
                    request.header("content-type", content_type).body(departure.guard(gate, payload.clone()));
            }
            let (error, timed_out) = match tokio::time::timeout_at(deadline, request.send()).await {
                Ok(Ok(response)) => return Ok(Reply::read(response, deadline).await),
                Ok(Err(error)) => (Box::<dyn Error + Send + Sync>::from(error.without_url()), false),
                Err(_) => (format!("no answer in {}", self.timeout).into(), true),
            };
            let has_left = departure.has_left()?;
            if timed_out {
                // The connection may be half open.
                self.clients.lock().retain(|other| !Arc::ptr_eq(other, &client));
            }
            let causes = || std::iter::successors(Some::<&dyn Error>(&*error), |&error| error.source());
            let turned_away = causes().filter_map(|cause| cause.downcast_ref()).any(was_not_processed);
            if turned_away && resends.next().is_some() {
                continue;
            }
            let cause = causes().last().map(ToString::to_string).unwrap_or_default();
            if causes().any(|cause| cause.is::<PrivateAddress>()) {
                return Err(bad_message(cause).into());
            }
            return Err(Outcome::new(
                if has_left && !turned_away { Class::Unknown } else { Class::Retry },
                cause,
            )
            .into());
        }
    }

    /// A request without a payload.
    pub(crate) async fn ask(&self, head: impl Fn(&Client) -> RequestBuilder) -> Early<Reply> {
        self.call(&Gate::OPEN, (JSON, Bytes::new()), head).await
    }

    /// Later calls get new connections.
    pub(crate) fn reconnect(&self) {
        self.clients.lock().clear();
    }

    fn client(&self) -> Early<Arc<Client>> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.iter().find(|client| Arc::strong_count(client) <= STREAMS) {
            return Ok(client.clone());
        }
        let mut builder = Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .user_agent(concat!("noroshi/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout((self.style != Style::Http2).then_some(KEEP_IDLE))
            .http2_keep_alive_interval(PING_EVERY)
            .http2_keep_alive_timeout(self.timeout.duration())
            .http2_keep_alive_while_idle(self.style == Style::Http2);
        builder = match self.style {
            Style::Multiplexed if self.base.starts_with("https:") => builder.http2_prior_knowledge(),
            Style::Negotiated | Style::Multiplexed => builder,
            Style::Http2 => builder.http2_prior_knowledge(),
            // A proxy would look the name up itself, past our check.
            Style::PublicOnly => builder.no_proxy().dns_resolver(PublicOnly),
        };
        if !is_public(&self.base) {
            builder = builder.no_proxy();
        }
        let client = Arc::new(builder.build().map_err(|error| Outcome::new(Class::Retry, error))?);
        clients.push(client.clone());
        Ok(client)
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> (&'static str, Bytes) {
    (JSON, noroshi_core::to_json(value).into())
}

/// Leaves out the fields that have no value.
pub(crate) fn form(fields: &[(&str, Option<&str>)]) -> (&'static str, Bytes) {
    let given = fields.iter().filter_map(|&(name, value)| Some((name, value?)));
    (FORM, form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish().into())
}

fn trust(options: &Options) -> Result<ClientConfig, Box<dyn Error>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let mut extra = Vec::new();
    if let Some(path) = &options.ca_file {
        extra = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
        extra.first().ok_or("holds no PEM certificate")?;
    }
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(extra, provider)?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

pub(crate) fn is_public(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name.contains('.'),
        Some(Host::Ipv4(address)) => noroshi_core::address::is_public(address.into()),
        Some(Host::Ipv6(address)) => noroshi_core::address::is_public(address.into()),
        None => false,
    })
}

/// RFC 9113, section 8.7.
fn was_not_processed(error: &h2::Error) -> bool {
    let past_the_last = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
    error.is_remote() && (past_the_last || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}
