//! Sends the feed's entries to webhooks. Each webhook has its own round, so one that is slow holds up no other.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use noroshi_core::time::Span;
use noroshi_core::webhook::{Attempt, DOWN_AFTER, MessageStatus, sign};
use noroshi_core::{text, to_json};
use noroshi_store::{Outgoing, Result, Round};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::Shared;
use crate::gate::Gate;
use crate::http::{Http, JSON, Options, Style};

const ROUNDS_AT_ONCE: usize = 256;
const CALLS_AT_ONCE: usize = 16;
/// After this a round starts no more calls, and records what it has.
const ROUND_TIME: Span = Span::seconds(2);
const LEASE_MARGIN: Span = Span::seconds(20);

pub(crate) async fn run(shared: Arc<Shared>) {
    let (policy, room) = (&shared.settings.webhooks, Arc::new(Semaphore::new(ROUNDS_AT_ONCE)));
    // Loading the trust store takes memory that a server without webhooks can save.
    shared.webhooks_due.notified().await;
    let style = if policy.allow_private { Style::Negotiated } else { Style::PublicOnly };
    let http = match Http::new(
        &Options { timeout: Some(policy.timeout), ..Options::default() },
        "http://localhost",
        style,
    ) {
        Ok(http) => Arc::new(http),
        Err(error) => return tracing::error!(%error, "webhooks cannot be sent"),
    };
    loop {
        for round in shared
            .store
            .take_rounds(room.available_permits(), policy.timeout + LEASE_MARGIN)
            .await
            .unwrap_or_default()
        {
            let (this, http, place) = (shared.clone(), http.clone(), room.clone().try_acquire_owned());
            shared.tasks.spawn(async move {
                if let Err(error) = make_round(&this, &http, round).await {
                    tracing::debug!(%error, "a webhook's round will be made again");
                }
                drop(place);
                this.webhooks_due.notify_one();
            });
        }
        shared.webhooks_due.notified().await;
    }
}

/// What a round's callers share.
struct Work {
    /// One user's entries go one after another, in order.
    chains: VecDeque<Vec<Outgoing>>,
    failures_in_a_row: u32,
    is_gone: bool,
}

async fn make_round(shared: &Shared, http: &Http, mut round: Round) -> Result<()> {
    let (all, started, mut chains) =
        (shared.store.fill_round(&mut round).await?, Instant::now(), BTreeMap::<_, Vec<_>>::new());
    for (index, it) in all.into_iter().enumerate() {
        chains.entry(it.entry.user.clone().ok_or(index)).or_default().push(it);
    }
    let work = Mutex::new(Work {
        chains: chains.into_values().collect(),
        failures_in_a_row: round.failures_in_a_row,
        is_gone: false,
    });
    let all = join_all(std::array::from_fn::<_, CALLS_AT_ONCE, _>(|_| {
        caller(shared, http, &round, &work, started)
    }))
    .await;
    let Work { failures_in_a_row, is_gone, .. } = work.into_inner();
    (round.failures_in_a_row, round.disabled) =
        (failures_in_a_row, round.disabled.or(is_gone.then_some("its endpoint answered 410 Gone")));
    let rest = if failures_in_a_row >= DOWN_AFTER {
        shared.settings.webhooks.probe_wait(failures_in_a_row)
    } else {
        Span::ZERO
    };
    shared.store.finish_round(round, all.into_iter().flatten().collect(), rest).await?;
    // Under a steady trickle of entries, this lets a few gather for the next round.
    sleep(Duration::from_millis(10).saturating_sub(started.elapsed())).await;
    Ok(())
}

/// Gives back all that it took, sent or not.
async fn caller(
    shared: &Shared,
    http: &Http,
    round: &Round,
    work: &Mutex<Work>,
    started: Instant,
) -> Vec<Outgoing> {
    let (mut taken, next_chain) = (Vec::new(), || work.lock().chains.pop_front());
    let may_call = || {
        let Work { failures_in_a_row, is_gone, .. } = *work.lock();
        let is_healthy = failures_in_a_row < DOWN_AFTER.max(round.failures_in_a_row + 1) && !is_gone;
        is_healthy && started.elapsed() < ROUND_TIME.duration() && !shared.stopping.is_cancelled()
    };
    while let Some(chain) = next_chain() {
        for mut it in chain {
            if may_call() {
                let status = call(shared, http, round, &mut it).await;
                let mut work = work.lock();
                work.failures_in_a_row =
                    if it.status == MessageStatus::Delivered { 0 } else { work.failures_in_a_row + 1 };
                work.is_gone |= status == Some(410);
            }
            taken.push(it);
        }
    }
    taken
}

/// Gives the answer's status.
async fn call(shared: &Shared, http: &Http, round: &Round, it: &mut Outgoing) -> Option<u16> {
    let (policy, at, body) = (&shared.settings.webhooks, shared.store.now(), Bytes::from(to_json(&it.entry)));
    let (id, seconds) = (format!("msg_{:x}_{}", round.id, it.entry.id), at.0 / 1000);
    let signatures =
        Vec::from_iter(round.secrets.iter().map(|secret| sign(secret, &id, seconds, &body))).join(" ");
    // Again, since the server's settings may have changed since it was saved.
    let reply = match policy.check_url(&round.settings.url) {
        Ok(url) => {
            let head = |client: &reqwest::Client| {
                client
                    .post(&url)
                    .header("webhook-id", &id)
                    .header("webhook-timestamp", seconds)
                    .header("webhook-signature", &signatures)
            };
            http.call(&Gate::OPEN, (JSON, body), head).await.map_err(|outcome| outcome.detail)
        }
        Err(fault) => Err(fault.to_string()),
    };
    let (now, asked) = (shared.store.now(), reply.as_ref().ok().and_then(|reply| reply.retry_after()));
    let (status, detail) = match reply {
        Ok(reply) if reply.status.is_redirection() => {
            (Some(reply.status.as_u16()), "redirects are not followed".into())
        }
        Ok(reply) if reply.status.is_success() => (Some(reply.status.as_u16()), String::new()),
        Ok(reply) => (Some(reply.status.as_u16()), text::detail(&String::from_utf8_lossy(&reply.body))),
        Err(problem) => (None, problem),
    };
    let attempt = Attempt {
        at,
        status,
        detail: Some(detail).filter(|detail| !detail.is_empty()),
        milliseconds: (now - at).0,
    };
    (it.status, it.due_at) = (MessageStatus::Delivered, None);
    if !attempt.succeeded() {
        it.failures += 1;
        // The one that probes an endpoint which is down is not used up by that.
        let counted = if round.failures_in_a_row >= DOWN_AFTER {
            it.failures.min(policy.retries.len()).max(1)
        } else {
            it.failures
        };
        it.due_at = policy.next_attempt(counted, asked.unwrap_or(Span::ZERO), now);
        (it.failures, it.status) =
            (counted, if it.due_at.is_some() { MessageStatus::Pending } else { MessageStatus::Failed });
    }
    it.attempts.push(attempt);
    status
}
