//! `noroshi-desktop doctor`: tries each step from here to a toast, and says which fails.
//!
//! It acknowledges nothing, so it can run beside the tray.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use noroshi_desktop::{Dialer, Gateway, Preference, Step, Transport};
use noroshi_protocol::Hello;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::account::{Account, Prompt};
use crate::config::Config;
use crate::folder::Folder;
use crate::{Which, os, text};

const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Need {
    Required,
    /// Notifications still arrive without it.
    Optional,
}

#[derive(Default)]
struct Report {
    failures: usize,
}

pub(crate) async fn run(folder: &Folder, config: &Config, which: &Which) -> Result<()> {
    let mut report = Report::default();
    match folder.chosen(which) {
        Ok(accounts) => {
            for account in accounts {
                println!("Account {}", account.name);
                if let Err(error) = report.account(&account, config).await {
                    report.line(Need::Required, "settings", Err::<&str, _>(error));
                }
            }
        }
        Err(error) => {
            report.line(Need::Required, "account", Err::<&str, _>(error));
            if let Some(server) = &config.server {
                let dialer =
                    Dialer::new(&config.trust(None)?, None, config.transport).through(config.proxies()?);
                report
                    .link(Need::Optional, &dialer, Transport::WebSocket, &Gateway::parse(server)?, "")
                    .await;
            }
        }
    }
    println!("Desktop (`listen` needs none of it)");
    for (what, finding) in os::diagnose().await {
        report.line(Need::Optional, what, finding);
    }
    ensure!(report.failures == 0, "{} of the steps failed", report.failures);
    Ok(())
}

impl Report {
    async fn account(&mut self, account: &Account, config: &Config) -> Result<()> {
        let credentials = account.unlock(Prompt::Allowed).await?;
        self.line(Need::Required, "token", Ok(format!("in {}", account.token_place())));
        let dialer = account.dialer(config)?;
        let (websocket, quic) = match config.transport {
            Preference::Quic => (Need::Optional, Need::Required),
            Preference::Auto | Preference::WebSocket => (Need::Required, Need::Optional),
        };
        for gateway in Gateway::all_of(&credentials)? {
            self.link(websocket, &dialer, Transport::WebSocket, &gateway, &credentials.token).await;
            if config.transport == Preference::Quic
                || (config.transport == Preference::Auto && dialer.is_direct(&gateway))
            {
                self.link(quic, &dialer, Transport::Quic, &gateway, &credentials.token).await;
            }
        }
        println!("HTTP to {}", account.server);
        let checked = account.api(config)?.check(&credentials.token).await;
        self.line(Need::Required, "inbox", checked.map(|()| "").map_err(Into::into));
        Ok(())
    }

    async fn link(
        &mut self,
        need: Need,
        dialer: &Dialer,
        transport: Transport,
        gateway: &Gateway,
        token: &str,
    ) {
        println!(
            "{transport} to {gateway}{}",
            if dialer.is_direct(gateway) { "" } else { ", through a proxy" }
        );
        let (begun, hello) = (Mutex::new(Vec::new()), Hello { token: token.into(), known: Vec::new() });
        let attempt =
            timeout(DEADLINE, dialer.trace(transport, gateway, &hello, &|step| begun.lock().push(step)))
                .await;
        let mut steps = begun.into_inner();
        let last = steps.pop();
        for step in steps {
            self.line(need, describe(step).0, Ok(""));
        }
        let (what, advice) = last.map_or(("proxy settings", "use an http:// proxy"), describe);
        let finding = match attempt {
            Ok(Ok(link)) => {
                let user = link.welcome().user.clone();
                link.close().await;
                Ok(format!("as {user}"))
            }
            Ok(Err(error)) if error.is_permanent() => Err(anyhow!("{error}; run `noroshi-desktop login`")),
            Ok(Err(error)) => Err(anyhow!("{error}; {advice}")),
            Err(_) => Err(anyhow!("no answer in {DEADLINE:?}; {advice}")),
        };
        self.line(need, what, finding);
    }

    fn line(&mut self, need: Need, what: &str, finding: Result<impl Display>) {
        let (verdict, detail) = match (finding, need) {
            (Ok(detail), _) => ("ok", detail.to_string()),
            (Err(error), Need::Optional) => ("warn", format!("{error:#}")),
            (Err(error), Need::Required) => {
                self.failures += 1;
                ("FAIL", format!("{error:#}"))
            }
        };
        let colon = if detail.is_empty() { "" } else { ": " };
        println!("  {verdict:<4}  {what}{colon}{}", text::printable(&detail));
    }
}

/// Its name, and what to try when it fails.
fn describe(step: Step) -> (&'static str, &'static str) {
    match step {
        Step::Resolve => ("name lookup", "check the address, DNS and any VPN"),
        Step::Connect => ("TCP", "check that the server is up, and whether this network needs a proxy"),
        Step::Tunnel => ("proxy tunnel", "check the proxy's password, and that it allows this host and port"),
        Step::Tls => ("TLS", "check the clock, and name a private authority with `ca_file`"),
        Step::Upgrade => {
            ("WebSocket upgrade", "a proxy in front must pass the Upgrade and Connection headers")
        }
        Step::Handshake => ("QUIC handshake", "UDP may be blocked, which WebSocket makes up for"),
        Step::SignIn => ("sign-in", "the server may be busy, or the network may drop part of the traffic"),
    }
}
