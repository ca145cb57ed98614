//! How a simulator behaves, and what it has been sent.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// A way to mistreat a message.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// Answers with this status and text, or for HTTP this body.
    Refuse(u16, String),
    /// Takes the message and never answers.
    Swallow,
}

#[derive(Debug, Clone)]
pub struct Received {
    pub to: String,
    /// The message as it came over the wire.
    pub body: Vec<u8>,
}

#[derive(Default)]
pub struct Script {
    state: Mutex<State>,
    resumed: Notify,
}

#[derive(Default)]
struct State {
    stalled: bool,
    latency: Duration,
    next: VecDeque<Fault>,
    by_address: HashMap<String, Fault>,
    received: Vec<Received>,
    waiting: usize,
}

impl Script {
    /// Holds every caller, without closing anything, until it is called with `false`.
    pub fn stall(&self, stalled: bool) {
        self.state.lock().stalled = stalled;
        self.resumed.notify_waiters();
    }

    pub fn set_latency(&self, latency: Duration) {
        self.state.lock().latency = latency;
    }

    /// For the next message that has no fault of its own yet.
    pub fn fail_once(&self, fault: Fault) {
        self.state.lock().next.push_back(fault);
    }

    pub fn fail_for(&self, address: &str, fault: Fault) {
        self.state.lock().by_address.insert(address.into(), fault);
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.lock().received.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().received.len()
    }

    /// How many callers a stall is holding.
    pub fn waiting(&self) -> usize {
        self.state.lock().waiting
    }

    pub(super) async fn wait_out_stall(&self) {
        loop {
            let resumed = self.resumed.notified();
            if !self.state.lock().stalled {
                return;
            }
            self.state.lock().waiting += 1;
            resumed.await;
            self.state.lock().waiting -= 1;
        }
    }

    pub(super) fn fault_for(&self, address: &str) -> Option<Fault> {
        let mut state = self.state.lock();
        state.by_address.get(address).cloned().or_else(|| state.next.pop_front())
    }

    /// Keeps the message, and takes as long as the provider would.
    pub(super) async fn take(&self, received: Received) {
        let latency = Some(self.state.lock()).map_or(Duration::ZERO, |mut state| {
            state.received.push(received);
            state.latency
        });
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
    }
}
