//! Tells operators about trouble: in the log, and by email and webhook if those are set.
//!
//! Alerts go straight to a provider, since the queues may be what the trouble is.

use std::collections::BTreeMap;
use std::sync::Arc;

use noroshi_core::address;
use noroshi_core::alert::{Alert, AlertKind, Schedule};
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::channel::Outlet;
use noroshi_core::content::Content;
use noroshi_core::credential::Secret;
use noroshi_core::id::{DeliveryId, NotificationId};
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::message::{Message, Recipient};
use noroshi_core::time::Span;
use noroshi_store::Store;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::adapter::Early;
use crate::gate::Gate;
use crate::http::{self, Http, Style};
use crate::{Providers, Shared};

/// For each provider that is tried, so that a hung relay leaves time for the next.
const MAIL_DEADLINE: Span = Span::seconds(20);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct AlertSettings {
    /// One address, or several with commas between.
    email: String,
    webhook: Option<Secret>,
    interval: Span,
    repeat: Span,
    backlog_after: Span,
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self {
            email: String::new(),
            webhook: None,
            interval: Span::minutes(1),
            repeat: Span::minutes(60),
            backlog_after: Span::minutes(2),
        }
    }
}

pub struct Alerts {
    addresses: Vec<String>,
    webhook: Option<(Http, Secret)>,
    schedule: Schedule,
    /// How long a backlog must keep growing.
    pub(crate) backlog_after: Span,
    /// Each with its count and its latest detail.
    unsaved: Mutex<BTreeMap<(AlertKind, String), (i64, String)>>,
}

impl Alerts {
    pub fn new(settings: &AlertSettings, providers: &Providers) -> Checked<Self> {
        let AlertSettings { email, webhook, interval, repeat, backlog_after } = settings;
        let addresses =
            email.split(',').filter(|it| !it.trim().is_empty()).map(|it| address::email("alerts.email", it));
        let addresses = addresses.collect::<Checked<Vec<_>>>()?;
        if !addresses.is_empty() && providers.of(Outlet::Email).next().is_none() {
            return Err(Invalid::new("alerts.email", "needs an email provider"));
        }
        if *interval < Span::seconds(1) {
            return Err(Invalid::new("alerts.interval", "must be at least 1s"));
        }
        if *backlog_after < Span::seconds(1) {
            return Err(Invalid::new("alerts.backlog_after", "must be at least 1s"));
        }
        let connect = |url: Secret| {
            Ok((
                Http::new(
                    &Default::default(),
                    &input::link("alerts.webhook", url.expose())?,
                    Style::Negotiated,
                )?,
                url,
            ))
        };
        let webhook = webhook.clone().map(connect).transpose()?;
        Ok(Self {
            addresses,
            webhook,
            schedule: Schedule { interval: *interval, repeat: *repeat },
            backlog_after: *backlog_after,
            unsaved: Mutex::default(),
        })
    }

    pub(crate) fn reach_anyone(&self) -> bool {
        !self.addresses.is_empty() || self.webhook.is_some()
    }

    pub(crate) fn raise(&self, kind: AlertKind, subject: &str, count: i64, detail: &str) {
        let mut unsaved = self.unsaved.lock();
        let entry = unsaved.entry((kind, subject.into())).or_default();
        *entry = (entry.0 + count, detail.into());
    }

    pub(crate) async fn save(&self, store: &Store) {
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        if !unsaved.is_empty() && store.raise_alerts(unsaved.clone()).await.is_err() {
            unsaved
                .iter()
                .for_each(|((kind, subject), (count, detail))| self.raise(*kind, subject, *count, detail));
        }
    }
}

/// A message that reached nobody is tried again after the interval.
pub(crate) async fn report(shared: Arc<Shared>) {
    let Shared { store, alerts: settings, .. } = &*shared;
    loop {
        tokio::time::sleep(Span(settings.schedule.interval.0 / 12).min(Span::seconds(2)).duration()).await;
        let alerts = store.take_alerts(settings.schedule).await.unwrap_or_default();
        if alerts.is_empty() {
            continue;
        }
        alerts.iter().for_each(|alert| tracing::warn!(kind = %alert.kind, "alert: {alert}"));
        let text = alerts.iter().map(|alert| format!("- {alert}\n")).collect::<String>();
        let (posted, mailed) = tokio::join!(post(settings, &alerts, &text), mail(&shared, &alerts, &text));
        let outcomes: Vec<_> =
            posted.into_iter().chain(mailed).map(|it| it.unwrap_or_else(|outcome| *outcome)).collect();
        let failures = outcomes.iter().filter(|outcome| outcome.class != Class::Accepted);
        let failures = failures
            .inspect(|outcome| tracing::warn!(detail = outcome.detail, "an alert was not sent"))
            .count();
        if outcomes.is_empty() || failures < outcomes.len() {
            let _ = store.alerts_reported(alerts).await;
        }
    }
}

async fn post(settings: &Alerts, alerts: &[Alert], text: &str) -> Option<Early<Outcome>> {
    let (http, url) = settings.webhook.as_ref()?;
    // Chat services show `text`, and would obey <!channel> in a provider's words.
    let body = json!({"text": format!("Noroshi needs attention:\n{}", html_escape::encode_text(text)), "alerts": alerts});
    let reply = http.call(&Gate::OPEN, http::json(&body), |client| client.post(url.expose())).await;
    Some(reply.map(|reply| reply.by_status(&reply.detail(&[]))))
}

async fn mail(shared: &Shared, alerts: &[Alert], text: &str) -> Vec<Early<Outcome>> {
    let now = shared.store.now();
    let mut providers: Vec<_> = shared.providers.of(Outlet::Email).collect();
    providers.sort_by_key(|provider| (!provider.admission.is_open(now), provider.account.apps.is_some()));
    let title = format!("Noroshi needs attention: {}", alerts[0].subject)
        + if alerts.len() > 1 { " and more" } else { "" };
    let says = Arc::new((
        Content { title: Some(title), body: text.into(), ..Content::default() },
        Default::default(),
    ));
    let mut outcomes = Vec::new();
    for (number, address) in (0..).zip(&shared.alerts.addresses).filter(|_| !shared.settings.sandbox) {
        let to = Recipient { address: address.clone(), ..Recipient::default() };
        // No delivery has such ids, so receipts for it are ignored.
        let message = Message {
            id: DeliveryId(number),
            notification: NotificationId(now.0),
            to,
            says: says.clone(),
            expires: now,
            links: Default::default(),
            original: None,
        };
        for provider in &providers {
            let sent =
                tokio::time::timeout(MAIL_DEADLINE.duration(), provider.adapter.send(&message, &Gate::OPEN))
                    .await;
            outcomes.push(
                sent.unwrap_or_else(|_| {
                    Ok(Outcome::new(Class::Unknown, "the provider did not answer in time"))
                }),
            );
            if matches!(outcomes.last(), Some(Ok(Outcome { class: Class::Accepted, .. }))) {
                break;
            }
        }
    }
    outcomes
}
