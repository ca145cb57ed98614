//! What happened to deliveries. A transaction stores all of its events for an app in one row.

use serde::Serialize;

use super::EntryType;
use crate::channel::Channel;
use crate::delivery::{Reason, Status};
use crate::engagement::Engagement;
use crate::id::{DeliveryId, NotificationId, UserKey};

const ABSENT: u8 = u8::MAX;

/// It holds keys only. Names are looked up when it is read, so a deleted user's are not in it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event {
    pub kind: EntryType,
    pub notification: NotificationId,
    pub user: UserKey,
    pub delivery: Option<DeliveryId>,
    pub channel: Option<Channel>,
    pub reason: Option<Reason>,
}

#[derive(Serialize)]
pub struct EventData<'a> {
    pub notification: NotificationId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<DeliveryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<&'a str>,
    pub category: Option<&'a str>,
    pub template: Option<&'a str>,
}

impl Event {
    pub const BYTES: usize = 27;

    /// What is worth telling of a delivery's move from one state to another.
    pub fn kinds(
        (from, had): (Status, Engagement),
        (to, has): (Status, Engagement),
    ) -> impl Iterator<Item = EntryType> {
        let by_status = match to {
            _ if from == to => None,
            Status::Queued if from == Status::Failed => Some(EntryType::Replayed),
            Status::Scheduled | Status::Queued => None,
            Status::Sent => Some(EntryType::Sent),
            Status::Delivered => Some(EntryType::Delivered),
            Status::Captured => Some(EntryType::Captured),
            Status::Skipped => Some(EntryType::Skipped),
            Status::Canceled => Some(EntryType::Canceled),
            Status::Expired => Some(EntryType::Expired),
            Status::Failed => Some(EntryType::Failed),
        };
        let firsts = [
            (had.opened_at, has.opened_at, EntryType::Opened),
            (had.clicked_at, has.clicked_at, EntryType::Clicked),
            (had.unsubscribed_at, has.unsubscribed_at, EntryType::Unsubscribed),
        ];
        by_status.into_iter().chain(
            firsts.into_iter().filter(|(had, has, _)| had.is_none() && has.is_some()).map(|(.., kind)| kind),
        )
    }

    pub fn write(self, out: &mut Vec<u8>) {
        out.extend([
            self.kind as u8,
            self.channel.map_or(ABSENT, |it| it as u8),
            self.reason.map_or(ABSENT, |it| it as u8),
        ]);
        for key in [self.notification.0, self.user.0, self.delivery.map_or(0, |id| id.0)] {
            out.extend(key.to_le_bytes());
        }
    }

    pub fn read(&[kind, channel, reason, ref keys @ ..]: &[u8; Self::BYTES]) -> Option<Self> {
        let key = |index: usize| i64::from_le_bytes(keys.as_chunks().0[index]);
        Some(Self {
            kind: *EntryType::ALL.get(usize::from(kind))?,
            notification: NotificationId(key(0)),
            user: UserKey(key(1)),
            delivery: Some(DeliveryId(key(2))).filter(|id| id.0 != 0),
            channel: Channel::ALL.get(usize::from(channel)).copied(),
            reason: Reason::ALL.get(usize::from(reason)).copied(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It takes the last of each list, which moves if a variant is put anywhere but at the end.
    #[test]
    fn the_stored_form_stays_as_it_is() {
        let event = Event {
            kind: EntryType::Unsubscribed,
            notification: NotificationId(1),
            user: UserKey(2),
            delivery: Some(DeliveryId(3)),
            channel: Some(Channel::Email),
            reason: Some(Reason::OutcomeUnknown),
        };
        let mut stored = Vec::new();
        event.write(&mut stored);
        assert_eq!(hex::encode(&stored), "140310010000000000000002000000000000000300000000000000");
        assert_eq!(Event::read(&stored.try_into().unwrap()), Some(event));
    }
}
