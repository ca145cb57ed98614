//! What a client remembers: the ids it has shown, what is unread, and events still to be sent.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use noroshi_protocol::{Event, EventKind, MAX_IDS, Notification, Recorded};
use serde::{Deserialize, Serialize};

use crate::journal::Journal;

/// Far more than the server ever sends twice: the unacknowledged ones and the newest unread.
const MAX_SEEN: usize = 20_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Shown(Box<Notification>),
    /// Not unread, and never to be shown.
    Settled(String),
    Event(Event),
    Recorded(Recorded),
}

/// The default is kept only while the program runs.
#[derive(Default)]
pub struct Memory {
    /// Ids sort by age, so the oldest are forgotten first.
    seen: BTreeSet<String>,
    unread: BTreeMap<String, Box<Notification>>,
    unsent: Vec<Event>,
    journal: Option<Journal>,
}

impl Memory {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut memory = Self::default();
        Journal::read(path)?.into_iter().for_each(|entry| memory.apply(entry));
        memory.journal = Some(Journal::replace(path, memory.entries())?);
        Ok(memory)
    }

    /// Oldest first.
    pub fn unread(&self) -> impl DoubleEndedIterator<Item = &Notification> + ExactSizeIterator {
        self.unread.values().map(|notification| &**notification)
    }

    pub(crate) fn has_seen(&self, id: &str) -> bool {
        self.seen.contains(id)
    }

    pub(crate) fn is_unread(&self, id: &str) -> bool {
        self.unread.contains_key(id)
    }

    pub(crate) fn unsent(&self) -> &[Event] {
        &self.unsent
    }

    pub(crate) fn keep(&mut self, notification: Box<Notification>) -> io::Result<()> {
        self.record(Entry::Shown(notification))
    }

    pub(crate) fn settle(&mut self, id: String) -> io::Result<()> {
        self.record(Entry::Settled(id))
    }

    pub(crate) fn queue(&mut self, event: Event) -> io::Result<()> {
        self.record(Entry::Event(event))
    }

    pub(crate) fn confirm(&mut self, recorded: Recorded) -> io::Result<()> {
        self.record(Entry::Recorded(recorded))
    }

    /// Returns once everything so far would survive a power cut.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        match &mut self.journal {
            Some(journal) if journal.lines > 2 * self.seen.len() + 1000 => {
                let path = journal.path().to_owned();
                self.journal = Some(Journal::replace(&path, self.entries())?);
                Ok(())
            }
            Some(journal) => journal.sync(),
            None => Ok(()),
        }
    }

    fn record(&mut self, entry: Entry) -> io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.append(&entry))?;
        self.apply(entry);
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Shown(notification) => {
                self.seen.insert(notification.id.clone());
                self.unread.insert(notification.id.clone(), notification);
            }
            Entry::Settled(id) => {
                self.unread.remove(&id);
                self.seen.insert(id);
            }
            Entry::Event(event) => {
                if event.event != EventKind::Dismissed {
                    self.unread.remove(&event.id);
                }
                self.unsent.push(event);
            }
            Entry::Recorded(Recorded { id, event }) => {
                self.unsent.retain(|unsent| (&unsent.id, unsent.event) != (&id, event))
            }
        }
        if self.unread.len() > MAX_IDS {
            self.unread.pop_first();
        }
        if self.seen.len() > MAX_SEEN {
            self.seen.pop_first();
        }
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let settled = self.seen.iter().filter(|id| !self.is_unread(id)).cloned().map(Entry::Settled);
        settled
            .chain(self.unread.values().cloned().map(Entry::Shown))
            .chain(self.unsent.iter().cloned().map(Entry::Event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(path: &Path) {
        let mut memory = Memory::open(path).unwrap();
        for id in ["a", "b", "c"] {
            memory.keep(Box::new(Notification { id: id.into(), ..Default::default() })).unwrap();
        }
        memory.settle("a".into()).unwrap();
        memory.queue(Event { id: "b".into(), event: EventKind::Opened, action: None }).unwrap();
    }

    #[test]
    fn everything_survives_restarts_and_a_torn_last_line() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state.jsonl");
        filled(&path);
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + r#"{"shown":{"id":"d"#).unwrap();
        for _ in 0..2 {
            let memory = Memory::open(&path).unwrap();
            assert_eq!(["a", "b", "c", "d"].map(|id| memory.has_seen(id)), [true, true, true, false]);
            assert_eq!(memory.unread().map(|it| &*it.id).collect::<Vec<_>>(), ["c"]);
            assert_eq!(memory.unsent().len(), 1);
        }
    }

    #[test]
    fn a_damaged_file_is_set_aside() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("state.jsonl");
        std::fs::write(&path, b"\xff\x00 not JSON\n").unwrap();
        assert_eq!(Memory::open(&path).unwrap().unread().len(), 0);
        assert!(dir.path().join("state.damaged").exists());
    }
}
