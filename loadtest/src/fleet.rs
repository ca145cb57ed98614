//! Users with one desktop each, which connect, acknowledge and reconnect as real clients do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use hyper::Method;
use noroshi_desktop::{Backoff, Dialer, Gateway, Link, LinkError, Trust, log_in};
use noroshi_protocol::{Ack, ClientFrame, Credentials, Hello, MAX_IDS, ServerFrame};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::Target;
use crate::http::Api;
use crate::ledger::{Ledger, number_in};
use crate::publishers::Audience;

const SET_UP_CONNECTIONS: usize = 64;
const FIRST_DIALS_AT_ONCE: usize = 256;

pub(crate) struct Fleet {
    pub(crate) audience: Audience,
    tokens: Vec<String>,
    shared: Arc<Shared>,
    devices: JoinSet<()>,
}

struct Shared {
    dialer: Dialer,
    gateways: Vec<Gateway>,
    first_dials: Semaphore,
    online: AtomicUsize,
    reconnects: AtomicUsize,
    last_error: Mutex<Option<LinkError>>,
}

#[derive(Deserialize)]
struct NewDevice {
    token: String,
    login_link: String,
}

impl Fleet {
    pub(crate) async fn enrol(target: &Target, count: usize) -> Result<Self> {
        let trust = Trust::new(target.ca_file.as_deref())?;
        let api = Api::new(target, &trust)?;
        let users = user_names(count);
        let devices = for_each(&api, &users, async |api, user| {
            api.expect::<IgnoredAny>(Method::PUT, &format!("/v1/users/{user}"), "{}".into()).await?;
            api.expect::<NewDevice>(
                Method::POST,
                &format!("/v1/users/{user}/devices"),
                r#"{"platform":"desktop"}"#.into(),
            )
            .await
        });
        let devices = devices.await?;
        // One sign-in tells where the gateways are.
        let code = devices
            .first()
            .and_then(|device| device.login_link.rsplit('/').next())
            .context("there must be at least one user")?;
        let link = format!("{}{}{code}", target.url.trim_end_matches('/'), noroshi_protocol::LOGIN_LINK_PATH);
        let credentials: Credentials = log_in(&link, &trust).await?;
        let shared = Shared {
            dialer: Dialer::new(&trust, credentials.quic_pin.as_deref(), target.transport),
            gateways: Gateway::all_of(&credentials)?,
            first_dials: Semaphore::new(FIRST_DIALS_AT_ONCE),
            online: AtomicUsize::new(0),
            reconnects: AtomicUsize::new(0),
            last_error: Mutex::default(),
        };
        let tokens = devices.into_iter().map(|device| device.token).collect();
        Ok(Self {
            audience: Audience { api, users, ledger: Arc::default(), channel: None },
            tokens,
            shared: Arc::new(shared),
            devices: JoinSet::new(),
        })
    }

    /// Returns once every device is in sync.
    pub(crate) async fn connect(&mut self, patience: Duration) -> Result<()> {
        for (user, token) in self.tokens.drain(..).enumerate() {
            self.devices.spawn(
                Device {
                    fleet: self.shared.clone(),
                    ledger: self.audience.ledger.clone(),
                    user,
                    online: false,
                }
                .run(token),
            );
        }
        let (mut most, mut since) = (0, Instant::now());
        while most < self.audience.users.len() {
            tokio::time::sleep(Duration::from_millis(5)).await;
            let online = self.shared.online.load(Ordering::Relaxed);
            if online > most {
                (most, since) = (online, Instant::now());
            } else if since.elapsed() > patience {
                bail!(
                    "only {most} of {} devices connected; the last error was {:?}",
                    self.audience.users.len(),
                    self.shared.last_error.lock()
                );
            }
        }
        Ok(())
    }

    pub(crate) fn reconnects(&self) -> usize {
        self.shared.reconnects.load(Ordering::Relaxed)
    }

    /// Disconnects, and deletes the users.
    pub(crate) async fn disband(mut self) -> Result<()> {
        self.devices.shutdown().await;
        self.audience.delete_users().await
    }
}

/// Names that no other run has.
pub(crate) fn user_names(count: usize) -> Arc<[String]> {
    let run = fastrand::u32(..);
    (0..count).map(|user| format!("load-{run:08x}-{user}")).collect()
}

/// Gives the results in the order of the users.
pub(crate) async fn for_each<T>(
    api: &Api,
    users: &[String],
    work: impl AsyncFn(&mut Api, &str) -> Result<T>,
) -> Result<Vec<T>> {
    let shares = users.chunks(users.len().div_ceil(SET_UP_CONNECTIONS).max(1)).map(async |share| {
        let (mut api, mut results) = (api.clone(), Vec::new());
        for user in share {
            results.push(work(&mut api, user).await?);
        }
        anyhow::Ok(results)
    });
    Ok(try_join_all(shares).await?.into_iter().flatten().collect())
}

struct Device {
    fleet: Arc<Shared>,
    ledger: Arc<Ledger>,
    user: usize,
    online: bool,
}

impl Device {
    async fn run(mut self, token: String) {
        let fleet = self.fleet.clone();
        let mut backoff = Backoff::default();
        let mut turn = fleet.first_dials.acquire().await.ok();
        for gateway in fleet.gateways.iter().cycle().skip(self.user % fleet.gateways.len()) {
            let dialed = fleet.dialer.dial(gateway, Hello { token: token.clone(), known: Vec::new() }).await;
            turn.take();
            let Err(error) = match dialed {
                Ok(link) => self.listen(link).await,
                Err(error) => Err(error),
            };
            if std::mem::take(&mut self.online) {
                fleet.online.fetch_sub(1, Ordering::Relaxed);
                fleet.reconnects.fetch_add(1, Ordering::Relaxed);
                backoff.reset();
            }
            let wait = backoff.wait_after(&error, fastrand::f64());
            *fleet.last_error.lock() = Some(error);
            tokio::time::sleep(wait).await;
        }
    }

    async fn listen(&mut self, mut link: Link) -> Result<std::convert::Infallible, LinkError> {
        loop {
            let mut ids = Vec::new();
            let first = link.receive().await;
            for frame in
                [first].into_iter().chain(std::iter::from_fn(|| link.receive().now_or_never())).take(MAX_IDS)
            {
                match frame? {
                    ServerFrame::Notification(notification) => {
                        let number = number_in(notification.body.as_bytes());
                        self.ledger.delivered(number, Some(&notification.id), self.user, Instant::now());
                        ids.push(notification.id);
                    }
                    ServerFrame::Synced(_) if !std::mem::replace(&mut self.online, true) => {
                        self.fleet.online.fetch_add(1, Ordering::Relaxed);
                    }
                    _ => {}
                }
            }
            if !ids.is_empty() {
                link.send(&ClientFrame::Ack(Ack { ids, idle: false })).await?;
            }
        }
    }
}
