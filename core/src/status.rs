//! The account of a notification that the API gives.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::channel::Channel;
use crate::delivery::{Entry, Happening, Reason, Status};
use crate::engagement::Engagement;
use crate::id::{DeliveryId, DeviceId, NotificationId};
use crate::progress::{Plan, Turn};
use crate::route::Leg;
use crate::standing::{LegState, Standing};
use crate::time::Moment;

/// One recipient on one channel, or one device for push.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Delivery {
    /// Only work for a provider has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<DeliveryId>,
    pub notification: NotificationId,
    /// `null` for a bare address or a deleted user.
    pub user: Option<String>,
    /// For a bare address, or a list's row that is no user: its email address or else its phone number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// A row's line in its file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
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
    /// The digest that it went out in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<NotificationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_at: Option<Moment>,
    #[serde(flatten)]
    pub engagement: Engagement,
    /// The button that was clicked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    pub timeline: Vec<Entry>,
}

/// Everything stored about one recipient.
#[derive(Debug)]
pub struct Record {
    pub notification: NotificationId,
    pub user: Option<String>,
    pub address: Option<String>,
    pub line: Option<u32>,
    pub standing: Standing,
    /// Why its template could not be rendered.
    pub fault: Option<String>,
    pub rows: Vec<DeliveryRow>,
    pub gathered: Vec<Gathered>,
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
    pub engagement: Engagement,
}

/// A leg that was put into a digest.
#[derive(Debug)]
pub struct Gathered {
    pub leg: usize,
    pub at: Moment,
    pub closes_at: Option<Moment>,
    pub sent_in: Option<NotificationId>,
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
    pub fn add(&mut self, Record { standing, .. }: &Record, deliveries: &[Delivery]) {
        let any = |time: fn(&Engagement) -> Option<Moment>| {
            deliveries.iter().any(|it| time(&it.engagement).is_some())
        };
        self.recipients += 1;
        self.opened += u64::from(standing.progress.evidence.read_at.is_some() || any(|it| it.opened_at));
        self.clicked += u64::from(standing.clicked_at.is_some() || any(|it| it.clicked_at));
        for delivery in deliveries {
            *self.deliveries.entry(delivery.status).or_default() += 1;
        }
    }
}

impl Record {
    pub fn deliveries(&self, plan: &Plan) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        for (index, leg) in plan.route.legs().iter().enumerate() {
            match self.standing.leg(index, leg) {
                Some(state) => deliveries.push(self.without_provider(index, leg, state, plan)),
                None => deliveries.extend(
                    self.rows
                        .iter()
                        .filter(|row| row.leg == index)
                        .map(|row| self.through_provider(leg, row)),
                ),
            }
        }
        if self.standing.progress.start.is_some() {
            let held = Entry::saying(plan.start, Happening::Deferred, "quiet_hours");
            deliveries.iter_mut().for_each(|delivery| delivery.timeline.insert(0, held.clone()));
        }
        deliveries
    }

    fn without_provider(
        &self,
        index: usize,
        leg: &Leg,
        state @ (status, ..): LegState,
        plan: &Plan,
    ) -> Delivery {
        let (progress, gathered) = (&self.standing.progress, self.gathered.iter().find(|it| it.leg == index));
        let (start, turn) = (progress.start.unwrap_or(plan.start), progress.turns.get(index));
        // The time of a skip is not stored. It is known if the leg had no wait.
        let skipped_at = (leg.unless.is_none() && gathered.is_none()).then_some(start);
        let mut delivery =
            self.delivery(leg, (status, state.1, state.2.or(skipped_at)), self.standing.engagement(status));
        if let Some(gathered) = gathered {
            delivery.timeline.insert(0, Entry::saying(gathered.at, Happening::Deferred, "digest"));
            delivery.digest = gathered.sent_in.filter(|_| turn == Some(&Turn::Digested));
        } else if turn == Some(&Turn::Started) && leg.unless.is_none() {
            delivery.timeline.insert(0, Entry::new(start, Happening::Queued));
        }
        delivery.due_at = (status == Status::Scheduled)
            .then(|| gathered.and_then(|it| it.closes_at).unwrap_or(start + leg.after));
        delivery
    }

    fn through_provider(&self, leg: &Leg, row: &DeliveryRow) -> Delivery {
        let mut last_words = row.calls.last().into_iter().chain(&row.receipts);
        let already_told = match row.status {
            Status::Failed => last_words.any(|entry| entry.event == Happening::Failed),
            status => status == Status::Delivered && leg.channel != Channel::Push,
        };
        let mut delivery = self.delivery(
            leg,
            (row.status, row.reason, Some(row.updated_at).filter(|_| !already_told)),
            row.engagement,
        );
        let queued = Entry::new(row.created_at, Happening::Queued);
        delivery.timeline.splice(..0, [&queued].into_iter().chain(&row.calls).chain(&row.receipts).cloned());
        Delivery {
            id: Some(row.id),
            device: row.device,
            provider: row.calls.iter().rev().find_map(|call| call.provider.clone()),
            segments: row.calls.iter().rev().find_map(|call| call.segments),
            attempts: Some(row.attempts),
            due_at: row.due_at,
            delivered_at: (row.status == Status::Delivered).then_some(row.updated_at),
            ..delivery
        }
    }

    /// Its timeline has how it ended, and what the person did.
    fn delivery(&self, leg: &Leg, (status, reason, at): LegState, engagement: Engagement) -> Delivery {
        let delivered_at = at.filter(|_| status == Status::Delivered);
        let events = [
            (delivered_at, Happening::Delivered),
            (
                self.standing
                    .dismissed_at
                    .filter(|_| delivered_at.is_some() && leg.channel == Channel::Desktop),
                Happening::Dismissed,
            ),
            (engagement.opened_at, Happening::Opened),
            (engagement.clicked_at, Happening::Clicked),
            (engagement.unsubscribed_at, Happening::Unsubscribed),
        ];
        let mut timeline: Vec<_> =
            events.into_iter().filter_map(|(at, event)| Some(Entry::new(at?, event))).collect();
        timeline.extend(reason.zip(at).map(|(reason, at)| self.ending(reason, at)));
        timeline.sort_by_key(|entry| entry.at);
        Delivery {
            id: None,
            notification: self.notification,
            user: self.user.clone(),
            address: self.address.clone(),
            line: self.line,
            channel: leg.channel,
            status,
            reason,
            device: None,
            provider: None,
            segments: None,
            attempts: None,
            due_at: None,
            digest: None,
            delivered_at,
            engagement,
            action: self
                .standing
                .action
                .clone()
                .filter(|_| engagement.clicked_at.is_some() && leg.channel != Channel::Email),
            timeline,
        }
    }

    fn ending(&self, reason: Reason, at: Moment) -> Entry {
        let event = match reason.status() {
            Status::Canceled => Happening::Canceled,
            Status::Expired => Happening::Expired,
            Status::Failed => Happening::Failed,
            _ => Happening::Skipped,
        };
        Entry::saying(at, event, self.fault.as_deref().unwrap_or(reason.as_str()))
    }
}
