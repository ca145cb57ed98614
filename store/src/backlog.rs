//! The limit on work that waits for providers.

use std::collections::HashSet;

use crate::sql::args;
use crate::{Result, Store, timer};

impl Store {
    /// Counts each queue, and from now on refuses publishes that need one which holds `limit`.
    pub async fn enforce_backlog(&self, limit: usize) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM deliveries WHERE queue = $1 AND due_at IS NOT NULL ORDER BY due_at LIMIT 1 OFFSET $2)";
        let full = self.0.queries.run(move |db| {
            let mut full = HashSet::new();
            for (queue, _) in timer::delivery_queues(db)? {
                full.extend(db.scalar::<bool>(sql, &args![queue, limit.saturating_sub(1)])?.then_some(queue));
            }
            Ok(full)
        });
        let full = full.await?;
        *self.0.node.full_queues.write() = full;
        Ok(())
    }
}
