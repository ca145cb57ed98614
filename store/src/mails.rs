//! The mails that the SMTP relay took.

use crate::accept::Admitted;
use crate::commit::Tx;
use crate::sql::args;
use crate::{Result, Store};

const STEP: usize = 1000;
const STEP_BYTES: usize = 32 << 20;

impl Store {
    pub fn new_mail_id(&self) -> i64 {
        self.0.node.mint.next(self.now())
    }

    pub async fn relayed_mail(&self, id: i64) -> Result<Option<Vec<u8>>> {
        self.0
            .queries
            .run(move |db| db.first("SELECT bytes FROM mails WHERE id = $1", &args![id], |row| row.take()))
            .await
    }
}

pub(crate) fn insert(tx: &mut Tx, admitted: &[Admitted]) -> Result<()> {
    let mut mails: Vec<_> =
        admitted.iter().rev().filter_map(|it| Some((it.draft.original.as_ref()?, it))).collect();
    mails.dedup_by_key(|(mail, _)| mail.id);
    tx.db.execute_each(
        "INSERT INTO mails {VALUES id, last_notification, expires_at, size, bytes}",
        mails
            .iter()
            .rev()
            .map(|(mail, last)| args![mail.id, last.id, last.plan.expires, mail.bytes.len(), &mail.bytes]),
    )
}

/// A dead letter can be replayed until it expires or leaves the log. Says whether there may be more.
pub(crate) fn drop_unneeded(tx: &mut Tx) -> Result<bool> {
    let sql = "SELECT id, size FROM (SELECT id, last_notification, expires_at, size FROM mails ORDER BY id LIMIT $2) m
               WHERE expires_at < $1 OR NOT EXISTS (SELECT 1 FROM notifications n WHERE n.id BETWEEN m.id AND m.last_notification)";
    let found =
        tx.db.query(sql, &args![tx.now, STEP], |row| Ok((row.take::<i64>()?, row.take::<usize>()?)))?;
    let mut bytes = 0;
    let step = found.iter().take_while(|(_, size)| {
        bytes += size;
        bytes - size < STEP_BYTES
    });
    tx.db.execute_each(
        "DELETE FROM mails {USING v(gone)} WHERE id = v.gone",
        step.map(|&(id, _)| args![id]),
    )?;
    Ok(!found.is_empty())
}
