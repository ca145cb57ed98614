//! Remembers each key's request and answer, in the transaction that stores the notification.

use std::collections::{BTreeMap, HashMap};

use noroshi_core::id::{AppId, NotificationId};
use noroshi_core::publish::{IDEMPOTENCY_WINDOW, Idempotency};
use noroshi_core::time::Moment;

use crate::commit::Tx;
use crate::sql::args;
use crate::{Refusal, Result};

#[derive(Default)]
pub(crate) struct Keys<'a> {
    stored: HashMap<(AppId, &'a str), (Vec<u8>, NotificationId)>,
    new: BTreeMap<(AppId, &'a str), (&'a Idempotency, NotificationId)>,
}

impl<'a> Keys<'a> {
    pub(crate) fn load(tx: &mut Tx, wanted: impl Iterator<Item = (AppId, &'a Idempotency)>) -> Result<Self> {
        let wanted: Vec<_> = wanted.map(|(app, it)| (app, it.key.as_str())).collect();
        let (mut keys, mut lapsed) = (Self::default(), Vec::new());
        let oldest = tx.now - IDEMPOTENCY_WINDOW;
        tx.db.query_each(
            "SELECT v.position, created_at, request_hash, notification_id
             FROM {v(position, app, name),} idempotency_keys WHERE app_id = v.app AND id = v.name",
            wanted.iter().enumerate().map(|(position, &(app, key))| args![position, app, key]),
            |row| {
                let key = wanted[row.take::<usize>()?];
                if row.take::<Moment>()? < oldest {
                    lapsed.push(args![key.0, key.1, oldest]);
                } else {
                    keys.stored.insert(key, (row.take()?, row.take()?));
                }
                Ok(())
            },
        )?;
        tx.db.execute_each(
            "DELETE FROM idempotency_keys {USING v(app, name, oldest)} WHERE app_id = v.app AND id = v.name AND created_at < v.oldest",
            lapsed,
        )?;
        Ok(keys)
    }

    /// The answer that this key settles, if it has been used.
    pub(crate) fn answer(
        &self,
        app: AppId,
        request: &'a Idempotency,
    ) -> Option<Result<NotificationId, Refusal>> {
        let key = (app, request.key.as_str());
        let stored = self.stored.get(&key).map(|(hash, id)| (&hash[..], *id));
        let (hash, id) =
            stored.or_else(|| self.new.get(&key).map(|(first, id)| (first.hash.as_bytes(), *id)))?;
        Some(if request.hash.matches(hash) { Ok(id) } else { Err(Refusal::KeyReused) })
    }

    pub(crate) fn remember(&mut self, app: AppId, request: &'a Idempotency, id: NotificationId) {
        self.new.insert((app, &request.key), (request, id));
    }

    /// If another node has just stored one of the keys, this conflicts, and the next try finds it.
    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        let now = tx.now;
        tx.db.execute_each(
            "INSERT INTO idempotency_keys {VALUES app_id, id, request_hash, notification_id, created_at}",
            self.new.into_iter().map(|((app, key), (request, id))| args![app, key, &request.hash, id, now]),
        )
    }
}
