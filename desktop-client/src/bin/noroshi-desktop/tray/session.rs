//! One account in the tray: its connection, which is a task of its own, and its toasts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use noroshi_desktop::{Client, Command, Inbox, Item, Notice, Stage, Stopped};
use noroshi_protocol::{Event, EventKind};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Choice;
use super::presenter::{Audience, Presenter, Step};
use super::toast::{Response, Toast, ToastId};
use super::view::{Glance, State};
use crate::account::{Account, Prompt};
use crate::config::Config;
use crate::os::Toasts;
use crate::text;

/// After the keyring, the disk or a setting failed. At login the keyring is often just late.
const RETRY_AFTER: Duration = Duration::from_secs(3);
const STOP_DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Session {
    pub(super) account: Account,
    pub(super) presenter: Presenter,
    shared: Arc<Shared>,
    commands: mpsc::Sender<Command>,
    task: JoinHandle<()>,
    told_of_sign_out: bool,
}

struct Shared {
    progress: Mutex<Progress>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct Progress {
    state: State,
    /// `None` until the file could be opened.
    inbox: Option<Inbox>,
    /// What is missed may still be arriving.
    replaying: bool,
    /// A replay has ended since the presenter last looked.
    replayed: bool,
}

impl Session {
    pub(super) fn start(account: Account, config: Config, changed: Arc<Notify>) -> Self {
        let shared =
            Arc::new(Shared { progress: Progress { replaying: true, ..Default::default() }.into(), changed });
        let (commands, orders) = mpsc::channel(1);
        let task = tokio::spawn(keep_connected(account.clone(), config, shared.clone(), orders));
        Self { account, presenter: Presenter::default(), shared, commands, task, told_of_sign_out: false }
    }

    /// Its toasts go too, since their buttons would do nothing.
    pub(super) async fn stop(mut self, toasts: &mut Toasts) {
        drop(self.commands);
        for id in self.presenter.take_toasts() {
            toasts.withdraw(id).await;
        }
        if timeout(STOP_DEADLINE, &mut self.task).await.is_err() {
            self.task.abort();
        }
    }

    pub(super) fn recheck(&self) {
        // When the channel is full, a recheck is on its way already.
        let _ = self.commands.try_send(Command::Recheck);
    }

    pub(super) fn items(&self) -> Vec<Item> {
        self.inbox().map(|inbox| inbox.items()).unwrap_or_default()
    }

    pub(super) fn glance(&self) -> Glance {
        let state = self.shared.progress.lock().state.clone();
        Glance { name: self.account.name.clone(), state, items: self.items() }
    }

    pub(super) fn has_unseen(&self) -> bool {
        let now = Timestamp::now();
        self.items().iter().any(|item| super::presenter::is_owed(item, now))
    }

    pub(super) fn report(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.inbox().map_or(Ok(()), |inbox| inbox.report(events)).context("cannot save that to disk")
    }

    pub(super) fn mark_all_read(&self) -> Result<()> {
        let unread = self.items().into_iter().filter(Item::is_unread);
        self.report(unread.map(|item| Event { id: item.id().into(), event: EventKind::Opened, action: None }))
    }

    pub(super) fn on_response(&mut self, id: ToastId, response: Response) -> Option<Choice> {
        self.presenter.on_response(&self.account.name, id, response)
    }

    /// A notification moves on only once the system has taken its toast.
    pub(super) async fn present(
        &mut self,
        toasts: &mut Toasts,
        audience: Audience,
        named: bool,
    ) -> Result<()> {
        let (state, replaying, replayed) = {
            let mut progress = self.shared.progress.lock();
            (progress.state.clone(), progress.replaying, std::mem::take(&mut progress.replayed))
        };
        if replaying || replayed {
            self.presenter.fell_behind();
        }
        if replaying {
            return Ok(());
        }
        let inbox = self.inbox().unwrap_or_default();
        for step in self.presenter.plan(&inbox.items(), audience, Timestamp::now(), Instant::now()) {
            match step {
                Step::Withdraw(id) => toasts.withdraw(id).await,
                Step::Advance(ids, stage) => inbox.advance(ids.iter().map(String::as_str), stage),
                Step::Show { mut toast, replacing, about } => {
                    toast.account = named.then(|| self.account.name.clone());
                    let id =
                        toasts.show(&toast, replacing).await.inspect_err(|_| self.presenter.fell_behind())?;
                    inbox.advance(about.ids(), audience.stage_once_shown());
                    self.presenter.shown(id, replacing, about, Instant::now());
                }
            }
        }
        if let State::SignedOut(reason) = state
            && !self.told_of_sign_out
        {
            let body =
                format!("{}: {reason}. To sign in again, run noroshi-desktop login.", self.account.name);
            toasts.show(&Toast::notice("Signed out of Noroshi", &body), None).await?;
            self.told_of_sign_out = true;
        }
        Ok(())
    }

    fn inbox(&self) -> Option<Inbox> {
        self.shared.progress.lock().inbox.clone()
    }
}

/// Until the token is refused or `orders` is closed.
async fn keep_connected(
    account: Account,
    config: Config,
    shared: Arc<Shared>,
    mut orders: mpsc::Receiver<Command>,
) {
    let mut prompt = Prompt::Allowed;
    loop {
        let Err(error) = connect(&account, &config, &shared, &mut orders, prompt).await else { return };
        if let Some(Stopped::SignedOut(close)) = error.downcast_ref() {
            shared.progress.lock().inbox = None;
            return shared.enter(&account, State::SignedOut(close.reason()));
        }
        shared.enter(&account, State::Offline(format!("{error:#}")));
        // Asking once is enough. The person can unlock it when they like.
        prompt = Prompt::Never;
        if let Ok(None) = timeout(RETRY_AFTER, orders.recv()).await {
            return;
        }
    }
}

async fn connect(
    account: &Account,
    config: &Config,
    shared: &Shared,
    orders: &mut mpsc::Receiver<Command>,
    prompt: Prompt,
) -> Result<()> {
    let opened = shared.progress.lock().inbox.clone();
    let inbox = opened.map_or_else(|| account.inbox(), Ok)?;
    shared.progress.lock().inbox = Some(inbox.clone());
    shared.changed.notify_one();
    let client = Client::new(&account.unlock(prompt).await?, account.dialer(config)?, inbox, Stage::Arrived)?;
    let on_notice = |notice: Notice| {
        match notice {
            Notice::Online(_, transport) => shared.enter(account, State::Online(transport)),
            Notice::Offline { cause, .. } => shared.enter(account, State::Offline(cause.to_string())),
            Notice::Synced => {
                let mut progress = shared.progress.lock();
                (progress.replaying, progress.replayed) = (false, true);
            }
            Notice::Changed => shared.changed.notify_one(),
            Notice::Arrived(_) | Notice::Withdrawn(..) => {}
        }
        Ok(())
    };
    Ok(client.run(orders, on_notice).await?)
}

impl Shared {
    fn enter(&self, account: &Account, state: State) {
        let mut progress = self.progress.lock();
        progress.replaying = matches!(state, State::Online(_));
        if progress.state != state {
            text::log(format_args!("{}: {state}", account.name));
            progress.state = state;
            self.changed.notify_one();
        }
    }
}
