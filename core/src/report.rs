//! What a device says about a notification.

use noroshi_protocol::{Ack, Event, EventKind, Recorded, ServerFrame};

use crate::device::Bearer;
use crate::id::{ConnectionId, NotificationId};
use crate::input;

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub from: Bearer,
    /// `None` when it came over HTTP.
    pub connection: Option<ConnectionId>,
    pub notification: NotificationId,
    pub kind: ReportKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ReportKind {
    /// The device has it, but nobody is there to see it.
    IdleAck,
    Ack,
    Dismissed,
    Opened,
    Clicked(Option<String>),
}

impl Report {
    /// Ids that are not ours match no notification, so they are left out.
    pub fn from_ack(from: Bearer, connection: Option<ConnectionId>, ack: &Ack) -> impl Iterator<Item = Self> {
        let kind = if ack.idle { ReportKind::IdleAck } else { ReportKind::Ack };
        let ids = ack.ids.iter().filter_map(|id| id.parse().ok());
        ids.map(move |notification| Self { from, connection, notification, kind: kind.clone() })
    }

    pub fn from_event(from: Bearer, connection: Option<ConnectionId>, event: &Event) -> Option<Self> {
        let kind = match event.event {
            EventKind::Opened => ReportKind::Opened,
            EventKind::Dismissed => ReportKind::Dismissed,
            EventKind::Clicked => {
                ReportKind::Clicked(event.action.clone().filter(|id| input::name("action", id).is_ok()))
            }
            EventKind::Unknown => return None,
        };
        Some(Self { from, connection, notification: event.id.parse().ok()?, kind })
    }

    /// The frame that tells the device that its event is on disk. Acks need none: a notification
    /// whose ack was lost simply comes again.
    pub fn receipt(&self) -> Option<bytes::Bytes> {
        let event = match self.kind {
            ReportKind::IdleAck | ReportKind::Ack => return None,
            ReportKind::Dismissed => EventKind::Dismissed,
            ReportKind::Opened => EventKind::Opened,
            ReportKind::Clicked(_) => EventKind::Clicked,
        };
        Some(ServerFrame::Recorded(Recorded { id: self.notification.to_string(), event }).encode().into())
    }
}

impl ReportKind {
    pub fn is_read(&self) -> bool {
        matches!(self, Self::Opened | Self::Clicked(_))
    }
}
