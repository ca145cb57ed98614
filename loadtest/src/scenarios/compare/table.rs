//! What is compared, and the result as a table and a chart.

use std::collections::HashMap;
use std::fmt::{self, Write};

use clap::ValueEnum;

use self::Contender::*;
use super::Work;
use crate::Report;
use crate::peers::Peer;
use crate::report::rounded;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub(super) enum Contender {
    Noroshi,
    Cluster,
    NchanRedis,
    NchanMemory,
    Ntfy,
    Nats,
}

pub(super) struct Row {
    /// Its figures are called so in the report.
    key: &'static str,
    label: &'static str,
    pub(super) work: Work,
    figure: &'static str,
    pub(super) contenders: &'static [Contender],
}

const ALL: &[Contender] = &[Noroshi, Cluster, NchanRedis, NchanMemory, Ntfy, Nats];
const WITH_NCHAN: &[Contender] = &[Noroshi, Cluster, NchanRedis, NchanMemory];
const RATE: &str = "delivered_per_second";
const SINGLE: Work = Work("throughput --users {5000} --duration {10000}ms");
const BATCHES: Work = Work("throughput --users {5000} --duration {10000}ms --batch 100 --publishers 16");
const LONG_LOG: Work = Work("throughput --users {5000} --duration {10000}ms --history {10000000}");
const LATENCY: Work = Work("latency --users {5000} --duration {6000}ms");
const IDLE: Work = Work("connections --count {15000} --size 4096 --hold {3000}ms");
const IDLE_TLS: Work = Work("connections --count {15000} --size 4096 --hold {3000}ms --tls");
const IDLE_QUIC: Work = Work("connections --count {15000} --hold {3000}ms --transport quic");
const BROADCAST: Work = Work("broadcast --connected {15000} --absent 0");

#[rustfmt::skip]
pub(super) const ROWS: [Row; 12] = [
    Row { key: "single", label: "Delivered a second, one message a request", work: SINGLE, figure: RATE, contenders: ALL },
    Row { key: "cpu", label: "Server's CPU for each of those, µs", work: SINGLE, figure: "server_cpu_us_each", contenders: ALL },
    Row { key: "batches", label: "Delivered a second, in batches of 100", work: BATCHES, figure: RATE, contenders: &[Noroshi, Cluster] },
    Row { key: "long_log", label: "Delivered a second, with a long log", work: LONG_LOG, figure: RATE, contenders: &[Noroshi] },
    Row { key: "p50", label: "Latency at 2,000 a second, p50, ms", work: LATENCY, figure: "p50_ms", contenders: ALL },
    Row { key: "p99", label: "The same, p99, ms", work: LATENCY, figure: "p99_ms", contenders: ALL },
    Row { key: "connect", label: "Seconds for all to connect", work: IDLE, figure: "connect_seconds", contenders: WITH_NCHAN },
    Row { key: "idle", label: "KB for each idle WebSocket", work: IDLE, figure: "idle_kb_each", contenders: WITH_NCHAN },
    Row { key: "after", label: "The same after a 4 KB message", work: IDLE, figure: "after_a_message_kb_each", contenders: WITH_NCHAN },
    Row { key: "tls", label: "The same with TLS", work: IDLE_TLS, figure: "after_a_message_kb_each", contenders: &[Noroshi] },
    Row { key: "quic", label: "KB for each idle QUIC connection", work: IDLE_QUIC, figure: "idle_kb_each", contenders: &[Noroshi] },
    Row { key: "broadcast", label: "Last delivery of a broadcast, ms", work: BROADCAST, figure: "connected_max_ms", contenders: WITH_NCHAN },
];

/// For each row, a cell for each contender.
pub(super) struct Table(Vec<Vec<Option<f64>>>);

impl Contender {
    pub(super) fn peer(self) -> Option<Peer> {
        [None, None, Some(Peer::NchanRedis), Some(Peer::NchanMemory), Some(Peer::Ntfy), Some(Peer::Nats)]
            [self as usize]
    }

    pub(super) fn name(self) -> &'static str {
        self.peer().map_or(if self == Cluster { "Noroshi on PostgreSQL" } else { "Noroshi" }, Peer::name)
    }
}

impl Table {
    pub(super) fn of_medians(reports: &HashMap<(Work, Contender), Vec<Report>>) -> Self {
        let median = |row: &Row, contender| {
            let figures = reports.get(&(row.work, contender))?.iter().flat_map(|report| &report.figures);
            let mut values: Vec<_> =
                figures.filter(|(name, _)| name == row.figure).map(|&(_, value)| value).collect();
            values.sort_by(f64::total_cmp);
            Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
        };
        Self(ROWS.iter().map(|row| ALL.iter().map(|&contender| median(row, contender)).collect()).collect())
    }

    pub(super) fn figures(&self) -> impl Iterator<Item = (String, f64)> {
        ROWS.iter().zip(&self.0).flat_map(|(row, cells)| {
            ALL.iter().zip(cells).filter_map(|(contender, &cell)| {
                Some((
                    format!("{}_{}", row.key, contender.to_possible_value()?.get_name().replace('-', "_")),
                    cell?,
                ))
            })
        })
    }

    /// Bars for the first row, ours in colour.
    pub(super) fn chart(&self) -> String {
        let mut bars: Vec<_> =
            ALL.iter().zip(&self.0[0]).filter_map(|(contender, &cell)| Some((contender, cell?))).collect();
        bars.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{}' font-family='sans-serif' font-size='13' fill='#222'>\n\
             <rect width='100%' height='100%' fill='#fff'/><text x='16' y='26' font-weight='bold'>{}</text>\n",
            52 + 30 * bars.len(),
            ROWS[0].label
        );
        for (y, &(contender, rate)) in (44..).step_by(30).zip(&bars) {
            let (width, colour) = (
                (390.0 * rate / bars[0].1).round(),
                if contender.peer().is_none() { "#c2410c" } else { "#9ca3af" },
            );
            let _ = writeln!(
                svg,
                "<text x='170' y='{0}' text-anchor='end'>{1}</text><rect x='180' y='{y}' width='{width}' height='20' fill='{colour}'/><text x='{2}' y='{0}'>{rate:.0}</text>",
                y + 15,
                contender.name(),
                186.0 + width
            );
        }
        svg + "</svg>\n"
    }
}

/// As Markdown.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| | {} |\n|---|{}",
            Vec::from_iter(ALL.iter().map(|it| it.name())).join(" | "),
            "--:|".repeat(ALL.len())
        )?;
        ROWS.iter().zip(&self.0).try_for_each(|(row, cells)| {
            writeln!(
                f,
                "| {} | {} |",
                row.label,
                Vec::from_iter(cells.iter().map(|cell| cell.map(rounded).unwrap_or_default())).join(" | ")
            )
        })
    }
}
