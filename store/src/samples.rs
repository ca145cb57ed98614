//! The nodes' notes on themselves.

use noroshi_core::outage::LEASE;
use noroshi_core::time::{Moment, Span};
use noroshi_core::to_json;
use noroshi_core::vitals::{HISTORY, MINUTE, Noted, Sample, Vitals};

use crate::sql::{Json, args};
use crate::{Result, Store};

/// Longer than is shown, so that the first minute has counts to start from.
pub(crate) const SAMPLES_KEPT: Span = Span(HISTORY.0 + 10 * MINUTE.0);

impl Store {
    pub async fn note_sample(&self, minute: Moment, sample: &Sample) -> Result<()> {
        let sample = to_json(sample);
        const SQL: &str = "INSERT INTO samples (minute, node, sample) VALUES ($1, $2, $3) ON CONFLICT (minute, node) DO UPDATE SET sample = $3";
        self.write(move |tx| tx.db.execute(SQL, &args![minute, tx.node.id, &sample]).map(drop)).await
    }

    pub async fn vitals(&self) -> Result<Vitals> {
        let now = self.now();
        let sql = "SELECT minute, node, EXISTS (SELECT 1 FROM nodes WHERE id = node AND seen_at > $2), sample
                   FROM samples WHERE minute >= $1 ORDER BY minute";
        self.0
            .queries
            .run(move |db| {
                let notes = db.query(sql, &args![now - SAMPLES_KEPT, now - LEASE], |row| {
                    Ok(Noted {
                        minute: row.take()?,
                        node: row.take()?,
                        is_running: row.take()?,
                        sample: row.take::<Json<_>>()?.0,
                    })
                })?;
                Ok(Vitals::new(&notes, now - HISTORY))
            })
            .await
    }
}
