//! What a run found, and whether that is good enough.

mod html;

use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::ledger::{Latencies, Tally};
use crate::monitor::{Monitor, Sample};
use crate::process;

/// Of its cores. Above this the generator may have been what set the pace.
const GENERATOR_BUSY: f64 = 0.85;
/// A run this long shows whether anything grows.
const SOAK_SAMPLES: usize = 120;
const QUANTILES: [f64; 9] = [0.0, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 0.9999, 1.0];

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub scenario: &'static str,
    pub server: String,
    /// Each name ends with its unit.
    #[serde(flatten, serialize_with = "as_map")]
    pub figures: Vec<(String, f64)>,
    pub ledger: Option<Tally>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The run has passed if there are none.
    pub failures: Vec<String>,
    /// Quantiles, and the milliseconds at each.
    pub latency: Vec<(f64, f64)>,
    pub samples: Vec<Sample>,
}

/// A name, and where a sample has its value.
type Series = (&'static str, fn(&Sample) -> Option<f64>);

/// A bound on a figure.
#[derive(Debug, Clone)]
pub struct Slo {
    name: String,
    is_upper: bool,
    limit: f64,
}

impl Report {
    pub(crate) fn new(scenario: &'static str) -> Self {
        Self { scenario, ..Self::default() }
    }

    /// One that could not be measured is left out.
    pub(crate) fn add(&mut self, name: impl Into<String>, value: impl Into<Option<f64>>) {
        self.figures.extend(
            value
                .into()
                .filter(|value| value.is_finite())
                .map(|value| (name.into(), (value * 1e3).round() / 1e3)),
        );
    }

    pub(crate) fn add_latencies(&mut self, prefix: &str, latencies: &Latencies) {
        let millis = |quantile| latencies.value_at_quantile(quantile) as f64 / 1e3;
        if !latencies.is_empty() {
            [("p50", 0.5), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)]
                .into_iter()
                .for_each(|(name, at)| self.add(format!("{prefix}{name}_ms"), millis(at)));
            self.latency = QUANTILES.map(|quantile| (quantile, millis(quantile))).into();
        }
    }

    /// Counts something that must not happen at all.
    pub(crate) fn forbid(&mut self, name: &str, count: usize) {
        self.add(name, count as f64);
        self.failures.extend((count > 0).then(|| format!("{}: {count}", name.replace('_', " "))));
    }

    pub(crate) fn finish(mut self, monitor: Monitor, ledger: Option<Tally>) -> Self {
        let site = monitor.site.clone();
        (self.server, self.ledger, self.samples) = (site.describe(), ledger, monitor.finish());
        self.add("server_peak_mb", process::peak_bytes(&site.pids().0).map(|bytes| bytes as f64 / 1e6));
        if let Some(Tally { accepted, lost, duplicated, misdelivered, .. }) = ledger {
            let faults = [("lost", lost), ("duplicated", duplicated), ("misdelivered", misdelivered)];
            self.failures.extend(
                faults
                    .into_iter()
                    .filter(|&(_, count)| count > 0)
                    .map(|(fault, count)| format!("{fault}: {count}")),
            );
            self.failures.extend((accepted == 0).then(|| "nothing was accepted".into()));
        }
        let ended = site.own.iter().flat_map(|own| &own.nodes).filter(|node| node.process.has_ended());
        self.failures
            .extend(ended.map(|node| format!("a server ended by itself: {}", node.process.last_words())));
        self.add_growth();
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
        let busy = self.samples.iter().filter(|it| it.generator_cores > Some(GENERATOR_BUSY * cores)).count();
        if busy > 0 && busy * 4 >= self.samples.len() {
            self.warnings.push(format!(
                "the generator had no time to spare for {busy} s, so the server may be able to do more"
            ));
        }
        self
    }

    /// Medians of the second fifth of the run, when caches have filled, and of the last.
    fn add_growth(&mut self) {
        let fifth = self.samples.len() / 5;
        let measures: [Series; 3] = [
            ("server_mb", |it| it.server_mb),
            ("redis_mb", |it| it.redis_mb),
            ("descriptors", |it| it.descriptors),
        ];
        for (name, measure) in measures.into_iter().filter(|_| fifth * 5 >= SOAK_SAMPLES) {
            for (when, first) in [("early", fifth), ("late", 4 * fifth)] {
                let mut values: Vec<_> =
                    self.samples[first..first + fifth].iter().filter_map(measure).collect();
                values.sort_by(f64::total_cmp);
                self.add(format!("{when}_{name}"), values.get(values.len() / 2).copied());
            }
        }
    }

    pub fn hold_to(&mut self, slos: &[Slo]) {
        for Slo { name, is_upper, limit } in slos {
            self.failures.extend(match self.figures.iter().find(|(known, _)| known == name) {
                Some((_, value)) if if *is_upper { value <= limit } else { value >= limit } => None,
                Some((_, value)) => Some(format!(
                    "{name} is {value}, and must be at {} {limit}",
                    if *is_upper { "most" } else { "least" }
                )),
                None => Some(format!("an --slo names {name}, which this run did not measure")),
            });
        }
    }
}

fn as_map<S: Serializer>(figures: &[(String, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(figures.iter().map(|(name, value)| (name, value)))
}

/// With no more digits than a run can vouch for.
pub(crate) fn rounded(value: f64) -> String {
    let decimals = if value.fract() == 0.0 || value.abs() >= 100.0 {
        0
    } else if value.abs() >= 10.0 {
        1
    } else {
        2
    };
    format!("{value:.decimals$}")
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let width = self.figures.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        writeln!(f, "{} ({})", self.scenario, self.server)?;
        self.figures
            .iter()
            .try_for_each(|(name, value)| writeln!(f, "  {name:width$}  {:>9}", rounded(*value)))?;
        self.ledger.iter().try_for_each(|ledger| writeln!(f, "{ledger}"))?;
        for (label, lines) in [("", &self.notes), ("warning: ", &self.warnings), ("FAILED: ", &self.failures)]
        {
            lines.iter().try_for_each(|line| writeln!(f, "{label}{line}"))?;
        }
        f.write_str(if self.failures.is_empty() { "Passed" } else { "Failed" })
    }
}

impl FromStr for Slo {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once(['<', '>']).and_then(|(name, limit)| {
            Some((name.trim(), limit.trim_start_matches('=').trim().parse().ok()?))
        });
        let (name, limit) = parts.ok_or("expected a figure's name, < or >, and a number, as in p99_ms<5")?;
        Ok(Self { name: name.into(), is_upper: text.contains('<'), limit })
    }
}
