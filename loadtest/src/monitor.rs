//! Watches a run second by second, for its progress line and its charts.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::task::JoinSet;

use crate::ledger::{Ledger, Tally};
use crate::process;
use crate::site::Site;

#[derive(Debug, Clone, Serialize)]
pub struct Sample {
    pub second: f64,
    pub accepted_per_second: f64,
    pub delivered_per_second: f64,
    pub refused_per_second: f64,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// With its databases.
    pub server_cores: Option<f64>,
    pub generator_cores: Option<f64>,
    pub server_mb: Option<f64>,
    pub redis_mb: Option<f64>,
    pub descriptors: Option<f64>,
}

pub(crate) struct Monitor {
    pub(crate) site: Arc<Site>,
    shared: Arc<Mutex<(String, Vec<Sample>)>>,
    _task: JoinSet<()>,
}

struct Reading {
    at: Instant,
    tally: Tally,
    cpu: [Option<Duration>; 2],
}

impl Monitor {
    pub(crate) fn start(site: &Arc<Site>, ledger: &Arc<Ledger>) -> Self {
        let (shared, mut task) = (Arc::<Mutex<_>>::default(), JoinSet::new());
        task.spawn(watch(site.clone(), ledger.clone(), shared.clone()));
        Self { site: site.clone(), shared, _task: task }
    }

    /// Says what the run is doing now.
    pub(crate) fn phase(&self, doing: impl Into<String>) {
        self.shared.lock().0 = doing.into();
    }

    pub(crate) fn finish(self) -> Vec<Sample> {
        if std::io::stderr().is_terminal() {
            eprint!("\r\x1b[K");
        }
        std::mem::take(&mut self.shared.lock().1)
    }
}

/// Of the servers and their databases.
pub(crate) fn server_cpu(site: &Site) -> Option<Duration> {
    let (servers, databases) = site.pids();
    process::cpu_time(&[servers, databases].concat())
}

async fn watch(site: Arc<Site>, ledger: Arc<Ledger>, shared: Arc<Mutex<(String, Vec<Sample>)>>) {
    let read = || Reading {
        at: Instant::now(),
        tally: ledger.tally(),
        cpu: [server_cpu(&site), process::own_cpu_time()],
    };
    let (started, mut last, is_terminal, mut descriptors) =
        (Instant::now(), read(), std::io::stderr().is_terminal(), None);
    for tick in 1_u32.. {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let (now, latencies, (servers, _)) = (read(), ledger.take_recent_latencies(), site.pids());
        let seconds = (now.at - last.at).as_secs_f64();
        let rate = |count: fn(&Tally) -> usize| (count(&now.tally) - count(&last.tally)) as f64 / seconds;
        let cores =
            |which: usize| Some(now.cpu[which]?.checked_sub(last.cpu[which]?)?.as_secs_f64() / seconds);
        let millis =
            |quantile| (!latencies.is_empty()).then(|| latencies.value_at_quantile(quantile) as f64 / 1e3);
        // Listing many thousands of them takes long enough to show in the latency.
        if descriptors < Some(1000.0) || tick % 30 == 0 {
            descriptors = process::descriptors(&servers).map(|count| count as f64);
        }
        let mut sample = Sample {
            second: (now.at - started).as_secs_f64(),
            accepted_per_second: rate(|it| it.accepted),
            delivered_per_second: rate(|it| it.delivered),
            refused_per_second: rate(|it| it.refused),
            p50_ms: millis(0.5),
            p99_ms: millis(0.99),
            server_cores: cores(0),
            generator_cores: cores(1),
            server_mb: process::resident_bytes(&servers).map(|bytes| bytes as f64 / 1e6),
            redis_mb: None,
            descriptors,
        };
        if let Some(databases) = site.own.as_ref().and_then(|own| own.databases.as_ref()) {
            sample.redis_mb = databases.redis_bytes().await.map(|bytes| bytes as f64 / 1e6);
        }
        let (phase, samples) = &mut *shared.lock();
        let line = progress(&sample, now.tally, phase);
        if is_terminal {
            eprint!("\r\x1b[K{line}");
        } else if tick % 10 == 0 {
            eprintln!("{line}");
        }
        samples.push(sample);
        last = now;
    }
}

fn progress(sample: &Sample, tally: Tally, phase: &str) -> String {
    let latency = sample.p99_ms.map(|p99| format!("  p99 {p99:.1} ms")).unwrap_or_default();
    format!(
        "{:4.0} s {:7.0}/s  {} delivered, {} on the way{latency}  {phase}",
        sample.second, sample.delivered_per_second, tally.delivered, tally.lost
    )
}
