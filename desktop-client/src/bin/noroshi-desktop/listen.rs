//! `noroshi-desktop listen`: notifications on standard output, and the connection's state on
//! standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use futures_util::future::join_all;
use noroshi_desktop::{Client, Command, Notice, Preference, Stage};
use noroshi_protocol::{Notification, ServerFrame, Update, UpdateState};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::account::{Account, Prompt};
use crate::config::Config;
use crate::folder::Folder;
use crate::text::{log, printable};
use crate::{Which, os};

#[derive(clap::Args)]
pub(crate) struct Listen {
    /// Print each notification and update as a line of JSON
    #[arg(long)]
    json: bool,
    /// Nobody reads this output, so let the fallback, such as email, carry on
    #[arg(long)]
    idle: bool,
    /// [default: from the settings, or auto]
    #[arg(long, value_enum)]
    transport: Option<Preference>,
    /// Connect here instead of where sign-in said
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
    #[command(flatten)]
    which: Which,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    frame: ServerFrame,
    account: &'a str,
}

impl Listen {
    /// Until it is interrupted, or every account has stopped.
    pub(crate) async fn run(self, folder: &Folder, config: &Config) -> Result<()> {
        // One account's token must not go to another's server.
        let accounts = if self.gateway.is_some() {
            vec![folder.only(&self.which)?]
        } else {
            folder.chosen(&self.which)?
        };
        let _lock = folder.lock()?;
        let mut config = config.clone();
        config.transport = self.transport.unwrap_or(config.transport);
        let (commands, orders): (Vec<_>, Vec<_>) = accounts.iter().map(|_| mpsc::channel(1)).unzip();
        tokio::spawn(steer(commands));
        let followed = accounts.iter().zip(orders).map(async |(account, orders)| {
            let result = self.follow(account, &config, orders).await.context(account.name.clone());
            result.inspect_err(|error| {
                if accounts.len() > 1 {
                    log(format_args!("{error:#}"))
                }
            })
        });
        join_all(followed).await.into_iter().collect()
    }

    async fn follow(
        &self,
        account: &Account,
        config: &Config,
        mut orders: mpsc::Receiver<Command>,
    ) -> Result<()> {
        let mut credentials = account.unlock(Prompt::Allowed).await?;
        if let Some(gateway) = &self.gateway {
            credentials.gateways = vec![gateway.clone()];
        }
        let stage = if self.idle { Stage::Shown } else { Stage::Seen };
        let client = Client::new(&credentials, account.dialer(config)?, account.inbox()?, stage)?;
        let print = |notice: Notice| {
            self.line(&account.name, notice)?.map_or(Ok(()), |line| writeln!(io::stdout(), "{line}"))
        };
        Ok(client.run(&mut orders, print).await?)
    }

    /// What goes to standard output.
    fn line(&self, account: &str, notice: Notice) -> io::Result<Option<String>> {
        let json = |frame| serde_json::to_string(&Line { frame, account });
        Ok(match notice {
            Notice::Online(gateway, transport) => {
                log(format_args!("{account}: connected to {gateway} over {transport}"));
                None
            }
            Notice::Offline { cause, retry_in } => {
                log(format_args!("{account}: offline: {cause}; next try in {retry_in:.1?}"));
                None
            }
            Notice::Synced | Notice::Changed | Notice::Withdrawn(_, None) => None,
            Notice::Arrived(it) if self.json => Some(json(ServerFrame::Notification(Box::new(it.clone())))?),
            Notice::Arrived(it) => Some(describe(it)),
            Notice::Withdrawn(id, Some(state)) if self.json => {
                Some(json(ServerFrame::Update(Update { id: id.into(), state }))?)
            }
            Notice::Withdrawn(id, Some(UpdateState::Read)) => Some(format!("{} was read", printable(id))),
            Notice::Withdrawn(id, Some(_)) => Some(format!("{} was recalled", printable(id))),
        })
    }
}

/// The clients stop when this ends.
async fn steer(clients: Vec<mpsc::Sender<Command>>) {
    let recheck =
        move || clients.iter().for_each(|client| client.try_send(Command::Recheck).unwrap_or_default());
    tokio::select! {
        () = os::on_wake_or_new_network(recheck) => {}
        () = os::told_to_stop() => {}
    }
}

fn describe(notification: &Notification) -> String {
    let heading = format!("{} {}", notification.id, notification.title.as_deref().unwrap_or_default());
    let buttons = notification
        .actions
        .iter()
        .map(|it| format!("[{}] {} {}", it.id, it.label, it.url.as_deref().unwrap_or_default()));
    let details = notification.body.lines().map(String::from).chain(notification.url.clone()).chain(buttons);
    [heading]
        .into_iter()
        .chain(details)
        .map(|line| printable(line.trim_end()))
        .collect::<Vec<_>>()
        .join("\n  ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_drive_the_terminal_or_pass_for_another_notification() {
        let notification = Notification {
            id: "n".into(),
            title: Some("a\nb".into()),
            body: "\x1b[2Jx\nn2 y".into(),
            ..Default::default()
        };
        assert_eq!(describe(&notification), "n a\u{fffd}b\n  \u{fffd}[2Jx\n  n2 y");
    }
}
