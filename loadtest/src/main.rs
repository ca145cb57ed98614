//! The `noroshi-loadtest` command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use noroshi_loadtest::{backlog, connections, history, providers, throughput, timers};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exits with 1 if a message was lost or duplicated, and with 2 if the run failed."
)]
struct Cli {
    #[command(subcommand)]
    scenario: Scenario,
    /// Print the report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Scenario {
    /// Hold many idle connections, then send each one a message
    Connections(connections::Options),
    /// Publish to connected users, as fast as the server allows or at a set rate
    Throughput(throughput::Options),
    /// Pile up messages while a simulated provider is down, then time its recovery
    Backlog(backlog::Options),
    /// Save many schedules, see what they cost while idle, and time scheduled sends among them
    Timers(timers::Options),
    /// Fill the log, then time the stats and every page of the lists
    History(history::Options),
    /// Run simulators of all the providers, and write settings that point a server at them
    Providers(providers::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { scenario, json } = Cli::parse();
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let clean = match scenario {
        Scenario::Connections(options) => {
            connections::run(options).await.map(|report| print(&report, json, report.ledger.is_clean()))
        }
        Scenario::Backlog(options) => {
            backlog::run(options).await.map(|report| print(&report, json, report.ledger.is_clean()))
        }
        Scenario::Timers(options) => {
            timers::run(options).await.map(|report| print(&report, json, report.ledger.is_clean()))
        }
        Scenario::History(options) => history::run(options)
            .await
            .map(|report| print(&report, json, report.counted == report.deliveries)),
        Scenario::Providers(options) => providers::run(options).await.map(|()| ExitCode::SUCCESS),
        Scenario::Throughput(options) => {
            throughput::run(options).await.map(|report| print(&report, json, report.ledger.is_clean()))
        }
    };
    clean.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn print(report: &(impl serde::Serialize + std::fmt::Display), json: bool, clean: bool) -> ExitCode {
    match serde_json::to_string_pretty(report) {
        Ok(text) if json => println!("{text}"),
        _ => println!("{report}"),
    }
    if clean { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
