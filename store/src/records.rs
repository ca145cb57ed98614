//! Reading all that is stored about some recipients.

use std::collections::BTreeMap;

use noroshi_core::progress::Turn;
use noroshi_core::status::{DeliveryRow, Gathered, Record};

use crate::Result;
use crate::recipients::{Key, read_standing, standing_columns};
use crate::sql::{Db, Json, args};

/// Recipients are read first: a leg that they show as started already has its rows.
pub(crate) fn load(db: &mut Db, keys: &[Key]) -> Result<BTreeMap<Key, Record>> {
    let records = db.query_each(
        concat!("SELECT r.notification_id, r.user_key, (SELECT id FROM users WHERE user_key = r.user_key),
                 CASE r.user_key WHEN 0 THEN (SELECT coalesce(bare_email, bare_phone) FROM notifications WHERE id = r.notification_id)
                      ELSE (SELECT coalesce(email, phone) FROM list_rows WHERE id = r.user_key) END, r.fault, ", standing_columns!(), "
         FROM {v(notification, who),} recipients r WHERE r.notification_id = v.notification AND r.user_key = v.who"),
        keys.iter().map(|&(id, user)| args![id, user]),
        |row| {
            let key: Key = (row.take()?, row.take()?);
            Ok((key, Record { notification: key.0, user: row.maybe()?, address: row.maybe()?, line: key.1.line(), fault: row.maybe()?, standing: read_standing(row)?, rows: Vec::new(), gathered: Vec::new() }))
        },
    )?;
    let mut records: BTreeMap<Key, Record> = records.into_iter().collect();
    let having = |wanted: &[Turn]| {
        Vec::from_iter(
            records
                .iter()
                .filter(|(_, it)| it.standing.progress.turns.iter().any(|turn| wanted.contains(turn)))
                .map(|(&(id, user), _)| args![id, user]),
        )
    };
    let (started, gathered) =
        (having(&[Turn::Started]), having(&[Turn::Gathered, Turn::Digested, Turn::ReadMeanwhile]));
    db.query_each(
        "SELECT notification_id, user_key, id, leg, device_id, status, reason, attempt, CASE WHEN caller IS NULL THEN due_at END, created_at, updated_at,
             calls, coalesce(receipts, '[]'), engagement
         FROM {v(notification, who),} deliveries WHERE notification_id = v.notification AND user_key = v.who",
        started,
        |row| {
            let Some(record) = records.get_mut(&(row.take()?, row.take()?)) else { return Ok(()) };
            record.rows.push(DeliveryRow {
                id: row.take()?, leg: row.take()?, device: row.maybe()?, status: row.take()?, reason: row.maybe()?, attempts: row.take()?, due_at: row.maybe()?,
                created_at: row.take()?, updated_at: row.take()?, calls: row.take::<Json<_>>()?.0, receipts: row.take::<Json<_>>()?.0,
                engagement: row.maybe()?.map(|Json(it)| it).unwrap_or_default(),
            });
            record.rows.sort_by_key(|it| it.id);
            Ok(())
        },
    )?;
    db.query_each(
        "SELECT notification_id, user_key, leg, created_at, (SELECT due_at FROM digests WHERE id = i.digest_id), sent_in
         FROM {v(notification, who),} digest_items i WHERE notification_id = v.notification AND user_key = v.who",
        gathered,
        |row| {
            let Some(record) = records.get_mut(&(row.take()?, row.take()?)) else { return Ok(()) };
            record.gathered.push(Gathered { leg: row.take()?, at: row.take()?, closes_at: row.maybe()?, sent_in: row.maybe()? });
            Ok(())
        },
    )?;
    Ok(records)
}
