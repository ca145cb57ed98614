//! How much work waits, and the limit on that.

use std::collections::{HashMap, HashSet};

use noroshi_core::channel::{Outlet, Stream};
use noroshi_core::time::Moment;

use crate::sql::args;
use crate::{Result, Store, timer};

/// Per queue, so that a scrape stays cheap.
const COUNTED: usize = 1_000_000;

impl Store {
    /// For each stream that has any, how many rows are due and since when the first is.
    pub async fn backlog(&self) -> Result<HashMap<Stream, (usize, Moment)>> {
        macro_rules! count_due {
            ($table:literal) => {
                concat!(
                    "SELECT count(*) FROM (SELECT 1 FROM ",
                    $table,
                    " WHERE queue = $1 AND due_at <= $2 LIMIT $3) AS due"
                )
            };
        }
        let (queues, now) = (self.queues().await?, self.now());
        self.0
            .bulk
            .run(move |db| {
                let mut all = HashMap::new();
                for &(queue, first) in queues.iter().filter(|&&(_, first)| first <= now) {
                    let sql = if queue.stream.outlet == Outlet::Desktop {
                        count_due!("recipients")
                    } else {
                        count_due!("deliveries")
                    };
                    let (rows, oldest) = all.entry(queue.stream).or_insert((0, first));
                    (*rows, *oldest) =
                        (*rows + db.scalar::<usize>(sql, &args![queue, now, COUNTED])?, first.min(*oldest));
                }
                Ok(all)
            })
            .await
    }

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
