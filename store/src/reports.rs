//! Acks and events from devices. For most notifications the ack is the only write after the first.

use std::collections::BTreeMap;

use noroshi_core::channel::Lane;
use noroshi_core::content::read_frame;
use noroshi_core::delivery::Status;
use noroshi_core::device::Platform;
use noroshi_core::id::{AppId, ConnectionId, NotificationId, UserKey};
use noroshi_core::parcel::{Among, Parcel};
use noroshi_core::report::{Report, ReportKind};

use crate::commit::{Job, Rank, Share, Tx};
use crate::sql::args;
use crate::{Result, Store, deliveries, recipients};

impl Store {
    /// Takes reports from one device. They are kept through a database outage.
    pub fn report_later(&self, reports: Vec<Report>) -> Result<()> {
        self.commit_later(Reports::<true>(reports))
    }

    /// Takes reports from one device, and returns once they are on disk.
    pub async fn report(&self, reports: Vec<Report>) -> Result<()> {
        self.commit(Reports::<false>(reports)).await
    }
}

struct Reports<const PERSISTS: bool>(Vec<Report>);

impl<const PERSISTS: bool> Job for Reports<PERSISTS> {
    type Output = ();

    const RANK: Rank = Rank::Reports;
    const BATCH: usize = 4096;
    const LIMIT: usize = 200_000;
    const PERSISTS: bool = PERSISTS;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<()>> {
        let (mut said, mut from_phones, now) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), tx.now);
        for report in jobs.iter().flat_map(|job| &job.0) {
            said.entry((report.notification, report.from.user)).or_default().push(report);
            from_phones.extend((!is_from_desktop(report)).then_some(report));
            answer(tx, report);
        }
        recipients::change(tx, said.keys().copied(), |key, plan, standing| {
            said[&key]
                .iter()
                .for_each(|report| standing.hear(plan, &report.kind, is_from_desktop(report), now))
        })?;
        confirm_pushes(tx, &from_phones)?;
        Ok(vec![(); jobs.len()])
    }

    fn share(&self) -> Share {
        Share { can_wait: false, app: self.0.first().map_or(AppId(0), |report| report.from.app) }
    }

    /// An event has a device waiting for its receipt.
    fn may_linger(&self) -> bool {
        PERSISTS && self.0.iter().all(|report| matches!(report.kind, ReportKind::Ack | ReportKind::IdleAck))
    }

    fn weight(&self) -> usize {
        self.0.len().max(1)
    }
}

/// A browser is a desktop while its page is connected, and a phone when a push wakes it.
fn is_from_desktop(report: &Report) -> bool {
    report.from.platform == Platform::Desktop
        || report.from.platform == Platform::Web && report.connection.is_some()
}

fn confirm_pushes(tx: &mut Tx, reports: &[&Report]) -> Result<()> {
    let (mut pushes, now) = (BTreeMap::<_, Vec<_>>::new(), tx.now);
    tx.db.query_each(
        "SELECT d.id, v.place FROM {v(place, notification, who, phone),} deliveries d
         WHERE d.notification_id = v.notification AND d.user_key = v.who AND d.device_id = v.phone AND d.attempt > 0",
        reports.iter().enumerate().map(|(place, it)| args![place, it.notification, it.from.user, it.from.device]),
        |row| { pushes.entry(row.take()?).or_default().push(&reports[row.take::<usize>()?].kind); Ok(()) },
    )?;
    deliveries::change(tx, pushes.keys().copied(), |it| {
        if matches!(it.status, Status::Queued | Status::Sent | Status::Failed | Status::Expired) {
            (it.status, it.reason) = (Status::Delivered, None);
        }
        pushes[&it.id]
            .iter()
            .filter(|kind| kind.is_read())
            .for_each(|kind| it.engagement.read(matches!(kind, ReportKind::Clicked(_)), now));
    })
}

/// Tells the device that its event is safe, and the user's other devices that it was read.
fn answer(tx: &mut Tx, report: &Report) {
    if report.kind.is_read() {
        tell_read(tx, report.notification, report.from.user, report.connection);
    }
    if let Some((connection, receipt)) = report.connection.zip(report.receipt()) {
        tx.outbox
            .parcels
            .push((Lane::Urgent, Parcel::frame(vec![report.from.user], receipt, Among::Only(connection))));
    }
}

pub(crate) fn tell_read(tx: &mut Tx, id: NotificationId, user: UserKey, reader: Option<ConnectionId>) {
    tx.outbox.parcels.push((
        Lane::Urgent,
        Parcel::frame(vec![user], read_frame(id), reader.map_or(Among::All, Among::AllBut)),
    ));
}
