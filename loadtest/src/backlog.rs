//! A provider is down while messages pile up. How fast do they go once it is back?

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hyper::Method;
use noroshi_desktop::Trust;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::http::Api;
use crate::ledger::{Ledger, number_in};
use crate::providers::Stage;
use crate::publishers::{Audience, Schedule, Shape, publish};
use crate::simulators::{Accounts, Fault, Kind, Simulators};
use crate::{Tally, Target, process};

const USERS: usize = 1000;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// The server must use the settings from `providers --write --only` this
    pub provider: Kind,
    #[arg(long, default_value_t = 1_000_000)]
    pub count: usize,
    /// How long each answer takes
    #[arg(long, default_value = "50ms", value_parser = humantime::parse_duration)]
    pub latency: Duration,
    /// Bytes in each body
    #[arg(long, default_value_t = 140)]
    pub size: usize,
    #[command(flatten)]
    pub stage: Stage,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub accepted_per_second: f64,
    /// From the first message that the provider took to the last.
    pub seconds: f64,
    pub sent_per_second: f64,
    pub server_cpu_us_per_message: Option<f64>,
    pub server_peak_bytes: Option<u64>,
    pub ledger: Tally,
}

pub async fn run(Options { provider, count, latency, size, stage, target }: Options) -> Result<Report> {
    let simulators = Simulators::start(Arc::new(Accounts::kept_in(&stage.dir)?), stage.ports).await?;
    let (script, mut api) =
        (simulators.script(provider), Api::new(&target, &Trust::new(target.ca_file.as_deref())?)?);
    let (users, mut by_address) = (crate::fleet::user_names(USERS), HashMap::new());
    for (index, user) in users.iter().enumerate() {
        by_address.insert(enrol(&mut api, user, index, provider, &simulators).await?, index);
    }
    let channel = channel_of(provider);
    let probe = json!({"to": users[0], "body": "A load test is about to start", "channels": [channel]});
    api.expect::<IgnoredAny>(Method::POST, "/v1/notifications", probe.to_string()).await?;
    let asked = Instant::now();
    while script.count() == 0 {
        ensure!(
            asked.elapsed() < target.patience,
            "the server does not send {channel} to the {provider} simulator"
        );
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    let audience = Audience { api, users, ledger: Arc::<Ledger>::default(), channel: Some(channel) };
    let (ledger, first) = (audience.ledger.clone(), Arc::new(OnceLock::new()));
    script.watch({
        let (ledger, first, pids) = (ledger.clone(), first.clone(), target.pids.clone());
        move |message| {
            first.get_or_init(|| (process::cpu_time(&pids), Instant::now()));
            ledger.delivered(
                number_in(&message.body),
                None,
                by_address.get(&message.to).copied().unwrap_or(USERS),
                Instant::now(),
            );
        }
    });
    // A 421 is how a relay says that it is going down.
    script.fail_all(Some(Fault::Refuse(if provider == Kind::Smtp { 421 } else { 503 }, String::new())));
    let started = Instant::now();
    publish(
        &audience,
        Shape { publishers: 4, size, batch: 500, retry: false },
        Schedule::InTurn(count),
        target.patience,
    )
    .await?;
    let accepted_per_second = ledger.tally().accepted as f64 / started.elapsed().as_secs_f64();

    script.set_latency(latency);
    script.fail_all(None);
    let last = ledger.drain(target.patience).await;
    let (cpu_before, first) = first.get().copied().unwrap_or((None, last));
    let (seconds, ledger) = (last.duration_since(first).as_secs_f64(), ledger.tally());
    let cpu =
        cpu_before.zip(process::cpu_time(&target.pids)).map(|(before, after)| after.saturating_sub(before));
    let report = Report {
        accepted_per_second,
        seconds,
        sent_per_second: ledger.delivered as f64 / seconds,
        server_cpu_us_per_message: cpu.map(|cpu| cpu.as_secs_f64() * 1e6 / ledger.delivered as f64),
        server_peak_bytes: process::peak_bytes(&target.pids),
        ledger,
    };
    audience.delete_users().await?;
    Ok(report)
}

fn channel_of(provider: Kind) -> &'static str {
    match provider {
        Kind::Apns | Kind::Fcm | Kind::WebPush => "push",
        Kind::Twilio | Kind::Vonage => "sms",
        Kind::Smtp | Kind::SendGrid | Kind::Mailchimp => "email",
    }
}

/// Gives the address as the simulator will see it. All are from ranges that are kept for examples.
async fn enrol(
    api: &mut Api,
    user: &str,
    index: usize,
    provider: Kind,
    simulators: &Simulators,
) -> Result<String> {
    let (email, phone) =
        (format!("{user}@example.com"), format!("+1{}55501{:02}", 201 + index / 100, index % 100));
    api.expect::<IgnoredAny>(
        Method::PUT,
        &format!("/v1/users/{user}"),
        json!({"email": email, "phone": phone}).to_string(),
    )
    .await?;
    let token = format!("{index:064x}");
    let device: Value = match provider {
        Kind::Apns => json!({"platform": "ios", "push_token": token}),
        Kind::Fcm => json!({"platform": "android", "push_token": token}),
        Kind::WebPush => json!({"platform": "web", "subscription": simulators.subscription(&token)}),
        Kind::Twilio | Kind::Vonage => return Ok(phone),
        Kind::Smtp | Kind::SendGrid | Kind::Mailchimp => return Ok(email),
    };
    api.expect::<IgnoredAny>(Method::POST, &format!("/v1/users/{user}/devices"), device.to_string()).await?;
    Ok(token)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "accepted    {:.0} a second during the outage", self.accepted_per_second)?;
        writeln!(f, "sent        {:.0} a second over {:.1} s", self.sent_per_second, self.seconds)?;
        if let Some((cpu, bytes)) = self.server_cpu_us_per_message.zip(self.server_peak_bytes) {
            writeln!(
                f,
                "server      {cpu:.1} µs of CPU a message, {:.0} MB resident at most",
                bytes as f64 / 1e6
            )?;
        }
        self.ledger.fmt(f)
    }
}
