//! The account of a notification that the API gives.
//!
//! Only work for a provider has a row of its own. The desktop delivery, and the legs that were
//! skipped or have not come yet, follow from the recipient's progress, which saves most writes.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::delivery::{Entry, Happening, Reason, Status};
use crate::id::{DeliveryId, DeviceId};
use crate::progress::{Inbox, Plan, Progress, Turn};
use crate::route::Leg;
use crate::time::Moment;

/// One recipient on one channel, or one device for push.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Delivery {
    /// Only work for a provider has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<DeliveryId>,
    /// `null` for a bare address or a deleted user.
    pub user: Option<String>,
    pub channel: Channel,
    pub status: Status,
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
    /// The provider that was called last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// How many parts an SMS has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<u32>,
    /// Tries so far. One that fails over calls several providers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// When it is due, if nothing brings it forward or stops it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clicked_at: Option<Moment>,
    /// The button that was clicked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    pub timeline: Vec<Entry>,
}

/// Everything stored about one recipient.
#[derive(Debug, Default)]
pub struct Record {
    pub user: Option<String>,
    pub progress: Progress,
    /// When a desktop first acknowledged it.
    pub acked_at: Option<Moment>,
    pub clicked_at: Option<Moment>,
    pub action: Option<String>,
    pub dismissed_at: Option<Moment>,
    pub rows: Vec<DeliveryRow>,
}

#[derive(Debug)]
pub struct DeliveryRow {
    pub id: DeliveryId,
    pub leg: usize,
    pub device: Option<DeviceId>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub attempts: u32,
    pub due_at: Option<Moment>,
    pub created_at: Moment,
    pub updated_at: Moment,
    /// One entry for each call.
    pub calls: Vec<Entry>,
    /// What providers reported afterwards.
    pub receipts: Vec<Entry>,
}

/// Deliveries by status, and recipients by what they did.
#[derive(Debug, Serialize, ToSchema)]
pub struct Counts {
    pub recipients: u64,
    pub opened: u64,
    pub clicked: u64,
    #[serde(flatten)]
    pub deliveries: BTreeMap<Status, u64>,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            recipients: 0,
            opened: 0,
            clicked: 0,
            deliveries: Status::ALL.iter().map(|&status| (status, 0)).collect(),
        }
    }
}

impl Counts {
    pub fn add(&mut self, record: &Record, deliveries: &[Delivery]) {
        self.recipients += 1;
        self.opened += u64::from(record.progress.evidence.read_at.is_some());
        self.clicked += u64::from(record.clicked_at.is_some());
        for delivery in deliveries {
            *self.deliveries.entry(delivery.status).or_default() += 1;
        }
    }
}

impl Record {
    pub fn deliveries(&self, plan: &Plan) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        for (index, leg) in plan.route.legs().iter().enumerate() {
            let skipped = |reason| self.stopped(leg, reason, None);
            match self.progress.turns.get(index) {
                None => deliveries.push(self.upcoming(leg, plan)),
                Some(Turn::OptedOut) => deliveries.push(skipped(Reason::OptedOut)),
                Some(Turn::NoAddress) => deliveries.push(skipped(Reason::NoAddress)),
                Some(Turn::Confirmed) => deliveries.push(self.upcoming(leg, plan)),
                Some(Turn::Started) if leg.channel == Channel::Desktop => {
                    deliveries.push(self.on_desktop(leg, plan))
                }
                Some(Turn::Started) => {
                    deliveries.extend(
                        self.rows
                            .iter()
                            .filter(|row| row.leg == index)
                            .map(|row| self.through_provider(leg, row)),
                    );
                }
            }
        }
        deliveries
    }

    fn upcoming(&self, leg: &Leg, plan: &Plan) -> Delivery {
        let confirmed = leg.unless.and_then(|unless| self.progress.evidence.meets(unless));
        let stops =
            confirmed.map(|at| (Reason::ConfirmedElsewhere, at)).into_iter().chain(self.progress.ended);
        match stops.min_by_key(|&(_, at)| at) {
            Some((reason, at)) => self.stopped(leg, reason, Some(at)),
            None => Delivery { due_at: Some(plan.start + leg.after), ..self.blank(leg, Status::Scheduled) },
        }
    }

    fn on_desktop(&self, leg: &Leg, plan: &Plan) -> Delivery {
        let Progress { inbox, ended, evidence, .. } = self.progress;
        let mut delivery = match (self.acked_at, inbox, ended) {
            (Some(at), ..) => self.delivered(leg, at),
            (None, Inbox::Waiting, _) => self.blank(leg, Status::Queued),
            (None, Inbox::Absent, Some((reason, at))) => self.stopped(leg, reason, Some(at)),
            (None, ..) => self.stopped(leg, Reason::ConfirmedElsewhere, evidence.confirmed_at),
        };
        if leg.unless.is_none() {
            delivery.timeline.insert(0, Entry::new(plan.start, Happening::Queued));
        }
        delivery
    }

    fn through_provider(&self, leg: &Leg, row: &DeliveryRow) -> Delivery {
        let history = || row.calls.iter().chain(&row.receipts);
        let already_told = row.status == Status::Failed
            && row
                .calls
                .last()
                .into_iter()
                .chain(&row.receipts)
                .any(|entry| entry.event == Happening::Failed);
        let mut delivery = match (row.reason, row.status) {
            (Some(reason), _) => self.stopped(leg, reason, Some(row.updated_at).filter(|_| !already_told)),
            (None, Status::Delivered) if leg.channel == Channel::Push => self.delivered(leg, row.updated_at),
            (None, Status::Delivered) => {
                Delivery { delivered_at: Some(row.updated_at), ..self.blank(leg, row.status) }
            }
            (None, status) => Delivery { due_at: row.due_at, ..self.blank(leg, status) },
        };
        let queued = Entry::new(row.created_at, Happening::Queued);
        delivery.timeline.splice(..0, [queued].into_iter().chain(history().cloned()));
        Delivery {
            id: Some(row.id),
            device: row.device,
            provider: row.calls.iter().rev().find_map(|call| call.provider.clone()),
            segments: row.calls.iter().rev().find_map(|call| call.segments),
            attempts: Some(row.attempts),
            ..delivery
        }
    }

    fn delivered(&self, leg: &Leg, at: Moment) -> Delivery {
        let opened_at = self.progress.evidence.read_at;
        let events = [
            (Some(at), Happening::Delivered),
            (self.dismissed_at, Happening::Dismissed),
            (opened_at, Happening::Opened),
            (self.clicked_at, Happening::Clicked),
        ];
        let mut timeline: Vec<_> =
            events.into_iter().filter_map(|(at, event)| Some(Entry::new(at?, event))).collect();
        timeline.sort_by_key(|entry| entry.at);
        Delivery {
            delivered_at: Some(at),
            opened_at,
            clicked_at: self.clicked_at,
            action: self.action.clone(),
            timeline,
            ..self.blank(leg, Status::Delivered)
        }
    }

    fn stopped(&self, leg: &Leg, reason: Reason, at: Option<Moment>) -> Delivery {
        let event = match reason.status() {
            Status::Canceled => Happening::Canceled,
            Status::Expired => Happening::Expired,
            Status::Failed => Happening::Failed,
            _ => Happening::Skipped,
        };
        let entry = at.map(|at| Entry { detail: Some(reason.to_string()), ..Entry::new(at, event) });
        Delivery {
            reason: Some(reason),
            timeline: entry.into_iter().collect(),
            ..self.blank(leg, reason.status())
        }
    }

    fn blank(&self, leg: &Leg, status: Status) -> Delivery {
        Delivery {
            id: None,
            provider: None,
            segments: None,
            user: self.user.clone(),
            channel: leg.channel,
            status,
            reason: None,
            device: None,
            attempts: None,
            due_at: None,
            delivered_at: None,
            opened_at: None,
            clicked_at: None,
            action: None,
            timeline: Vec::new(),
        }
    }
}
