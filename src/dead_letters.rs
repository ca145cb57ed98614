//! `noroshi dead-letters`: lists and replays an app's failed deliveries through a running server.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};
use noroshi_core::channel::Channel;
use noroshi_core::delivery::Reason;
use noroshi_core::id::{DeliveryId, NotificationId};
use noroshi_core::time::Moment;
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use crate::config::Config;
use crate::remote::{Server, ServerFlags};

const PATH: &str = "/v1/dead-letters";
/// The server answers once it has queued them all.
const REPLAY_DEADLINE: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub(crate) struct DeadLetters {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print them, oldest first
    List {
        /// Print each as a line of JSON, with its timeline
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Queue them again
    Replay {
        #[arg(value_name = "ID", conflicts_with_all = ["Filter", "all"])]
        ids: Vec<DeliveryId>,
        /// Every dead letter of the app
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(Default, PartialEq, Serialize, clap::Args)]
#[command(next_help_heading = "Filter")]
struct Filter {
    /// push, sms or email
    #[arg(long)]
    channel: Option<Channel>,
    /// Any reason for `failed` [default: attempts_exhausted and outcome_unknown]
    #[arg(long)]
    reason: Option<Reason>,
    #[arg(long)]
    provider: Option<String>,
    #[arg(long)]
    user: Option<String>,
    #[arg(long, value_name = "ID")]
    notification: Option<NotificationId>,
    /// Failed at or after this RFC 3339 time
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Failed before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

impl DeadLetters {
    pub(crate) async fn run(self, config: &Config) -> Result<()> {
        let server = self.server.connect(config)?;
        match self.action {
            Action::List { json, filter } => list(&server, &filter, json).await,
            Action::Replay { ids, all, filter } if ids.is_empty() => {
                ensure!(all || filter != Filter::default(), "name some ids or a filter, or pass --all");
                let request = server
                    .request(Method::POST, &format!("{PATH}/replay"))
                    .json(&filter)
                    .timeout(REPLAY_DEADLINE);
                println!("Queued {} again", server.send(request).await?["replayed"]);
                Ok(())
            }
            Action::Replay { ids, .. } => {
                for id in ids {
                    let request = server.request(Method::POST, &format!("{PATH}/{id}/replay"));
                    server.send(request).await.map_err(|error| error.context(id))?;
                    println!("Queued {id} again");
                }
                Ok(())
            }
        }
    }
}

async fn list(server: &Server, filter: &Filter, json: bool) -> Result<()> {
    let mut after = Some(String::new());
    while let Some(cursor) = after {
        let page = server
            .send(
                server
                    .request(Method::GET, PATH)
                    .query(filter)
                    .query(&[("after", &*cursor), ("limit", "1000")]),
            )
            .await?;
        let lines = page["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| if json { it.to_string() } else { describe(it) } + "\n");
        // Such as `head` having read enough.
        if std::io::stdout().write_all(lines.collect::<String>().as_bytes()).is_err() {
            break;
        }
        after = page["next"].as_str().map(String::from);
    }
    Ok(())
}

fn describe(letter: &Value) -> String {
    let last_words = letter["timeline"]
        .as_array()
        .and_then(|timeline| timeline.last())
        .map_or(&Value::Null, |entry| &entry["detail"]);
    let columns = ["id", "failed_at", "channel", "user", "provider", "reason"].map(|field| &letter[field]);
    columns
        .into_iter()
        .chain([last_words])
        .map(|value| value.as_str().unwrap_or("-"))
        .collect::<Vec<_>>()
        .join("  ")
}
