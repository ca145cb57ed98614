//! Listing failed deliveries, and queueing them again.

use noroshi_core::channel::{Channel, Outlet, Queue};
use noroshi_core::dead_letter::{DeadLetter, Filter};
use noroshi_core::delivery::{Entry, Happening, Status};
use noroshi_core::id::{AppId, DeliveryId};

use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;

use crate::commit::Tx;
use crate::journal::Move;
use crate::recipients::read_key;
use crate::sql::{Db, Json, args};
use crate::{Result, Store};

/// Deliveries per transaction, so that no other write waits long.
const STEP: usize = 500;
/// A replay drops the timeline's entries before these.
const ENTRIES_KEPT: usize = 60;

impl Store {
    /// Oldest first.
    pub async fn dead_letters(
        &self,
        app: AppId,
        filter: Filter,
        after: DeliveryId,
        limit: usize,
    ) -> Result<Vec<DeadLetter>> {
        self.0.queries.run(move |db| list(db, app, &filter, after, limit)).await
    }

    /// Gives each of them all its attempts again, and says how many there were.
    pub async fn replay_dead_letters(&self, app: AppId, mut filter: Filter) -> Result<usize> {
        // Those that fail while this runs are not what the caller saw.
        let limit = self.now() + Span(1);
        filter.until = Some(filter.until.map_or(limit, |until| until.min(limit)));
        let (mut after, mut replayed) = (DeliveryId(0), 0);
        loop {
            let ids: Vec<_> =
                self.dead_letters(app, filter.clone(), after, STEP).await?.iter().map(|it| it.id).collect();
            let Some(&last) = ids.last() else { return Ok(replayed) };
            replayed += self.write(move |tx| replay(tx, app, &ids)).await?;
            after = last;
        }
    }

    /// False unless the app has such a delivery and it has failed.
    pub async fn replay_dead_letter(&self, app: AppId, id: DeliveryId) -> Result<bool> {
        self.write(move |tx| Ok(replay(tx, app, &[id])? > 0)).await
    }
}

fn list(
    db: &mut Db,
    app: AppId,
    filter: &Filter,
    after: DeliveryId,
    limit: usize,
) -> Result<Vec<DeadLetter>> {
    let sql = "SELECT d.id, d.notification_id, u.id, d.queue, d.reason, d.provider, d.updated_at, d.calls, coalesce(d.receipts, '[]')
               FROM deliveries d LEFT JOIN users u ON u.user_key = d.user_key
               WHERE d.status = 'failed' AND (d.queue / 1000) = $1 AND d.reason = $2 AND d.id > $3
                 AND d.queue % 1000 / 10 BETWEEN $4 AND $5 AND d.updated_at >= $6 AND d.updated_at < $7
                 AND ($8 IS NULL OR d.provider = $8) AND ($9 IS NULL OR u.id = $9) AND ($10 IS NULL OR d.notification_id = $10)
               ORDER BY d.id LIMIT $11";
    let on_channel =
        |outlet: &Outlet| filter.channel.is_none_or(|channel: Channel| outlet.channel() == channel);
    let outlets = || Outlet::ALL.iter().copied().filter(on_channel).map(|outlet| outlet as i64);
    let Filter { provider, user, notification, since, until, .. } = filter;
    let (since, until) = (since.unwrap_or(Moment(0)), until.unwrap_or(Moment(i64::MAX)));

    let mut all = Vec::new();
    for &reason in filter.reasons() {
        let arguments = args![
            app,
            reason,
            after,
            outlets().min(),
            outlets().max(),
            since,
            until,
            provider.as_ref(),
            user.as_ref(),
            *notification,
            limit
        ];
        all.extend(db.query(sql, &arguments, |row| {
            Ok(DeadLetter {
                id: row.take()?,
                notification: row.take()?,
                user: row.maybe()?,
                channel: row.take::<Queue>()?.stream.outlet.channel(),
                reason: row.take()?,
                provider: row.maybe()?,
                failed_at: row.take()?,
                timeline: [row.take::<Json<Vec<_>>>()?.0, row.take::<Json<_>>()?.0].concat(),
            })
        })?);
    }
    all.sort_by_key(|it| it.id);
    all.truncate(limit);
    Ok(all)
}

/// The claim checks consent and expiry as for any other attempt. Sensitive content is gone, or about to be.
fn replay(tx: &mut Tx, app: AppId, ids: &[DeliveryId]) -> Result<usize> {
    let now = tx.now;
    let journal = &mut tx.journal;
    let found: Vec<(DeliveryId, String)> = tx.db.query_each(
        "SELECT notification_id, user_key, id, queue, calls, coalesce(receipts, '[]') FROM {v(delivery, app),} deliveries
         WHERE id = v.delivery AND queue / 1000 + 0 = v.app AND status = 'failed'
           AND (SELECT marks & 2 FROM notifications n WHERE n.id = deliveries.notification_id) = 0 {FOR UPDATE OF deliveries}",
        ids.iter().map(|&id| args![id, app]),
        |row| { let (recipient, id) = (read_key(row)?, row.take()?);
            journal.delivery(Move::of_status(recipient, id, row.take()?, [Status::Failed, Status::Queued], None));
            let timeline = [
                row.take::<Json<_>>()?.0,
                row.take::<Json<_>>()?.0,
                vec![Entry::new(now, Happening::Replayed)],
            ]
            .concat();
            Ok((id, to_json(&&timeline[timeline.len().saturating_sub(ENTRIES_KEPT)..])))
        },
    )?;
    tx.db.execute_each(
        "UPDATE deliveries SET status = 'queued', reason = NULL, replayed_after = attempt, calls = v.timeline, receipts = NULL,
           due_at = v.now, updated_at = v.now {FROM v(delivery, timeline, now)} WHERE id = v.delivery",
        found.iter().map(|(id, timeline)| args![*id, timeline, now]),
    )?;
    Ok(found.len())
}
