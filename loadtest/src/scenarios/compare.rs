//! The same scenarios on Noroshi and on its peers, in turns, so that all meet the same noise.

mod table;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::table::{Contender, ROWS, Table};
use super::Scenario;
use crate::{Report, Target};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The share of the usual users, connections, history and time
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Only these, such as noroshi,nchan-redis
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Draw the delivered rates as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

/// One scenario's command line. The numbers in braces are scaled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Work(&'static str);

#[derive(Parser)]
#[command(no_binary_name = true)]
struct CommandLine {
    #[command(subcommand)]
    scenario: Scenario,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(Options { runs, scale, only, chart }: Options, target: &Target) -> Result<Report> {
    ensure!(target.url.is_none() && !target.cluster, "compare starts each server itself");
    let (mut report, mut reports, mut trials) =
        (Report::new("compare"), HashMap::<_, Vec<Report>>::new(), Vec::new());
    for trial in ROWS.iter().flat_map(|row| row.contenders.iter().map(|&contender| (row.work, contender))) {
        trials.extend(
            (!trials.contains(&trial) && (only.is_empty() || only.contains(&trial.1))).then_some(trial),
        );
    }
    for (run, &(work, contender)) in (1..=runs).flat_map(|run| trials.iter().map(move |trial| (run, trial))) {
        let CommandLine { scenario, target: asked } =
            CommandLine::try_parse_from(work.scaled(scale).split(' '))?;
        let (label, mut target) = (format!("{}: {}", contender.name(), work.scaled(scale)), target.clone());
        (target.tls, target.transport) = (asked.tls, asked.transport);
        (target.peer, target.cluster) = (contender.peer(), contender == Contender::Cluster);
        eprintln!("run {run} of {runs}, {label}");
        let found =
            Box::pin(scenario.run(&target)).await.context(label.clone())?.context("it gave no report")?;
        // A peer's faults are part of its result, and ours fail the run.
        let faults = if target.peer.is_some() { &mut report.warnings } else { &mut report.failures };
        faults.extend(found.failures.iter().map(|fault| format!("{label}: {fault}")));
        report.warnings.extend(found.warnings.iter().map(|warning| format!("{label}: {warning}")));
        reports.entry((work, contender)).or_default().push(found);
    }
    let table = Table::of_medians(&reports);
    table.figures().for_each(|(name, value)| report.add(name, value));
    report.notes.extend(table.to_string().lines().map(String::from));
    report.server = format!("medians of {runs}");
    report.warnings.sort();
    report.warnings.dedup();
    chart
        .map(|path| {
            std::fs::write(&path, table.chart()).with_context(|| format!("cannot write {}", path.display()))
        })
        .transpose()?;
    Ok(report)
}

impl Work {
    fn scaled(self, scale: f64) -> String {
        let scaled =
            |piece: &str| piece.parse().map_or(piece.into(), |usual: f64| (usual * scale).ceil().to_string());
        self.0.split(['{', '}']).map(scaled).collect()
    }
}
