//! What a dispatcher looks at twice a second: its peers, rejected push tokens and mail rates.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use noroshi_core::alert::AlertKind;
use noroshi_core::rejections::Verdict;
use noroshi_store::Result;

use crate::Shared;

const EVERY: Duration = Duration::from_millis(500);
const TOKENS_PER_WRITE: usize = 200;

/// A step that fails loses nothing for good: the next rejection or bounce brings it up again.
pub(crate) async fn run(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(EVERY).await;
        if let Ok(count) = shared.store.dispatchers().await {
            shared.senders.store(count, Ordering::Relaxed);
        }
        if let Err(error) = judge_tokens(&shared).await.and(judge_mail(&shared).await) {
            tracing::debug!(%error, "upkeep will try again");
        }
        shared.alerts.save(&shared.store).await;
    }
}

async fn judge_tokens(shared: &Shared) -> Result<()> {
    for provider in shared.providers.all() {
        for verdict in provider.judge_rejections(shared.store.now()) {
            match verdict {
                Verdict::Remove(tokens) => {
                    for tokens in tokens.chunks(TOKENS_PER_WRITE) {
                        shared.store.remove_dead_tokens(tokens.into()).await?;
                    }
                }
                Verdict::Wave(count) => {
                    let advice =
                        "check its topic, project or environment, then replay the reason dead_address";
                    shared.alerts.raise(
                        AlertKind::MassRejection,
                        &provider.account.name,
                        count as i64,
                        advice,
                    );
                }
            }
        }
    }
    Ok(())
}

async fn judge_mail(shared: &Shared) -> Result<()> {
    let (settings, mut domains) = (&shared.settings.mail, shared.store.worsened_domains().await?);
    domains.retain(|(.., counts)| counts.messages >= settings.alert_after);

    for (app, domain, counts) in domains {
        let app = shared.store.app_name(app).await?.unwrap_or_default();
        for (kind, share, limit) in [
            (AlertKind::BounceRate, counts.bounce_rate(), settings.bounce_alert),
            (AlertKind::ComplaintRate, counts.complaint_rate(), settings.complaint_alert),
        ] {
            if share > limit {
                let detail = format!("{:.1}% of {} since yesterday", share * 100.0, counts.messages);
                shared.alerts.raise(kind, &format!("the app {app} to {domain}"), 1, &detail);
            }
        }
    }
    Ok(())
}
