//! `noroshi app`: works on the database, whether or not a server is running.

use anyhow::{Context, Result};
use noroshi_core::credential::Scope;
use noroshi_core::input;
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
            let app = store.apps().await?.into_iter().find(|(_, known)| *known == name);
            let (app, _) = app.with_context(|| format!("there is no app named {name}"))?;
            print(&store.create_key(app, scope, None).await?, json);
        }
        Command::List => store.apps().await?.iter().for_each(|(_, name)| println!("{name}")),
    }
    Ok(())
}

fn print(NewKey { key, secret }: &NewKey, json: bool) {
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
