//! A desktop for each user, which connects, acknowledges and reconnects as a real client does.

use std::collections::VecDeque;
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
use crate::peers::Subscription;
use crate::site::Site;

const FIRST_DIALS_AT_ONCE: usize = 256;
/// How many acknowledged notifications a server replays, unless the hello says that they are held.
const REPLAYED_UNREAD: usize = 100;

pub(crate) struct Fleet {
    way_in: WayIn,
    shared: Arc<Shared>,
    first_dials: Arc<Semaphore>,
    devices: JoinSet<()>,
    patience: Duration,
}

/// How the devices get in.
enum WayIn {
    Tokens(Arc<Doors>),
    Channels(Arc<Site>, Vec<String>),
}

struct Doors {
    tokens: Vec<String>,
    dialer: Dialer,
    gateways: Vec<Gateway>,
}

#[derive(Default)]
struct Shared {
    ledger: Arc<Ledger>,
    online: AtomicUsize,
    reconnects: AtomicUsize,
    last_error: Mutex<Option<LinkError>>,
    /// Each device listens to the one of its number.
    hang_up: [Notify; 4],
    withholds_acks: AtomicBool,
    is_one_audience: AtomicBool,
}

#[derive(Deserialize)]
struct NewDevice {
    token: String,
    login_link: String,
}

impl Fleet {
    pub(crate) async fn enrol(audience: &Audience) -> Result<Self> {
        let Audience { site, ledger, api, .. } = audience;
        let shared = Arc::new(Shared { ledger: ledger.clone(), ..Shared::default() });
        let fleet = |way_in| Self {
            way_in,
            shared,
            first_dials: Arc::new(Semaphore::new(FIRST_DIALS_AT_ONCE)),
            devices: JoinSet::new(),
            patience: site.target.patience,
        };
        if site.peer.is_some() {
            return Ok(fleet(WayIn::Channels(site.clone(), audience.users.to_vec())));
        }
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
        Ok(fleet(WayIn::Tokens(Arc::new(Doors {
            tokens: devices.into_iter().map(|device| device.token).collect(),
            dialer: Dialer::new(&site.trust, credentials.quic_pin.as_deref(), site.target.transport),
            gateways: Gateway::all_of(&credentials)?,
        }))))
    }

    /// For broadcasts: a message's number is then the first user's, and the others' follow. At a peer all take that channel.
    pub(crate) fn gather(&mut self, channel: &str) {
        self.shared.is_one_audience.store(true, Ordering::Relaxed);
        if let WayIn::Channels(_, channels) = &mut self.way_in {
            channels.fill(channel.into());
        }
    }

    pub(crate) async fn connected(audience: &Audience) -> Result<Self> {
        let mut fleet = Self::enrol(audience).await?;
        fleet.connect(0..audience.users.len()).await.map(|()| fleet)
    }

    pub(crate) async fn connect(&mut self, users: Range<usize>) -> Result<()> {
        for user in users {
            let (device, turn) =
                (Device { fleet: self.shared.clone(), user, online: false }, self.first_dials.clone());
            match &self.way_in {
                WayIn::Tokens(doors) => self.devices.spawn(device.run(doors.clone(), turn)),
                WayIn::Channels(site, channels) => {
                    self.devices.spawn(device.subscribe(site.clone(), channels[user].clone(), turn))
                }
            };
        }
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
    /// At a peer. It does not come back.
    async fn subscribe(self, site: Arc<Site>, channel: String, first_dials: Arc<Semaphore>) {
        let (Some(peer), turn) = (&site.peer, first_dials.acquire().await) else { return };
        let listen = async {
            let subscription = Subscription::open(peer, &channel).await?;
            drop(turn);
            self.fleet.online.fetch_add(1, Ordering::Relaxed);
            subscription
                .read(|text| {
                    if number_in(text).is_some() {
                        self.note(text, None)
                    }
                })
                .await
        };
        *self.fleet.last_error.lock() = listen.await.err().map(|error| LinkError::Broken(error.to_string()));
    }

    fn note(&self, body: &[u8], id: Option<&str>) {
        let own = if self.fleet.is_one_audience.load(Ordering::Relaxed) { self.user } else { 0 };
        self.fleet.ledger.delivered(
            number_in(body).map(|first| first + own),
            id,
            self.user,
            Way::Desktop,
            Instant::now(),
        );
    }

    async fn run(mut self, doors: Arc<Doors>, first_dials: Arc<Semaphore>) {
        let (fleet, mut backoff) = (self.fleet.clone(), Backoff::default());
        let mut held = VecDeque::new();
        let mut turn = first_dials.acquire().await.ok();
        for gateway in doors.gateways.iter().cycle().skip(self.user % doors.gateways.len()) {
            let dialed = doors
                .dialer
                .dial(gateway, Hello { token: doors.tokens[self.user].clone(), known: held.clone().into() })
                .await;
            turn.take();
            let hang_up = fleet.hang_up[self.user / doors.gateways.len() % 4].notified();
            let Err(error) = match dialed {
                Ok(link) => tokio::select! {
                    ended = self.listen(link, &mut held) => ended,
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

    async fn listen(
        &mut self,
        mut link: Link,
        held: &mut VecDeque<String>,
    ) -> Result<std::convert::Infallible, LinkError> {
        loop {
            let mut ids = Vec::new();
            let first = link.receive().await;
            for frame in
                [first].into_iter().chain(std::iter::from_fn(|| link.receive().now_or_never())).take(MAX_IDS)
            {
                match frame? {
                    ServerFrame::Notification(notification) => {
                        self.note(notification.body.as_bytes(), Some(&notification.id));
                        ids.push(notification.id);
                    }
                    ServerFrame::Synced(_) if !std::mem::replace(&mut self.online, true) => {
                        self.fleet.online.fetch_add(1, Ordering::Relaxed);
                    }
                    _ => {}
                }
            }
            if !ids.is_empty() && !self.fleet.withholds_acks.load(Ordering::Relaxed) {
                held.extend(ids.iter().cloned());
                held.drain(..held.len().saturating_sub(REPLAYED_UNREAD));
                link.send(&ClientFrame::Ack(Ack { ids, idle: false })).await?;
            }
        }
    }
}
