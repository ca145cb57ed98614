//! Runs the provider simulators for a server that someone else starts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::simulators::{Accounts, Kind, Ports, Simulators};

/// Simulators have no account limits, so that the server is what a test measures.
const NO_LIMITS: &str = "concurrency = 1000\nrate = 1000000\n";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Simulators")]
pub struct Stage {
    /// Holds the simulators' keys, and the settings that name them
    #[arg(long, default_value = "simulators")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub ports: Ports,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The providers to put in the settings, in the order of failover [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Kind>,
    /// Write the settings and stop
    #[arg(long)]
    write: bool,
    /// How long each answer takes
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration)]
    latency: Duration,
    /// The server that gets the receipts
    #[arg(long, env = "NOROSHI_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    #[command(flatten)]
    stage: Stage,
}

pub async fn run(Options { only, write, latency, url, stage: Stage { dir, ports } }: Options) -> Result<()> {
    let (accounts, file) = (Arc::new(Accounts::kept_in(&dir)?), dir.join("noroshi.toml"));
    let simulators = if write { None } else { Some(Simulators::start(accounts.clone(), ports).await?) };
    let ports = simulators.as_ref().map_or(ports, |simulators| simulators.ports);
    let kinds = if only.is_empty() { Kind::value_variants() } else { &only };
    let tables: Vec<_> = kinds.iter().map(|&kind| accounts.settings(kind, ports) + NO_LIMITS).collect();
    std::fs::write(&file, tables.join("\n")).with_context(|| format!("cannot write {}", file.display()))?;
    println!("Start the server with: noroshi serve --config {}", file.display());
    let Some(simulators) = simulators else { return Ok(()) };
    simulators.send_receipts_to(&url);
    Kind::value_variants().iter().for_each(|&kind| simulators.script(kind).set_latency(latency));
    let control = ports.url() + "/control";
    println!("See what arrived:      curl {control}, or {control}/apns");
    println!(r#"Make one fail:         curl -X PUT {control}/apns -d '{{"fail":503}}'"#);
    Ok(tokio::signal::ctrl_c().await?)
}
