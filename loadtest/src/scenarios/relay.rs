//! How many mails a second the SMTP relay takes, and passes on.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::try_join_all;
use hyper::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::audience::Audience;
use crate::monitor::Monitor;
use crate::publishers::body;
use crate::simulators::Kind;
use crate::site::own::free_port;
use crate::site::{Needs, Site};
use crate::{Report, Target};

const USERS: usize = 1000;

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 50_000)]
    count: usize,
    /// Bytes in each body
    #[arg(long, default_value_t = 4096)]
    size: usize,
    /// Connections, each of which waits for every reply
    #[arg(long, default_value_t = 32)]
    clients: usize,
}

struct Client(BufReader<TcpStream>);

pub(super) async fn run(Options { count, size, clients }: Options, target: &Target) -> Result<Report> {
    ensure!(target.url.is_none(), "relay needs a server of its own");
    let port = free_port()?;
    let needs = Needs {
        providers: vec![Kind::Smtp],
        settings: format!("smtp.listen = '127.0.0.1:{port}'\n"),
        ..Needs::default()
    };
    let (site, mut report) = (Site::open(target, needs).await?, Report::new("relay"));
    let mut audience = Audience::enrol(&site, "load", USERS).await?;
    audience.reach_through(Kind::Smtp, |_| false).await?;
    let key = audience.api.send(Method::POST, "/v1/keys", json!({"scope": "publish"})).await?;
    let credentials =
        format!("\0{}", key["token"].as_str().context("the key has no token")?.replace('.', "\0"));
    let filling = format!("{}\r\n", "x".repeat(76)).repeat(size / 78);

    let (monitor, started, taken) =
        (Monitor::start(&site, &audience.ledger), Instant::now(), AtomicUsize::new(0));
    let submit = async |_| {
        let mut client = Client(BufReader::new(TcpStream::connect(("127.0.0.1", port)).await?));
        client.0.get_ref().set_nodelay(true)?;
        client.hear().await?;
        client.say(&format!("AUTH PLAIN {}", BASE64_STANDARD.encode(&credentials))).await?;
        while let Some(user) =
            Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|&next| next < count).map(|next| next % USERS)
        {
            let (number, to) = (
                audience.ledger.open(user, Instant::now()),
                format!("<{}@example.com>", audience.users[user]),
            );
            for command in ["MAIL FROM:<load@example.com>", &format!("RCPT TO:{to}"), "DATA"] {
                client.say(command).await?;
            }
            let header = format!(
                "From: load@example.com\r\nTo: {to}\r\nSubject: Load\r\nMessage-ID: <{number}@example.com>"
            );
            let reply = client.say(&format!("{header}\r\n\r\n{}\r\n{filling}.", body(number, 0))).await?;
            audience.ledger.accepted(number, reply.split_whitespace().last().unwrap_or_default());
        }
        anyhow::Ok(())
    };
    try_join_all((0..clients).map(submit)).await?;
    report.add("taken_per_second", count as f64 / started.elapsed().as_secs_f64());
    report
        .add("sent_per_second", count as f64 / audience.drain().await?.duration_since(started).as_secs_f64());
    report.add_latencies("", &audience.ledger.take_latencies());
    Ok(report.finish(monitor, Some(audience.ledger.tally())))
}

impl Client {
    async fn say(&mut self, line: &str) -> Result<String> {
        self.0.write_all(format!("{line}\r\n").as_bytes()).await?;
        self.hear().await
    }

    async fn hear(&mut self) -> Result<String> {
        let mut reply = String::new();
        self.0.read_line(&mut reply).await?;
        ensure!(reply.starts_with(['2', '3']), "the relay answered {reply:?}");
        Ok(reply)
    }
}
