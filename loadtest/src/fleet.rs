//! A desktop for each user, which connects, acknowledges and reconnects as a real client does.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use hyper::Method;
use noroshi_desktop::{Backoff, Dialer, Gateway, Link, LinkError, log_in};
use noroshi_protocol::{Ack, ClientFrame, Hello, LOGIN_LINK_PATH, MAX_IDS, ServerFrame};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

use crate::audience::Audience;
use crate::ledger::{Ledger, Way, number_in};

const FIRST_DIALS_AT_ONCE: usize = 256;
/// Ends the body of a broadcast. Its number is the first user's, and the others' follow.
pub(crate) const FOR_ALL: &str = "all";

pub(crate) struct Fleet {
    shared: Arc<Shared>,
    devices: JoinSet<()>,
    patience: Duration,
}

struct Shared {
    ledger: Arc<Ledger>,
    tokens: Vec<String>,
    dialer: Dialer,
    gateways: Vec<Gateway>,
    first_dials: Semaphore,
    online: AtomicUsize,
    reconnects: AtomicUsize,
    last_error: Mutex<Option<LinkError>>,
    /// Each device listens to the one of its number.
    hang_up: [Notify; 4],
    withholds_acks: AtomicBool,
}

#[derive(Deserialize)]
struct NewDevice {
    token: String,
    login_link: String,
}

impl Fleet {
    pub(crate) async fn enrol(audience: &Audience) -> Result<Self> {
        let Audience { site, ledger, api, .. } = audience;
        let register = audience.for_each(async |api, _, user| {
            api.expect::<NewDevice>(
                Method::POST,
                &format!("/v1/users/{user}/devices"),
                r#"{"platform":"desktop"}"#,
            )
            .await
        });
        let devices = register.await?;
        // One sign-in tells where the gateways are.
        let code = devices
            .first()
            .and_then(|device| device.login_link.rsplit('/').next())
            .context("there must be at least one user")?;
        let credentials = log_in(&format!("{}{LOGIN_LINK_PATH}{code}", api.url()), &site.trust).await?;
        let shared = Shared {
            ledger: ledger.clone(),
            tokens: devices.into_iter().map(|device| device.token).collect(),
            dialer: Dialer::new(&site.trust, credentials.quic_pin.as_deref(), site.target.transport),
            gateways: Gateway::all_of(&credentials)?,
            first_dials: Semaphore::new(FIRST_DIALS_AT_ONCE),
            online: AtomicUsize::new(0),
            reconnects: AtomicUsize::new(0),
            last_error: Mutex::default(),
            hang_up: Default::default(),
            withholds_acks: AtomicBool::new(false),
        };
        Ok(Self { shared: Arc::new(shared), devices: JoinSet::new(), patience: site.target.patience })
    }

    pub(crate) async fn connected(audience: &Audience) -> Result<Self> {
        let mut fleet = Self::enrol(audience).await?;
        fleet.connect(0..audience.users.len()).await.map(|()| fleet)
    }

    pub(crate) async fn connect(&mut self, users: Range<usize>) -> Result<()> {
        users.for_each(|user| {
            drop(self.devices.spawn(Device { fleet: self.shared.clone(), user, online: false }.run()))
        });
        self.in_sync().await
    }

    pub(crate) async fn in_sync(&self) -> Result<()> {
        let (mut most, mut since) = (0, Instant::now());
        while most < self.devices.len() {
            tokio::time::sleep(Duration::from_millis(5)).await;
            if self.online() > most {
                (most, since) = (self.online(), Instant::now());
            } else if since.elapsed() > self.patience {
                bail!(
                    "only {most} of {} devices connected; the last error was {:?}",
                    self.devices.len(),
                    self.shared.last_error.lock()
                );
            }
        }
        Ok(())
    }

    pub(crate) fn online(&self) -> usize {
        self.shared.online.load(Ordering::Relaxed)
    }

    pub(crate) fn reconnects(&self) -> usize {
        self.shared.reconnects.load(Ordering::Relaxed)
    }

    /// Each of the four quarters closes its sockets without a word, and comes back.
    pub(crate) fn drop_quarters(&self, quarters: Range<usize>) {
        self.shared.hang_up[quarters].iter().for_each(Notify::notify_waiters);
    }

    /// A planted fault: the ledger is told of acks that the server never gets.
    pub(crate) fn withhold_acks(&self) {
        self.shared.withholds_acks.store(true, Ordering::Relaxed);
    }
}

struct Device {
    fleet: Arc<Shared>,
    user: usize,
    online: bool,
}

impl Device {
    async fn run(mut self) {
        let (fleet, mut backoff) = (self.fleet.clone(), Backoff::default());
        let mut turn = fleet.first_dials.acquire().await.ok();
        for gateway in fleet.gateways.iter().cycle().skip(self.user % fleet.gateways.len()) {
            let dialed = fleet
                .dialer
                .dial(gateway, Hello { token: fleet.tokens[self.user].clone(), known: Vec::new() })
                .await;
            turn.take();
            let hang_up = fleet.hang_up[self.user / fleet.gateways.len() % 4].notified();
            let Err(error) = match dialed {
                Ok(link) => tokio::select! {
                    ended = self.listen(link) => ended,
                    () = hang_up => Err(LinkError::Broken("dropped on purpose".into())),
                },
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
                        let own = if notification.body.ends_with(FOR_ALL) { self.user } else { 0 };
                        let number = number_in(notification.body.as_bytes()).map(|first| first + own);
                        self.fleet.ledger.delivered(
                            number,
                            Some(&notification.id),
                            self.user,
                            Way::Desktop,
                            Instant::now(),
                        );
                        ids.push(notification.id);
                    }
                    ServerFrame::Synced(_) if !std::mem::replace(&mut self.online, true) => {
                        self.fleet.online.fetch_add(1, Ordering::Relaxed);
                    }
                    _ => {}
                }
            }
            if !ids.is_empty() && !self.fleet.withholds_acks.load(Ordering::Relaxed) {
                link.send(&ClientFrame::Ack(Ack { ids, idle: false })).await?;
            }
        }
    }
}
