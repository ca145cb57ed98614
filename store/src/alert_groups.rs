//! Groups of alerts that are firing, and the channels on which people have heard of each.

use noroshi_core::channel::{Channel, Queue};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::publish::Draft;
use noroshi_core::route::Route;
use noroshi_core::senders::alerts::route_of_resolution;
use noroshi_core::time::Span;
use noroshi_core::to_json;

use crate::commit::Tx;
use crate::sql::{Json, args};
use crate::{Refusal, Result, Store, accept, cancel, log};

/// A group that still fires is repeated far more often.
pub(crate) const SILENT_GROUPS_KEPT: Span = Span::days(30);

/// The group's latest notification.
struct Fired {
    id: NotificationId,
    route: Route,
    reached: Vec<Channel>,
}

impl Store {
    /// The draft's `collapse_key` names the group, and has it replace the earlier notification.
    pub async fn fire_alerts(&self, app: AppId, draft: Draft) -> Result<Result<NotificationId, Refusal>> {
        self.write(move |tx| {
            let reached = to_json(&latest(tx, app, &draft)?.map(|it| it.reached).unwrap_or_default());
            let answer = accept::within(tx, [(app, draft.clone())])?.remove(0);
            if let Ok(id) = answer {
                let sql = "INSERT INTO alert_groups (app_id, name, notification_id, reached, fired_at) VALUES ($1, $2, $3, $4, $5)
                           ON CONFLICT (app_id, name) DO UPDATE SET notification_id = $3, reached = $4, fired_at = $5";
                tx.db.execute(sql, &args![app, draft.collapse_key.as_ref(), id, &reached, tx.now])?;
            }
            Ok(answer)
        })
        .await
    }

    /// Cancels what is unsent, and tells those who have heard of the alerts. `None` if nobody has.
    pub async fn resolve_alerts(
        &self,
        app: AppId,
        draft: Draft,
    ) -> Result<Result<Option<NotificationId>, Refusal>> {
        self.write(move |tx| {
            let Some(Fired { id, route, reached }) = latest(tx, app, &draft)? else { return Ok(Ok(None)) };
            cancel::step(tx, app, id, UserKey::NOBODY)?;
            let mut answer = Ok(None);
            if let Some(route) = route_of_resolution(&route, &reached) {
                let mut draft = Draft { takes_route: false, ..draft.clone() };
                draft.plan.route = route;
                answer = accept::within(tx, [(app, draft)])?.remove(0).map(Some);
            }
            if answer.is_ok() {
                tx.db.execute(
                    "DELETE FROM alert_groups WHERE app_id = $1 AND name = $2",
                    &args![app, draft.collapse_key.as_ref()],
                )?;
            }
            Ok(answer)
        })
        .await
    }
}

fn latest(tx: &mut Tx, app: AppId, draft: &Draft) -> Result<Option<Fired>> {
    let sql =
        "SELECT notification_id, reached FROM alert_groups WHERE app_id = $1 AND name = $2 {FOR UPDATE}";
    let found = tx.db.first(sql, &args![app, draft.collapse_key.as_ref()], |row| {
        Ok((row.take()?, row.take::<Json<Vec<_>>>()?.0))
    })?;
    let Some((id, mut reached)) = found else { return Ok(None) };
    let Some(notification) = log::notification(tx.db, app, id)? else { return Ok(None) };
    // A call in flight may well succeed.
    let sql = "SELECT DISTINCT queue FROM deliveries WHERE notification_id = $1
               AND (status IN ('sent', 'delivered', 'captured') OR (status = 'queued' AND caller IS NOT NULL))";
    reached.extend(tx.db.query(sql, &args![id], |row| Ok(row.take::<Queue>()?.stream.outlet.channel()))?);
    let sql = "SELECT EXISTS (SELECT 1 FROM recipients WHERE notification_id = $1 AND acked_at IS NOT NULL)";
    reached.extend(tx.db.scalar::<bool>(sql, &args![id])?.then_some(Channel::Desktop));
    reached.sort();
    reached.dedup();
    Ok(Some(Fired { id, route: notification.plan.route, reached }))
}
