//! Checks the providers and the sending domains, without sending anything to anyone.

mod dns;

use std::collections::BTreeMap;

use futures_util::future::join_all;
use noroshi_core::attempt::Class;
use noroshi_core::channel::Channel;
use serde::Serialize;

use self::dns::Dns;
use crate::adapters::Kind;
use crate::provider::Provider;
use crate::{Alerts, MailSettings, Providers};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    pub subject: String,
    pub detail: String,
}

impl Level {
    pub fn of(self, subject: impl ToString, detail: impl ToString) -> Finding {
        Finding { level: self, subject: subject.to_string(), detail: detail.to_string() }
    }
}

pub async fn examine(providers: &Providers, alerts: &Alerts, mail: &MailSettings) -> Vec<Finding> {
    let (mut findings, of_domains) =
        tokio::join!(join_all(providers.all().map(|it| credentials(it))), domains(providers, mail));
    findings.extend(providers.all().filter_map(|provider| receipts(provider)));
    findings.extend(
        providers
            .channels_without()
            .iter()
            .map(|channel| Level::Warning.of(channel, "has no provider, so its messages are skipped")),
    );
    if !alerts.reach_anyone() {
        findings.push(Level::Warning.of("alerts", "go only to the log; set alerts.email or alerts.webhook"));
    }
    findings.extend(of_domains);
    findings
}

async fn credentials(provider: &Provider) -> Finding {
    let outcome = provider.adapter.check().await.unwrap_or_else(|outcome| *outcome);
    let (subject, detail) = (format!("provider {}", provider.account.name), outcome.detail);
    match outcome.class {
        Class::Accepted if detail.is_empty() => Level::Ok.of(subject, "takes our credentials"),
        Class::Accepted => Level::Ok.of(subject, detail),
        Class::BadCredentials => {
            Level::Failed.of(subject, format!("refuses our credentials or set-up: {detail}"))
        }
        _ => Level::Failed.of(subject, format!("could not be checked: {detail}")),
    }
}

fn receipts(provider: &Provider) -> Option<Finding> {
    let (account, subject) = (&provider.account, format!("receipts from {}", provider.account.name));
    if provider.kind == Kind::Smtp || provider.kind.outlet().channel() == Channel::Push {
        return None;
    }
    Some(match account.receiver {
        None => Level::Warning
            .of(subject, format!("are off; add a webhook for {} and set webhook_key", account.receipt_url)),
        Some(_) if crate::http::is_public(&account.receipt_url) => {
            Level::Ok.of(subject, format!("go to {}", account.receipt_url))
        }
        Some(_) => Level::Warning
            .of(subject, format!("cannot reach {} from the internet; set public_url", account.receipt_url)),
    })
}

async fn domains(providers: &Providers, mail: &MailSettings) -> Vec<Finding> {
    let mut senders = BTreeMap::<_, Vec<_>>::new();
    for sender in providers.all().filter_map(|provider| provider.adapter.sender()) {
        senders.entry(sender.from.email.domain()).or_default().push(sender);
    }
    if senders.is_empty() {
        return Vec::new();
    }
    let dns = match Dns::new(mail) {
        Ok(dns) => dns,
        Err(error) => return vec![Level::Failed.of("DNS", error)],
    };
    let (of_domains, of_addresses) = tokio::join!(
        join_all(senders.iter().map(|(domain, senders)| dns.examine_domain(domain, senders))),
        join_all(mail.sending_ips.iter().map(|&address| dns.examine_address(address))),
    );
    let mut findings: Vec<_> = of_domains.into_iter().chain(of_addresses).flatten().collect();
    if mail.sending_ips.is_empty() && !mail.ip_blocklists.is_empty() {
        findings.push(Level::Warning.of("blocklists", "were not asked; set mail.sending_ips"));
    }
    findings
}
