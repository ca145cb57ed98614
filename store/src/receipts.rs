//! Applying providers' reports. One that comes again changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use noroshi_core::account::Account;
use noroshi_core::alert::AlertKind;
use noroshi_core::channel::{Outlet, Queue};
use noroshi_core::credential::Hash;
use noroshi_core::delivery::{Entry, Happening, Status};
use noroshi_core::id::AppId;
use noroshi_core::mail_rates::MailCounts;
use noroshi_core::receipt::{Receipt, Report};
use noroshi_core::suppression::Ban;

use crate::commit::{Job, Rank, Tx};
use crate::sql::args;
use crate::suppressions::{self, EVERY_APP, NewBan};
use crate::{Result, Store, alerts, deliveries, mail_counts, recipients};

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
    let mut by_delivery = BTreeMap::<_, Vec<_>>::new();
    receipts.iter().for_each(|&(account, receipt)| {
        by_delivery.entry(receipt.delivery).or_default().push((account, receipt))
    });
    let (mut new, mut routes, now) = (Vec::new(), BTreeMap::<_, bool>::new(), tx.now);
    deliveries::change(tx, by_delivery.keys().copied(), |it| {
        for &(account, receipt) in
            by_delivery[&it.id].iter().filter(|(account, _)| account.serves(&it.app_name))
        {
            let Some(state) = receipt.apply(&mut it.receipts, (it.status, it.reason)) else { continue };
            if state.0 != it.status && it.queue.stream.outlet == Outlet::Sms {
                *routes.entry(it.recipient).or_default() |= state.0 == Status::Delivered;
            }
            (it.status, it.reason) = state;
            if receipt.entry.event == Happening::Unsubscribed {
                it.engagement.unsubscribed_at.get_or_insert(now);
            }
            new.push((it.queue, account, receipt));
        }
    })?;
    // A text that arrived stops the later steps, and one that failed brings them forward.
    recipients::change(tx, routes.keys().copied(), |key, _, standing| {
        let progress = &mut standing.progress;
        progress.evidence.confirmed_at = progress.evidence.confirmed_at.or(routes[&key].then_some(now));
        progress.wake(now);
    })?;
    let (mut bans, mut mails) = (Vec::new(), Vec::new());
    for (Queue { app, stream }, account, receipt @ Receipt { entry: Entry { event, detail, .. }, .. }) in new
    {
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
    suppressions::add(tx, bans)?;
    mail_counts::add(tx, mails)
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
