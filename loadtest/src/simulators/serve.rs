//! Runs the simulators for a server that someone else starts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::{Accounts, Kind, NO_LIMITS, Ports, Simulators};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "With --serve")]
pub struct Serve {
    /// Holds the simulators' keys, and the settings that name them
    #[arg(long, default_value = "simulators")]
    dir: PathBuf,
    #[command(flatten)]
    ports: Ports,
}

/// `url` is the server's that gets the receipts. It runs until it is interrupted.
pub async fn serve(Serve { dir, ports }: Serve, kinds: &[Kind], latency: Duration, url: &str) -> Result<()> {
    let (accounts, file) = (Arc::new(Accounts::kept_in(&dir)?), dir.join("noroshi.toml"));
    let simulators = Simulators::start(accounts, ports).await?;
    let tables: Vec<_> = kinds.iter().map(|&kind| simulators.settings(kind) + NO_LIMITS).collect();
    std::fs::write(&file, tables.join("\n")).with_context(|| format!("cannot write {}", file.display()))?;
    simulators.send_receipts_to(url);
    Kind::value_variants().iter().for_each(|&kind| simulators.script(kind).set_latency(latency));
    let control = simulators.ports.url() + "/control";
    println!("Start the server with: noroshi serve --config {}", file.display());
    println!("See what arrived:      curl {control}, or {control}/apns");
    println!(r#"Make one fail:         curl -X PUT {control}/apns -d '{{"fail":503}}'"#);
    std::future::pending().await
}
