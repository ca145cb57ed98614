//! Every message that was published, and what came of it.
//!
//! A message carries its number, so a delivery is matched even if it overtakes the publish's reply.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde::Serialize;

/// Begins each body, in letters that no encoding on the way changes.
pub(crate) const MARK: &str = "number";

/// In microseconds, from when a publish was due to its delivery.
pub(crate) type Latencies = Histogram<u64>;

pub(crate) struct Ledger(Mutex<Book>);

struct Book {
    opened: Instant,
    messages: Vec<Message>,
    tally: Tally,
    last_delivery: Option<Instant>,
    /// Since each was last taken: for a phase of the run, and for a second of it.
    latencies: [Latencies; 2],
    /// By [`Way`], when the newest message to have come that way was due.
    newest: [Option<Instant>; 4],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Desktop,
    Push,
    Sms,
    Email,
}

/// A day's worth is sixteen million of these, so it is small.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    /// The digits of its id, once that is known.
    id: u64,
    due_micros: u64,
    user: u32,
    /// From when it was due until a desktop acknowledged it.
    acknowledged_millis: Option<u32>,
    accepted: bool,
    /// How often a provider got it.
    pub(crate) copies: u8,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub published: usize,
    pub accepted: usize,
    /// Answers of 429 or 503, by message.
    pub refused: usize,
    pub delivered: usize,
    /// Accepted, and never delivered.
    pub lost: usize,
    /// One publish that became two notifications.
    pub duplicated: usize,
    /// Sent to the wrong user.
    pub misdelivered: usize,
    /// The same notification again, which a device drops and a provider may see after an unanswered call.
    pub repeats: usize,
}

impl Default for Ledger {
    fn default() -> Self {
        let latencies = [(); 2].map(|()| no_latencies());
        Self(Mutex::new(Book {
            opened: Instant::now(),
            messages: Vec::new(),
            tally: Tally::default(),
            last_delivery: None,
            latencies,
            newest: [None; 4],
        }))
    }
}

impl Ledger {
    /// Gives the message its number.
    pub(crate) fn open(&self, user: usize, due: Instant) -> usize {
        let book = &mut *self.0.lock();
        let due_micros = due.duration_since(book.opened).as_micros() as u64;
        book.messages.push(Message {
            id: 0,
            due_micros,
            user: user as u32,
            acknowledged_millis: None,
            accepted: false,
            copies: 0,
        });
        book.tally.published += 1;
        book.messages.len() - 1
    }

    pub(crate) fn accepted(&self, number: usize, id: &str) {
        let Book { messages, tally, .. } = &mut *self.0.lock();
        let message = &mut messages[number];
        tally.duplicated += usize::from(!message.goes_by(id));
        (message.accepted, tally.accepted, tally.lost) =
            (true, tally.accepted + 1, tally.lost + usize::from(!message.has_arrived()));
    }

    pub(crate) fn refused(&self, count: usize) {
        self.0.lock().tally.refused += count;
    }

    /// A provider may not be told the id.
    pub(crate) fn delivered(
        &self,
        number: Option<usize>,
        id: Option<&str>,
        user: usize,
        way: Way,
        now: Instant,
    ) {
        let Book { opened, messages, tally, last_delivery, latencies, newest } = &mut *self.0.lock();
        let Some(message) = number
            .and_then(|number| messages.get_mut(number))
            .filter(|message| message.user as usize == user)
        else {
            return tally.misdelivered += 1;
        };
        if id.is_some_and(|id| !message.goes_by(id)) {
            return tally.duplicated += 1;
        }
        let (is_first, due) = (!message.has_arrived(), *opened + Duration::from_micros(message.due_micros));
        let took = now.duration_since(due);
        tally.repeats += usize::from(if way == Way::Desktop {
            message.acknowledged_millis.is_some()
        } else {
            message.copies > 0
        });
        match way {
            Way::Desktop => {
                message.acknowledged_millis = message.acknowledged_millis.or(Some(took.as_millis() as u32))
            }
            _ => message.copies = message.copies.saturating_add(1),
        }
        if is_first {
            (tally.delivered, tally.lost) = (tally.delivered + 1, tally.lost - usize::from(message.accepted));
            (*last_delivery, newest[way as usize]) = (Some(now), newest[way as usize].max(Some(due)));
            latencies.iter_mut().for_each(|it| *it += took.as_micros() as u64);
        }
    }

    /// For a server that keeps messages in place of sending them, and says only how many.
    pub(crate) fn captured(&self, count: usize) {
        let Book { tally, last_delivery, .. } = &mut *self.0.lock();
        if count > tally.delivered {
            (tally.delivered, *last_delivery) = (count, Some(Instant::now()));
        }
        (tally.lost, tally.duplicated) =
            (tally.accepted.saturating_sub(count), count.saturating_sub(tally.published));
    }

    /// Once all that was accepted has arrived, or nothing has for `patience`: the time of the last delivery.
    pub(crate) fn is_drained(&self, since: Instant, patience: Duration) -> Option<Instant> {
        let book = self.0.lock();
        let last = book.last_delivery.unwrap_or(since);
        (book.tally.lost == 0 || last.max(since).elapsed() > patience).then_some(last)
    }

    /// Until the run is drained, `lost` is what is on its way.
    pub(crate) fn tally(&self) -> Tally {
        self.0.lock().tally
    }

    pub(crate) fn take_latencies(&self) -> Latencies {
        std::mem::replace(&mut self.0.lock().latencies[0], no_latencies())
    }

    pub(crate) fn take_recent_latencies(&self) -> Latencies {
        std::mem::replace(&mut self.0.lock().latencies[1], no_latencies())
    }

    /// Whether a message that was due after that time has come that way.
    pub(crate) fn has_come_since(&self, way: Way, time: Instant) -> bool {
        self.0.lock().newest[way as usize] > Some(time)
    }

    pub(crate) fn select(&self, wanted: impl Fn(usize, &Message) -> bool) -> Vec<Message> {
        self.0
            .lock()
            .messages
            .iter()
            .enumerate()
            .filter(|&(number, it)| wanted(number, it))
            .map(|(_, it)| *it)
            .collect()
    }
}

impl Message {
    pub(crate) fn id(&self) -> String {
        format!("ntf_{:016x}", self.id)
    }

    pub(crate) fn user(&self) -> usize {
        self.user as usize
    }

    pub(crate) fn acknowledged_after(&self) -> Option<Duration> {
        self.acknowledged_millis.map(|millis| Duration::from_millis(millis.into()))
    }

    fn has_arrived(&self) -> bool {
        self.copies > 0 || self.acknowledged_millis.is_some()
    }

    /// The first id that it is seen with is its own.
    fn goes_by(&mut self, id: &str) -> bool {
        let digits = id.get(4..).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(u64::MAX);
        self.id = if self.id == 0 { digits } else { self.id };
        self.id == digits
    }
}

pub(crate) fn no_latencies() -> Latencies {
    Histogram::new(3).expect("three digits is a valid precision")
}

pub(crate) fn number_in(message: &[u8]) -> Option<usize> {
    let (_, rest) = str::from_utf8(message).ok()?.split_once(MARK)?;
    rest.split('x').next()?.parse().ok()
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { published, accepted, refused, delivered, lost, duplicated, misdelivered, repeats } = self;
        writeln!(f, "{published} published, {accepted} accepted, {refused} refusals, {delivered} delivered")?;
        write!(f, "{lost} lost, {duplicated} duplicated, {misdelivered} misdelivered, {repeats} repeats")
    }
}
