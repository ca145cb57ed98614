//! Looks for due rows. Every dispatcher does, and row locks share the work out, so none leads.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use noroshi_core::channel::{Outlet, Queue};
use noroshi_core::outage::HEARTBEAT;
use noroshi_core::time::Span;
use noroshi_store::{Chore, RetentionPass};
use tokio::time::{Instant, sleep};

use crate::{Shared, worker};

/// The longest that a row written by another node can go unnoticed.
const LOOK_EVERY: Span = Span(150);
const SHORTEST_WAIT: Span = Span(10);
/// Recipients per round, shared among the queues that have some due.
const ROUND: usize = 512;

pub(crate) async fn run(shared: Arc<Shared>) {
    loop {
        let wait = round(&shared).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "the timer will try again");
            LOOK_EVERY
        });
        if wait > Span::ZERO {
            sleep(wait.max(SHORTEST_WAIT).duration()).await;
        }
    }
}

/// Gives every due queue one turn, and says how long to wait before the next round.
async fn round(shared: &Arc<Shared>) -> noroshi_store::Result<Span> {
    let queues = shared.store.queues().await?;
    let now = shared.store.now();
    let (due, later): (Vec<_>, Vec<_>) = queues.into_iter().partition(|&(_, first)| first <= now);
    let (recipients, deliveries): (Vec<Queue>, Vec<Queue>) =
        due.into_iter().map(|(queue, _)| queue).partition(|queue| queue.stream.outlet == Outlet::Desktop);
    for queue in deliveries {
        worker::tray(shared, queue).note_backlog();
    }

    let share = (ROUND / recipients.len().max(1)).max(16);
    let turns = recipients
        .into_iter()
        .map(|queue| shared.store.advance_recipients(queue, share, shared.settings.outage_grace));
    let moved: Vec<usize> = join_all(turns).await.into_iter().flatten().collect();
    Ok(match moved.into_iter().max() {
        Some(most) if most == share => Span::ZERO,
        // Their queues' next rows are not known yet.
        Some(1..) => SHORTEST_WAIT,
        _ => later.into_iter().map(|(_, first)| first - now).fold(LOOK_EVERY, Span::min),
    })
}

/// Each kind that is due gets one step, and then the others.
pub(crate) async fn do_chores(shared: Arc<Shared>) {
    loop {
        let (mut chores, now) = (shared.store.chores().await.unwrap_or_default(), shared.store.now());
        chores.retain(|&(chore, due)| {
            let runner = match chore {
                Chore::Jobs => &shared.jobs_due,
                Chore::Webhooks => &shared.webhooks_due,
                Chore::Broadcasts | Chore::Digests | Chore::Schedules => return true,
            };
            if due <= now {
                runner.notify_one();
            }
            due > now
        });
        let steps =
            chores.iter().filter(|&&(_, due)| due <= now).map(|&(chore, _)| shared.store.do_chore(chore));
        let failed = join_all(steps).await.iter().any(Result::is_err);
        let wait = chores.into_iter().map(|(_, due)| due - now).fold(LOOK_EVERY, Span::min);
        // What is due may be another node's at this moment, so a round that took no time is not repeated at once.
        if failed || wait > Span::ZERO || shared.store.now() - now < Span(2) {
            let _ = tokio::time::timeout(
                if failed { LOOK_EVERY } else { wait.max(Span(2)) }.duration(),
                shared.store.new_broadcast(),
            )
            .await;
        }
    }
}

/// It rests for as long as each step took, so it never has more than half of the writer's time.
pub(crate) async fn retain(shared: Arc<Shared>) {
    let kept = shared.settings.retention;
    loop {
        sleep(kept.rest().duration()).await;
        let (mut pass, mut started) = (RetentionPass::default(), Instant::now());
        while let Ok(Some(further)) = shared.store.retain(kept, pass).await {
            sleep(started.elapsed()).await;
            (pass, started) = (further, Instant::now());
        }
    }
}

pub(crate) async fn sweep(shared: Arc<Shared>) {
    loop {
        let more = shared.store.sweep(shared.settings.outage_grace).await.unwrap_or(false);
        sleep(if more { Duration::from_millis(20) } else { HEARTBEAT.duration() }).await;
    }
}
