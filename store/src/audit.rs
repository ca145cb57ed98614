//! What operators asked for.

use noroshi_core::operator::AuditEntry;

use crate::sql::args;
use crate::{Result, Store};

impl Store {
    /// Gives the entry's id.
    pub async fn add_to_audit(&self, entry: AuditEntry) -> Result<i64> {
        self.write(move |tx| {
            let (id, AuditEntry { at, operator, app, action, request, status, address }) = (tx.mint(), &entry);
            let sql = "INSERT INTO audit (id, at, operator, app, action, request, status, address) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
            tx.db.execute(sql, &args![id, *at, operator, app.as_ref(), action, request, *status, address]).map(|_| id)
        })
        .await
    }

    pub async fn set_audit_status(&self, id: i64, status: u32) -> Result<()> {
        self.write(move |tx| {
            tx.db.execute("UPDATE audit SET status = $2 WHERE id = $1", &args![id, status]).map(drop)
        })
        .await
    }

    /// Newest first.
    pub async fn audit(&self, before: i64, limit: usize) -> Result<Vec<(i64, AuditEntry)>> {
        let sql = "SELECT id, at, operator, app, action, request, status, address FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![before, limit], |row| {
                    Ok((
                        row.take()?,
                        AuditEntry {
                            at: row.take()?,
                            operator: row.take()?,
                            app: row.maybe()?,
                            action: row.take()?,
                            request: row.take()?,
                            status: row.maybe()?,
                            address: row.take()?,
                        },
                    ))
                })
            })
            .await
    }
}
