//! Tokens in the Credential Manager or the Keychain, by device id.

use anyhow::Result;
use keyring::Entry;

use crate::account::Prompt;

pub(crate) async fn store(device: &str, _account: &str, token: &str) -> Result<()> {
    let token = token.to_owned();
    with_entry(device, move |entry| entry.set_password(&token)).await
}

/// The Keychain decides by itself when to ask, so after one refusal it is left alone.
pub(crate) async fn load(device: &str, prompt: Prompt) -> Result<String> {
    static REFUSED: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    if let Some(cause) = REFUSED.get().filter(|_| cfg!(target_os = "macos") && prompt == Prompt::Never) {
        anyhow::bail!("{cause}; start Noroshi again to be asked again");
    }
    with_entry(device, Entry::get_password).await.inspect_err(|error| drop(REFUSED.set(error.to_string())))
}

pub(crate) async fn delete(device: &str) -> Result<()> {
    with_entry(device, Entry::delete_credential).await
}

async fn with_entry<T: Send + 'static>(
    device: &str,
    work: impl FnOnce(&Entry) -> keyring::Result<T> + Send + 'static,
) -> Result<T> {
    let device = device.to_owned();
    Ok(tokio::task::spawn_blocking(move || work(&Entry::new("noroshi-desktop", &device)?)).await??)
}
