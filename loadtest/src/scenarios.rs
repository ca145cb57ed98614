//! The kinds of run.

mod broadcast;
mod capacity;
mod chaos;
mod compare;
mod connections;
mod day;
mod feed;
mod files;
mod history;
mod import;
mod providers;
mod relay;
mod storm;
mod throughput;
mod timers;
mod urgent;

use anyhow::Result;

use crate::{Report, Target};

#[derive(clap::Subcommand)]
pub enum Scenario {
    /// Hold many idle connections, then send each one a message
    Connections(connections::Options),
    /// Publish to connected users, as fast as the server allows or at a set rate
    Throughput(throughput::Options),
    /// The same at 2,000 a second, unless another rate is given
    Latency(throughput::Options),
    /// Send one notification to many connected users, and one to many absent ones
    Broadcast(broadcast::Options),
    /// Kill a gateway, and time its clients' return
    ReconnectStorm(storm::Options),
    /// Pile up messages while a simulated provider is down, then time its recovery
    Providers(providers::Options),
    /// Import a large file as a list and as users, and mail the list
    Import(import::Options),
    /// Read a long feed, and time live changes
    Feed(feed::Options),
    /// Send a large service's day of pushes, texts and mail, as fast as it goes
    Day(day::Options),
    /// Break things under mixed load, and check every guarantee
    Chaos(chaos::Options),
    /// Find the highest rate within a latency bound, and what twice that does
    Capacity(capacity::Options),
    /// Save many schedules, see what they cost while idle, and time scheduled sends among them
    Timers(timers::Options),
    /// Fill the log and every list, then time the stats and the lists' pages
    History(history::Options),
    /// Hand mail to the SMTP relay, which sends it on to a simulated provider
    Relay(relay::Options),
    /// Measure Noroshi beside Nchan, ntfy and NATS, and print one table
    Compare(compare::Options),
}

impl Scenario {
    pub async fn run(self, target: &Target) -> Result<Option<Report>> {
        let runs_on_peers = matches!(
            self,
            Self::Connections(_) | Self::Throughput(_) | Self::Latency(_) | Self::Broadcast(_)
        );
        anyhow::ensure!(
            runs_on_peers || target.peer.is_none(),
            "--peer goes only with throughput, latency, connections and broadcast"
        );
        Ok(Some(match self {
            Self::Connections(options) => connections::run(options, target).await?,
            Self::Throughput(options) => throughput::run("throughput", options, None, target).await?,
            Self::Latency(options) => throughput::run("latency", options, Some(2000), target).await?,
            Self::Broadcast(options) => broadcast::run(options, target).await?,
            Self::ReconnectStorm(options) => storm::run(options, target).await?,
            Self::Providers(options) => return providers::run(options, target).await,
            Self::Import(options) => import::run(options, target).await?,
            Self::Feed(options) => feed::run(options, target).await?,
            Self::Day(options) => day::run(options, target).await?,
            Self::Chaos(options) => chaos::run(options, target).await?,
            Self::Capacity(options) => capacity::run(options, target).await?,
            Self::Timers(options) => timers::run(options, target).await?,
            Self::Relay(options) => relay::run(options, target).await?,
            Self::Compare(options) => compare::run(options, target).await?,
            Self::History(options) => history::run(options, target).await?,
        }))
    }
}
