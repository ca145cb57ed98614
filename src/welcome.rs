//! The first app, and what the server tells whoever started it.

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::Result;
use noroshi_core::operator;
use noroshi_dispatcher::Providers;
use noroshi_store::Store;

use crate::config::{Config, Role};
use crate::data_dir::LastServer;

const FIRST_APP: &str = "default";

pub(crate) async fn prepare(
    config: &Config,
    store: &Store,
    url: &str,
    public_url: &str,
    providers: &Providers,
) -> Result<String> {
    let storage = if config.is_embedded() {
        format!("data in {}", config.data_dir()?.path().display())
    } else {
        "on PostgreSQL".into()
    };
    let mut text = format!("Noroshi is listening on {url} ({}; {storage})\n", config.role_names().join(", "));
    if config.has(Role::Api) {
        text += &first_app(config, store, url).await?;
        text += &match store.link_for_first_operator().await? {
            Some(code) => format!(
                "\nOpen the console, and choose its first password. The link works once, within a day:\n  {}\n",
                operator::link(public_url, &code)
            ),
            None => format!("\nThe console is at {public_url}/console\n"),
        };
    }
    if store.is_paused().await? {
        text += "\nSending is paused after a restore. `noroshi resume` lets it go on.\n";
    }
    let unserved: Vec<_> = providers.channels_without().iter().map(ToString::to_string).collect();
    if config.has(Role::Dispatcher) && config.sandbox {
        text += "\nSandbox: no provider is called. GET /v1/captured lists what would have been sent.\n";
    } else if config.has(Role::Dispatcher) && !unserved.is_empty() {
        writeln!(text, "\nChannels with no provider, whose messages are skipped: {}", unserved.join(", "))?;
    }
    Ok(text)
}

/// The server goes on if nobody reads its output.
pub(crate) fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// The secret goes to a private file and not to the output, which is often a log.
async fn first_app(config: &Config, store: &Store, url: &str) -> Result<String> {
    let dir = config.data_dir()?;
    // One folder may serve several databases, and one's key must not replace another's.
    let name = if config.is_embedded() {
        "admin.key".into()
    } else {
        format!("admin-{}.key", store.installation().await?)
    };
    let key_file = dir.path().join(&name);
    let mut text = String::new();
    if store.apps().await?.is_empty() {
        // Shows that the folder can be written before there is a secret to lose.
        dir.remember(&LastServer { url: url.into(), key_file: key_file.clone() })?;
        if let Some(new) = store.create_first_app(FIRST_APP).await? {
            dir.write(&name, &format!("{}:{}\n", new.key.key, new.secret.expose()))?;
            writeln!(text, "\nCreated the app \"{FIRST_APP}\". Its admin key is in {}", key_file.display())?;
        }
    }
    if key_file.exists() {
        let quoted = key_file.display().to_string().replace('\'', r"'\''");
        let publish = r#"{"to":{"id":"alice"},"title":"Hello","body":"Noroshi works"}"#;
        writeln!(
            text,
            "\nSend a notification:\n  curl -u \"$(cat '{quoted}')\" {url}/v1/notifications -d '{publish}'"
        )?;
        dir.remember(&LastServer { url: url.into(), key_file })?;
    }
    Ok(text)
}
