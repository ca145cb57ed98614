//! A broadcast's counts. They are kept as it goes, since it has too many recipients to count on request.

use std::collections::BTreeMap;

use noroshi_core::delivery::Status;
use noroshi_core::id::NotificationId;
use noroshi_core::status::Counts;

use crate::Result;
use crate::commit::Tx;
use crate::recipients::Key;
use crate::sql::{Db, args};

/// After those for the statuses.
const PEOPLE: [&str; 3] = ["recipients", "opened", "clicked"];
const RECIPIENTS: usize = Status::ALL.len();

/// What a transaction adds.
#[derive(Default)]
pub(crate) struct Counted {
    sums: BTreeMap<NotificationId, [i64; RECIPIENTS + PEOPLE.len()]>,
    /// 1 for having opened it, and 2 for having clicked as well.
    engaged: BTreeMap<Key, usize>,
}

impl Counted {
    pub(crate) fn delivery(&mut self, id: NotificationId, from: Option<Status>, to: Option<Status>) {
        let sums = self.sums.entry(id).or_default();
        from.into_iter().for_each(|status| sums[status as usize] -= 1);
        to.into_iter().for_each(|status| sums[status as usize] += 1);
    }

    pub(crate) fn recipient(&mut self, key: Key, is_new: bool, opened: bool, clicked: bool) {
        self.sums.entry(key.0).or_default()[RECIPIENTS] += i64::from(is_new);
        if opened || clicked {
            let level = self.engaged.entry(key).or_default();
            *level = (*level).max(1 + usize::from(clicked));
        }
    }

    pub(crate) fn save(mut self, tx: &mut Tx) -> Result<()> {
        // A person counts once, on however many channels they open it.
        for level in [1, 2] {
            tx.db.query_each(
                "UPDATE recipients SET counted = v.level {FROM v(notification, who, level)}
                 WHERE notification_id = v.notification AND user_key = v.who AND coalesce(counted, 0) < v.level RETURNING notification_id",
                self.engaged.iter().filter(|&(_, &reached)| reached >= level).map(|(&(id, user), _)| args![id, user, level]),
                |row| row.take().map(|id| self.sums.entry(id).or_default()[RECIPIENTS + level] += 1),
            )?;
        }
        let (names, shard) = (Status::ALL.iter().map(|status| status.as_str()).chain(PEOPLE), tx.shard());
        let rows = self
            .sums
            .iter()
            .flat_map(|(&id, sums)| names.clone().zip(sums).map(move |(name, &amount)| (id, name, amount)));
        tx.db.execute_each(
            "INSERT INTO broadcast_counts AS c {VALUES notification_id, name, shard, amount}
             ON CONFLICT (notification_id, name, shard) DO UPDATE SET amount = c.amount + excluded.amount",
            rows.filter(|&(.., amount)| amount != 0).map(|(id, name, amount)| args![id, name, shard, amount]),
        )
    }
}

pub(crate) fn load(db: &mut Db, id: NotificationId) -> Result<Counts> {
    let mut counts = Counts::default();
    let sql = "SELECT name, CAST(sum(amount) AS BIGINT) FROM broadcast_counts WHERE notification_id = $1 GROUP BY name";
    db.query(sql, &args![id], |row| {
        let (name, amount): (String, usize) = (row.take()?, row.take()?);
        *match &*name {
            "recipients" => &mut counts.recipients,
            "opened" => &mut counts.opened,
            "clicked" => &mut counts.clicked,
            status => counts.deliveries.entry(status.parse().map_err(crate::Error::unreadable)?).or_default(),
        } = amount as u64;
        Ok(())
    })?;
    Ok(counts)
}
