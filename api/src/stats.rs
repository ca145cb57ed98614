//! Counts and rates, summed from the roll-ups.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use noroshi_core::channel::Channel;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::stats::{DAY, HOUR, Metric, Tally};
use noroshi_core::time::{Moment, Span};
use noroshi_store::{StatsQuery, StatsRow};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::CanRead;
use crate::page::Parameters;
use crate::{Api, Reply};

const DIMENSIONS: [&str; 5] = ["hour", "day", "channel", "category", "template"];
const MAX_DAYS_BY_HOUR: i64 = 31;

#[derive(Clone, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Question {
    /// Moved back to the hour. The default is a week before `until`.
    since: Option<Moment>,
    /// Moved on to the hour. The default is now.
    until: Option<Moment>,
    /// Any of `hour`, `day`, `channel`, `category` and `template`, with commas between.
    #[serde(default)]
    group_by: String,
    channel: Option<Channel>,
    category: Option<String>,
    template: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Stats {
    since: Moment,
    until: Moment,
    total: Figures,
    /// One for each group that has any.
    items: Vec<StatsItem>,
}

#[derive(Serialize, ToSchema)]
struct StatsItem {
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    figures: Figures,
}

/// What it is not grouped by is `null`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
struct Group {
    time: Option<Moment>,
    channel: Option<Channel>,
    category: Option<String>,
    template: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Figures {
    #[serde(flatten)]
    counts: BTreeMap<Metric, i64>,
    /// Of what was sent.
    open_rate: Option<f64>,
    click_rate: Option<f64>,
}

impl Figures {
    fn new(mut tally: Tally, of_one_channel: bool) -> Self {
        if !of_one_channel {
            tally[Metric::Accepted] = tally[Metric::Recipients];
        }
        let shown = Metric::ALL.iter().copied().filter(|&metric| metric != Metric::Recipients);
        Self {
            counts: shown.map(|metric| (metric, tally[metric])).collect(),
            open_rate: tally.rate(Metric::Opened),
            click_rate: tally.rate(Metric::Clicked),
        }
    }
}

impl Question {
    fn dimensions(&self) -> Checked<[bool; 5]> {
        let names: Vec<_> = self.group_by.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        match names.iter().find(|name| !DIMENSIONS.contains(name)) {
            Some(name) => {
                Err(Invalid::new("group_by", format!("`{name}` is not one of {}", DIMENSIONS.join(", "))))
            }
            None => Ok(DIMENSIONS.map(|dimension| names.contains(&dimension))),
        }
    }

    fn covers(&self, row: &StatsRow) -> bool {
        self.channel.is_none_or(|channel| channel == row.channel)
            && (self.category.is_none() || self.category == row.category)
            && (self.template.is_none() || self.template == row.template)
    }
}

/// Count deliveries, by when their notification was accepted
#[utoipa::path(get, path = "/v1/stats", tag = "notifications", params(Question), responses((status = 200, description = "The figures", body = Stats)))]
pub(crate) async fn get_stats(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Parameters(question): Parameters<Question>,
) -> Reply<Json<Stats>> {
    let [by_hour, by_day, by_channel, by_category, by_template] = question.dimensions()?;
    let until = (question.until.unwrap_or(api.store.now() + Span(1)) + (HOUR - Span(1))).floor(HOUR);
    let (since, one_channel) =
        (question.since.unwrap_or(until - Span::days(7)).floor(HOUR), question.channel.is_some());
    if since >= until || by_hour && until - since > Span::days(MAX_DAYS_BY_HOUR) + HOUR {
        return Err(Invalid::new(
            "since",
            format!("must be before until, and within {MAX_DAYS_BY_HOUR} days of it to group by hour"),
        )
        .into());
    }
    let sum = move |groups: &mut BTreeMap<Group, Tally>, row: StatsRow| {
        if question.covers(&row) {
            let time = (by_hour || by_day).then(|| row.start.floor(if by_hour { HOUR } else { DAY }));
            let (category, template) =
                (row.category.filter(|_| by_category), row.template.filter(|_| by_template));
            *groups
                .entry(Group { time, channel: by_channel.then_some(row.channel), category, template })
                .or_default() += row.tally;
        }
    };
    let (groups, mut total) =
        (api.store.stats(app, StatsQuery { since, until, by_hour }, sum).await?, Tally::default());
    groups.values().for_each(|&tally| total += tally);
    let items = groups
        .into_iter()
        .map(|(group, tally)| StatsItem { group, figures: Figures::new(tally, by_channel || one_channel) });
    Ok(Json(Stats { since, until, total: Figures::new(total, one_channel), items: items.collect() }))
}
