//! Jobs with their files, and lists that nothing needs any more.

use noroshi_core::id::{JobId, ListId};
use noroshi_core::time::Moment;

use super::delete_some;
use crate::Result;
use crate::commit::Tx;
use crate::sql::args;

/// Says whether there may be more.
pub(super) fn step(tx: &mut Tx, ended_before: Moment) -> Result<bool> {
    Ok(uploads(tx)? || old_jobs(tx, ended_before)? || lists(tx)?)
}

fn parts(tx: &mut Tx, job: JobId) -> Result<bool> {
    delete_some!(16: tx, "job_files", "id", "job_id = $1", job)
}

fn uploads(tx: &mut Tx) -> Result<bool> {
    let sql = "SELECT id, (SELECT id FROM lists WHERE job_id = jobs.id) FROM jobs WHERE clear_at <= $1 ORDER BY clear_at LIMIT 1 {FOR UPDATE SKIP LOCKED}";
    let Some((job, list)) =
        tx.db.first(sql, &args![tx.now], |row| Ok((row.take::<JobId>()?, row.maybe::<ListId>()?)))?
    else {
        return Ok(false);
    };
    if !parts(tx, job)? && !delete_some!(5000: tx, "list_people", "list_id, person", "list_id = $1", list)? {
        tx.db.execute("UPDATE jobs SET clear_at = NULL WHERE id = $1", &args![job])?;
        tx.db.execute("DELETE FROM jobs WHERE id = $1 AND status = 'uploading'", &args![job])?;
    }
    Ok(true)
}

/// A broadcast that is scheduled far ahead may still have to learn that its list's import failed.
fn old_jobs(tx: &mut Tx, before: Moment) -> Result<bool> {
    let sql = "SELECT id FROM jobs j WHERE ended_at < $1 AND clear_at IS NULL AND NOT EXISTS (
                   SELECT 1 FROM lists l JOIN broadcasts b ON b.list_id = l.id WHERE l.job_id = j.id AND b.after_job = j.id AND b.ended_at IS NULL)
               ORDER BY ended_at LIMIT 1 {FOR UPDATE SKIP LOCKED}";
    let Some(job) = tx.db.first(sql, &args![before], |row| row.take::<JobId>())? else { return Ok(false) };
    if !parts(tx, job)? && !delete_some!(tx, "job_rejections", "job_id, line", "job_id = $1", job)? {
        tx.db.execute("DELETE FROM jobs WHERE id = $1", &args![job])?;
    }
    Ok(true)
}

/// One that was replaced stays for as long as the log names its rows. One that was deleted stays
/// only for what is still to be sent.
fn lists(tx: &mut Tx) -> Result<bool> {
    let sql = "SELECT id FROM lists l WHERE state IN ('replaced', 'deleted')
               AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = l.job_id AND (place IS NOT NULL OR clear_at IS NOT NULL))
               AND NOT EXISTS (SELECT 1 FROM broadcasts b WHERE b.list_id = l.id AND (l.state = 'replaced' OR b.ended_at IS NULL
                   OR (SELECT sum(amount) FROM broadcast_counts c WHERE c.notification_id = b.notification_id AND c.name IN ('scheduled', 'queued')) > 0))
               ORDER BY id LIMIT 1 {FOR UPDATE SKIP LOCKED}";
    let Some(list) = tx.db.first(sql, &[], |row| row.take::<ListId>())? else { return Ok(false) };
    if !delete_some!(5000: tx, "list_rows", "id", "id > $1 AND id < $2", list.bounds().0, list.bounds().1)? {
        tx.db.execute("DELETE FROM lists WHERE id = $1", &args![list])?;
    }
    Ok(true)
}
