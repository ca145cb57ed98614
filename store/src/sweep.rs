//! Clearing up after dead nodes, and forgetting what has lapsed. Any dispatcher may do it.

use noroshi_core::email_login;
use noroshi_core::id::NodeId;
use noroshi_core::mail_rates::{DAYS_KEPT, day};
use noroshi_core::outage::LEASE;
use noroshi_core::publish::IDEMPOTENCY_WINDOW;
use noroshi_core::time::{Moment, Span};

use crate::alert_groups::SILENT_GROUPS_KEPT;
use crate::alerts::ALERTS_KEPT;
use crate::captures::CAPTURES_KEPT;
use crate::commit::Tx;
use crate::samples::SAMPLES_KEPT;
use crate::sql::args;
use crate::{Result, Store, erase, feed, forget, inbox_links};

/// Rows per step, so that no other write waits long.
const STEP: usize = 1000;
/// With no gateway at all for this long, they were taken out on purpose.
const GATEWAYS_GONE: Span = Span::days(1);

impl Store {
    /// Takes one step, and says whether there is more to do.
    pub async fn sweep(&self, grace: Span) -> Result<bool> {
        // After an outage of the database every node looks dead until it has had time to beat.
        let Some(healthy_since) = self.healthy_since().filter(|&since| self.now() - since >= LEASE) else {
            return Ok(false);
        };
        self.write(move |tx| {
            Ok(bury_dead_nodes(tx, healthy_since, grace)?
                | forget_what_lapsed(tx)?
                | erase::what_is_final(tx, STEP)?
                | forget::step(tx, STEP)?
                | feed::sequence::all(tx)?
                | inbox_links::drop_expired(tx, STEP)?)
        })
        .await
    }
}

fn bury_dead_nodes(tx: &mut Tx, healthy_since: Moment, grace: Span) -> Result<bool> {
    let now = tx.now;
    let dead: Vec<(NodeId, Moment)> =
        tx.db.query("SELECT id, seen_at FROM nodes WHERE seen_at < $1", &args![now - LEASE], |row| {
            Ok((row.take()?, row.take()?))
        })?;
    if dead.is_empty() {
        return Ok(false);
    }
    let somewhere_to_go = now - healthy_since > GATEWAYS_GONE
        || tx.db.scalar(
            "SELECT EXISTS (SELECT 1 FROM nodes WHERE gateway_url IS NOT NULL AND seen_at >= $1 AND healthy_since <= $2)",
            &args![now - LEASE, now - grace],
        )?;
    for (node, seen_at) in dead {
        tx.db
            .execute("UPDATE deliveries SET caller = 0, due_at = $2 WHERE caller = $1", &args![node, now])?;
        tx.db
            .execute("UPDATE jobs SET runner = NULL WHERE place IS NOT NULL AND runner = $1", &args![node])?;
        tx.db.execute(
            "UPDATE webhooks SET runner = NULL, idle_until = $2 WHERE idle_until IS NOT NULL AND runner = $1",
            &args![node, now],
        )?;
        if somewhere_to_go && now - seen_at > grace && drop_connections(tx, node)? {
            return Ok(true);
        }
        tx.db.execute(
            "DELETE FROM nodes WHERE id = $1 AND seen_at = $2 AND NOT EXISTS (SELECT 1 FROM connections WHERE node = $1)",
            &args![node, seen_at],
        )?;
    }
    Ok(false)
}

fn drop_connections(tx: &mut Tx, node: NodeId) -> Result<bool> {
    let mut devices: Vec<i64> = tx.db.query(
        "DELETE FROM connections WHERE id IN (SELECT id FROM connections WHERE node = $1 LIMIT $2 {FOR UPDATE SKIP LOCKED})
         RETURNING device_id",
        &args![node, STEP],
        |row| row.take(),
    )?;
    let (more, now) = (devices.len() == STEP, tx.now);
    devices.sort_unstable();
    devices.dedup();
    tx.db.execute_each(
        "UPDATE devices SET last_seen_at = v.now {FROM v(device, now)} WHERE id = v.device",
        devices.into_iter().map(|device| args![device, now]),
    )?;
    Ok(more)
}

fn forget_what_lapsed(tx: &mut Tx) -> Result<bool> {
    macro_rules! oldest {
        ($table:literal, $key:literal, $age:literal) => {
            concat!(
                "DELETE FROM ",
                $table,
                " WHERE (",
                $key,
                ") IN (SELECT ",
                $key,
                " FROM ",
                $table,
                " WHERE ",
                $age,
                " < $1 ORDER BY ",
                $age,
                " LIMIT $2 {FOR UPDATE SKIP LOCKED})"
            )
        };
    }
    let mut more = false;
    for (sql, before) in [
        (oldest!("idempotency_keys", "app_id, id", "created_at"), (tx.now - IDEMPOTENCY_WINDOW).0),
        (oldest!("captures", "delivery_id", "created_at"), (tx.now - CAPTURES_KEPT).0),
        (oldest!("mail_counts", "app_id, domain, day, shard", "day"), day(tx.now) - DAYS_KEPT),
        (oldest!("samples", "minute, node", "minute"), (tx.now - SAMPLES_KEPT).0),
        (oldest!("operator_tokens", "hash", "expires_at"), tx.now.0),
        (oldest!("alert_groups", "app_id, name", "fired_at"), (tx.now - SILENT_GROUPS_KEPT).0),
        (oldest!("alerts", "kind, subject", "since"), (tx.now - ALERTS_KEPT).0),
        (oldest!("email_logins", "app_id, address_hash", "issued_at"), (tx.now - email_login::DAY).0),
    ] {
        more |= tx.db.execute(sql, &args![before, STEP])? == STEP;
    }
    Ok(more)
}
