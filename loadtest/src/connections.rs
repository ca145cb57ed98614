//! How fast devices connect, and what they cost while idle.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use crate::fleet::Fleet;
use crate::publishers::{Schedule, Shape, publish};
use crate::{Tally, Target, process};

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 15_000)]
    pub count: usize,
    /// How long to stay idle before each reading of memory
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    pub hold: Duration,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub connections: usize,
    /// Until the last one is signed in and in sync.
    pub connect_seconds: f64,
    pub memory: Option<Memory>,
    pub reconnects: usize,
    pub ledger: Tally,
}

/// The server's resident bytes.
#[derive(Debug, Serialize)]
pub struct Memory {
    pub before: u64,
    pub idle: u64,
    pub after_a_message_each: u64,
}

pub async fn run(Options { count, hold, shape, target }: Options) -> Result<Report> {
    let settled_memory = async || {
        tokio::time::sleep(hold).await;
        process::resident_bytes(&target.pids)
    };
    let mut fleet = Fleet::enrol(&target, count).await?;
    if shape.templated {
        fleet.audience.add_rules(shape.size).await?;
    }
    let (before, started) = (settled_memory().await, Instant::now());
    fleet.connect(target.patience).await?;
    let connect_seconds = started.elapsed().as_secs_f64();
    let idle = settled_memory().await;
    publish(&fleet.audience, shape, Schedule::InTurn(count), target.patience).await?;
    fleet.audience.ledger.drain(target.patience).await;
    let readings = before.zip(idle).zip(settled_memory().await);
    let memory =
        readings.map(|((before, idle), after_a_message_each)| Memory { before, idle, after_a_message_each });
    let report = Report {
        connections: count,
        connect_seconds,
        memory,
        reconnects: fleet.reconnects(),
        ledger: fleet.audience.ledger.tally(),
    };
    fleet.disband().await?;
    Ok(report)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "connected   {} in {:.2} s, {} reconnects",
            self.connections, self.connect_seconds, self.reconnects
        )?;
        if let Some(Memory { before, idle, after_a_message_each }) = self.memory {
            writeln!(f, "memory      {:.1} MB before", before as f64 / 1e6)?;
            for (bytes, when) in [(idle, "idle"), (after_a_message_each, "after a message each")] {
                let each = (bytes as f64 - before as f64) / self.connections as f64;
                writeln!(
                    f,
                    "            {:.1} MB {when}: {:.2} KB a connection",
                    bytes as f64 / 1e6,
                    each / 1e3
                )?;
            }
        }
        self.ledger.fmt(f)
    }
}
