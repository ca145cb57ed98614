//! Storing an import's rows, and those that were rejected.

use std::sync::Arc;

use noroshi_core::id::JobId;
use noroshi_core::import::{Chunk, Options, Rejection};
use noroshi_core::job::Headway;

use crate::sql::args;
use crate::{Result, Step, Store, Turn, feed, lists, users};

impl Store {
    pub async fn import_rows(&self, turn: &Turn, options: &Options, chunk: Arc<Chunk>) -> Result<Step> {
        let (app, id, for_list, topic) =
            (turn.app, turn.job.id, options.list.is_some(), options.topic.clone());
        self.step_job(turn, chunk.is_last, move |tx, headway| {
            let faults = if for_list {
                lists::fill::add(tx, app, id, &chunk.rows)?
            } else {
                let profiles: Vec<_> = chunk.rows.iter().map(|row| (row.profile.id.as_deref().unwrap_or_default(), &row.profile)).collect();
                let faults = users::merge_in(tx, app, &profiles)?;
                let members = profiles.iter().enumerate().filter(|(place, _)| faults.iter().all(|(faulty, _)| faulty != place));
                tx.db.execute_each(
                    "INSERT INTO topic_members (app_id, topic, user_key) SELECT app_id, v.topic, user_key FROM {v(app, id, topic),} users u
                     WHERE u.app_id = v.app AND u.id = v.id ON CONFLICT DO NOTHING",
                    members.filter_map(|(_, (id, _))| Some(args![app, *id, topic.as_ref()?])),
                )?;
                // Here, so that numbering the changes keeps up with making them.
                while feed::sequence::one(tx, app)? {}
                faults
            };
            let late: Vec<_> = faults.iter().map(|(place, fault)| chunk.reject(&chunk.rows[*place], fault)).collect();
            tx.db.execute_each(
                "INSERT INTO job_rejections {VALUES job_id, line, reason, source}",
                chunk.rejected.iter().chain(&late).map(|it| args![id, it.line, &it.reason, &it.row]),
            )?;
            let (rows, rejected) = ((chunk.rows.len() - late.len()) as u64, (chunk.rejected.len() + late.len()) as u64);
            Ok(Headway { place: chunk.next, rows: headway.rows + rows, rejected: headway.rejected + rejected, ..headway })
        })
        .await
    }

    /// By line. The caller has checked whose job it is.
    pub async fn rejections(&self, id: JobId, after: u32, limit: usize) -> Result<Vec<Rejection>> {
        let sql = "SELECT line, reason, source FROM job_rejections WHERE job_id = $1 AND line > $2 ORDER BY line LIMIT $3";
        let read = |row: &mut crate::sql::Row| {
            Ok(Rejection { line: row.take()?, reason: row.take()?, row: row.take()? })
        };
        self.0.bulk.run(move |db| db.query(sql, &args![id, after, limit], read)).await
    }
}
