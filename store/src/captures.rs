//! What a server in sandbox mode would have sent.

use noroshi_core::id::{AppId, DeliveryId};
use noroshi_core::message::Capture;
use noroshi_core::time::Span;

use crate::commit::Tx;
use crate::sql::{Json, args};
use crate::{Call, Result, Store};

pub(crate) const CAPTURES_KEPT: Span = Span::days(7);

impl Store {
    /// Newest first.
    pub async fn captures(&self, app: AppId, before: DeliveryId, limit: usize) -> Result<Vec<Capture>> {
        let sql = "SELECT delivery_id, notification_id, channel, address, message, created_at FROM captures
                   WHERE app_id = $1 AND delivery_id < $2 ORDER BY delivery_id DESC LIMIT $3";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![app, before, limit], |row| {
                    Ok(Capture {
                        id: row.take()?,
                        notification: row.take()?,
                        channel: row.take()?,
                        address: row.take()?,
                        message: row.take::<Json<_>>()?.0,
                        created_at: row.take()?,
                    })
                })
            })
            .await
    }
}

pub(crate) fn add<'a>(tx: &mut Tx, captures: impl Iterator<Item = (&'a Call, &'a str)>) -> Result<()> {
    let now = tx.now;
    tx.db.execute_each(
        "INSERT INTO captures {VALUES delivery_id, app_id, notification_id, channel, address, message, created_at} ON CONFLICT DO NOTHING",
        captures.map(|(Call { ticket, message, .. }, json)| {
            args![message.id, ticket.queue.app, message.notification, ticket.queue.stream.outlet.channel(), &message.to.address, json, now]
        }),
    )
}
