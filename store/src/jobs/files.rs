//! Jobs' files, a part at a time.

use noroshi_core::id::{AppId, JobId};
use noroshi_core::job::Headway;

use super::{Step, Turn, UPLOAD_SILENCE};
use crate::commit::Tx;
use crate::sql::{Db, args};
use crate::{Result, Store};

impl Store {
    pub async fn upload_part(&self, app: AppId, id: JobId, text: String) -> Result<()> {
        self.write_for(app, move |tx| {
            let sql = "UPDATE jobs SET bytes = bytes + $2, clear_at = $4 WHERE id = $1 AND status = 'uploading' AND clear_at > $3 RETURNING bytes";
            let end = tx.db.first(sql, &args![id, text.len(), tx.now, tx.now + UPLOAD_SILENCE], |row| row.take())?;
            end.map_or(Ok(()), |end| add(tx, id, end, &text))
        })
        .await
    }

    /// Adds `rows` rows to an export, which goes on from `cursor` if there is one.
    pub async fn export_part(
        &self,
        turn: &Turn,
        text: String,
        rows: usize,
        cursor: Option<String>,
    ) -> Result<Step> {
        let id = turn.job.id;
        self.step_job(turn, cursor.is_none(), move |tx, mut headway| {
            headway.place.byte += text.len();
            add(tx, id, headway.place.byte, &text)?;
            Ok(Headway {
                rows: headway.rows + rows as u64,
                cursor: cursor.clone().unwrap_or_default(),
                ..headway
            })
        })
        .await
    }

    /// At least `least` bytes from there on, or all that are left.
    pub async fn read_file(&self, id: JobId, from: usize, least: usize) -> Result<String> {
        let read = move |db: &mut Db| {
            let mut text = String::new();
            while text.len() < least {
                let (sql, at) = (
                    "SELECT ends_at, part FROM job_files WHERE job_id = $1 AND ends_at > $2 ORDER BY ends_at LIMIT 1",
                    from + text.len(),
                );
                let Some((end, part)) =
                    db.first(sql, &args![id, at], |row| Ok((row.take::<usize>()?, row.take::<String>()?)))?
                else {
                    break;
                };
                // There is a gap only in a file that is being cleared away.
                let Some(rest) = part.len().checked_sub(end - at).and_then(|start| part.get(start..)) else {
                    break;
                };
                text += rest;
            }
            Ok(text)
        };
        self.0.bulk.run(read).await
    }
}

fn add(tx: &mut Tx, id: JobId, end: usize, text: &str) -> Result<()> {
    tx.db.execute_each(
        "INSERT INTO job_files {VALUES job_id, ends_at, part}",
        (!text.is_empty()).then(|| args![id, end, text]),
    )
}
