//! `noroshi app`: works on the database, whether or not a server is running.

use anyhow::{Context, Result, ensure};
use noroshi_core::credential::Scope;
use noroshi_core::id::AppId;
use noroshi_core::input;
use noroshi_core::rate_limit::RateLimit;
use noroshi_store::{NewKey, Store};

use crate::config::Config;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create an app and print its admin key
    Create {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Make another key for an app
    Key {
        name: String,
        /// publish, read or admin
        #[arg(long, default_value = "admin")]
        scope: Scope,
        #[arg(long)]
        json: bool,
    },
    /// Set or print an app's limits on API calls
    Limit {
        name: String,
        /// Such as 100/s, 600/m or 5000/h
        #[arg(long)]
        rate: Option<RateLimit>,
        /// How many calls may come at once [default: the rate's number]
        #[arg(long, requires = "rate", value_parser = clap::value_parser!(u32).range(1..))]
        burst: Option<u32>,
        /// Remove the limit
        #[arg(long, conflicts_with = "rate")]
        none: bool,
        /// For this key alone, beside any limit on the whole app
        #[arg(long)]
        key: Option<String>,
    },
    /// Print the apps' names
    List,
}

pub(crate) async fn run(command: Command, config: &Config) -> Result<()> {
    let (store, _) = Store::open(&config.location()?).await?;
    match command {
        Command::Create { name, json } => {
            input::name("name", &name)?;
            let key = store.create_app(name.clone()).await?;
            print(
                &key.with_context(|| {
                    format!("an app named {name} exists; `noroshi app key` makes it a new key")
                })?,
                json,
            );
        }
        Command::Key { name, scope, json } => {
            print(&store.create_key(find(&store, &name).await?, scope, Default::default()).await?, json)
        }
        Command::Limit { name, rate, burst, none, key } => {
            let (app, limit) = (
                find(&store, &name).await?,
                rate.map(|rate| RateLimit { burst: burst.unwrap_or(rate.burst), ..rate }),
            );
            if none || limit.is_some() {
                ensure!(
                    store.set_rate_limit(app, key.unwrap_or_default(), limit).await?,
                    "the app {name} has no such key"
                );
            }
            let limits = store.rate_limits(app).await?;
            if limits.is_empty() {
                println!("{name} has no limit");
            }
            for (key, RateLimit { count, per, burst }) in limits {
                println!(
                    "{}: {count} calls in {per}, {burst} at once",
                    if key.is_empty() { &name } else { &key }
                );
            }
        }
        Command::List => store.apps().await?.iter().for_each(|app| println!("{}", app.name)),
    }
    Ok(())
}

async fn find(store: &Store, name: &str) -> Result<AppId> {
    let app = store.apps().await?.into_iter().find(|app| app.name == name);
    app.map(|app| app.id).with_context(|| format!("there is no app named {name}"))
}

fn print(NewKey { key, secret, .. }: &NewKey, json: bool) {
    if json {
        println!("{}", serde_json::json!({ "key": key.key, "secret": secret }));
    } else {
        println!(
            "key:    {}\nsecret: {}\nscope:  {}\n\nThe secret cannot be shown again.",
            key.key,
            secret.expose(),
            key.scope
        );
    }
}
