//! How a simulator behaves, and what it has been sent.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Event;

/// Older messages are only counted.
const KEPT: usize = 20_000;

/// A way to mistreat a message.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// Answers with this status and text, or for HTTP this body. An empty one is the provider's usual.
    Refuse(u16, String),
    /// Takes the message and never answers.
    Swallow,
    /// Asks the caller to wait this long.
    Throttle(Duration),
    /// Takes the message, and then closes the connection in good order.
    HangUp,
}

#[derive(Debug, Clone)]
pub struct Received {
    pub to: String,
    /// As it came over the wire; a browser's push is decrypted.
    pub body: Vec<u8>,
    /// Of an HTTP request.
    pub headers: BTreeMap<String, String>,
    /// When the call reached the provider, before any stall.
    pub arrived: Instant,
}

#[derive(Default)]
pub struct Script {
    state: Mutex<State>,
    resumed: Notify,
}

type Watcher = Box<dyn Fn(&Received) + Send>;

#[derive(Default)]
struct State {
    stalled: bool,
    latency: Duration,
    next: VecDeque<Fault>,
    by_address: HashMap<String, Fault>,
    all: Option<Fault>,
    per_second: Option<u32>,
    /// When the current second began, and its messages so far.
    second: Option<(Instant, u32)>,
    receipt: Option<Event>,
    watcher: Option<Watcher>,
    received: VecDeque<Received>,
    count: usize,
    faults: usize,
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

    /// Takes back every fault that was set for an address.
    pub fn forgive(&self) {
        self.state.lock().by_address.clear();
    }

    pub fn fail_all(&self, fault: Option<Fault>) {
        self.state.lock().all = fault;
    }

    /// Throttles whatever is over it.
    pub fn limit_rate(&self, per_second: Option<u32>) {
        self.state.lock().per_second = per_second;
    }

    /// For every message from now on.
    pub fn send_receipts(&self, event: Option<Event>) {
        self.state.lock().receipt = event;
    }

    /// Messages from now on go to the watcher, and are not kept.
    pub fn watch(&self, watcher: impl Fn(&Received) + Send + 'static) {
        self.state.lock().watcher = Some(Box::new(watcher));
    }

    /// Oldest first.
    pub fn received(&self) -> Vec<Received> {
        self.state.lock().received.clone().into()
    }

    pub fn count(&self) -> usize {
        self.state.lock().count
    }

    /// How many messages met a fault.
    pub fn faults(&self) -> usize {
        self.state.lock().faults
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
        let fault = state
            .by_address
            .get(address)
            .or(state.all.as_ref())
            .cloned()
            .or_else(|| state.next.pop_front())
            .or_else(|| state.throttle());
        state.faults += usize::from(fault.is_some());
        fault
    }

    pub(super) fn receipt(&self) -> Option<Event> {
        self.state.lock().receipt
    }

    /// Keeps the message, and takes as long as the provider would.
    pub(super) async fn take(&self, received: Received) {
        let latency = Some(self.state.lock()).map_or(Duration::ZERO, |mut state| {
            state.keep(received);
            state.latency
        });
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
    }
}

impl State {
    fn throttle(&mut self) -> Option<Fault> {
        let (limit, second) = (self.per_second?, Duration::from_secs(1));
        self.second.take_if(|(began, _)| began.elapsed() >= second);
        let (_, taken) = self.second.get_or_insert_with(|| (Instant::now(), 0));
        *taken += 1;
        (*taken > limit).then_some(Fault::Throttle(second))
    }

    fn keep(&mut self, received: Received) {
        self.count += 1;
        match &self.watcher {
            Some(watcher) => watcher(&received),
            None => self.received.push_back(received),
        }
        if self.received.len() > KEPT {
            self.received.pop_front();
        }
    }
}
