//! What a person can ask of the tray, by its menu, a toast or a command, and the doing of it.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{Timestamp, ZonedDateTime};
use noroshi_desktop::Gateway;
use noroshi_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::session::Session;
use super::{Tray, pause};
use crate::account::Prompt;
use crate::text;

/// Accounts go by name, and notifications by id, since a menu may be older than the inbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Choice {
    /// The notification itself, or one of its buttons by position.
    Open {
        account: String,
        id: String,
        button: Option<usize>,
    },
    Dismiss {
        account: String,
        id: String,
    },
    OpenInbox(String),
    /// In one account, or in all.
    MarkAllRead(Option<String>),
    PauseFor(Duration),
    PauseUntilTomorrow,
    Resume,
    StartAtLogin(bool),
    SignOut(String),
    /// The accounts on disk have changed.
    Reload,
    Refresh,
    Quit,
}

impl Tray {
    pub(super) async fn choose(&mut self, choice: Choice) -> Result<()> {
        match choice {
            Choice::Open { account, id, button } => self.open(&account, id, button)?,
            Choice::Dismiss { account, id } => {
                self.session(&account)?.report([Event { id, event: EventKind::Dismissed, action: None }])?;
            }
            Choice::OpenInbox(account) => self.open_inbox(&account)?,
            Choice::MarkAllRead(account) => {
                let chosen = |it: &&Session| account.as_ref().is_none_or(|name| *name == it.account.name);
                self.sessions.iter().filter(chosen).try_for_each(Session::mark_all_read)?;
            }
            Choice::PauseFor(duration) => {
                self.pause.set(Timestamp::now().checked_add(duration).context("that pause is too long")?)?;
            }
            Choice::PauseUntilTomorrow => self.pause.set(pause::tomorrow(&ZonedDateTime::now())?)?,
            Choice::Resume => self.pause.set(Timestamp::UNIX_EPOCH)?,
            Choice::StartAtLogin(on) => self.autostart.set(on).context("cannot change the start at login")?,
            Choice::SignOut(account) => {
                let (account, config) = (self.session(&account)?.account.clone(), self.config.clone());
                account.remove_files()?;
                self.reload().await;
                self.errands.spawn(async move { account.revoke(&config).await });
            }
            Choice::Reload => self.reload().await,
            Choice::Refresh => {}
            Choice::Quit => self.quitting = true,
        }
        Ok(())
    }

    fn session(&self, account: &str) -> Result<&Session> {
        self.sessions.iter().find(|it| it.account.name == account).context("that account is signed out")
    }

    fn open(&mut self, account: &str, id: String, button: Option<usize>) -> Result<()> {
        let session = self.session(account)?;
        let items = session.items();
        let it =
            &items.iter().find(|item| item.id() == id).context("that notification is gone")?.notification;
        let (event, action, link) = match button.and_then(|index| it.actions.get(index)) {
            Some(action) => (EventKind::Clicked, Some(action.id.clone()), action.url.clone()),
            None => (EventKind::Opened, None, it.url.clone()),
        };
        let reported = session.report([Event { id, event, action }]);
        if let Some(link) = link {
            self.errands.spawn(browse(link));
        }
        reported
    }

    fn open_inbox(&mut self, account: &str) -> Result<()> {
        let (account, config) = (self.session(account)?.account.clone(), self.config.clone());
        let open = async move {
            let link =
                account.api(&config)?.inbox_link(&account.unlock(Prompt::Allowed).await?.token).await?;
            // The link is as secret as the token.
            Gateway::parse(&link)?;
            browse(link).await
        };
        self.errands.spawn(async { open.await.context("cannot open the inbox") });
        Ok(())
    }
}

async fn browse(link: String) -> Result<()> {
    /// An opener that has not failed by now has become the browser.
    const STARTED_AFTER: Duration = Duration::from_secs(2);
    let link = text::web_link(&link).context("only http and https links open")?;
    let (done, result) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        // On Windows only the detached form keeps the link away from a shell.
        done.send(if cfg!(windows) { open::that_detached(link.as_str()) } else { open::that(link.as_str()) })
    })?;
    match tokio::time::timeout(STARTED_AFTER, result).await {
        // The error's own words would repeat the link, which may be secret.
        Ok(Ok(Err(error))) => anyhow::bail!("cannot start a browser: {}", error.kind()),
        _ => Ok(()),
    }
}
