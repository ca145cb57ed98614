//! Alerts that wait to be reported. They are shared, so that many nodes send one message.

use std::collections::BTreeMap;

use noroshi_core::alert::{Alert, AlertKind, Schedule};
use noroshi_core::time::{Moment, Span};

use crate::commit::Tx;
use crate::sql::args;
use crate::{Result, Store};

pub(crate) const ALERTS_KEPT: Span = Span::days(30);
const PER_MESSAGE: usize = 100;

impl Store {
    /// Takes each one's count and latest detail.
    pub async fn raise_alerts(&self, alerts: BTreeMap<(AlertKind, String), (i64, String)>) -> Result<()> {
        self.write(move |tx| {
            raise(
                tx,
                alerts
                    .iter()
                    .map(|((kind, subject), (count, detail))| (*kind, &**subject, *count, &**detail)),
            )
        })
        .await
    }

    /// The alerts for one message, if one is due. They wait on until [`Self::alerts_reported`].
    pub async fn take_alerts(&self, schedule: Schedule) -> Result<Vec<Alert>> {
        self.write(move |tx| {
            let waiting: Vec<(Alert, Option<Moment>)> = tx.db.query(
                "SELECT kind, subject, waiting, detail, since, reported_at FROM alerts WHERE waiting > 0
                 ORDER BY coalesce(reported_at, 0), kind, subject LIMIT $1 {FOR UPDATE}",
                &args![PER_MESSAGE],
                |row| Ok((Alert { kind: row.take()?, subject: row.take()?, count: row.take()?, detail: row.take()?, since: row.take()? }, row.maybe()?)),
            )?;
            // Read after the lock, to see the message that another node has just begun.
            let last_message = tx.db.first("SELECT max(tried_at) FROM alerts", &[], |row| row.maybe())?.flatten();
            let now = tx.now;
            if !waiting.iter().any(|(alert, reported)| schedule.is_due(alert.since, *reported, last_message, now)) {
                return Ok(Vec::new());
            }
            tx.db.execute_each(
                "UPDATE alerts AS a SET tried_at = v.now {FROM v(kind, subject, now)} WHERE a.kind = v.kind AND a.subject = v.subject",
                waiting.iter().map(|(alert, _)| args![alert.kind, &alert.subject, now]),
            )?;
            Ok(waiting.into_iter().map(|(alert, _)| alert).collect())
        })
        .await
    }

    pub async fn alerts_reported(&self, alerts: Vec<Alert>) -> Result<()> {
        self.write(move |tx| {
            let now = tx.now;
            tx.db.execute_each(
                "UPDATE alerts AS a SET waiting = a.waiting - v.told, since = v.now, reported_at = v.now
                 {FROM v(kind, subject, told, now)} WHERE a.kind = v.kind AND a.subject = v.subject AND a.waiting >= v.told",
                alerts.iter().map(|alert| args![alert.kind, &alert.subject, alert.count, now]),
            )
        })
        .await
    }
}

/// Takes each kind and subject once, with its count and detail.
pub(crate) fn raise<'a>(
    tx: &mut Tx,
    alerts: impl IntoIterator<Item = (AlertKind, &'a str, i64, &'a str)>,
) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "INSERT INTO alerts {VALUES kind, subject, waiting, detail, since}
         ON CONFLICT (kind, subject) DO UPDATE SET waiting = alerts.waiting + excluded.waiting, detail = excluded.detail,
           since = CASE WHEN alerts.waiting = 0 THEN excluded.since ELSE alerts.since END",
        alerts.into_iter().map(|(kind, subject, count, detail)| args![kind, subject, count, detail, now]),
    )
}
