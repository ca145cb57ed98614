//! The task that owns one connection, and does the I/O that its [`Session`] asks for.
//!
//! An idle connection's memory is mostly this future, so the rarely used parts are boxed.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use noroshi_core::id::NotificationId;
use noroshi_core::peer::{Peer, REFUSAL_DELAY};
use noroshi_protocol::{Close, ServerFrame, Welcome};
use noroshi_store::Connection;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Shared;
use crate::mailbox::{Gap, Mail, Mailbox};
use crate::replay::Replay;
use crate::seats::Seat;
use crate::session::{self, Session};

/// The most that one write must get through within the write timeout.
const WRITE_CHUNK: usize = 64 * 1024;

/// Why a connection is over: `None` if the peer went away.
pub(crate) type End = Option<Close>;

pub(crate) trait Transport: Send {
    type Text: AsRef<str> + Send;

    /// The next frame, or `None` for a sign of life that carries none. Safe to cancel.
    fn receive(&mut self) -> impl Future<Output = Result<Option<Self::Text>, End>> + Send;
    /// Adds a frame as it goes on the wire.
    fn frame(text: &[u8], wire: &mut Vec<u8>);
    fn write(&mut self, wire: &[u8]) -> impl Future<Output = Result<(), End>> + Send;
    /// A ping as it goes on the wire, unless the transport checks liveness by itself.
    fn ping() -> Option<&'static [u8]>;
    fn close(&mut self, end: End) -> impl Future<Output = ()> + Send;
}

// Not an `async fn`, which would hold the transport twice.
#[allow(clippy::manual_async_fn)]
pub(crate) fn serve<T: Transport>(seat: Seat, mut transport: T) -> impl Future<Output = ()> + Send {
    async move {
        let gateway = &*seat.gateway;
        let end = match Box::pin(sign_in(gateway, seat.peer, &mut transport)).await {
            Err(end) => end,
            Ok(signed_in) => {
                let connection = signed_in.connection;
                let jitter = fastrand::f64();
                let mut online = Online {
                    session: Session::new(
                        connection,
                        gateway.settings.heartbeat.duration(),
                        Instant::now(),
                        jitter,
                    ),
                    mailbox: gateway.registry.add(connection),
                    gateway,
                    transport: &mut transport,
                };
                let Err(end) = online.run(signed_in).await;
                gateway.registry.remove(connection);
                gateway.presence.leave(connection.bearer.user);
                // A client that we sent away stays on record, so that its silence is excused.
                if !gateway.draining.is_cancelled() {
                    let _ = gateway.store.disconnect(connection);
                }
                end
            }
        };
        Box::pin(transport.close(end)).await;
        drop(seat);
    }
}

struct SignedIn {
    connection: Connection,
    user: String,
    known: HashSet<NotificationId>,
}

async fn sign_in<T: Transport>(
    gateway: &Shared,
    peer: Peer,
    transport: &mut T,
) -> Result<Box<SignedIn>, End> {
    let hello = async {
        loop {
            let Some(text) = transport.receive().await? else { continue };
            if let Some(greeting) = session::greeting(text.as_ref())? {
                return Ok::<_, End>(greeting);
            }
        }
    };
    let greeting =
        timeout(gateway.settings.hello_timeout.duration(), hello).await.map_err(|_| Close::NoHello)??;
    let turn = match gateway.failures.are_too_many(peer, gateway.store.now()) {
        true => Some(
            timeout(gateway.settings.hello_timeout.duration(), gateway.slow_lane.acquire())
                .await
                .map_err(|_| Close::Unavailable)?,
        ),
        false => None,
    };
    let found = admitted(gateway, gateway.store.bearer(&greeting.token)).await?;
    drop(turn);
    let Some((bearer, user)) = found else {
        metrics::counter!("noroshi_failed_sign_ins_total").increment(1);
        if gateway.failures.add(peer, gateway.store.now()) {
            tokio::time::sleep(REFUSAL_DELAY).await;
        }
        return Err(Some(Close::BadToken));
    };
    Ok(Box::new(SignedIn { connection: gateway.store.new_connection(bearer), user, known: greeting.known }))
}

async fn admitted<T>(
    gateway: &Shared,
    query: impl Future<Output = noroshi_store::Result<T>>,
) -> Result<T, Close> {
    let _permit = gateway.admission.acquire().await;
    if gateway.stopping.is_cancelled() {
        return Err(Close::Restarting);
    }
    query.await.map_err(|_| Close::Unavailable)
}

struct Online<'a, T> {
    gateway: &'a Shared,
    transport: &'a mut T,
    session: Session,
    mailbox: Arc<Mailbox>,
}

impl<T: Transport> Online<'_, T> {
    async fn run(&mut self, signed_in: Box<SignedIn>) -> Result<std::convert::Infallible, End> {
        Box::pin(self.welcome(*signed_in)).await?;
        let mut beat = std::pin::pin!(sleep_until(self.session.next_beat()));
        loop {
            let mail = tokio::select! {
                mail = self.mailbox.next() => Some(mail),
                () = &mut beat, if T::ping().is_some() => None,
                received = self.transport.receive() => {
                    self.on_received(received?)?;
                    continue;
                }
            };
            match mail {
                Some(Mail::Frames(frames)) => self.send(frames).await?,
                Some(Mail::Resync(gap)) => Box::pin(self.resync(gap)).await?,
                Some(Mail::Close(close)) => return Err(Some(close)),
                None => {
                    Box::pin(self.heartbeat()).await?;
                    beat.as_mut().reset(self.session.next_beat());
                }
            }
        }
    }

    /// Registers everywhere before the replay reads, so that nothing falls between the two.
    async fn welcome(&mut self, SignedIn { connection, user, known }: SignedIn) -> Result<(), End> {
        let ((), recorded) = tokio::join!(self.gateway.presence.join(connection.bearer.user), self.record());
        recorded?;
        let heartbeat_ms = self.gateway.settings.heartbeat.0.unsigned_abs();
        let welcome = ServerFrame::Welcome(Welcome {
            user,
            device: connection.bearer.device.to_string(),
            heartbeat_ms,
        });
        self.replay(Replay::new(Some(known)), Some(welcome.encode().into())).await
    }

    async fn resync(&mut self, gap: Gap) -> Result<(), End> {
        if gap == Gap::Outage {
            self.record().await?;
        }
        self.replay(Replay::new((gap == Gap::Overflow).then(HashSet::new)), None).await
    }

    fn record(&self) -> impl Future<Output = Result<(), Close>> + use<'_, T> {
        let (gateway, connection) = (self.gateway, self.session.connection);
        async move {
            match timeout(gateway.settings.hello_timeout.duration(), gateway.store.connect(connection)).await
            {
                Ok(Ok(true)) => Ok(()),
                Ok(Ok(false)) => Err(Close::Revoked),
                Ok(Err(_)) | Err(_) => Err(Close::Unavailable),
            }
        }
    }

    async fn replay(&mut self, mut replay: Replay, mut first: Option<Bytes>) -> Result<(), End> {
        while !replay.finished {
            let query = self.gateway.store.replay(
                self.session.connection.bearer.user,
                replay.after,
                replay.held.clone(),
            );
            let page = admitted(self.gateway, query).await?;
            self.mailbox.closing().map_or(Ok(()), Err)?;
            self.send(first.take().into_iter().chain(replay.on_page(page)).collect()).await?;
            // Acks count as they come, so that a replay that is cut short need not start over.
            self.take_what_arrived()?;
        }
        Ok(())
    }

    async fn heartbeat(&mut self) -> Result<(), End> {
        self.take_what_arrived()?;
        self.session.on_beat(Instant::now())?;
        self.write(T::ping().unwrap_or_default()).await
    }

    fn take_what_arrived(&mut self) -> Result<(), End> {
        // Unconstrained, or the runtime's fairness budget would pass for an empty socket.
        while let Some(received) = tokio::task::unconstrained(self.transport.receive()).now_or_never() {
            self.on_received(received?)?;
        }
        Ok(())
    }

    fn on_received(&mut self, received: Option<T::Text>) -> Result<(), Close> {
        let reports = self.session.on_frame(received.as_ref().map(AsRef::as_ref), Instant::now())?;
        if reports.is_empty() {
            Ok(())
        } else {
            self.gateway.store.report_later(reports).map_err(|_| Close::Unavailable)
        }
    }

    async fn send(&mut self, frames: Vec<Bytes>) -> Result<(), End> {
        self.session.on_sent(frames.len());
        let mut wire = Vec::with_capacity(frames.iter().map(|frame| frame.len() + 10).sum());
        frames.into_iter().for_each(|frame| T::frame(&frame, &mut wire));
        for chunk in wire.chunks(WRITE_CHUNK) {
            self.write(chunk).await?;
        }
        Ok(())
    }

    async fn write(&mut self, wire: &[u8]) -> Result<(), End> {
        timeout(self.gateway.settings.write_timeout.duration(), self.transport.write(wire))
            .await
            .map_err(|_| Close::SlowReader)?
    }
}
