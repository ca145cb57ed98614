//! `noroshi doctor`: checks the storage, the providers and the sending domains.

use anyhow::{Result, ensure};
use noroshi_bus::Bus;
use noroshi_dispatcher::doctor::{Finding, Level, examine};
use noroshi_store::Store;

use crate::config::Config;
use crate::{net, tls};

pub(crate) async fn run(mut config: Config, json: bool) -> Result<()> {
    config.check_for_serving()?;
    config.tls.as_ref().map(tls::configured).transpose()?;
    let public_url =
        config.public_url.clone().unwrap_or_else(|| net::local_url(config.listen, config.tls.is_some()));
    let (providers, alerts) = config.take_providers(&public_url)?;
    let mut findings = vec![verdict("database", database(&config).await)];
    if let Some(url) = &config.redis {
        findings.push(verdict("Redis", async { redis(Bus::redis(url, "doctor")?).await }.await));
    }
    match config.sandbox {
        true => findings.push(Level::Warning.of("providers", "were not checked, because sandbox is on")),
        false => findings.extend(examine(&providers, &alerts, &config.mail).await),
    }
    if json {
        println!("{}", serde_json::json!({ "findings": findings }));
    } else {
        findings.iter().for_each(|it| {
            println!("{:8} {}: {}", format!("{:?}", it.level).to_lowercase(), it.subject, it.detail)
        });
    }
    let failed = findings.iter().filter(|finding| finding.level == Level::Failed).count();
    ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
    Ok(())
}

async fn database(config: &Config) -> Result<(Level, String)> {
    let (store, _) = Store::open(&config.location()?).await?;
    store.installation().await?;
    let engine = if config.is_embedded() {
        format!("SQLite in {}", config.data_dir()?.path().display())
    } else {
        "PostgreSQL".into()
    };
    Ok((Level::Ok, format!("{engine} takes writes, and its schema is up to date")))
}

async fn redis(bus: Bus) -> Result<(Level, String)> {
    bus.check().await?;
    Ok(bus
        .advice()
        .await
        .ok()
        .flatten()
        .map_or((Level::Ok, "takes writes".into()), |advice| (Level::Warning, advice)))
}

fn verdict(subject: &str, result: Result<(Level, String)>) -> Finding {
    let (level, detail) = result.unwrap_or_else(|error| (Level::Failed, format!("{error:#}")));
    level.of(subject, detail)
}
