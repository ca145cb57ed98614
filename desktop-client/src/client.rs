//! Stays connected, shows each notification once, and acknowledges only what is on disk.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use noroshi_protocol::{
    Ack, ClientFrame, Close, Credentials, Event, Hello, Notification, ServerFrame, UpdateState,
};
use tokio::sync::mpsc;

use crate::{Backoff, Dialer, Gateway, Link, LinkError, Memory, Preference, SetupError, Transport, Trust};

/// Frames that share one write to disk and one ack.
const BURST: usize = 256;

/// What a client tells its program.
#[derive(Debug)]
pub enum Notice<'a> {
    Online(&'a Gateway, Transport),
    /// Everything that was missed has been shown.
    Synced,
    Offline {
        cause: &'a LinkError,
        retry_in: Duration,
    },
    /// Never the same id twice. If the program fails to show it, it is not acknowledged.
    Show(&'a Notification),
    /// No longer unread: read elsewhere, recalled, or with `None`, replaced or gone while offline.
    Withdraw(&'a str, Option<UpdateState>),
}

/// What a program tells its client.
#[derive(Debug)]
pub enum Command {
    /// Kept until the server has it.
    Report(Event),
}

#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("signed out: {}", .0.reason())]
    SignedOut(Close),
    /// The program or the disk failed.
    #[error(transparent)]
    Local(#[from] io::Error),
}

enum Interruption {
    Link(LinkError),
    Local(io::Error),
    NoMoreCommands,
}

impl From<LinkError> for Interruption {
    fn from(error: LinkError) -> Self {
        Self::Link(error)
    }
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

pub struct Client {
    gateways: Vec<Gateway>,
    token: String,
    dialer: Dialer,
    memory: Memory,
}

struct Running<F> {
    memory: Memory,
    commands: mpsc::Receiver<Command>,
    tell: F,
    backoff: Backoff,
}

impl Client {
    pub fn new(
        credentials: &Credentials,
        trust: &Trust,
        preference: Preference,
        memory: Memory,
    ) -> Result<Self, SetupError> {
        let gateways = Gateway::all_of(credentials)?;
        Ok(Self {
            gateways,
            token: credentials.token.clone(),
            dialer: Dialer::new(trust, credentials.quic_pin.as_deref(), preference),
            memory,
        })
    }

    /// Runs until `commands` is closed, the token is refused, or `tell` or the disk fails.
    pub async fn run(
        self,
        commands: mpsc::Receiver<Command>,
        tell: impl FnMut(Notice) -> io::Result<()>,
    ) -> Result<(), Stopped> {
        let mut running = Running { memory: self.memory, commands, tell, backoff: Backoff::default() };
        for gateway in self.gateways.iter().cycle() {
            let interruption = match running.connect_and_serve(&self.dialer, gateway, &self.token).await {
                Interruption::Link(LinkError::Closed(close)) if close.is_permanent() => {
                    return Err(Stopped::SignedOut(close));
                }
                Interruption::Link(cause) => running.wait_after(&cause).await.err(),
                other => Some(other),
            };
            match interruption {
                Some(Interruption::Local(error)) => return Err(error.into()),
                Some(Interruption::NoMoreCommands) => break,
                Some(Interruption::Link(_)) | None => {}
            }
        }
        Ok(())
    }
}

impl<F: FnMut(Notice) -> io::Result<()>> Running<F> {
    async fn connect_and_serve(&mut self, dialer: &Dialer, gateway: &Gateway, token: &str) -> Interruption {
        let hello =
            Hello { token: token.into(), known: self.memory.unread().map(|it| it.id.clone()).collect() };
        let mut link = match self.while_offline(dialer.dial(gateway, hello)).await {
            Ok(Ok(link)) => link,
            Ok(Err(error)) => return error.into(),
            Err(interruption) => return interruption,
        };
        let Err(interruption) = self.serve(gateway, &mut link).await;
        match &interruption {
            Interruption::Link(error) => dialer.note(link.transport(), error),
            Interruption::Local(_) | Interruption::NoMoreCommands => link.close().await,
        }
        interruption
    }

    async fn wait_after(&mut self, cause: &LinkError) -> Result<(), Interruption> {
        let retry_in = self.backoff.wait_after(cause, fastrand::f64());
        (self.tell)(Notice::Offline { cause, retry_in })?;
        self.while_offline(tokio::time::sleep(retry_in)).await
    }

    /// Keeps taking commands while `work` runs.
    async fn while_offline<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return Ok(result),
                command = self.commands.recv() => drop(self.on_command(command)?),
            }
        }
    }

    async fn serve(
        &mut self,
        gateway: &Gateway,
        link: &mut Link,
    ) -> Result<std::convert::Infallible, Interruption> {
        (self.tell)(Notice::Online(gateway, link.transport()))?;
        for event in self.memory.unsent().to_vec() {
            link.send(&ClientFrame::Event(event)).await?;
        }
        loop {
            tokio::select! {
                frame = link.receive() => self.on_burst(frame?, link).await?,
                command = self.commands.recv() => link.send(&self.on_command(command)?).await?,
            }
        }
    }

    fn on_command(&mut self, command: Option<Command>) -> Result<ClientFrame, Interruption> {
        let Command::Report(event) = command.ok_or(Interruption::NoMoreCommands)?;
        self.memory.queue(event.clone())?;
        self.memory.sync()?;
        Ok(ClientFrame::Event(event))
    }

    async fn on_burst(&mut self, first: ServerFrame, link: &mut Link) -> Result<(), Interruption> {
        let mut ids = Vec::new();
        let rest = std::iter::from_fn(|| link.receive().now_or_never());
        for frame in [Ok(first)].into_iter().chain(rest).take(BURST) {
            ids.extend(self.on_frame(frame?)?);
        }
        self.memory.sync()?;
        if !ids.is_empty() {
            link.send(&ClientFrame::Ack(Ack { ids, idle: false })).await?;
        }
        Ok(())
    }

    /// Gives the id to acknowledge. A repeat is acknowledged again, since the first ack was lost.
    fn on_frame(&mut self, frame: ServerFrame) -> io::Result<Option<String>> {
        match frame {
            ServerFrame::Notification(notification) => {
                let id = notification.id.clone();
                if !self.memory.has_seen(&id) {
                    let key = &notification.collapse_key;
                    self.withdraw_where(|earlier| {
                        key.is_some() && earlier.collapse_key == *key && earlier.id < id
                    })?;
                    (self.tell)(Notice::Show(&notification))?;
                    self.memory.keep(notification)?;
                }
                return Ok(Some(id));
            }
            ServerFrame::Update(update) if update.state != UpdateState::Unknown => {
                self.withdraw(update.id, Some(update.state))?
            }
            ServerFrame::Synced(synced) => {
                let unread: std::collections::HashSet<_> = synced.unread.iter().collect();
                self.withdraw_where(|held| !unread.contains(&held.id))?;
                self.backoff.reset();
                (self.tell)(Notice::Synced)?;
            }
            ServerFrame::Recorded(recorded) => self.memory.confirm(recorded)?,
            ServerFrame::Update(_) | ServerFrame::Welcome(_) => {}
        }
        Ok(None)
    }

    fn withdraw_where(&mut self, gone: impl Fn(&Notification) -> bool) -> io::Result<()> {
        let ids: Vec<_> =
            self.memory.unread().filter(|held| gone(held)).map(|held| held.id.clone()).collect();
        ids.into_iter().try_for_each(|id| self.withdraw(id, None))
    }

    /// Remembers even an id that it has not seen, since an update can overtake its notification.
    fn withdraw(&mut self, id: String, why: Option<UpdateState>) -> io::Result<()> {
        if self.memory.is_unread(&id) {
            (self.tell)(Notice::Withdraw(&id, why))?;
        }
        self.memory.settle(id)
    }
}
