//! Telling whoever started a job or a broadcast that it has ended.

use noroshi_core::address;
use noroshi_core::id::AppId;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::job::Notice;

use crate::commit::Tx;
use crate::sql::Db;
use crate::{Result, accept, users};

pub(crate) fn check(db: &mut Db, app: AppId, whom: &str) -> Result<Checked> {
    let reachable = users::key_of(db, app, whom)?.is_some() || address::email("notify", whom).is_ok();
    Ok(reachable
        .then_some(())
        .ok_or_else(|| Invalid::new("notify", "is neither a user's id nor an email address")))
}

/// Work does not fail because nobody can be told of it.
pub(crate) fn send(tx: &mut Tx, app: AppId, whom: &str, notice: &Notice) -> Result<()> {
    let draft = notice.draft(whom, users::key_of(tx.db, app, whom)?.is_some(), tx.now);
    accept::within(tx, draft.map(|draft| (app, draft))).map(drop)
}
