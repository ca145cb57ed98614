//! What users have had of their frequency caps. The rows are locked, so nodes share each cap exactly.

use std::collections::{BTreeMap, BTreeSet};

use noroshi_core::cap::Usage;
use noroshi_core::id::UserKey;
use noroshi_core::to_json;

use crate::Result;
use crate::commit::Tx;
use crate::sql::{Json, args};

/// Each with whether it has a row.
pub(crate) struct Usages(BTreeMap<UserKey, (Usage, bool)>);

impl Usages {
    pub(crate) fn lock(tx: &mut Tx, users: BTreeSet<UserKey>) -> Result<Self> {
        let mut all: BTreeMap<_, _> = users.iter().map(|&user| (user, Default::default())).collect();
        let sql = "SELECT user_key, counters FROM {v(who),} cap_usage WHERE user_key = v.who {FOR UPDATE OF cap_usage}";
        all.extend(tx.db.query_each(sql, users.into_iter().map(|user| args![user]), |row| {
            Ok((row.take()?, (row.take::<Json<_>>()?.0, true)))
        })?);
        Ok(Self(all))
    }

    pub(crate) fn of(&mut self, user: UserKey) -> Option<&mut Usage> {
        self.0.get_mut(&user).map(|(usage, _)| usage)
    }

    /// If another node has just made one of the rows, this conflicts, and the next try finds it.
    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        let rows: Vec<_> =
            self.0.into_iter().map(|(user, (usage, stored))| (user, to_json(&usage), stored)).collect();
        let those = |wanted| {
            rows.iter()
                .filter(move |(.., stored)| *stored == wanted)
                .map(|(user, json, _)| args![*user, json])
        };
        tx.db.execute_each("INSERT INTO cap_usage {VALUES user_key, counters}", those(false))?;
        tx.db.execute_each(
            "UPDATE cap_usage SET counters = v.latest {FROM v(who, latest)} WHERE user_key = v.who",
            those(true),
        )
    }
}
