//! Who is connected where. It is written only on connect and disconnect, and it alone decides
//! whether a fallback may fire early, so losing Redis cannot make anyone look absent.

use std::collections::{BTreeSet, HashMap, HashSet};

use noroshi_core::device::Bearer;
use noroshi_core::id::{ConnectionId, DeviceId, UserKey};
use noroshi_core::outage::{LEASE, Link};

use crate::commit::{Job, Rank, Tx};
use crate::sql::args;
use crate::{Result, Store};

#[derive(Debug, Clone, Copy)]
pub struct Connection {
    pub id: ConnectionId,
    pub bearer: Bearer,
}

impl Store {
    pub fn new_connection(&self, bearer: Bearer) -> Connection {
        Connection { id: ConnectionId(self.0.node.mint.next(self.now())), bearer }
    }

    /// Records the connection, again if need be. False if its device has been revoked.
    pub async fn connect(&self, connection: Connection) -> Result<bool> {
        self.commit(Change { connection, open: true }).await
    }

    pub fn disconnect(&self, connection: Connection) -> Result<()> {
        self.commit_later(Change { connection, open: false })
    }

    /// Devices that were revoked and are still connected to this node.
    pub async fn revoked_here(&self) -> Result<Vec<(UserKey, DeviceId)>> {
        let (sql, node) =
            ("SELECT user_key, device_id FROM connections WHERE node = $1 AND revoked = 1", self.node());
        self.0.timers.run(move |db| db.query(sql, &args![node], |row| Ok((row.take()?, row.take()?)))).await
    }
}

/// One kind for both, so that a disconnect never overtakes its connect.
struct Change {
    connection: Connection,
    open: bool,
}

impl Job for Change {
    type Output = bool;

    const RANK: Rank = Rank::Connections;
    const BATCH: usize = 512;
    /// Every connection of a large node may end at once.
    const LIMIT: usize = 1 << 20;
    const PERSISTS: bool = true;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<bool>> {
        let (now, node) = (tx.now, tx.node.id);
        let devices: BTreeSet<_> = jobs.iter().map(|job| job.connection.bearer.device).collect();
        // This also locks the devices against being revoked before the connection is on record.
        let existing = tx.db.query_each(
            "UPDATE devices SET last_seen_at = v.now {FROM v(device, now)} WHERE id = v.device RETURNING id",
            devices.into_iter().map(|device| args![device, now]),
            |row| row.take(),
        )?;
        let existing: HashSet<DeviceId> = existing.into_iter().collect();
        let opens = |job: &Self| job.open && existing.contains(&job.connection.bearer.device);
        tx.db.execute_each(
            "INSERT INTO connections {VALUES id, node, user_key, device_id, opened_at} ON CONFLICT DO NOTHING",
            jobs.iter().filter(|job| opens(job)).map(|job| job.connection).map(|it| args![it.id, node, it.bearer.user, it.bearer.device, now]),
        )?;
        tx.db.execute_each(
            "DELETE FROM connections {USING v(gone)} WHERE id = v.gone",
            jobs.iter().filter(|job| !job.open).map(|job| args![job.connection.id]),
        )?;
        Ok(jobs.iter().map(opens).collect())
    }
}

pub(crate) fn links(tx: &mut Tx, users: BTreeSet<UserKey>) -> Result<HashMap<UserKey, Vec<Link>>> {
    let mut links: HashMap<_, Vec<_>> = HashMap::new();
    let alive_after = tx.now - LEASE;
    tx.db.query_each(
        "SELECT c.user_key, c.opened_at, (SELECT healthy_since FROM nodes n WHERE n.id = c.node AND n.seen_at > v.alive)
         FROM {v(who, alive),} connections c WHERE c.user_key = v.who",
        users.into_iter().map(|user| args![user, alive_after]),
        |row| {
            links.entry(row.take()?).or_default().push(Link { opened_at: row.take()?, healthy_since: row.maybe()? });
            Ok(())
        },
    )?;
    Ok(links)
}
