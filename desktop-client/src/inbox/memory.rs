//! What a device remembers, and what it therefore has to tell the server.
//!
//! Changes apply at once and cannot fail. Nothing goes to the server before it is on disk.
//! Of a sensitive notification, the disk gets only the id, and only once it has been shown.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::path::Path;

use noroshi_protocol::{Ack, ClientFrame, Event, EventKind, MAX_IDS, Notification, Recorded};
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::{Item, Stage};

/// Far more than the server ever sends twice: the unacknowledged ones and the newest unread.
const MAX_KNOWN: usize = 20_000;
const MAX_READ: usize = 10;
/// With the acks, no more than a gateway takes from a new connection.
const MAX_UNSENT: usize = 3000;
/// In bytes. No toast or menu shows more.
const MAX_BODY: usize = 2000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Kept(Item),
    Advanced {
        id: String,
        stage: Stage,
    },
    /// Not held, and never to be shown.
    Gone(String),
    Event(Event),
    Recorded(Recorded),
}

#[derive(Default)]
pub(crate) struct Memory {
    /// Ids sort by age, so the oldest are forgotten first.
    known: BTreeSet<String>,
    items: BTreeMap<String, Item>,
    unsent: VecDeque<Event>,
    journal: Option<Journal>,
    /// What the present connection is yet to be told.
    to_acknowledge: BTreeSet<String>,
    to_report: Vec<Event>,
    /// Seen after an idle ack. The server does not send those again, so a lost ack would go unnoticed.
    seen_late: BTreeSet<String>,
}

impl Memory {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let mut memory = Self::default();
        Journal::read(path)?.into_iter().for_each(|entry| memory.apply(entry));
        memory.journal = Some(Journal::replace(path, memory.entries())?);
        Ok(memory)
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.values()
    }

    pub(crate) fn unread(&self) -> impl Iterator<Item = &Notification> {
        self.items().filter(|item| item.is_unread()).map(|item| &*item.notification)
    }

    pub(crate) fn is_unread(&self, id: &str) -> bool {
        self.items.get(id).is_some_and(Item::is_unread)
    }

    /// Neither a repeat, nor replaced by one that overtook it.
    pub(crate) fn is_news(&self, it: &Notification) -> bool {
        !self.known.contains(&it.id) && !self.items().any(|held| replaces(&held.notification, it))
    }

    /// Gives the unread ids that it replaces.
    pub(crate) fn replaced_by(&self, newer: &Notification) -> Vec<String> {
        self.unread().filter(|held| replaces(newer, held)).map(|held| held.id.clone()).collect()
    }

    pub(crate) fn keep(&mut self, mut notification: Notification, stage: Stage) {
        notification.data = None;
        if notification.body.len() > MAX_BODY {
            notification.body =
                format!("{}…", &notification.body[..notification.body.floor_char_boundary(MAX_BODY)]);
        }
        self.acknowledge(&notification.id);
        self.record(Entry::Kept(Item { notification: notification.into(), stage }));
    }

    pub(crate) fn advance(&mut self, id: &str, stage: Stage) {
        let Some(before) = self.items.get(id).map(|item| item.stage).filter(|&it| it < stage) else { return };
        if stage == Stage::Seen && before != Stage::Arrived {
            self.seen_late.insert(id.into());
        }
        if stage < Stage::Read {
            self.acknowledge(id);
        }
        self.record(Entry::Advanced { id: id.into(), stage });
    }

    /// Remembers even an id that it has not had, since an update can overtake its notification.
    pub(crate) fn remove(&mut self, id: &str) {
        self.record(Entry::Gone(id.into()));
    }

    pub(crate) fn mark_read(&mut self, id: &str) {
        if self.items.contains_key(id) { self.advance(id, Stage::Read) } else { self.remove(id) }
    }

    pub(crate) fn acknowledge(&mut self, id: &str) {
        self.to_acknowledge.insert(id.into());
    }

    pub(super) fn queue(&mut self, event: Event) {
        self.advance(&event.id, if event.event == EventKind::Dismissed { Stage::Seen } else { Stage::Read });
        self.to_report.push(event.clone());
        self.record(Entry::Event(event));
    }

    pub(crate) fn confirm(&mut self, recorded: Recorded) {
        self.record(Entry::Recorded(recorded));
    }

    /// Owes a new connection whatever the last one may have lost.
    pub(crate) fn on_connected(&mut self) {
        self.to_report = self.unsent.iter().cloned().collect();
        self.to_acknowledge.extend(self.seen_late.iter().cloned());
    }

    /// The frames that are due, once all that they say would survive a power cut.
    pub(crate) fn take_frames(&mut self) -> io::Result<Vec<ClientFrame>> {
        let (mut plain, mut idle) = (Vec::new(), Vec::new());
        for id in std::mem::take(&mut self.to_acknowledge) {
            match self.items.get(&id).map(|item| (item.stage, item.notification.sensitive)) {
                // Any ack lets the server erase a sensitive one, of which we have no lasting copy.
                Some((Stage::Arrived, _) | (Stage::Held | Stage::Shown, true)) => {}
                Some((Stage::Seen | Stage::Read, _)) => plain.push(id),
                Some((Stage::Held | Stage::Shown, false)) | None => idle.push(id),
            }
        }
        let acks = [(plain, false), (idle, true)].into_iter().flat_map(|(ids, idle)| {
            ids.chunks(MAX_IDS).map(|ids| ClientFrame::Ack(Ack { ids: ids.into(), idle })).collect::<Vec<_>>()
        });
        let events = std::mem::take(&mut self.to_report).into_iter().map(ClientFrame::Event);
        let frames: Vec<_> = acks.chain(events).collect();
        if !frames.is_empty() {
            self.sync()?;
        }
        Ok(frames)
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        let live = self.known.len() + self.unsent.len();
        let Some(journal) = &mut self.journal else { return Ok(()) };
        if journal.lines > 2 * live + 1000 || !journal.sync() {
            let path = journal.close();
            self.journal = Some(Journal::replace(&path, self.entries())?);
        }
        Ok(())
    }

    fn record(&mut self, entry: Entry) {
        let subject = match &entry {
            Entry::Kept(item) => Some(item.clone()),
            Entry::Advanced { id, stage } => {
                self.items.get(id).map(|item| Item { stage: *stage, ..item.clone() })
            }
            _ => None,
        };
        if let Some(journal) = &mut self.journal {
            match subject.filter(|item| item.notification.sensitive) {
                Some(sensitive) => lasting(sensitive).iter().for_each(|entry| journal.append(entry)),
                None => journal.append(&entry),
            }
        }
        self.apply(entry);
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Kept(item) => {
                self.known.insert(item.id().into());
                self.items.insert(item.id().into(), item);
                self.keep_newest(MAX_IDS, true);
            }
            Entry::Advanced { id, stage } => {
                self.items.entry(id).and_modify(|item| item.stage = stage);
                if stage == Stage::Read {
                    self.keep_newest(MAX_READ, false);
                }
            }
            Entry::Gone(id) => {
                self.drop_item(&id);
                self.known.insert(id);
            }
            Entry::Event(event) => self.unsent.push_back(event),
            Entry::Recorded(Recorded { id, event }) => {
                self.unsent.retain(|unsent| (&unsent.id, unsent.event) != (&id, event));
            }
        }
        if self.known.len() > MAX_KNOWN {
            self.known.pop_first();
        }
        if self.unsent.len() > MAX_UNSENT {
            self.unsent.pop_front();
        }
    }

    /// Limits the unread items, or the read ones.
    fn keep_newest(&mut self, limit: usize, unread: bool) {
        let surplus = self.items.values().rev().filter(|item| item.is_unread() == unread).nth(limit);
        if let Some(id) = surplus.map(|item| item.id().to_owned()) {
            self.drop_item(&id);
        }
    }

    fn drop_item(&mut self, id: &str) {
        self.items.remove(id);
        self.seen_late.remove(id);
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let gone = self.known.iter().filter(|id| !self.items.contains_key(*id)).cloned().map(Entry::Gone);
        gone.chain(self.items().cloned().filter_map(lasting))
            .chain(self.unsent.iter().cloned().map(Entry::Event))
    }
}

/// What the disk may hold of it.
fn lasting(item: Item) -> Option<Entry> {
    if item.notification.sensitive {
        (item.stage >= Stage::Shown).then(|| Entry::Gone(item.id().into()))
    } else {
        Some(Entry::Kept(item))
    }
}

fn replaces(newer: &Notification, older: &Notification) -> bool {
    newer.collapse_key.is_some() && newer.collapse_key == older.collapse_key && newer.id > older.id
}

#[cfg(test)]
mod tests;
