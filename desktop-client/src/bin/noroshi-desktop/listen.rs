//! `noroshi-desktop listen`: notifications on standard output, and the connection's state on
//! standard error.

use std::io::{self, Write};

use anyhow::Result;
use noroshi_desktop::{Client, Notice, Preference, Transport};
use noroshi_protocol::{Notification, ServerFrame, Update, UpdateState};

use crate::account::Folder;

#[derive(clap::Args)]
pub(crate) struct Listen {
    /// Print each notification and update as a line of JSON
    #[arg(long)]
    json: bool,
    #[arg(long, value_enum, default_value_t)]
    transport: Preference,
    /// Connect here instead of where sign-in said
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
}

impl Listen {
    pub(crate) async fn run(self, folder: &Folder) -> Result<()> {
        let mut account = folder.account()?;
        let _lock = folder.lock()?;
        if let Some(gateway) = &self.gateway {
            account.credentials.gateways = vec![gateway.clone()];
        }
        let client = Client::new(&account.credentials, &account.trust()?, self.transport, folder.memory()?)?;
        let (keep_running, commands) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            let _ = tokio::signal::ctrl_c().await;
            drop(keep_running);
        });
        Ok(client.run(commands, |notice| self.print(notice)).await?)
    }

    fn print(&self, notice: Notice) -> io::Result<()> {
        let line = match notice {
            Notice::Online(gateway, transport) => {
                let transport = if transport == Transport::Quic { "QUIC" } else { "WebSocket" };
                return writeln!(io::stderr(), "connected to {gateway} over {transport}");
            }
            Notice::Offline { cause, retry_in } => {
                return writeln!(
                    io::stderr(),
                    "offline: {}; next try in {retry_in:.1?}",
                    printable(&cause.to_string())
                );
            }
            Notice::Synced | Notice::Withdraw(_, None) => return Ok(()),
            Notice::Show(notification) if self.json => {
                ServerFrame::Notification(Box::new(notification.clone())).encode()
            }
            Notice::Show(notification) => describe(notification),
            Notice::Withdraw(id, Some(state)) if self.json => {
                ServerFrame::Update(Update { id: id.into(), state }).encode()
            }
            Notice::Withdraw(id, Some(UpdateState::Read)) => format!("{} was read", printable(id)),
            Notice::Withdraw(id, Some(_)) => format!("{} was recalled", printable(id)),
        };
        writeln!(io::stdout(), "{line}")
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

/// A terminal would obey control characters.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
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
