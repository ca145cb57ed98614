//! What a publish would do: it is really accepted, looked at, and rolled back.

use noroshi_core::id::AppId;
use noroshi_core::parcel::Outbox;
use noroshi_core::publish::Draft;

use crate::claim::candidates;
use crate::commit::Tx;
use crate::{Error, NotificationStatus, Refusal, Result, Store, accept, broadcasts, journal, log, status};

impl Store {
    /// For a broadcast, it covers the first recipients only.
    pub async fn dry_run(
        &self,
        app: AppId,
        draft: Draft,
        limit: usize,
    ) -> Result<Result<NotificationStatus, Refusal>> {
        self.write(move |tx| {
            tx.db.script("SAVEPOINT dry_run")?;
            let mut trial = Tx {
                db: tx.db,
                now: tx.now.max(draft.created_at),
                node: tx.node,
                outbox: &mut Outbox::default(),
                journal: Default::default(),
            };
            let result = rehearse(&mut trial, app, Draft { idempotency: None, ..draft.clone() }, limit)?;
            tx.db.script("ROLLBACK TO dry_run; RELEASE dry_run")?;
            Ok(result)
        })
        .await
    }
}

fn rehearse(
    tx: &mut Tx,
    app: AppId,
    draft: Draft,
    limit: usize,
) -> Result<Result<NotificationStatus, Refusal>> {
    let id = match accept::within(tx, [(app, draft)])?.remove(0) {
        Ok(id) => id,
        Err(refusal) => return Ok(Err(refusal)),
    };
    broadcasts::expand::rehearse(tx, app, id)?;
    let tickets = std::mem::take(&mut tx.outbox.tickets);
    let objections = candidates(tx, &tickets)?.into_iter().filter_map(|it| {
        Some(crate::CallResult::without_call(it.call, noroshi_core::attempt::Next::Stop(it.objection?)))
    });
    crate::commit::Job::run(tx, &Vec::from_iter(objections))?;
    journal::save(tx)?;
    let notification =
        log::notification(tx.db, app, id)?.ok_or_else(|| Error::unreadable("a dry run left no row"))?;
    status::status(tx.db, notification, limit).map(Ok)
}
