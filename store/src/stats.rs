//! Roll-ups by hour and by day, written in the transaction that changes what they count.

use std::collections::BTreeMap;

use noroshi_core::channel::Channel;
use noroshi_core::id::AppId;

use noroshi_core::stats::{DAY, HOUR, METRICS, Tallies, Tally};
use noroshi_core::time::{Moment, Span};

use crate::commit::Tx;
use crate::log::Series;
use crate::sql::{Value, args};
use crate::{Result, Store};

macro_rules! metrics {
    () => {
        "recipients, accepted, sent, delivered, opened, clicked, failed, skipped, canceled, expired, captured, unsubscribed, opens, automatic_opens, clicks, automatic_clicks"
    };
}

/// A transaction has few series, and mostly the same one many times in a row.
#[derive(Default)]
pub(crate) struct Sums(Vec<(SeriesKey, Tallies)>);

/// With the hour, the category and the template.
type SeriesKey = (AppId, Moment, Option<String>, Option<String>);

#[derive(Debug, Clone)]
pub struct StatsQuery {
    /// Both are on the hour.
    pub since: Moment,
    pub until: Moment,
    pub by_hour: bool,
}

pub struct StatsRow {
    /// Of its hour or its day.
    pub start: Moment,
    pub channel: Channel,
    pub category: Option<String>,
    pub template: Option<String>,
    pub tally: Tally,
}

impl Sums {
    pub(crate) fn file(&mut self, Series { id, app, category, template }: Series, change: Tallies) {
        let key = (app, id.minted_at().floor(HOUR), category, template);
        match self.0.iter_mut().rfind(|((app, hour, category, template), _)| {
            (*app, *hour, category.as_deref(), template.as_deref()) == key
        }) {
            Some((_, sums)) => sums.iter_mut().zip(change).for_each(|(sum, change)| *sum += change),
            None => self.0.push(((key.0, key.1, key.2.map(String::from), key.3.map(String::from)), change)),
        }
    }
}

pub(crate) fn save(tx: &mut Tx, sums: &Sums) -> Result<()> {
    let mut rows: BTreeMap<_, Tally> = BTreeMap::new();
    for ((app, hour, category, template), tallies) in &sums.0 {
        let (category, template) =
            (category.as_deref().unwrap_or_default(), template.as_deref().unwrap_or_default());
        for (&channel, &tally) in
            Channel::ALL.iter().zip(tallies).filter(|(_, tally)| **tally != Tally::default())
        {
            [HOUR, DAY].into_iter().for_each(|period| {
                *rows.entry((*app, period, hour.floor(period), channel, category, template)).or_default() +=
                    tally
            });
        }
    }
    let shard = tx.shard();
    tx.db.execute_each(
        "INSERT INTO stats AS s {VALUES app_id, period, start_at, channel, category, template, shard, recipients, accepted, sent, delivered, opened, clicked,
             failed, skipped, canceled, expired, captured, unsubscribed, opens, automatic_opens, clicks, automatic_clicks}
         ON CONFLICT (app_id, period, start_at, channel, category, template, shard) DO UPDATE SET
             recipients = s.recipients + excluded.recipients, accepted = s.accepted + excluded.accepted,
             sent = s.sent + excluded.sent, delivered = s.delivered + excluded.delivered,
             opened = s.opened + excluded.opened, clicked = s.clicked + excluded.clicked,
             failed = s.failed + excluded.failed, skipped = s.skipped + excluded.skipped,
             canceled = s.canceled + excluded.canceled, expired = s.expired + excluded.expired,
             captured = s.captured + excluded.captured, unsubscribed = s.unsubscribed + excluded.unsubscribed,
             opens = s.opens + excluded.opens, automatic_opens = s.automatic_opens + excluded.automatic_opens,
             clicks = s.clicks + excluded.clicks, automatic_clicks = s.automatic_clicks + excluded.automatic_clicks",
        rows.into_iter().map(|((app, period, start, channel, category, template), tally)| {
            let mut values = args![app, period, start, channel, category, template, shard].into_iter().chain(tally.0.map(Value::from));
            std::array::from_fn::<_, { 7 + METRICS }, _>(|_| values.next().unwrap_or(Value::Integer(None)))
        }),
    )
}

impl Store {
    /// Feeds `sum` rows that cover the time once: whole days where it may, and hours at the edges.
    pub async fn stats<T: Default + Send + 'static>(
        &self,
        app: AppId,
        query: StatsQuery,
        sum: impl Fn(&mut T, StatsRow) + Send + 'static,
    ) -> Result<T> {
        let StatsQuery { since, until, by_hour } = query;
        let (first_day, last_day) = ((since + (DAY - Span(1))).floor(DAY), until.floor(DAY));
        let parts = match by_hour || first_day >= last_day {
            true => vec![(HOUR, since, until)],
            false => vec![(HOUR, since, first_day), (DAY, first_day, last_day), (HOUR, last_day, until)],
        };
        let sql = concat!("SELECT start_at, channel, nullif(category, ''), nullif(template, ''), ", metrics!(), "
             FROM {v(app, length, since, until),} stats WHERE app_id = v.app AND period = v.length AND start_at >= v.since AND start_at < v.until");
        self.0
            .queries
            .run(move |db| {
                let mut result = T::default();
                db.query_each(
                    sql,
                    parts.iter().map(|&(period, since, until)| args![app, period, since, until]),
                    |row| {
                        let mut it = StatsRow {
                            start: row.take()?,
                            channel: row.take()?,
                            category: row.maybe()?,
                            template: row.maybe()?,
                            tally: Tally::default(),
                        };
                        it.tally
                            .0
                            .iter_mut()
                            .try_for_each(|count| row.take().map(|stored| *count = stored))?;
                        sum(&mut result, it);
                        Ok(())
                    },
                )?;
                Ok(result)
            })
            .await
    }
}
