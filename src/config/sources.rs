//! Where settings come from: a file, then variables, then flags, each over the one before.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use figment::Figment;
use figment::providers::{Env, Format, Serialized, Toml};
use serde::Serialize;
use serde_json::Value;

use super::{Config, Role};

const SYSTEM_FILE: &str = "/etc/noroshi/noroshi.toml";
const SECTIONS: [&str; 11] = [
    "tls",
    "gateway",
    "retry",
    "limits",
    "mail",
    "alerts",
    "retention",
    "webhooks",
    "metrics",
    "smtp",
    "ntfy",
];
/// Variables that belong to `--config`, to clients, or to Kubernetes for a service named noroshi.
const NOT_SETTINGS: [&str; 7] = ["config", "url", "key", "secret", "desktop", "port", "service"];

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Storage")]
pub(crate) struct StorageFlags {
    /// A TOML file of settings [default: /etc/noroshi/noroshi.toml, if it can be read and there is no --data-dir]
    #[arg(long, global = true, env = "NOROSHI_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// Holds the SQLite database and the first app's key [default: ~/.local/share/noroshi]
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(skip_serializing_if = "Option::is_none")]
    data_dir: Option<PathBuf>,
    /// Use PostgreSQL instead of SQLite
    #[arg(long, global = true, value_name = "postgres://…")]
    #[serde(skip_serializing_if = "Option::is_none")]
    database: Option<String>,
    /// Use Redis or Valkey for streams and presence
    #[arg(long, global = true, value_name = "redis://…")]
    #[serde(skip_serializing_if = "Option::is_none")]
    redis: Option<String>,
}

#[derive(clap::Args, Serialize)]
pub(crate) struct ServeFlags {
    /// The address for HTTP and WebSocket, and over UDP for QUIC [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS:PORT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    listen: Option<SocketAddr>,
    /// Where users reach this server [default: from --listen]
    #[arg(long, value_name = "URL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    public_url: Option<String>,
    /// What this process does [default: all]
    #[arg(long, value_delimiter = ',')]
    #[serde(skip_serializing_if = "Option::is_none")]
    roles: Option<Vec<Role>>,
    /// Call no provider, and keep those messages for viewing
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sandbox: bool,
}

pub(crate) fn load(storage: &StorageFlags, serve: Option<&ServeFlags>) -> Result<Config> {
    let mut secret_variables = Vec::new();
    let mut file = Value::Object(Default::default());
    // A package's settings, for its own user and root. Whoever names a folder means another server.
    let system = Some(PathBuf::from(SYSTEM_FILE)).filter(|file| {
        storage.data_dir.is_none()
            && std::env::var_os("NOROSHI_DATA_DIR").is_none()
            && std::fs::File::open(file).is_ok()
    });
    if let Some(path) = storage.config.as_ref().or(system.as_ref()) {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        file = Toml::from_str(&text).map_err(|error| {
            // The parser's own message quotes the line, which may hold a password.
            let line = error.span().map_or(1, |span| 1 + text[..span.start].matches('\n').count());
            anyhow!("{} line {line}: {}", path.display(), error.message())
        })?;
        resolve_references(&mut file, &mut secret_variables)?;
    }

    let variables = Env::prefixed("NOROSHI_")
        .filter(move |name| {
            let first_word = name.as_str().split('_').next().unwrap_or_default().to_ascii_lowercase();
            !NOT_SETTINGS.contains(&&*first_word) && !secret_variables.contains(&format!("NOROSHI_{name}"))
        })
        .map(|name| {
            let name = name.as_str().to_ascii_lowercase();
            match name.split_once('_') {
                Some((section, rest)) if SECTIONS.contains(&section) => {
                    format!("{section}.{}", rest.trim_start_matches('_')).into()
                }
                _ => name.into(),
            }
        });
    let mut merged =
        Figment::from(Serialized::defaults(file)).merge(variables).merge(Serialized::defaults(storage));
    if let Some(serve) = serve {
        merged = merged.merge(Serialized::defaults(serve));
    }
    let mut settings: Value = merged.extract()?;
    resolve_references(&mut settings, &mut Vec::new())?;
    for list in ["roles", "trusted_proxies"] {
        if let Some(Value::String(items)) = settings.get(list) {
            settings[list] = items.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        }
    }
    serde_path_to_error::deserialize(settings).context("bad setting (in the file or a NOROSHI_ variable)")
}

/// Replaces each `{ file = "…" }` and `{ env = "…" }` with the text that it points to.
fn resolve_references(value: &mut Value, variables: &mut Vec<String>) -> Result<()> {
    let only = |key| value.as_object().filter(|table| table.len() == 1)?.get(key)?.as_str().map(String::from);
    if let Some(path) = only("file") {
        *value = std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read {path}"))?
            .trim_end_matches(['\r', '\n'])
            .into();
    } else if let Some(name) = only("env") {
        *value = std::env::var(&name).ok().with_context(|| format!("the variable {name} is not set"))?.into();
        variables.push(name);
    } else if let Value::Object(table) = value {
        table
            .iter_mut()
            .try_for_each(|(key, value)| resolve_references(value, variables).with_context(|| key.clone()))?;
    } else if let Value::Array(list) = value {
        list.iter_mut().try_for_each(|value| resolve_references(value, variables))?;
    }
    Ok(())
}
