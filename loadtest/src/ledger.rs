//! Every message that was published, and what came of it.
//!
//! A message carries its number, so a delivery is matched even if it overtakes the publish's reply.

use std::fmt;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde::Serialize;

/// Begins each body, in letters that no encoding on the way changes.
pub(crate) const MARK: &str = "number";

#[derive(Default)]
pub(crate) struct Ledger(Mutex<Book>);

#[derive(Default)]
struct Book {
    messages: Vec<Message>,
    /// Accepted and not yet delivered.
    outstanding: usize,
    last_delivery: Option<Instant>,
    duplicated: usize,
    misdelivered: usize,
    repeats: usize,
}

struct Message {
    user: usize,
    due: Instant,
    accepted_as: Option<Box<str>>,
    delivered: Option<(Box<str>, Instant)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Tally {
    pub published: usize,
    pub accepted: usize,
    pub delivered: usize,
    /// Accepted, and never delivered.
    pub lost: usize,
    /// One publish that became two notifications.
    pub duplicated: usize,
    /// Sent to the wrong user.
    pub misdelivered: usize,
    /// The same id again, which the protocol allows and clients drop.
    pub repeats: usize,
}

/// From when a publish was due to its delivery, in milliseconds.
#[derive(Debug, Clone, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

impl Ledger {
    /// Gives the message its number.
    pub(crate) fn open(&self, user: usize, due: Instant) -> usize {
        let messages = &mut self.0.lock().messages;
        messages.push(Message { user, due, accepted_as: None, delivered: None });
        messages.len() - 1
    }

    pub(crate) fn accepted(&self, number: usize, id: &str) {
        let book = &mut *self.0.lock();
        let message = &mut book.messages[number];
        message.accepted_as = Some(id.into());
        match &message.delivered {
            Some((delivered_as, _)) => book.duplicated += usize::from(**delivered_as != *id),
            None => book.outstanding += 1,
        }
    }

    /// A provider may not be told the id.
    pub(crate) fn delivered(&self, number: Option<usize>, id: Option<&str>, user: usize, now: Instant) {
        let book = &mut *self.0.lock();
        let Some(message) =
            number.and_then(|number| book.messages.get_mut(number)).filter(|message| message.user == user)
        else {
            book.misdelivered += 1;
            return;
        };
        let known_as = message.accepted_as.as_ref().or(message.delivered.as_ref().map(|(id, _)| id));
        let id = id.or(known_as.map(|known| &**known)).unwrap_or_default();
        if known_as.is_some_and(|known| **known != *id) {
            book.duplicated += 1;
        } else if message.delivered.is_some() {
            book.repeats += 1;
        } else {
            message.delivered = Some((id.into(), now));
            book.outstanding -= usize::from(message.accepted_as.is_some());
            book.last_delivery = Some(now);
        }
    }

    /// Waits until all that was accepted has arrived, or nothing has for `patience`. Gives the
    /// time of the last delivery.
    pub(crate) async fn drain(&self, patience: Duration) -> Instant {
        let started = Instant::now();
        loop {
            let (outstanding, last) =
                Some(self.0.lock()).map_or((0, None), |book| (book.outstanding, book.last_delivery));
            if outstanding == 0 || last.unwrap_or(started).max(started).elapsed() > patience {
                return last.unwrap_or(started);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        let book = self.0.lock();
        Tally {
            published: book.messages.len(),
            accepted: book.messages.iter().filter(|message| message.accepted_as.is_some()).count(),
            delivered: book.messages.iter().filter(|message| message.delivered.is_some()).count(),
            lost: book.outstanding,
            duplicated: book.duplicated,
            misdelivered: book.misdelivered,
            repeats: book.repeats,
        }
    }

    pub(crate) fn latency(&self) -> Latency {
        let mut micros = Histogram::<u64>::new(3).expect("three digits is a valid precision");
        for message in &self.0.lock().messages {
            let _ = message
                .delivered
                .as_ref()
                .map(|(_, at)| micros.record(at.duration_since(message.due).as_micros() as u64));
        }
        let at = |quantile| micros.value_at_quantile(quantile) as f64 / 1000.0;
        Latency { p50: at(0.5), p99: at(0.99), max: at(1.0) }
    }

    /// Up to `count` delivered ids, spread evenly back from the last.
    pub(crate) fn sample(&self, count: usize) -> Vec<String> {
        let messages = &self.0.lock().messages;
        let spread = messages.iter().rev().step_by(messages.len().div_ceil(count).max(1));
        spread.filter_map(|message| Some(message.delivered.as_ref()?.0.to_string())).collect()
    }
}

pub(crate) fn number_in(message: &[u8]) -> Option<usize> {
    let (_, rest) = str::from_utf8(message).ok()?.split_once(MARK)?;
    rest.split('x').next()?.parse().ok()
}

impl Tally {
    pub fn is_clean(&self) -> bool {
        self.accepted > 0 && self.lost + self.duplicated + self.misdelivered == 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { published, accepted, delivered, lost, duplicated, misdelivered, repeats } = self;
        writeln!(f, "messages    {published} published, {accepted} accepted, {delivered} delivered")?;
        write!(
            f,
            "ledger      {lost} lost, {duplicated} duplicated, {misdelivered} misdelivered ({repeats} harmless repeats)"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_fault_is_caught() {
        let (ledger, now) = (Ledger::default(), Instant::now());
        let [overtaken, lost, doubled, astray, _refused] = [0, 1, 2, 3, 4].map(|user| ledger.open(user, now));
        ledger.delivered(Some(overtaken), Some("a"), 0, now);
        ledger.accepted(overtaken, "a");
        ledger.delivered(Some(overtaken), Some("a"), 0, now);
        assert!(ledger.tally().is_clean());

        ledger.accepted(lost, "b");
        ledger.delivered(Some(doubled), Some("c1"), 2, now);
        ledger.accepted(doubled, "c2");
        ledger.delivered(Some(astray), Some("d"), 0, now);
        let expected = Tally {
            published: 5,
            accepted: 3,
            delivered: 2,
            lost: 1,
            duplicated: 1,
            misdelivered: 1,
            repeats: 1,
        };
        assert_eq!(ledger.tally(), expected);
        assert!(!expected.is_clean());
    }
}
