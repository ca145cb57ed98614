//! `noroshi export`: starts an export, waits for it, and prints its file.

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use noroshi_core::channel::Channel;
use noroshi_core::delivery::Status;
use noroshi_core::export::{Format, Subject};
use noroshi_core::id::NotificationId;
use noroshi_core::time::Moment;
use reqwest::Method;
use serde::Serialize;

use crate::config::Config;
use crate::remote::ServerFlags;

#[derive(clap::Args, Serialize)]
pub(crate) struct Export {
    /// users or deliveries
    of: Subject,
    /// csv or jsonl
    #[arg(long, default_value = "csv")]
    format: Format,
    #[arg(long, value_name = "ID", help_heading = "Deliveries")]
    notification: Option<NotificationId>,
    #[arg(long, help_heading = "Deliveries")]
    user: Option<String>,
    #[arg(long, help_heading = "Deliveries")]
    channel: Option<Channel>,
    #[arg(long, help_heading = "Deliveries")]
    status: Option<Status>,
    #[arg(long, help_heading = "Deliveries")]
    category: Option<String>,
    /// Accepted at or after this RFC 3339 time
    #[arg(long, value_name = "TIME", help_heading = "Deliveries")]
    since: Option<Moment>,
    /// Accepted before this time
    #[arg(long, value_name = "TIME", help_heading = "Deliveries")]
    until: Option<Moment>,
    #[command(flatten)]
    #[serde(skip)]
    server: ServerFlags,
}

impl Export {
    pub(crate) async fn run(self, config: &Config) -> Result<()> {
        let (server, spinner) = (self.server.connect(config)?, ProgressBar::new_spinner());
        let queued = server.send(server.request(Method::POST, "/v1/exports").json(&self)).await?;
        let path = format!("/v1/exports/{}", queued["id"].as_str().context("the reply has no id")?);
        let done = server.follow(&path, |job| spinner.set_message(format!("{} rows", job["rows"]))).await;
        spinner.finish_and_clear();
        done?;
        server.download(&format!("{path}/file"), &mut std::io::stdout()).await
    }
}
