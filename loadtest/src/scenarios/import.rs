//! A large file as a list, which is then mailed, and as users, who are then exported.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use hyper::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::files::{self, done, watch};
use super::urgent::{self, Bystander};
use crate::audience::count;
use crate::http::Api;
use crate::ledger::{MARK, number_in};
use crate::monitor::Monitor;
use crate::simulators::Kind;
use crate::site::{Needs, Own, Site};
use crate::{Report, Target, process};

const PROVIDER: Kind = Kind::SendGrid;

#[derive(Debug, clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1_000_000)]
    rows: usize,
    /// Import and export only
    #[arg(long)]
    no_mail: bool,
    /// `kill -9` the dispatcher in the middle of each step
    #[arg(long, conflicts_with = "url")]
    crash: bool,
}

pub(super) async fn run(Options { rows, no_mail, crash }: Options, target: &Target) -> Result<Report> {
    let (site, mut report) = (
        Site::open(target, Needs { providers: vec![PROVIDER, urgent::PROVIDER], ..Needs::default() }).await?,
        Report::new("import"),
    );
    let (mut api, bystander, patience) =
        (site.app("bulk").await?, Bystander::enrol(&site).await?, target.patience);
    let monitor = Monitor::start(&site, &bystander.audience.ledger);
    let crash_midway = async |api: &mut Api, path: &str, reached: fn(&Value) -> &Value| match site
        .own
        .as_ref()
        .filter(|_| crash)
    {
        Some(own) => {
            let midway =
                watch(api, path, patience, |it| count(reached(it)).is_ok_and(|reached| reached * 3 >= rows))
                    .await?;
            ensure!(
                count(reached(&midway))? < rows,
                "{path} ended before it could be cut short; use more --rows"
            );
            own.crash("dispatcher").await
        }
        None => Ok(()),
    };
    for (step, query) in [("list", "list=load"), ("users", "")] {
        monitor.phase(format!("importing {step}"));
        let file = files::csv(rows, query.is_empty());
        let import = async {
            let (started, path) = (Instant::now(), files::upload(&mut api, query, file).await?);
            crash_midway(&mut api, &path, |job| &job["imported"]).await?;
            Ok((count(&done(&mut api, &path, patience).await?["imported"])?, started.elapsed()))
        };
        let (imported, took) = bystander.during(&mut report, step, import).await?;
        report.add(format!("{step}_seconds"), took.as_secs_f64());
        report.forbid(&format!("{step}_rows_unaccounted"), imported.abs_diff(rows));
    }
    report.add("import_peak_mb", process::peak_bytes(&site.pids().0).map(|bytes| bytes as f64 / 1e6));

    monitor.phase("exporting users");
    let (started, path) = (
        Instant::now(),
        files::path_in("exports", api.send(Method::POST, "/v1/exports", json!({"of": "users"})).await?)?,
    );
    crash_midway(&mut api, &path, |job| &job["rows"]).await?;
    done(&mut api, &path, patience).await?;
    let lines = api
        .call(Method::GET, &format!("{path}/file"), Default::default())
        .await?
        .1
        .iter()
        .filter(|&&byte| byte == b'\n')
        .count();
    report.add("export_seconds", started.elapsed().as_secs_f64());
    // Someone else's server may hold more, from a larger run before.
    report.forbid(
        "exported_rows_unaccounted",
        if site.own.is_some() { lines.abs_diff(rows + 1) } else { (rows + 1).saturating_sub(lines) },
    );

    if !no_mail {
        monitor.phase("mailing the list");
        let copies = Arc::new(Mutex::new(vec![0_u8; rows]));
        let seen = copies.clone();
        site.script(PROVIDER).into_iter().zip([seen]).for_each(|(script, seen)| {
            // A mail counts only if its text is that of its own row.
            script.watch(move |mail| {
                files::row_of(&mail.to)
                    .filter(|&row| number_in(&mail.body) == Some(row))
                    .into_iter()
                    .for_each(|row| seen.lock()[row] += 1)
            });
        });
        api.send(Method::PUT, "/v1/templates/load", json!({"title": "For {{ row.company }}", "body": format!("{MARK}{{{{ row.code }}}}x in {{{{ row.city }}}}")})).await?;
        let mail = async {
            let (started, path) = (
                Instant::now(),
                files::broadcast(&mut api, json!({"to": {"list": "load"}, "template": "load"})).await?,
            );
            crash_midway(&mut api, &path, |it| &it["counts"]["sent"]).await?;
            let status = watch(&mut api, &path, patience, |it| {
                it["broadcast"]["status"] == "done" && it["counts"]["queued"] == 0
            })
            .await?;
            Ok((status, started.elapsed()))
        };
        let (status, took) = bystander.during(&mut report, "mail", mail).await?;
        report.add("mailed_per_second", rows as f64 / took.as_secs_f64());
        report.forbid(
            "rows_not_sent",
            rows.abs_diff(count(&status["counts"]["sent"])? + count(&status["counts"]["captured"])?),
        );
        if site.own.is_some() {
            let copies = copies.lock().clone();
            report.forbid("rows_not_received", copies.iter().filter(|&&count| count == 0).count());
            report.add("rows_received_again", copies.iter().filter(|&&count| count > 1).count() as f64);
            report.forbid("unexplained_repeats", unexplained_repeats(&mut api, &status, &copies).await?);
        }
    }
    if let Some(own) = site.own.as_ref().filter(|_| !crash) {
        match bulk_load(own, rows).await {
            Ok(seconds) => report.add("database_bulk_load_seconds", seconds),
            Err(error) => {
                report.warnings.push(format!("the database's own bulk load was not timed: {error:#}"))
            }
        }
    }
    bystander.audience.delete_users().await?;
    Ok(report.finish(monitor, Some(bystander.audience.ledger.tally())))
}

/// Rows that came more often than their timelines have unanswered calls.
async fn unexplained_repeats(api: &mut Api, status: &Value, copies: &[u8]) -> Result<usize> {
    let (mut unexplained, mut after) = (0, copies.iter().any(|&count| count > 1).then(String::new));
    while let Some(cursor) = after {
        let page = api
            .get(&format!(
                "/v1/notifications/{}/deliveries?limit=1000&after={cursor}",
                status["id"].as_str().unwrap_or_default()
            ))
            .await?;
        for it in page["items"].as_array().into_iter().flatten() {
            let got = copies
                [it["address"].as_str().and_then(files::row_of).context("a delivery has no address")?];
            unexplained += usize::from(got > 1 && usize::from(got) > 1 + super::chaos::unanswered_calls(it));
        }
        after = page["next"].as_str().map(String::from);
    }
    Ok(unexplained)
}

/// The users' file into a bare table, with an index on the id and one on the address.
async fn bulk_load(own: &Own, rows: usize) -> Result<f64> {
    const TABLE: &str = "CREATE TABLE bulk (id TEXT UNIQUE, email TEXT, company TEXT, city TEXT, code TEXT); CREATE INDEX bulk_email ON bulk (email)";
    let path = own.dir.path().join("bulk.csv");
    std::fs::write(&path, files::csv(rows, true))?;
    let started = Instant::now();
    if let Some(databases) = &own.databases {
        databases.psql(TABLE).await?;
        databases.psql(&format!("\\copy bulk FROM '{}' CSV HEADER", path.display())).await?;
    } else {
        let mut sqlite = tokio::process::Command::new("sqlite3");
        sqlite.current_dir(own.dir.path()).args([
            "bulk.db",
            "PRAGMA cache_size = -32768",
            TABLE,
            ".import --csv --skip 1 bulk.csv bulk",
        ]);
        ensure!(sqlite.output().await.context("sqlite3")?.status.success(), "sqlite3 failed");
    }
    Ok(started.elapsed().as_secs_f64())
}
