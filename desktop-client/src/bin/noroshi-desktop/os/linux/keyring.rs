//! Tokens in the Secret Service, by device id.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use secret_service::{EncryptionType, Item, SecretService};
use tokio::time::timeout;

use crate::account::Prompt;

/// Time to type a password. Over SSH the prompt may be on a screen that nobody sees.
const PROMPT_DEADLINE: Duration = Duration::from_secs(60);

pub(crate) async fn store(device: &str, account: &str, token: &str) -> Result<()> {
    let service = connect().await?;
    let collection = service.get_default_collection().await.context("it has no default collection")?;
    if collection.is_locked().await? {
        timeout(PROMPT_DEADLINE, collection.unlock()).await.context("it stayed locked")??;
    }
    let label = format!("Noroshi: {account}");
    collection.create_item(&label, attributes(device), token.as_bytes(), true, "text/plain").await?;
    Ok(())
}

pub(crate) async fn load(device: &str, prompt: Prompt) -> Result<String> {
    let service = connect().await?;
    Ok(String::from_utf8(find(&service, device, prompt).await?.get_secret().await?)?)
}

pub(crate) async fn delete(device: &str) -> Result<()> {
    let service = connect().await?;
    Ok(find(&service, device, Prompt::Never).await?.delete().await?)
}

async fn connect() -> Result<SecretService<'static>> {
    let service = SecretService::connect_with_existing(EncryptionType::Dh, super::session_bus().await?).await;
    service.ok().context("no Secret Service answers")
}

async fn find<'a>(service: &'a SecretService<'_>, device: &str, prompt: Prompt) -> Result<Item<'a>> {
    let mut found = service.search_items(attributes(device)).await?;
    match (found.unlocked.pop(), found.locked.pop()) {
        (Some(item), _) => Ok(item),
        (None, Some(item)) if prompt == Prompt::Allowed => {
            timeout(PROMPT_DEADLINE, item.unlock()).await.context("it stayed locked")??;
            Ok(item)
        }
        (None, Some(_)) => bail!("it is locked"),
        (None, None) => bail!("it is not there; sign in again"),
    }
}

fn attributes(device: &str) -> HashMap<&str, &str> {
    [("service", "noroshi-desktop"), ("device", device)].into()
}
