//! Stand-ins for providers. They speak the real protocols on loopback, check credentials and
//! sizes as the providers do, and fail when told to.

mod accounts;
mod apns;
mod control;
mod exchange;
mod fcm;
mod http;
mod mailchimp;
mod script;
mod sendgrid;
mod serve;
pub mod smtp;
mod twilio;
mod vonage;
mod web_push;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub use self::accounts::{Accounts, Ports};
pub use self::script::{Fault, Received, Script};
pub use self::serve::{Serve, serve};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Kind {
    Apns,
    Fcm,
    WebPush,
    Twilio,
    Vonage,
    Smtp,
    SendGrid,
    Mailchimp,
}

/// Simulators have no account limits, so that the server is what a test measures.
pub(crate) const NO_LIMITS: &str = "concurrency = 1000\nrate = 1000000\n";

/// What a provider reports about a message that it took.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Delivered,
    Bounced,
    /// A spam complaint, or a reply of STOP.
    Complained,
    /// A reply of START.
    Forgiven,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// They stop when this is dropped.
pub struct Simulators {
    pub ports: Ports,
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    accounts: Arc<Accounts>,
    url: String,
    /// By kind.
    scripts: [Arc<Script>; 8],
    /// Where webhooks are set to go.
    noroshi_url: Mutex<String>,
    client: reqwest::Client,
}

impl Simulators {
    /// A port of 0 is any free one.
    pub async fn start(accounts: Arc<Accounts>, ports: Ports) -> Result<Self> {
        let bind = async |port| {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket
                .bind(SocketAddr::from(([127, 0, 0, 1], port)))
                .with_context(|| format!("cannot listen on port {port}"))?;
            anyhow::Ok::<TcpListener>(socket.listen(4096)?)
        };
        let (http, smtp) = (bind(ports.http).await?, bind(ports.smtp).await?);
        let ports = Ports { http: http.local_addr()?.port(), smtp: smtp.local_addr()?.port() };
        let tls = noroshi_desktop::Trust::new(None)?.client_config(None);
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .timeout(std::time::Duration::from_secs(30))
            .build()?;
        let shared = Arc::new(Shared {
            accounts,
            url: ports.url(),
            scripts: Default::default(),
            noroshi_url: Mutex::default(),
            client,
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(http::serve(http, shared.clone()));
        tasks.spawn(smtp::serve(smtp, smtp::Options::default(), shared.script(Kind::Smtp).clone()));
        Ok(Self { ports, shared, _tasks: tasks })
    }

    pub fn script(&self, kind: Kind) -> &Arc<Script> {
        self.shared.script(kind)
    }

    /// The `[[providers]]` table for one of them. Its name is its kind.
    pub fn settings(&self, kind: Kind) -> String {
        self.shared.accounts.settings(kind, self.ports)
    }

    /// As a browser would give it. `name` tells browsers apart.
    pub fn subscription(&self, name: &str) -> serde_json::Value {
        web_push::subscription(&self.shared, name)
    }

    pub fn send_receipts_to(&self, noroshi_url: &str) {
        *self.shared.noroshi_url.lock() = noroshi_url.trim_end_matches('/').into();
    }

    /// The signed webhook calls that say this about the message.
    pub fn receipts(
        &self,
        kind: Kind,
        message: &Received,
        event: Event,
    ) -> Result<Vec<reqwest::RequestBuilder>> {
        self.shared.receipts(kind, message, event)
    }
}

impl Shared {
    fn script(&self, kind: Kind) -> &Arc<Script> {
        &self.scripts[kind as usize]
    }

    fn receipts(&self, kind: Kind, message: &Received, event: Event) -> Result<Vec<reqwest::RequestBuilder>> {
        let webhook = format!("{}/v1/receipts/{kind}", self.noroshi_url.lock());
        match kind {
            Kind::Twilio => Ok(vec![twilio::receipt(self, &webhook, message, event)]),
            Kind::Vonage => Ok(vonage::receipts(self, &webhook, message, event)),
            Kind::SendGrid => Ok(vec![sendgrid::receipt(self, &webhook, message, event)?]),
            Kind::Mailchimp => Ok(vec![mailchimp::receipt(self, &webhook, message, event)?]),
            Kind::Apns | Kind::Fcm | Kind::WebPush | Kind::Smtp => bail!("{kind} sends no receipts"),
        }
    }
}
