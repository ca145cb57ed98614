//! Applying providers' reports. One that comes again changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use noroshi_core::account::Account;
use noroshi_core::alert::AlertKind;
use noroshi_core::channel::{Outlet, Queue};
use noroshi_core::credential::Hash;
use noroshi_core::delivery::{Entry, Happening, Reason, Status};
use noroshi_core::id::{AppId, DeliveryId, NotificationId, UserKey};
use noroshi_core::mail_rates::MailCounts;
use noroshi_core::receipt::{Receipt, Report};
use noroshi_core::suppression::Ban;
use noroshi_core::to_json;

use crate::commit::{Job, Rank, Tx};
use crate::sql::{Json, args};
use crate::suppressions::{self, EVERY_APP, NewBan};
use crate::{Result, Store, alerts, mail_counts};

impl Store {
    /// Reports about apps that the provider does not serve are ignored.
    pub async fn take_reports(&self, account: Arc<Account>, reports: Vec<Report>) -> Result<()> {
        self.commit(Reports { account, reports }).await
    }
}

struct Reports {
    account: Arc<Account>,
    reports: Vec<Report>,
}

struct Target {
    notification: NotificationId,
    user: UserKey,
    queue: Queue,
    app_name: String,
    state: (Status, Option<Reason>),
    receipts: Vec<Entry>,
    touched: bool,
}

impl Job for Reports {
    type Output = ();
    const RANK: Rank = Rank::Results;
    const BATCH: usize = 1024;
    const LIMIT: usize = 50_000;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<()>> {
        let mut receipts = Vec::new();
        for (account, report) in
            jobs.iter().flat_map(|job| job.reports.iter().map(|report| (&*job.account, report)))
        {
            match report {
                Report::Receipt(receipt) => receipts.push((account, receipt)),
                Report::Keyword { reference, phone, stop } => {
                    on_keyword(tx, account, reference, phone, *stop)?
                }
            }
        }
        on_receipts(tx, &receipts)?;
        Ok(vec![(); jobs.len()])
    }

    fn weight(&self) -> usize {
        self.reports.len().max(1)
    }
}

fn on_receipts(tx: &mut Tx, receipts: &[(&Account, &Receipt)]) -> Result<()> {
    let mut targets = targets(tx, receipts.iter().map(|(_, receipt)| receipt.delivery).collect())?;
    let (mut bans, mut mails, mut routes) = (Vec::new(), Vec::new(), BTreeMap::<_, bool>::new());
    for &(account, receipt) in receipts {
        let Some(target) = targets.get_mut(&receipt.delivery).filter(|it| account.serves(&it.app_name))
        else {
            continue;
        };
        let Some(state) = receipt.apply(&mut target.receipts, target.state) else { continue };
        let (Queue { app, stream }, Entry { event, detail, .. }) = (target.queue, &receipt.entry);
        if state != target.state && stream.outlet == Outlet::Sms {
            *routes.entry((target.notification, target.user)).or_default() |= state.0 == Status::Delivered;
        }
        (target.state, target.touched) = (state, true);
        if receipt.our_fault {
            alerts::raise(
                tx,
                [(AlertKind::BadCredentials, &*account.name, 1, detail.as_deref().unwrap_or_default())],
            )?;
        }
        let Some(address) = &receipt.address else { continue };
        bans.extend(receipt.ban.map(|reason| NewBan {
            app,
            address,
            reason,
            provider: Some(&account.name),
            detail: detail.as_deref(),
        }));
        if stream.outlet == Outlet::Email {
            let one_if = |wanted| (*event == wanted).into();
            mails.push((
                app,
                &**address,
                MailCounts {
                    messages: 0,
                    bounced: one_if(Happening::Failed),
                    complained: one_if(Happening::Complained),
                    deferred: one_if(Happening::Deferred),
                },
            ));
        }
    }

    let now = tx.now;
    let changed: Vec<_> = targets
        .iter()
        .filter(|(_, it)| it.touched)
        .map(|(&id, it)| (id, it.state, to_json(&it.receipts)))
        .collect();
    tx.db.execute_each(
        "UPDATE deliveries AS d SET receipts = v.receipts, status = v.status, reason = v.reason,
           due_at = CASE WHEN v.status = 'queued' THEN d.due_at END, caller = CASE WHEN v.status = 'queued' THEN d.caller END,
           updated_at = CASE WHEN v.status = d.status THEN d.updated_at ELSE v.now END
         {FROM v(delivery, receipts, status, reason, now)} WHERE d.id = v.delivery",
        changed.iter().map(|(id, (status, reason), receipts)| args![*id, receipts, *status, *reason, now]),
    )?;
    // A text that arrived stops the later steps, and one that failed brings them forward.
    tx.db.execute_each(
        "UPDATE recipients AS r SET confirmed_at = coalesce(r.confirmed_at, v.confirmed), due_at = CASE WHEN r.due_at IS NOT NULL THEN v.now END
         {FROM v(notification, who, confirmed, now)} WHERE r.notification_id = v.notification AND r.user_key = v.who",
        routes.into_iter().map(|((id, user), confirmed)| args![id, user, confirmed.then_some(now), now]),
    )?;
    suppressions::add(tx, bans)?;
    mail_counts::add(tx, mails)
}

fn targets(tx: &mut Tx, ids: BTreeSet<DeliveryId>) -> Result<BTreeMap<DeliveryId, Target>> {
    let found = tx.db.query_each(
        "SELECT d.id, d.notification_id, d.user_key, d.queue, (SELECT name FROM apps WHERE id = d.queue / 1000),
                d.status, d.reason, coalesce(d.receipts, '[]')
         FROM {v(delivery),} deliveries d
         JOIN recipients r ON r.notification_id = d.notification_id AND r.user_key = d.user_key
         WHERE d.id = v.delivery AND d.attempt > 0 {FOR UPDATE OF r, d}",
        ids.into_iter().map(|id| args![id]),
        |row| {
            let id = row.take()?;
            let target = Target {
                notification: row.take()?,
                user: row.take()?,
                queue: row.take()?,
                app_name: row.take()?,
                state: (row.take()?, row.maybe()?),
                receipts: row.take::<Json<_>>()?.0,
                touched: false,
            };
            Ok((id, target))
        },
    )?;
    Ok(found.into_iter().collect())
}

fn on_keyword(tx: &mut Tx, account: &Account, reference: &str, phone: &str, stop: bool) -> Result<()> {
    // An old START that is sent again must not undo a later STOP, nor the other way round.
    let is_new = "INSERT INTO idempotency_keys (app_id, id, request_hash, notification_id, created_at)
                  VALUES (0, $1, $2, 0, $3) ON CONFLICT DO NOTHING";
    if !reference.is_empty()
        && tx.db.execute(is_new, &args![reference, &Hash::of(phone.as_bytes()), tx.now])? == 0
    {
        return Ok(());
    }
    let sql = "SELECT id FROM {v(wanted),} apps WHERE name = v.wanted";
    let apps: Option<Vec<AppId>> = account
        .apps
        .as_ref()
        .map(|names| tx.db.query_each(sql, names.iter().map(|name| args![name]), |row| row.take()))
        .transpose()?;
    if !stop {
        return suppressions::lift_stop(tx, apps.as_deref(), phone);
    }
    let ban =
        |app| NewBan { app, address: phone, reason: Ban::Stop, provider: Some(&account.name), detail: None };
    suppressions::add(tx, apps.unwrap_or(vec![EVERY_APP]).into_iter().map(ban))
}
