//! Tells dispatchers which users have a connection on this gateway.
//!
//! Connections are counted here and written by one task, so a closing connection can never remove
//! the presence of a newer one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use noroshi_core::id::{NodeId, UserKey};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::backend::Backend;
use crate::redis::Lease;

const RENEW_EVERY: Duration = Duration::from_secs(1);

/// Without Redis there is nobody to tell, and nothing can be lost.
#[derive(Clone)]
pub struct Presence(Option<Arc<Shared>>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
    restored: Notify,
}

#[derive(Default)]
struct State {
    connections: HashMap<UserKey, u32>,
    unwritten: HashSet<UserKey>,
    waiting: Vec<oneshot::Sender<()>>,
    /// Whether Redis is known to hold every change that was written.
    intact: bool,
}

impl Presence {
    pub(crate) async fn start(backend: Arc<Backend>, node: NodeId) -> Self {
        let Backend::Redis(redis) = &*backend else { return Self(None) };
        let (shared, lease) = (Arc::new(Shared::default()), redis.lease(node));
        let intact = lease.start_over(&[]).await.is_ok();
        shared.state.lock().intact = intact;
        tokio::spawn(shared.clone().keep(lease));
        Self(Some(shared))
    }

    /// Counts a connection in. The future ends once parcels will find it, or Redis is seen to be away.
    pub fn join(&self, user: UserKey) -> impl Future<Output = ()> + use<> {
        let (written, wait) = oneshot::channel();
        self.change(|state| {
            *state.connections.entry(user).or_default() += 1;
            state.unwritten.insert(user);
            state.waiting.push(written);
        });
        async move { wait.await.unwrap_or_default() }
    }

    pub fn leave(&self, user: UserKey) {
        self.change(|state| match state.connections.get_mut(&user) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                state.connections.remove(&user);
                state.unwritten.insert(user);
            }
        });
    }

    /// Says that parcels may have been lost, so that all is registered again.
    pub fn doubt(&self) {
        self.change(|state| state.intact = false);
    }

    /// Waits until presence has been lost and put back. Parcels from that gap never arrive.
    pub async fn restored(&self) {
        match &self.0 {
            Some(shared) => shared.restored.notified().await,
            None => std::future::pending().await,
        }
    }

    fn change(&self, apply: impl FnOnce(&mut State)) {
        if let Some(shared) = &self.0 {
            apply(&mut shared.state.lock());
            shared.changed.notify_one();
        }
    }
}

impl Shared {
    async fn keep(self: Arc<Self>, lease: Lease) {
        loop {
            let _ = tokio::time::timeout(RENEW_EVERY, self.changed.notified()).await;
            let (was_intact, (joined, left), _woken_when_dropped) = {
                let state = &mut *self.state.lock();
                let was_intact = std::mem::replace(&mut state.intact, true);
                let mut users = std::mem::take(&mut state.unwritten);
                if !was_intact {
                    users = state.connections.keys().copied().collect();
                }
                let split: (Vec<_>, Vec<_>) =
                    users.into_iter().partition(|user| state.connections.contains_key(user));
                (was_intact, split, std::mem::take(&mut state.waiting))
            };
            if was_intact {
                if !lease.renew(&joined, &left).await.unwrap_or(false) {
                    self.state.lock().intact = false;
                    self.changed.notify_one();
                }
            } else if lease.start_over(&joined).await.is_ok() {
                self.restored.notify_one();
            } else {
                self.state.lock().intact = false;
            }
        }
    }
}
