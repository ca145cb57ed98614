//! The processes that share the database, and whether each is working.

use noroshi_core::id::{NodeId, SLOTS};
use noroshi_core::outage::LEASE;
use noroshi_core::time::Moment;

use crate::sql::{Db, args};
use crate::{Error, Result, Store};

/// This node's own record, as of its last heartbeat.
#[derive(Clone, Copy, Default)]
pub(crate) struct Health {
    since: Option<Moment>,
    beat_at: Option<Moment>,
}

impl Health {
    pub(crate) fn at(self, now: Moment) -> Option<Moment> {
        self.since.filter(|_| self.beat_at.is_some_and(|beat| now - beat < LEASE))
    }
}

/// Takes the next node id whose slot for minting is not in use.
pub(crate) fn take_id(db: &mut Db) -> Result<NodeId> {
    db.transaction(|db| {
        db.lock_schema()?;
        let now = db.now()?;
        for _ in 0..SLOTS {
            let id: NodeId = db.scalar(
                "INSERT INTO settings (name, value) VALUES ('last_node', '1')
                 ON CONFLICT (name) DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT)
                 RETURNING CAST(value AS BIGINT)",
                &[],
            )?;
            let taken = "SELECT EXISTS (SELECT 1 FROM nodes WHERE id % $1 = $2 % $1 AND seen_at > $3)";
            if !db.scalar::<bool>(taken, &args![SLOTS, id, now - LEASE - LEASE])? {
                return Ok(id);
            }
        }
        Err(Error::Fault(format!("{SLOTS} nodes are running already")))
    })
}

impl Store {
    /// Says that this node lives. One that is not `working` keeps its claims, but the silence of
    /// its devices is excused.
    pub async fn beat(&self, gateway_url: Option<String>, dispatches: bool, working: bool) -> Result<()> {
        let health = self
            .write(move |tx| {
                let now = tx.db.now()?;
                tx.node.clock.set(now);
                let since = working.then(|| tx.node.health.lock().at(now).unwrap_or(now));
                tx.db.execute(
                    "INSERT INTO nodes (id, gateway_url, healthy_since, seen_at, dispatches) VALUES ($1, $2, $3, $4, $5)
                     ON CONFLICT (id) DO UPDATE SET gateway_url = $2, healthy_since = $3, seen_at = $4, dispatches = $5",
                    &args![tx.node.id, gateway_url.as_ref(), since, now, dispatches],
                )?;
                Ok(Health { since, beat_at: Some(now) })
            })
            .await?;
        *self.0.node.health.lock() = health;
        Ok(())
    }

    /// Since when this node has reached the database and the bus without a break.
    pub fn healthy_since(&self) -> Option<Moment> {
        self.0.node.health.lock().at(self.now())
    }

    /// How many nodes share the providers' rates.
    pub async fn dispatchers(&self) -> Result<usize> {
        let (sql, alive_after) =
            ("SELECT count(*) FROM nodes WHERE dispatches = 1 AND seen_at > $1", self.now() - LEASE);
        self.0.timers.run(move |db| db.scalar(sql, &args![alive_after])).await
    }

    pub async fn gateways(&self) -> Result<Vec<NodeId>> {
        let (sql, alive_after) =
            ("SELECT id FROM nodes WHERE gateway_url IS NOT NULL AND seen_at > $1", self.now() - LEASE);
        self.0.timers.run(move |db| db.query(sql, &args![alive_after], |row| row.take())).await
    }

    /// Where devices can connect right now.
    pub async fn gateway_urls(&self) -> Result<Vec<String>> {
        let alive_after = self.now() - LEASE;
        let sql = "SELECT DISTINCT gateway_url FROM nodes WHERE gateway_url IS NOT NULL AND seen_at > $1 ORDER BY 1";
        self.0.queries.run(move |db| db.query(sql, &args![alive_after], |row| row.take())).await
    }
}
