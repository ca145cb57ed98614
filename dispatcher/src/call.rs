//! One attempt at a delivery: a call, any failover, and the record of how it went.

use std::sync::Arc;

use noroshi_core::alert::AlertKind;
use noroshi_core::attempt::{Attempt, Class, Next, Outcome, too_many_unknown};
use noroshi_core::breaker::Change;
use noroshi_core::dead_letter::OUT_OF_ATTEMPTS;
use noroshi_core::delivery::{Entry, Happening, Reason, Status};

use noroshi_core::time::Span;
use noroshi_store::{Call, CallResult, Objection};
use tokio::time::Instant;

use crate::Shared;
use crate::admission::Pass;
use crate::gate::Gate;
use crate::mail::relayed;
use crate::provider::Provider;
use crate::worker::Worker;

/// `index` is the place in the worker's chain of the provider that gave the pass. The pass is held
/// until the result is on disk, which bounds the results that wait.
pub(crate) async fn make(
    worker: Arc<Worker>,
    mut index: usize,
    call: Call,
    cleared_at: Instant,
    mut pass: Pass,
) {
    let Worker { shared, queue, chain, .. } = &*worker;
    let (gate, channel) = (Gate::new(&shared.store, &call, cleared_at), queue.stream.outlet.channel());
    let mut call = match prepare(&worker, call).await {
        Ok(call) => call,
        Err(result) => {
            chain[index].admission.give_back(&pass, shared.conditions());
            return settle(&worker, *result).await;
        }
    };

    let mut outcome = loop {
        let (provider, started) = (&chain[index], Instant::now());
        let outcome = provider.adapter.send(&call.message, &gate).await.unwrap_or_else(|outcome| *outcome);
        let conditions = shared.conditions();
        if let Some(objection) = gate.objection() {
            provider.admission.give_back(&pass, conditions);
            let next = match objection {
                Objection::Stop(reason) => Next::Stop(reason),
                Objection::Changed => Next::Again(conditions.now),
            };
            return settle(&worker, CallResult::without_call(call, next)).await;
        }
        call.calls.push(outcome.entry(conditions.now, &provider.account.name));
        provider.meter.record(&outcome, started.elapsed());
        take_note(shared, provider, &pass, &call, &outcome);
        if !outcome.calls_for_failover() || too_many_unknown(channel, &call.calls) {
            break outcome;
        }
        let mut later = chain
            .iter()
            .enumerate()
            .skip(index + 1)
            .filter(|(_, next)| next.postpone(&call, conditions).is_none());
        match later
            .find_map(|(index, next)| Some((index, next.admission.try_one(queue.stream.lane, conditions)?)))
        {
            Some(next) => (index, pass) = next,
            None => break outcome,
        }
    };
    let now = shared.store.now();
    // The next provider is only busy, so this one's wait is no reason to keep the person waiting.
    if outcome.calls_for_failover() && chain[index + 1..].iter().any(|next| next.admission.is_open(now)) {
        outcome.wait = Span::ZERO;
    }
    let next = shared.settings.retry.next(
        &outcome,
        Attempt { number: call.attempt(), channel, timeline: &call.calls },
        now,
        fastrand::f64(),
    );
    if matches!(next, Next::Stop(reason) if OUT_OF_ATTEMPTS.contains(&reason)) {
        worker.note_dead_letter(&outcome.detail);
    }
    settle(&worker, CallResult { call, next, outcome: Some(outcome), capture: None }).await;
}

/// Makes it this person's message, or else says how the delivery goes on.
pub(crate) async fn prepare(
    Worker { shared, queue, .. }: &Worker,
    mut call: Call,
) -> Result<Call, Box<CallResult>> {
    // The user has changed since the publish, so that the template lacks something now.
    if let Err(fault) = call.personal.apply(&mut call.message, *queue, &shared.settings.links) {
        call.calls.push(Entry::saying(call.claimed_at, Happening::Failed, &fault.to_string()));
        return Err(CallResult::without_call(call, Next::Stop(Reason::TemplateError)).into());
    }
    match relayed::fetch(&shared.store, &mut call.message).await {
        Ok(()) => Ok(call),
        Err(next) => Err(CallResult::without_call(call, next).into()),
    }
}

pub(crate) async fn settle(worker: &Worker, result: CallResult) {
    let (notification, delivery, channel) = (
        result.call.message.notification,
        result.call.message.id,
        result.call.ticket.queue.stream.outlet.channel(),
    );
    // A provider's own words may quote an address, so they stay in the timeline.
    let (attempt, provider) =
        (result.call.attempt(), result.call.calls.last().and_then(|call| call.provider.as_deref()));
    match result.next {
        Next::Stop(reason) if reason.status() == Status::Failed => {
            tracing::info!(%notification, %delivery, %channel, provider, attempt, %reason, "failed")
        }
        next => tracing::debug!(%notification, %delivery, %channel, provider, attempt, ?next, "settled"),
    }
    if let Err(error) = worker.shared.store.settle(result).await {
        tracing::error!(%error, %notification, "a call's result was not recorded");
    }
}

fn take_note(shared: &Shared, provider: &Provider, pass: &Pass, call: &Call, outcome: &Outcome) {
    let (now, name) = (shared.store.now(), &provider.account.name);
    let raise = |kind| shared.alerts.raise(kind, name, 1, &outcome.detail);
    provider.learn(call, outcome, now);
    match provider.admission.record(pass, outcome, now) {
        Some(Change::Opened) => {
            provider.meter.set_breaker(true);
            raise(AlertKind::BreakerOpen)
        }
        Some(Change::Closed) => {
            provider.meter.set_breaker(false);
            tracing::info!(provider = name, "calls succeed again")
        }
        None => {}
    }
    if outcome.class == Class::BadCredentials {
        raise(AlertKind::BadCredentials);
    }
    if outcome.warning {
        raise(AlertKind::ProviderWarning);
    }
}
