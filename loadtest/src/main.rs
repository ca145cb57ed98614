//! The `noroshi-loadtest` command.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use noroshi_loadtest::scenarios::Scenario;
use noroshi_loadtest::{Slo, Target};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exits with 1 if a message was lost, a check failed or an --slo was missed, and with 2 if the run could not be made."
)]
struct Cli {
    #[command(subcommand)]
    scenario: Scenario,
    /// Print the report as JSON
    #[arg(long, global = true, help_heading = "Report")]
    json: bool,
    /// Also write it as a page with charts
    #[arg(long, global = true, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// Bounds on the report's figures, such as 'p99_ms<5,delivered_per_second>10000'
    #[arg(long, global = true, value_delimiter = ',', help_heading = "Report")]
    slo: Vec<Slo>,
    #[command(flatten)]
    target: Target,
}

#[tokio::main]
async fn main() -> ExitCode {
    // A run with a dead task would report figures that mean nothing.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort()
    }));
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    run(Cli::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

async fn run(Cli { scenario, json, html, slo, target }: Cli) -> Result<ExitCode> {
    // Opened first, so that a bad path does not cost a long run's report.
    let page = html
        .map(|path| std::fs::File::create(&path).with_context(|| format!("cannot write {}", path.display())))
        .transpose()?;
    // Dropping the run stops the processes that it started.
    let report = tokio::select! {
        report = scenario.run(&target) => report?,
        () = interrupted() => bail!("interrupted"),
    };
    let Some(mut report) = report else { return Ok(ExitCode::SUCCESS) };
    report.hold_to(&slo);
    page.map(|page| report.write_html(page)).transpose()?;
    println!("{}", if json { serde_json::to_string_pretty(&report)? } else { report.to_string() });
    Ok(if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        };
    }
    let _ = tokio::signal::ctrl_c().await;
}
