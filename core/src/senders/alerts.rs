//! A group of alerts, as Alertmanager posts it. Grafana's form is the same with a few more fields.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::channel::{Channel, Priority};
use crate::credential::Hash;
use crate::publish::{Publish, To};
use crate::route::Route;
use crate::time::Span;

/// The rest are counted.
const ALERTS_LISTED: usize = 20;
/// What is left of a fallback's wait at least.
const TO_ACKNOWLEDGE: Span = Span::seconds(5);
const MAX_LINE: usize = 1024;

type Labels = BTreeMap<String, String>;

named_enum! {
    pub enum AlertState {
        Firing = "firing",
        Resolved = "resolved",
    }
}

/// Other fields are ignored.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertGroup {
    pub status: AlertState,
    group_key: String,
    alerts: Vec<GroupedAlert>,
    receiver: Option<String>,
    truncated_alerts: Option<u32>,
    group_labels: Option<Labels>,
    common_labels: Option<Labels>,
    #[serde(rename = "externalURL")]
    external_url: Option<String>,
    /// Grafana's.
    title: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
struct GroupedAlert {
    status: AlertState,
    labels: Option<Labels>,
    annotations: Option<Labels>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
    #[serde(rename = "silenceURL")]
    silence_url: Option<String>,
    #[serde(rename = "dashboardURL")]
    dashboard_url: Option<String>,
    #[serde(rename = "panelURL")]
    panel_url: Option<String>,
}

fn value<'a>(labels: &'a Option<Labels>, name: &str) -> Option<&'a str> {
    labels.as_ref()?.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

impl AlertGroup {
    /// Every publish for one group and recipient has the same `collapse_key`.
    pub fn into_publish(self, to: To) -> Publish {
        let group = crate::to_json(&(&self.group_key, &self.receiver, &to));
        let current: Vec<_> = self.alerts.iter().filter(|alert| alert.status == self.status).collect();
        let (count, first) = (current.len() + self.truncated_alerts.unwrap_or(0) as usize, current.first());
        let mut body = String::new();
        for alert in current.iter().take(ALERTS_LISTED) {
            let _ = writeln!(body, "{}", super::fit(&alert.describe(&self.common_labels), MAX_LINE));
        }
        if let Some(more @ 1..) = count.checked_sub(current.len().min(ALERTS_LISTED)) {
            let _ = writeln!(body, "and {more} more");
        }
        if let resolved @ 1.. = self.alerts.len() - current.len() {
            let _ = writeln!(body, "{resolved} resolved");
        }
        let buttons = first.into_iter().flat_map(|it| {
            let panel = [&it.panel_url, &it.dashboard_url].into_iter().flatten().find(|url| !url.is_empty());
            [
                ("runbook", "Runbook", value(&it.annotations, "runbook_url")),
                ("dashboard", "Dashboard", panel.map(|url| &**url)),
                ("silence", "Silence", it.silence_url.as_deref()),
            ]
        });
        let title = self
            .title
            .clone()
            .filter(|title| !title.trim().is_empty())
            .unwrap_or_else(|| self.heading(count));
        let sources = first.and_then(|it| it.generator_url.as_ref()).into_iter().chain(&self.external_url);
        Publish {
            to,
            body: super::body(Some(body.trim()).filter(|body| !body.is_empty()).unwrap_or(&title)),
            title: super::title(&title),
            url: sources.into_iter().find_map(|url| super::link(url)),
            actions: Some(
                buttons.filter_map(|(id, label, url)| super::button(id.into(), label, url?)).collect(),
            ),
            data: super::data(json!({"status": self.status, "alerts": count, "labels": self.group_labels})),
            priority: current
                .iter()
                .filter(|_| self.status == AlertState::Firing)
                .map(|alert| alert.priority())
                .max(),
            collapse_key: Some(format!("alerts-{}", &Hash::of(group.as_bytes()).to_hex()[..32])),
            ..Publish::default()
        }
    }

    fn heading(&self, count: usize) -> String {
        let others = self
            .group_labels
            .iter()
            .flatten()
            .filter(|(name, _)| *name != "alertname")
            .map(|(_, value)| &**value);
        let words: Vec<_> = value(&self.common_labels, "alertname").into_iter().chain(others).collect();
        let name = if words.is_empty() { "Alerts".into() } else { words.join(" ") };
        match self.status {
            AlertState::Firing => format!("[FIRING:{count}] {name}"),
            AlertState::Resolved => format!("[RESOLVED] {name}"),
        }
    }
}

impl GroupedAlert {
    /// Its words, and the labels that set it apart from the rest of its group.
    fn describe(&self, common: &Option<Labels>) -> String {
        let words: Vec<_> = ["summary", "description", "message"]
            .into_iter()
            .filter_map(|name| value(&self.annotations, name))
            .collect();
        let words = if words.is_empty() {
            value(&self.labels, "alertname").unwrap_or("Alert").into()
        } else {
            words.join(": ")
        };
        let own = self
            .labels
            .iter()
            .flatten()
            .filter(|(name, _)| *name == "instance" || value(common, name).is_none());
        match Vec::from_iter(own.map(|(name, value)| format!("{name}={value}"))) {
            own if own.is_empty() => words,
            own => format!("{words} ({})", own.join(", ")),
        }
    }

    fn priority(&self) -> Priority {
        match &*value(&self.labels, "severity").unwrap_or_default().to_lowercase() {
            "critical" | "page" => Priority::Critical,
            "error" | "high" => Priority::High,
            "info" | "low" | "none" => Priority::Low,
            _ => Priority::Normal,
        }
    }
}

/// While a fallback is still to come, a repeat keeps its time. Otherwise repeats could put it off for good.
pub fn route_of_repeat(fired: &Route, age: Span) -> Option<Route> {
    let mut fallback = Some(fired.fallback()).filter(|steps| steps.iter().any(|step| step.after > age))?;
    for step in fallback.iter_mut().filter(|step| step.after > age) {
        step.after = (step.after - age).max(step.after.min(TO_ACKNOWLEDGE));
    }
    Route::new(Some(&fired.channels()), Some(&fallback)).ok()
}

/// "Resolved" is news only where the alert went out. `None` if that is nowhere.
pub fn route_of_resolution(fired: &Route, reached: &[Channel]) -> Option<Route> {
    let (mut channels, mut fallback) = (fired.channels(), fired.fallback());
    channels.retain(|channel| reached.contains(channel));
    fallback.retain(|step| reached.contains(&step.channel));
    if channels.is_empty() {
        channels.push(fallback.first()?.channel);
        fallback.remove(0);
    }
    Route::new(Some(&channels), Some(&fallback)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_group_is_one_short_notification_at_its_worst_severity() {
        let alert = |n: usize| {
            json!({
                "status": if n == 0 { "resolved" } else { "firing" },
                "labels": {"alertname": "DiskFull", "instance": format!("db{n}"), "severity": if n == 900 { "Critical" } else { "info" }},
                "annotations": {"summary": "Disk is full"}, "generatorURL": "/relative",
            })
        };
        let group = json!({
            "status": "firing", "groupKey": "g", "truncatedAlerts": 5, "alerts": Vec::from_iter((0..1000).map(alert)),
            "groupLabels": {"env": "prod"}, "commonLabels": {"alertname": "DiskFull"}, "externalURL": "http://am.example.com",
        });
        let publish = serde_json::from_value::<AlertGroup>(group).unwrap().into_publish(To::Id("a".into()));
        assert_eq!(publish.title.unwrap(), "[FIRING:1004] DiskFull prod");
        let body = publish.body.unwrap();
        assert!(
            body.starts_with("Disk is full (instance=db1, severity=info)\n")
                && body.ends_with("and 984 more\n1 resolved"),
            "{body}"
        );
        assert_eq!(
            (publish.priority, publish.url.as_deref()),
            (Some(Priority::Critical), Some("http://am.example.com/"))
        );
    }

    #[test]
    fn a_repeat_does_not_put_the_fallback_off() {
        let route = |age| {
            route_of_repeat(&Route::new(None, None).unwrap(), Span::seconds(age))
                .map(|it| it.fallback()[0].after.0)
        };
        assert_eq!([40, 59, 60].map(route), [Some(20_000), Some(5000), None]);
    }

    #[test]
    fn a_resolution_takes_only_the_ways_that_the_alert_took() {
        let route =
            |reached| route_of_resolution(&Route::new(None, None).unwrap(), reached).map(|it| it.to_string());
        assert_eq!(route(&[]), None);
        assert_eq!(route(&[Channel::Desktop]).unwrap(), "desktop");
        assert_eq!(route(&[Channel::Email]).unwrap(), "email");
        assert_eq!(route(&[Channel::Email, Channel::Desktop]).unwrap(), "desktop email:60000:delivered");
    }
}
