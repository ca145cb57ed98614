//! `noroshi operator`: the way into the console for whoever can reach the database.

use anyhow::{Context, Result};
use noroshi_core::operator::{self, AuditEntry, Role};
use noroshi_store::Store;

use crate::config::Config;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a one-time link that sets an operator's password, and add them if they are new
    Invite {
        name: String,
        /// admin or viewer [default: admin for a new one, unchanged for others]
        #[arg(long)]
        role: Option<Role>,
    },
    /// Print the operators and their roles
    List,
}

pub(crate) async fn run(command: Command, config: &Config) -> Result<()> {
    let (store, _) = Store::open(&config.location()?).await?;
    match command {
        Command::Invite { name, role } => {
            println!("{}", invite(&store, config, operator::name(&name)?, role).await?)
        }
        Command::List => {
            for it in store.operators().await? {
                println!("{}\t{}{}", it.name, it.role, if it.joined { "" } else { "\tinvited" });
            }
        }
    }
    Ok(())
}

async fn invite(store: &Store, config: &Config, name: String, role: Option<Role>) -> Result<String> {
    let url = config.public_url.clone().or(store.api_url().await?);
    let url = url.unwrap_or_else(|| crate::net::local_url(config.listen, config.tls.is_some()));
    store
        .add_to_audit(AuditEntry {
            at: store.now(),
            operator: "(command line)".into(),
            app: None,
            action: "Invite an operator".into(),
            request: format!("noroshi operator invite {name}"),
            status: Some(201),
            address: String::new(),
        })
        .await?;
    store.add_operator(name.clone(), role.unwrap_or(Role::Admin)).await?;
    if let Some(role) = role {
        store.set_role(name.clone(), role).await?;
    }
    let code = store.link_for_operator(name).await?.context("the operator was removed meanwhile")?;
    Ok(operator::link(&url, &code))
}
