//! Faults, one after another, under load on every channel. Then every guarantee is checked.

mod faults;
mod quitters;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::{Value, json};

use self::quitters::Quitters;
use crate::audience::{Audience, count, for_each_of, route_through};
use crate::fleet::Fleet;
use crate::ledger::{MARK, Way};
use crate::monitor::Monitor;
use crate::publishers::{Pace, Shape, publish};
use crate::simulators::Kind;
use crate::site::{Needs, Site};
use crate::{Report, Target};

const PROVIDERS: [Kind; 3] = [Kind::Apns, Kind::Twilio, Kind::SendGrid];
const USERS: usize = 1000;
/// The last users' desktops are off until the end, so their fallback mail must come.
const SLEEPERS: usize = 20;
const FALLBACK_AFTER: Duration = Duration::from_secs(10);
/// An ack this long before the fallback is due must stop it.
const TIMELY: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Picks the faults, their order and their lengths [default: a random one, which the report gives]
    #[arg(long)]
    seed: Option<u32>,
    #[arg(long, default_value_t = 20)]
    faults: usize,
    /// Notifications a second
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Go on after the last fault until this many are accepted
    #[arg(long, default_value_t = 0)]
    notifications: usize,
    /// Also do these wrongs on purpose, to see the checks fail
    #[arg(long, value_delimiter = ',')]
    plant: Vec<Plant>,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Plant {
    /// A provider takes messages and drops them
    Loss,
    /// A publish is repeated without its idempotency key
    Duplicate,
    /// A provider gets a message again that it had answered
    Repeat,
    /// Opt-outs are taken back behind the checker's back
    OptOut,
    /// Desktops keep their acks to themselves
    Ack,
}

pub(super) async fn run(
    Options { seed, faults, rate, notifications, plant }: Options,
    target: &Target,
) -> Result<Report> {
    ensure!(target.url.is_none(), "chaos kills processes, so it runs only on a server of its own");
    let (site, mut report) = (
        Site::open(
            target,
            Needs { providers: PROVIDERS.into(), spares: true, breakable: true, ..Needs::default() },
        )
        .await?,
        Report::new("chaos"),
    );
    let (own, seed) =
        (site.own.as_ref().context("there is no server")?, seed.unwrap_or_else(|| fastrand::u32(..)));
    let (mut audience, quitters) = (Audience::enrol(&site, "load", USERS).await?, Quitters::default());
    let to_desktop = format!(
        r#","channels":["desktop"],"fallback":[{{"channel":"email","after":"{}s"}}]"#,
        FALLBACK_AFTER.as_secs()
    );
    audience.routes = vec![to_desktop; PROVIDERS.len()];
    for kind in PROVIDERS {
        audience.reach_through(kind, quitters.watcher()).await?;
        audience.routes.push(route_through(kind));
        own.simulators.script(kind).set_latency(Duration::from_millis(10));
    }
    let (mut fleet, monitor) = (Fleet::enrol(&audience).await?, Monitor::start(&site, &audience.ledger));
    fleet.connect(0..USERS - SLEEPERS).await?;

    let (pace, mut random, mut recoveries) =
        (Pace::rate(rate), fastrand::Rng::with_seed(seed.into()), Vec::new());
    let mischief = async {
        let _stop = pace.stop.clone().drop_guard();
        for (number, fault) in (1..).zip(faults::plan(own, &mut random, faults)) {
            monitor.phase(format!("fault {number} of {faults}: {}", fault.describe(own)));
            fault.inflict(own, &fleet).await.with_context(|| fault.describe(own))?;
            recoveries.push((recovery(&audience).await?, fault.describe(own)));
            own.ready().await?;
        }
        monitor.phase("no more faults");
        plant_faults(&plant, &audience, &fleet).await?;
        while audience.ledger.tally().accepted < notifications {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    let load = publish(&audience, Shape { retry: true, ..Shape::batches(64, 1) }, pace.clone());
    tokio::try_join!(load, quitters.run(&audience, &pace.stop, plant.contains(&Plant::OptOut)), mischief)?;
    audience.drain().await?;
    let (tally, latencies) = (audience.ledger.tally(), audience.ledger.take_latencies());
    monitor.phase("checking");
    fleet.connect(USERS - SLEEPERS..USERS).await?;

    recoveries.sort();
    report.add("seed", f64::from(seed));
    report.add("faults", recoveries.len() as f64);
    report.add(
        "median_recovery_seconds",
        recoveries.get(recoveries.len() / 2).map(|(took, _)| took.as_secs_f64()),
    );
    report.add("slowest_recovery_seconds", recoveries.last().map(|(took, _)| took.as_secs_f64()));
    report.notes.extend(
        recoveries
            .iter()
            .rev()
            .take(3)
            .map(|(took, fault)| format!("every channel was back {took:.1?} after: {fault}")),
    );
    report.add_latencies("", &latencies);
    report.forbid("not_final", not_final(&audience).await?);
    report.forbid("never_accepted", tally.published - tally.accepted);
    report.forbid("unexplained_repeats", unexplained_repeats(&audience).await?);
    let mailed_anyway = audience.ledger.select(|_, it| {
        it.copies > 0 && it.acknowledged_after().is_some_and(|after| after + TIMELY < FALLBACK_AFTER)
    });
    report.forbid(
        "mails_after_a_timely_ack",
        mailed_anyway.iter().filter(|it| it.user() < USERS - SLEEPERS).count(),
    );
    let (opt_outs, late) = quitters.verdict();
    report.add("opt_outs", opt_outs as f64);
    report.forbid("mails_after_an_opt_out", late);
    let errors = own.nodes.iter().map(|node| node.process.output()).collect::<String>();
    report.warnings.extend(
        errors
            .lines()
            .filter(|line| line.contains(" ERROR "))
            .take(5)
            .map(|line| format!("a server logged: {line}")),
    );
    // What is lost was judged before the sleepers woke, whose desktops would hide a missing mail.
    Ok(report.finish(monitor, Some(crate::Tally { lost: tally.lost, ..audience.ledger.tally() })))
}

/// From now until a message that is published from now on has come by each channel.
async fn recovery(audience: &Audience) -> Result<Duration> {
    let mended = Instant::now();
    while let Some(way) = [Way::Desktop, Way::Push, Way::Sms, Way::Email]
        .into_iter()
        .find(|&way| !audience.ledger.has_come_since(way, mended))
    {
        ensure!(
            mended.elapsed() < audience.site.target.patience,
            "delivery by {way:?} did not come back; if messages still flow, the load has fallen behind, and --rate is too high"
        );
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(mended.elapsed())
}

async fn plant_faults(plant: &[Plant], audience: &Audience, fleet: &Fleet) -> Result<()> {
    let mut api = audience.api.clone();
    for fault in plant {
        let (channel, times) = match fault {
            Plant::Loss => {
                audience.site.script(Kind::Twilio).iter().for_each(|script| script.watch(|_| {}));
                continue;
            }
            Plant::Ack => {
                fleet.withhold_acks();
                continue;
            }
            Plant::OptOut => continue,
            Plant::Duplicate => ("desktop", 2),
            Plant::Repeat => ("push", 2),
        };
        let number = audience.ledger.open(0, Instant::now());
        for time in 0..times {
            let reply = api.send(Method::POST, "/v1/notifications", json!({"to": audience.users[0], "body": format!("{MARK}{number}x"), "channels": [channel]})).await?;
            reply["id"]
                .as_str()
                .filter(|_| time == 0)
                .into_iter()
                .for_each(|id| audience.ledger.accepted(number, id));
        }
    }
    // Long enough for the planted faults to meet some of the load, and for their fallbacks to fall due.
    tokio::time::sleep(if plant.is_empty() { Duration::ZERO } else { FALLBACK_AFTER + TIMELY }).await;
    Ok(())
}

/// Each channel of each route has one delivery, so the stats say how many are still open.
async fn not_final(audience: &Audience) -> Result<usize> {
    let (mut api, mut since, mut fewest) = (audience.api.clone(), Instant::now(), usize::MAX);
    loop {
        let (stats, mut open) = (api.get("/v1/stats?group_by=channel").await?, 0);
        for channel in stats["items"].as_array().context("the stats have no items")? {
            let ended = ["sent", "failed", "skipped", "canceled", "expired"]
                .into_iter()
                .map(|status| count(&channel[status]))
                .sum::<Result<usize>>()?;
            open += count(&channel["accepted"])?.abs_diff(ended);
        }
        if open < fewest {
            (fewest, since) = (open, Instant::now());
        }
        if open == 0 || since.elapsed() > audience.site.target.patience {
            return Ok(open);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn unexplained_repeats(audience: &Audience) -> Result<usize> {
    let repeated = audience.ledger.select(|_, it| it.copies > 1);
    let verdicts = for_each_of(&audience.api, repeated.len(), async |api, index| {
        let status = api.get(&format!("/v1/notifications/{}", repeated[index].id())).await?;
        Ok(usize::from(repeated[index].copies)
            > 1 + status["deliveries"].as_array().into_iter().flatten().map(unanswered_calls).sum::<usize>())
    });
    Ok(verdicts.await?.into_iter().filter(|&unexplained| unexplained).count())
}

pub(super) fn unanswered_calls(delivery: &Value) -> usize {
    delivery["timeline"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|entry| entry["event"] == "outcome_unknown")
        .count()
}
