//! Groups of alerts that are firing, and the channels on which people have heard of each.

use noroshi_core::channel::{Channel, Queue};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::progress::Plan;
use noroshi_core::publish::Draft;
use noroshi_core::senders::alerts::{route_of_repeat, route_of_resolution};
use noroshi_core::time::Span;
use noroshi_core::to_json;

use crate::commit::Tx;
use crate::sql::{Json, args};
use crate::{Refusal, Result, Store, accept, cancel, log};

/// A group that still fires is repeated far more often.
pub(crate) const SILENT_GROUPS_KEPT: Span = Span::days(30);

/// Where a group stands.
struct Latest {
    id: NotificationId,
    plan: Plan,
    is_resolution: bool,
    /// Where the last word that people got is that it fires.
    reached: Vec<Channel>,
}

impl Store {
    /// The draft's `collapse_key` names the group, and has it replace the earlier notification.
    pub async fn fire_alerts(&self, app: AppId, draft: Draft) -> Result<Result<NotificationId, Refusal>> {
        let fire = move |tx: &mut Tx| {
            let (before, mut draft) = (latest(tx, app, &draft)?, draft.clone());
            let firing = before.as_ref().filter(|it| !it.is_resolution);
            if let Some(route) = firing.and_then(|it| route_of_repeat(&it.plan.route, tx.now - it.plan.start))
            {
                (draft.plan.route, draft.takes_route) = (route, false);
            }
            publish(tx, app, draft, before.map(|it| it.reached).unwrap_or_default(), false)
        };
        self.write_for(app, fire).await.inspect(|_| self.0.new_broadcast.notify_one())
    }

    /// Cancels what is unsent, and tells those who have heard of the alerts. `None` if nobody has.
    pub async fn resolve_alerts(
        &self,
        app: AppId,
        draft: Draft,
    ) -> Result<Result<Option<NotificationId>, Refusal>> {
        self.write_for(app, move |tx| {
            let Some(Latest { id, plan, reached, is_resolution: false }) = latest(tx, app, &draft)? else {
                return Ok(Ok(None));
            };
            cancel::step(tx, app, id, UserKey::NOBODY)?;
            let Some(route) = route_of_resolution(&plan.route, &reached) else {
                let sql = "DELETE FROM alert_groups WHERE app_id = $1 AND name = $2";
                return tx.db.execute(sql, &args![app, draft.collapse_key.as_ref()]).map(|_| Ok(None));
            };
            let mut draft = Draft { takes_route: false, ..draft.clone() };
            draft.plan.route = route;
            Ok(publish(tx, app, draft, reached, true)?.map(Some))
        })
        .await
    }
}

fn publish(
    tx: &mut Tx,
    app: AppId,
    draft: Draft,
    reached: Vec<Channel>,
    resolves: bool,
) -> Result<accept::Answer> {
    let (name, answer) = (draft.collapse_key.clone(), accept::within(tx, [(app, draft)])?.remove(0));
    if let Ok(id) = answer {
        let sql = "UPDATE alert_groups SET notification_id = $3, reached = $4, resolved = $5 WHERE app_id = $1 AND name = $2";
        tx.db.execute(sql, &args![app, name.as_ref(), id, &to_json(&reached), resolves])?;
    }
    Ok(answer)
}

/// Locks the group, also a new one, since two Alertmanagers may post it to two nodes at once.
fn latest(tx: &mut Tx, app: AppId, draft: &Draft) -> Result<Option<Latest>> {
    let sql = "INSERT INTO alert_groups (app_id, name, notification_id, reached, resolved, fired_at) VALUES ($1, $2, 0, '[]', 0, $3)
               ON CONFLICT (app_id, name) DO UPDATE SET fired_at = $3 RETURNING notification_id, reached, resolved = 1";
    let found = tx.db.first(sql, &args![app, draft.collapse_key.as_ref(), tx.now], |row| {
        Ok((row.take()?, row.take::<Json<Vec<_>>>()?.0, row.take::<bool>()?))
    })?;
    let Some((id, mut reached, is_resolution)) = found else { return Ok(None) };
    let Some(notification) = log::notification(tx.db, app, id)? else { return Ok(None) };
    // A call in flight may well succeed.
    let sql = "SELECT DISTINCT queue FROM deliveries WHERE notification_id = $1
               AND (status IN ('sent', 'delivered', 'captured') OR (status = 'queued' AND caller IS NOT NULL))";
    let mut went = tx.db.query(sql, &args![id], |row| Ok(row.take::<Queue>()?.stream.outlet.channel()))?;
    let sql = "SELECT EXISTS (SELECT 1 FROM recipients WHERE notification_id = $1 AND acked_at IS NOT NULL)";
    went.extend(tx.db.scalar::<bool>(sql, &args![id])?.then_some(Channel::Desktop));
    reached.retain(|channel| !went.contains(channel) && (!is_resolution || went.is_empty()));
    reached.extend(went.into_iter().filter(|_| !is_resolution));
    Ok(Some(Latest { id, plan: notification.plan, is_resolution, reached }))
}
