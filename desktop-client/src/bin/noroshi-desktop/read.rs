//! `noroshi-desktop read`: reports one event, beside whatever else is running.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::select_ok;
use noroshi_desktop::Gateway;
use noroshi_protocol::{ClientFrame, Event, EventKind, Hello, ServerFrame};

use crate::Which;
use crate::account::Prompt;
use crate::config::Config;
use crate::folder::Folder;

#[derive(clap::Args)]
pub(crate) struct Read {
    id: String,
    /// Report a click on this button
    #[arg(long)]
    action: Option<String>,
    #[command(flatten)]
    which: Which,
}

impl Read {
    pub(crate) async fn run(self, folder: &Folder, config: &Config) -> Result<()> {
        let account = folder.only(&self.which)?;
        let (credentials, dialer) = (account.unlock(Prompt::Allowed).await?, account.dialer(config)?);
        let gateways = Gateway::all_of(&credentials)?;
        let hello = Hello { token: credentials.token, known: Vec::new() };
        let dials = gateways.iter().map(|gateway| Box::pin(dialer.dial(gateway, hello.clone())));
        let (mut link, _) = select_ok(dials).await?;
        let event = if self.action.is_some() { EventKind::Clicked } else { EventKind::Opened };
        link.send(&ClientFrame::Event(Event { id: self.id, event, action: self.action })).await?;
        let recorded = async {
            while !matches!(link.receive().await?, ServerFrame::Recorded(_)) {}
            anyhow::Ok(())
        };
        let result = tokio::time::timeout(Duration::from_secs(5), recorded).await;
        link.close().await;
        result.ok().context("the server did not confirm it; check the id")?
    }
}
