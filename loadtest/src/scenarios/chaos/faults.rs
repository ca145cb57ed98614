//! The things that go wrong.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

use super::PROVIDERS;
use crate::fleet::Fleet;
use crate::simulators::{self, Kind};
use crate::site::Own;
use crate::site::own::Line;

/// Past a node's lease, so that the others take it for dead.
const LONG: Duration = Duration::from_secs(6);

/// A number is a node's, or a quarter of the clients.
#[derive(Clone, Copy)]
enum What {
    Kill(usize),
    Stop(usize),
    Freeze(usize),
    /// The second number is the link's: PostgreSQL's, then Redis's.
    BreakLink(usize, usize, Line),
    RestartRedis,
    FlushRedis,
    FailRedisOver,
    CrashPostgres,
    RestartPostgres,
    StallProvider(Kind),
    FailProvider(Kind),
    CutProviders,
    DropClients(usize),
}

pub(super) struct Fault {
    what: What,
    lasts: Duration,
}

/// Every kind comes once before any comes again.
pub(super) fn plan(own: &Own, random: &mut fastrand::Rng, count: usize) -> Vec<Fault> {
    let mut all = Vec::new();
    while all.len() < count {
        let (provider, node) = (PROVIDERS[random.usize(..PROVIDERS.len())], random.usize(..own.nodes.len()));
        let mut round = vec![
            What::StallProvider(provider),
            What::FailProvider(provider),
            What::CutProviders,
            What::DropClients(random.usize(..4)),
            What::Stop(node),
        ];
        // The nodes repeat the three roles in order.
        for role in 0..3 {
            let mut node = || (role + 3 * random.usize(..8)) % own.nodes.len();
            round.extend([What::Kill(node()), What::Freeze(node())]);
        }
        if own.databases.is_some() {
            round.extend([
                What::RestartRedis,
                What::FlushRedis,
                What::FailRedisOver,
                What::CrashPostgres,
                What::RestartPostgres,
            ]);
            for (link, line) in [(0, Line::Cut), (0, Line::Silent), (1, Line::Cut), (1, Line::Silent)] {
                round.push(What::BreakLink(random.usize(..own.nodes.len()), link, line));
            }
        }
        random.shuffle(&mut round);
        all.extend(round.into_iter().map(|what| Fault {
            what,
            lasts: if random.u8(..8) == 0 { LONG } else { Duration::from_millis(random.u64(100..1500)) },
        }));
    }
    all.truncate(count);
    all
}

impl Fault {
    pub(super) fn describe(&self, own: &Own) -> String {
        let node = |index: usize| {
            if own.nodes.len() == 1 {
                "the server".into()
            } else {
                format!("{} {}", own.nodes[index].roles, index / 3 + 1)
            }
        };
        let what = match self.what {
            What::Kill(index) => format!("{} is killed", node(index)),
            What::Stop(index) => format!("{} is stopped", node(index)),
            What::Freeze(index) => format!("{} is frozen", node(index)),
            What::BreakLink(index, link, line) => {
                format!(
                    "the link from {} to {} is {}",
                    node(index),
                    ["PostgreSQL", "Redis"][link],
                    if line == Line::Cut { "cut" } else { "silent" }
                )
            }
            What::RestartRedis => "Redis is killed".into(),
            What::FlushRedis => return "Redis is flushed".into(),
            What::FailRedisOver => return "Redis fails over".into(),
            What::CrashPostgres => "PostgreSQL has crashed".into(),
            What::RestartPostgres => "PostgreSQL is stopped".into(),
            What::StallProvider(kind) => format!("{kind} stalls"),
            What::FailProvider(kind) => format!("{kind} answers 503"),
            What::CutProviders => "the link to the providers is cut".into(),
            What::DropClients(_) => return "a quarter of the clients drop".into(),
        };
        format!("{what} for {:.1?}", self.lasts)
    }

    /// It returns once the fault is mended, which for a process is when it is started again.
    pub(super) async fn inflict(&self, own: &Own, fleet: &Fleet) -> Result<()> {
        let databases = || own.databases.as_ref().context("there are no databases");
        let (process, signal) = match self.what {
            What::Kill(index) => (&own.nodes[index].process, None),
            What::Stop(index) => (&own.nodes[index].process, Some("TERM")),
            What::RestartRedis => (databases()?.redis(), None),
            What::CrashPostgres => (&databases()?.postgres, None),
            What::RestartPostgres => (&databases()?.postgres, Some("INT")),
            What::FlushRedis => return databases()?.tell_redis("FLUSHALL").await.map(drop),
            What::FailRedisOver => return own.fail_redis_over().await,
            What::DropClients(quarter) => {
                fleet.drop_quarters(quarter..quarter + 1);
                return Ok(());
            }
            _ => {
                self.switch(own, true);
                sleep(self.lasts).await;
                self.switch(own, false);
                return Ok(());
            }
        };
        process.stop(signal).await;
        sleep(self.lasts).await;
        process.start_again()
    }

    fn switch(&self, own: &Own, on: bool) {
        let line = |broken| if on { broken } else { Line::Up };
        match self.what {
            What::Freeze(index) => own.nodes[index].process.signal(if on { "STOP" } else { "CONT" }),
            What::BreakLink(index, link, broken) => {
                own.nodes[index].links.iter().for_each(|links| links[link].set(line(broken)))
            }
            What::CutProviders => own.provider_link.iter().for_each(|link| link.set(line(Line::Cut))),
            What::StallProvider(kind) => own.simulators.script(kind).stall(on),
            What::FailProvider(kind) => own
                .simulators
                .script(kind)
                .fail_all(on.then(|| simulators::Fault::Refuse(503, String::new()))),
            _ => {}
        }
    }
}
