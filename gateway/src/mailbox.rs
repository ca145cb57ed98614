//! How others reach a connection's task. Putting something in never waits.

use std::task::{Poll, Waker};

use bytes::Bytes;
use noroshi_protocol::Close;
use parking_lot::Mutex;

/// Past this the frames are dropped, and the connection catches up from the database instead.
const MAX_BYTES: usize = 1024 * 1024;

#[derive(Debug, PartialEq)]
pub(crate) enum Mail {
    Frames(Vec<Bytes>),
    Resync(Gap),
    Close(Close),
}

/// Why a connection may have missed frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    /// The bus or the database was away, for every connection alike.
    Outage,
    /// This one fell behind, so the user's other devices may have acknowledged what it missed.
    Overflow,
}

#[derive(Default)]
pub(crate) struct Mailbox(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    frames: Vec<Bytes>,
    bytes: usize,
    gap: Option<Gap>,
    close: Option<Close>,
    waker: Option<Waker>,
}

impl Mailbox {
    pub(crate) fn push(&self, frame: &Bytes) {
        self.put(|contents| {
            contents.bytes += frame.len();
            contents.frames.push(frame.clone());
            if contents.bytes > MAX_BYTES {
                (contents.frames, contents.bytes, contents.gap) = (Vec::new(), 0, Some(Gap::Overflow));
            } else if contents.gap == Some(Gap::Overflow) {
                // The replay has not begun, so it will bring this one too, and in order.
                (contents.frames, contents.bytes) = (Vec::new(), 0);
            }
        });
    }

    pub(crate) fn resync(&self) {
        self.put(|contents| contents.gap = contents.gap.max(Some(Gap::Outage)));
    }

    pub(crate) fn close(&self, close: Close) {
        self.put(|contents| contents.close = contents.close.or(Some(close)));
    }

    pub(crate) fn closing(&self) -> Option<Close> {
        self.0.lock().close
    }

    pub(crate) fn next(&self) -> impl Future<Output = Mail> {
        std::future::poll_fn(|context| {
            let mut contents = self.0.lock();
            if let Some(close) = contents.close {
                Poll::Ready(Mail::Close(close))
            } else if !contents.frames.is_empty() {
                contents.bytes = 0;
                Poll::Ready(Mail::Frames(std::mem::take(&mut contents.frames)))
            } else if let Some(gap) = contents.gap.take() {
                Poll::Ready(Mail::Resync(gap))
            } else {
                contents.waker = Some(context.waker().clone());
                Poll::Pending
            }
        })
    }

    fn put(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.0.lock();
        change(&mut contents);
        let waker = contents.waker.take();
        drop(contents);
        waker.into_iter().for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_overflow_frees_the_frames_and_asks_for_a_replay() {
        let (mailbox, frame) = (Mailbox::default(), Bytes::from(vec![0; MAX_BYTES / 4]));
        (0..4).for_each(|_| mailbox.push(&frame));
        assert!(matches!(mailbox.next().now_or_never(), Some(Mail::Frames(frames)) if frames.len() == 4));
        (0..6).for_each(|_| mailbox.push(&frame));
        assert!(frame.is_unique());
        assert_eq!(mailbox.next().now_or_never(), Some(Mail::Resync(Gap::Overflow)));
        assert_eq!(mailbox.next().now_or_never(), None);
    }

    #[test]
    fn a_revoked_device_gets_nothing_more() {
        let mailbox = Mailbox::default();
        mailbox.push(&Bytes::from_static(b"secret"));
        mailbox.close(Close::Revoked);
        assert_eq!(mailbox.next().now_or_never(), Some(Mail::Close(Close::Revoked)));
    }
}
