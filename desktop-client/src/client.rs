//! Stays connected, and keeps an [`Inbox`] in step with the server.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use noroshi_protocol::{Close, Credentials, Hello, Notification, ServerFrame, UpdateState};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::{Backoff, Dialer, Gateway, Inbox, Link, LinkError, SetupError, Stage, Transport};

/// Frames that share one write to disk and one ack.
const BURST: usize = 256;

/// What a client tells its program.
#[derive(Debug)]
pub enum Notice<'a> {
    Online(&'a Gateway, Transport),
    /// Everything that was missed has arrived.
    Synced,
    Offline {
        cause: &'a LinkError,
        retry_in: Duration,
    },
    /// Whole, and never the same id twice. If the program fails, it is neither kept nor acknowledged.
    Arrived(&'a Notification),
    /// No longer unread: read elsewhere, recalled, or with `None`, replaced or gone while offline.
    Withdrawn(&'a str, Option<UpdateState>),
    /// The inbox holds what the notices before this one said.
    Changed,
}

/// What a program tells its client.
#[derive(Debug, Clone, Copy)]
pub enum Command {
    /// The computer woke, or its addresses changed: test the connection, or try for one at once.
    Recheck,
}

#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("signed out: {}", .0.reason())]
    SignedOut(Close),
    /// The program or the disk failed.
    #[error(transparent)]
    Local(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
enum Interruption {
    Link(#[from] LinkError),
    Local(#[from] io::Error),
    Recheck,
    NoMoreCommands,
}

pub struct Client {
    gateways: Vec<Gateway>,
    token: String,
    dialer: Dialer,
    inbox: Inbox,
    on_arrival: Stage,
}

struct Running<'a, F> {
    client: &'a Client,
    commands: &'a mut mpsc::Receiver<Command>,
    tell: F,
    backoff: Backoff,
}

impl Client {
    /// `on_arrival` is [`Stage::Seen`] for a program that shows a notification as it is told of it,
    /// and [`Stage::Arrived`] for one that will call [`Inbox::advance`] when it has.
    pub fn new(
        credentials: &Credentials,
        dialer: Dialer,
        inbox: Inbox,
        on_arrival: Stage,
    ) -> Result<Self, SetupError> {
        let gateways = Gateway::all_of(credentials)?;
        Ok(Self { gateways, token: credentials.token.clone(), dialer, inbox, on_arrival })
    }

    /// Runs until `commands` is closed, the token is refused, or `tell` or the disk fails.
    pub async fn run(
        &self,
        commands: &mut mpsc::Receiver<Command>,
        tell: impl FnMut(Notice) -> io::Result<()>,
    ) -> Result<(), Stopped> {
        let mut running = Running { client: self, commands, tell, backoff: Backoff::default() };
        for gateway in self.gateways.iter().cycle() {
            let began = Instant::now();
            let Err(interruption) = running.connect_and_serve(gateway).await;
            let interruption = match interruption {
                Interruption::Link(LinkError::Closed(close)) if close.is_permanent() => {
                    return Err(Stopped::SignedOut(close));
                }
                Interruption::Link(cause) => running.wait_after(&cause, began).await.err(),
                other => Some(other),
            };
            match interruption {
                Some(Interruption::Local(error)) => return Err(error.into()),
                Some(Interruption::NoMoreCommands) => break,
                Some(Interruption::Link(_) | Interruption::Recheck) | None => {}
            }
        }
        Ok(())
    }
}

impl<F: FnMut(Notice) -> io::Result<()>> Running<'_, F> {
    async fn connect_and_serve(&mut self, gateway: &Gateway) -> Result<Infallible, Interruption> {
        let Client { token, dialer, inbox, .. } = self.client;
        let known = inbox.memory().unread().map(|it| it.id.clone()).collect();
        let mut link =
            self.while_offline(dialer.dial(gateway, Hello { token: token.clone(), known })).await??;
        let Err(interruption) = self.serve(gateway, &mut link).await;
        match &interruption {
            Interruption::Link(error) => dialer.note(link.transport(), error),
            Interruption::NoMoreCommands => {
                // What is not sent now is on disk for the next time.
                let _ = self.send_what_is_due(&mut link).await;
                link.close().await;
            }
            Interruption::Local(_) | Interruption::Recheck => link.close().await,
        }
        Err(interruption)
    }

    async fn wait_after(&mut self, cause: &LinkError, began: Instant) -> Result<(), Interruption> {
        // A try that was slow to fail has done part of the waiting. A connection that ended has not.
        let waited = if self.backoff.is_fresh() { Duration::ZERO } else { began.elapsed() };
        let retry_in = self.backoff.wait_after(cause, fastrand::f64()).saturating_sub(waited);
        (self.tell)(Notice::Offline { cause, retry_in })?;
        self.while_offline(sleep(retry_in)).await
    }

    async fn while_offline<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        tokio::select! {
            result = work => Ok(result),
            command = self.commands.recv() => {
                self.on_command(command)?;
                Err(Interruption::Recheck)
            }
        }
    }

    fn on_command(&mut self, command: Option<Command>) -> Result<(), Interruption> {
        let Command::Recheck = command.ok_or(Interruption::NoMoreCommands)?;
        self.backoff.reset();
        self.client.dialer.network_changed();
        Ok(())
    }

    async fn serve(&mut self, gateway: &Gateway, link: &mut Link) -> Result<Infallible, Interruption> {
        (self.tell)(Notice::Online(gateway, link.transport()))?;
        self.client.inbox.memory().on_connected();
        loop {
            self.send_what_is_due(link).await?;
            tokio::select! {
                frame = link.receive() => self.on_burst(frame?, link).await?,
                () = self.client.inbox.something_to_send() => {}
                command = self.commands.recv() => {
                    self.on_command(command)?;
                    link.check().await?;
                }
            }
        }
    }

    async fn send_what_is_due(&mut self, link: &mut Link) -> Result<(), Interruption> {
        let frames = self.client.inbox.memory().take_frames()?;
        for frame in frames {
            link.send(&frame).await?;
        }
        Ok(())
    }

    async fn on_burst(&mut self, first: ServerFrame, link: &mut Link) -> Result<(), Interruption> {
        let rest = std::iter::from_fn(|| link.receive().now_or_never());
        for frame in [Ok(first)].into_iter().chain(rest).take(BURST) {
            self.on_frame(frame?)?;
        }
        (self.tell)(Notice::Changed)?;
        // The program gets its turn before a long replay pushes these out of the inbox.
        tokio::task::yield_now().await;
        Ok(())
    }

    /// The inbox is never locked while the program is told something, since it may look in it.
    fn on_frame(&mut self, frame: ServerFrame) -> io::Result<()> {
        let inbox = &self.client.inbox;
        match frame {
            ServerFrame::Notification(notification) => {
                if !inbox.memory().is_news(&notification) {
                    // The first ack may have been lost.
                    inbox.memory().acknowledge(&notification.id);
                    return Ok(());
                }
                let replaced = inbox.memory().replaced_by(&notification);
                replaced.iter().try_for_each(|id| self.withdraw(id, None))?;
                (self.tell)(Notice::Arrived(&notification))?;
                inbox.memory().keep(*notification, self.client.on_arrival);
            }
            ServerFrame::Update(update) if update.state != UpdateState::Unknown => {
                self.withdraw(&update.id, Some(update.state))?;
            }
            ServerFrame::Synced(synced) => {
                let unread: HashSet<_> = synced.unread.into_iter().collect();
                let held: Vec<_> = inbox.memory().unread().map(|it| it.id.clone()).collect();
                held.iter().filter(|id| !unread.contains(*id)).try_for_each(|id| self.withdraw(id, None))?;
                self.backoff.reset();
                (self.tell)(Notice::Synced)?;
            }
            ServerFrame::Recorded(recorded) => inbox.memory().confirm(recorded),
            ServerFrame::Update(_) | ServerFrame::Welcome(_) => {}
        }
        Ok(())
    }

    fn withdraw(&mut self, id: &str, why: Option<UpdateState>) -> io::Result<()> {
        let inbox = &self.client.inbox;
        if inbox.memory().is_unread(id) {
            (self.tell)(Notice::Withdrawn(id, why))?;
        }
        match why {
            Some(UpdateState::Read) => inbox.memory().mark_read(id),
            _ => inbox.memory().remove(id),
        }
        Ok(())
    }
}
