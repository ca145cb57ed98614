//! Brings a device up to date from the database, page by page, and ends with `synced`.
//!
//! It goes by state and not by a remembered cursor, which would skip rows that commit late.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use noroshi_core::id::NotificationId;
use noroshi_protocol::{MAX_IDS, ServerFrame, Synced};
use noroshi_store::ReplayPage;

pub(crate) struct Replay {
    pub(crate) after: NotificationId,
    /// The unread ids that the device has. `None` leaves acknowledged notifications out.
    pub(crate) held: Option<Arc<HashSet<NotificationId>>>,
    /// The newest ids known to be unread.
    unread: BTreeSet<NotificationId>,
    pub(crate) finished: bool,
}

impl Replay {
    pub(crate) fn new(held: Option<HashSet<NotificationId>>) -> Self {
        Self { after: NotificationId(0), held: held.map(Arc::new), unread: BTreeSet::new(), finished: false }
    }

    /// Gives the frames to send.
    pub(crate) fn on_page(&mut self, page: ReplayPage) -> Vec<Bytes> {
        let (ids, mut frames): (Vec<_>, Vec<_>) = page.frames.into_iter().unzip();
        self.after = ids.last().copied().unwrap_or(self.after);
        self.finished = page.unread.is_some();
        self.unread.extend(ids.into_iter().chain(page.unread.into_iter().flatten()));
        while self.unread.len() > MAX_IDS {
            self.unread.pop_first();
        }
        if self.finished {
            let unread = self.unread.iter().map(NotificationId::to_string).collect();
            frames.push(ServerFrame::Synced(Synced { unread }).encode().into());
        } else if let Some(held) = &mut self.held {
            // The device acknowledges these while the replay runs, and must not get them again.
            let held = Arc::make_mut(held);
            held.retain(|id| self.unread.len() < MAX_IDS || Some(id) >= self.unread.first());
            held.extend(&self.unread);
        }
        frames
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(ids: std::ops::Range<i64>, unread: Option<&[i64]>) -> ReplayPage {
        ReplayPage {
            frames: ids.map(|id| (NotificationId(id), Bytes::new())).collect(),
            unread: unread.map(|ids| ids.iter().copied().map(NotificationId).collect()),
        }
    }

    #[test]
    fn synced_comes_last_and_lists_what_was_sent_and_what_was_held() {
        let mut replay = Replay::new(Some(HashSet::from([NotificationId(1)])));
        assert_eq!(replay.on_page(page(2..4, None)).len(), 2);
        assert_eq!(
            (replay.after, replay.finished, replay.held.as_ref().unwrap().len()),
            (NotificationId(3), false, 3)
        );
        let frames = replay.on_page(page(4..5, Some(&[2, 1])));
        let unread = (1..5).map(|id| NotificationId(id).to_string()).collect();
        assert_eq!(frames[1..], [ServerFrame::Synced(Synced { unread }).encode()]);
    }

    #[test]
    fn a_long_replay_holds_a_bounded_number_of_ids() {
        let mut replay = Replay::new(Some(HashSet::new()));
        (0..100).for_each(|number| drop(replay.on_page(page(number * 64..(number + 1) * 64, None))));
        assert_eq!((replay.unread.len(), replay.held.unwrap().len()), (MAX_IDS, MAX_IDS));
    }
}
