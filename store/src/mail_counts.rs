//! Daily counts of mail by recipient domain.

use std::collections::{BTreeMap, BTreeSet};

use noroshi_core::address;
use noroshi_core::id::AppId;
use noroshi_core::mail_rates::{MailCounts, day};

use crate::commit::Tx;
use crate::sql::{Row, args};
use crate::{Result, Store};

macro_rules! select_sums {
    ($rest:literal) => {
        concat!(
            "SELECT domain, CAST(sum(messages) AS BIGINT), CAST(sum(bounced) AS BIGINT),
                    CAST(sum(complained) AS BIGINT), CAST(sum(deferred) AS BIGINT) FROM mail_counts ",
            $rest
        )
    };
}

impl Store {
    /// By domain, over the last `days`, today included.
    pub async fn mail_counts(
        &self,
        app: AppId,
        days: i64,
        after: String,
        limit: usize,
    ) -> Result<Vec<(String, MailCounts)>> {
        let sql = select_sums!(
            "WHERE app_id = $1 AND domain > $2 AND day + 0 > $3 GROUP BY domain ORDER BY domain LIMIT $4"
        );
        let before = day(self.now()) - days;
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, before, limit], read)).await
    }

    /// Today's and yesterday's counts where mail has bounced or drawn a complaint since any node last asked.
    pub async fn worsened_domains(&self) -> Result<Vec<(AppId, String, MailCounts)>> {
        self.write(|tx| {
            let sql = "UPDATE mail_counts SET worsened = 0 WHERE (app_id, domain, day, shard) IN (
                         SELECT app_id, domain, day, shard FROM mail_counts WHERE worsened = 1 LIMIT 200 {FOR UPDATE SKIP LOCKED})
                       RETURNING app_id, domain";
            let domains: Vec<(AppId, String)> = tx.db.query(sql, &[], |row| Ok((row.take()?, row.take()?)))?;
            let mut all = Vec::new();
            for (app, domain) in BTreeSet::from_iter(domains) {
                let sql = select_sums!("WHERE app_id = $1 AND domain = $2 AND day >= $3 GROUP BY domain");
                let counts = tx.db.first(sql, &args![app, &domain, day(tx.now) - 1], read)?;
                all.extend(counts.map(|(domain, counts)| (app, domain, counts)));
            }
            Ok(all)
        })
        .await
    }
}

pub(crate) fn add<'a>(
    tx: &mut Tx,
    mails: impl IntoIterator<Item = (AppId, &'a str, MailCounts)>,
) -> Result<()> {
    let mut sums: BTreeMap<_, MailCounts> = BTreeMap::new();
    for (app, email, counts) in mails.into_iter().filter(|(.., counts)| *counts != MailCounts::default()) {
        let sum = sums.entry((app, address::domain(email))).or_default();
        sum.messages += counts.messages;
        sum.bounced += counts.bounced;
        sum.complained += counts.complained;
        sum.deferred += counts.deferred;
    }
    let (day, shard) = (day(tx.now), tx.shard());
    tx.db.execute_each(
        "INSERT INTO mail_counts {VALUES app_id, domain, day, shard, messages, bounced, complained, deferred, worsened}
         ON CONFLICT (app_id, domain, day, shard) DO UPDATE SET
           messages = mail_counts.messages + excluded.messages, bounced = mail_counts.bounced + excluded.bounced,
           complained = mail_counts.complained + excluded.complained, deferred = mail_counts.deferred + excluded.deferred,
           worsened = mail_counts.worsened | excluded.worsened",
        sums.into_iter().map(|((app, domain), it)| args![app, domain, day, shard, it.messages, it.bounced, it.complained, it.deferred, it.bounced + it.complained > 0]),
    )
}

fn read(row: &mut Row) -> Result<(String, MailCounts)> {
    Ok((
        row.take()?,
        MailCounts {
            messages: row.take()?,
            bounced: row.take()?,
            complained: row.take()?,
            deferred: row.take()?,
        },
    ))
}
