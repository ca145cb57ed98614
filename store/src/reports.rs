//! Acks and events from devices. For most notifications the ack is the only write after the first.

use std::collections::BTreeMap;

use noroshi_core::channel::Lane;
use noroshi_core::content::read_frame;
use noroshi_core::device::Platform;
use noroshi_core::id::{AppId, DeviceId};
use noroshi_core::parcel::{Among, Parcel};
use noroshi_core::report::{Report, ReportKind};

use crate::commit::{Job, Rank, Share, Tx};
use crate::sql::args;
use crate::{Result, Store};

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

/// All that was said about one recipient's notification.
#[derive(Default)]
struct Said<'a> {
    on_desktop: bool,
    confirmed: bool,
    read: bool,
    clicked: bool,
    dismissed: bool,
    action: Option<&'a str>,
    phones: Vec<DeviceId>,
}

impl<const PERSISTS: bool> Job for Reports<PERSISTS> {
    type Output = ();

    const RANK: Rank = Rank::Reports;
    const BATCH: usize = 4096;
    const LIMIT: usize = 200_000;
    const PERSISTS: bool = PERSISTS;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<()>> {
        let mut all: BTreeMap<_, Said> = BTreeMap::new();
        for report in jobs.iter().flat_map(|job| &job.0) {
            all.entry((report.notification, report.from.user)).or_default().add(report);
            answer(tx, report);
        }
        let now = tx.now;
        let when = |happened: bool| happened.then_some(now);
        tx.db.execute_each(
            "UPDATE recipients AS r SET
                 acked_at = coalesce(r.acked_at, CASE WHEN r.inbox <> 0 THEN v.acked END),
                 confirmed_at = coalesce(r.confirmed_at, v.confirmed), read_at = coalesce(r.read_at, v.read),
                 clicked_at = coalesce(r.clicked_at, v.clicked), dismissed_at = coalesce(r.dismissed_at, v.dismissed),
                 action = coalesce(r.action, v.action),
                 inbox = CASE WHEN r.inbox <> 0 AND v.read IS NOT NULL THEN 3 WHEN r.inbox = 1 THEN 2 ELSE r.inbox END,
                 due_at = CASE WHEN v.confirmed IS NULL OR r.outlives_ack = 1 THEN r.due_at END
             {FROM v(notification, who, acked, confirmed, read, clicked, dismissed, action)}
             WHERE r.notification_id = v.notification AND r.user_key = v.who AND r.turns <> ''
                 AND (r.acked_at IS NULL OR r.confirmed_at IS NULL OR coalesce(v.read, v.dismissed) IS NOT NULL)",
            all.iter().map(|(&(id, user), it)| {
                args![id, user, when(it.on_desktop), when(it.confirmed), when(it.read), when(it.clicked), when(it.dismissed), it.action]
            }),
        )?;
        tx.db.execute_each(
            "UPDATE deliveries AS d SET status = 'delivered', reason = NULL, due_at = NULL, caller = NULL, updated_at = v.now
             {FROM v(notification, who, phone, now)}
             WHERE d.notification_id = v.notification AND d.user_key = v.who AND d.device_id = v.phone
                 AND d.status IN ('queued', 'sent', 'failed', 'expired') AND d.attempt > 0",
            all.iter().flat_map(|(&(id, user), it)| it.phones.iter().map(move |&phone| args![id, user, phone, now])),
        )?;
        Ok(vec![(); jobs.len()])
    }

    fn share(&self) -> Share {
        Share { can_wait: false, app: self.0.first().map_or(AppId(0), |report| report.from.app) }
    }

    fn weight(&self) -> usize {
        self.0.len().max(1)
    }
}

impl<'a> Said<'a> {
    fn add(&mut self, report: &'a Report) {
        // A browser is a desktop while its page is connected, and a phone when a push wakes it.
        let platform = report.from.platform;
        if platform == Platform::Desktop || platform == Platform::Web && report.connection.is_some() {
            self.on_desktop = true;
        } else if !self.phones.contains(&report.from.device) {
            self.phones.push(report.from.device);
        }
        self.confirmed |= report.kind != ReportKind::IdleAck;
        self.read |= report.kind.is_read();
        self.dismissed |= report.kind == ReportKind::Dismissed;
        if let ReportKind::Clicked(action) = &report.kind {
            self.clicked = true;
            self.action = self.action.or(action.as_deref());
        }
    }
}

/// Tells the device that its event is safe, and the user's other devices that it was read.
fn answer(tx: &mut Tx, report: &Report) {
    let mut send = |frame, among| {
        tx.outbox.parcels.push((Lane::Urgent, Parcel::frame(vec![report.from.user], frame, among)))
    };
    if report.kind.is_read() {
        send(read_frame(report.notification), report.connection.map_or(Among::All, Among::AllBut));
    }
    if let Some((connection, receipt)) = report.connection.zip(report.receipt()) {
        send(receipt, Among::Only(connection));
    }
}
