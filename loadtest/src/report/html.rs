//! A report as one page that loads nothing.

use std::io::{Result, Write};

use html_escape::encode_text;

use super::{Report, Series, rounded};
use crate::monitor::Sample;

const WIDTH: f64 = 420.0;
const HEIGHT: f64 = 150.0;

const CHARTS: [(&str, &[Series]); 5] = [
    (
        "Messages a second",
        &[
            ("delivered", |it| Some(it.delivered_per_second)),
            ("accepted", |it| Some(it.accepted_per_second)),
            ("refused", |it| Some(it.refused_per_second)),
        ],
    ),
    ("Latency, ms", &[("p50", |it| it.p50_ms), ("p99", |it| it.p99_ms)]),
    (
        "Cores in use",
        &[("server and databases", |it| it.server_cores), ("generator", |it| it.generator_cores)],
    ),
    ("Memory, MB", &[("server", |it| it.server_mb), ("Redis", |it| it.redis_mb)]),
    ("Open files and sockets", &[("server", |it| it.descriptors)]),
];

impl Report {
    pub fn write_html(&self, out: impl Write) -> Result<()> {
        let (mut out, style, scenario) =
            (std::io::BufWriter::new(out), include_str!("style.css"), self.scenario);
        write!(
            out,
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>"
        )?;
        write!(out, "<title>Noroshi load test: {scenario}</title><style>{style}</style>")?;
        write!(out, "<header><h1>Load test: {scenario}</h1><p>{}</p></header>", encode_text(&self.server))?;
        let verdict = self.failures.is_empty().then(|| "Passed".to_owned());
        for (class, lines) in [
            ("passed", verdict.as_slice()),
            ("failed", &self.failures),
            ("warning", &self.warnings),
            ("note", &self.notes),
        ] {
            lines.iter().try_for_each(|line| write!(out, "<p class={class}>{}</p>", encode_text(line)))?;
        }
        self.ledger
            .iter()
            .try_for_each(|ledger| write!(out, "<p>{}</p>", ledger.to_string().replace('\n', "<br>")))?;
        write!(out, "<dl>")?;
        for (name, value) in &self.figures {
            write!(out, "<div><dt>{}<dd>{}</div>", encode_text(&name.replace('_', " ")), rounded(*value))?;
        }
        write!(out, "</dl><main>")?;
        let end = self.samples.last().map_or(1.0, |it| it.second);
        let seconds: Vec<_> = (0..=4)
            .map(|step| format!("{} s", rounded((end * f64::from(step) / 0.4).round() / 10.0)))
            .collect();
        for (title, series) in CHARTS {
            let points = |measure: fn(&Sample) -> Option<f64>| {
                self.samples.iter().filter_map(|it| Some((it.second / end, measure(it)?))).collect()
            };
            chart(
                &mut out,
                title,
                &seconds,
                series.iter().map(|&(name, measure)| (name, points(measure))).collect(),
            )?;
        }
        let (quantiles, last) = (
            self.latency.iter().map(|(quantile, _)| format!("{}%", (quantile * 1e4).round() / 1e2)),
            self.latency.len() as f64 - 1.0,
        );
        let curve = self
            .latency
            .iter()
            .enumerate()
            .map(|(index, &(_, millis))| (index as f64 / last, millis))
            .collect();
        chart(&mut out, "Latency by percentile, ms", &Vec::from_iter(quantiles), vec![("whole run", curve)])?;
        write!(out, "</main></html>")?;
        out.flush()
    }
}

/// Each point's first number runs from 0 to 1. A series that is all zeros is left out.
fn chart(
    out: &mut impl Write,
    title: &str,
    labels: &[String],
    mut series: Vec<(&str, Vec<(f64, f64)>)>,
) -> Result<()> {
    series.retain(|(_, points)| points.len() > 1 && points.iter().any(|&(_, value)| value > 0.0));
    let Some(most) = series.iter().flat_map(|(_, points)| points).map(|&(_, value)| value).reduce(f64::max)
    else {
        return Ok(());
    };
    let unit = 10_f64.powf((most / 4.0).log10().floor());
    let top = 4.0
        * unit
        * [1.0, 2.0, 2.5, 5.0, 10.0].into_iter().find(|step| 4.0 * unit * step >= most).unwrap_or(10.0);
    write!(out, "<section><h2>{title}</h2>")?;
    series
        .iter()
        .enumerate()
        .try_for_each(|(index, (name, _))| write!(out, "<span class=s{index}>━ {name}</span>"))?;
    write!(out, "<svg viewBox='-52 -12 {} {}' role=img aria-label='{title}'>", WIDTH + 76.0, HEIGHT + 36.0)?;
    for step in (0..=4).map(|step| f64::from(step) / 4.0) {
        let y = HEIGHT * (1.0 - step);
        write!(
            out,
            "<line x2='{WIDTH}' y1='{y}' y2='{y}'/><text x=-8 y={} text-anchor=end>{}</text>",
            y + 4.0,
            rounded(top * step)
        )?;
    }
    for (index, label) in labels.iter().enumerate() {
        write!(
            out,
            "<text x={} y={} text-anchor=middle>{label}</text>",
            WIDTH * index as f64 / (labels.len() - 1) as f64,
            HEIGHT + 18.0
        )?;
    }
    for (index, (_, points)) in series.iter().enumerate().rev() {
        let points: String = points
            .iter()
            .map(|(x, value)| format!("{:.1},{:.1} ", WIDTH * x, HEIGHT * (1.0 - value / top)))
            .collect();
        write!(out, "<polyline class=s{index} points='{points}'/>")?;
    }
    write!(out, "</svg></section>")
}
