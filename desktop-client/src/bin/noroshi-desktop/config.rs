//! Settings: the machine-wide file, and the user's own over it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use figment::Figment;
use figment::providers::{Format, Toml};
use figment::value::magic::RelativePathBuf;
use noroshi_desktop::{Preference, Proxies, Trust};
use serde::{Deserialize, Deserializer};

use crate::folder::Folder;
use crate::os;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// Where to sign in by email.
    pub(crate) server: Option<String>,
    pub(crate) app: Option<String>,
    ca_file: Option<RelativePathBuf>,
    proxy: Option<String>,
    no_proxy: String,
    pub(crate) transport: Preference,
    /// With no input for this long, nobody is there.
    #[serde(deserialize_with = "duration")]
    pub(crate) away_after: Duration,
    pub(crate) keyring: bool,
    /// What `--config` named.
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            server: None,
            app: None,
            ca_file: None,
            proxy: None,
            no_proxy: String::new(),
            transport: Preference::Auto,
            // Longer than it takes to read a page. An email too many is the cheaper mistake.
            away_after: Duration::from_secs(180),
            keyring: true,
            file: None,
        }
    }
}

impl Config {
    pub(crate) fn load(file: Option<&Path>, folder: &Folder) -> Result<Self> {
        let file = file.map(std::path::absolute).transpose()?;
        let machine = file.clone().or(Some(os::machine_config()).filter(|path| path.exists()));
        let own = Some(folder.path().join("config.toml")).filter(|path| path.exists());
        let settings = machine.iter().chain(&own).map(Toml::file_exact).fold(Figment::new(), Figment::merge);
        let config = Self { file, ..settings.extract().map_err(explain)? };
        config.proxies()?;
        Ok(config)
    }

    pub(crate) fn proxies(&self) -> Result<Proxies> {
        let Some(url) = &self.proxy else { return Ok(Proxies::system()) };
        Proxies::fixed(url, &self.no_proxy).context("the setting `proxy` is not valid")
    }

    /// An account's own authority takes the place of the configured one.
    pub(crate) fn trust(&self, ca_file: Option<&Path>) -> Result<Trust> {
        let configured = self.ca_file.as_ref().map(RelativePathBuf::relative);
        Ok(Trust::new(ca_file.or(configured.as_deref()))?)
    }
}

/// Leaves out the quoted line of a syntax error, which may hold the proxy's password.
fn explain(error: figment::Error) -> anyhow::Error {
    let file = error.metadata.as_ref().and_then(|it| it.source.as_ref()).map(ToString::to_string);
    let cause = error.kind.to_string();
    let cause = cause.lines().next().unwrap_or_default().to_owned();
    let parts = [file.unwrap_or_default(), error.path.join("."), cause];
    anyhow!(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(from)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(machine: &str, own: &str) -> Result<Config> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("machine.toml"), machine).unwrap();
        std::fs::write(dir.path().join("config.toml"), own).unwrap();
        Config::load(Some(&dir.path().join("machine.toml")), &Folder::open(Some(dir.path().into())).unwrap())
    }

    #[test]
    fn a_users_settings_go_over_the_machines() {
        let config = load("app = 'ops'\naway_after = '1m'", "away_after = '1h'").unwrap();
        assert_eq!((config.app.as_deref(), config.away_after.as_secs()), (Some("ops"), 3600));
    }

    #[test]
    fn a_mistake_is_named_without_a_password() {
        for (settings, cause) in [
            ("sever = 'x'", "machine.toml: sever: unknown field"),
            ("away_after = 'soon'", "away_after: "),
            ("\nproxy = 'http://me:hunter2@proxy", "line 2"),
            ("proxy = 'http://me:hunter2@a b'", "`proxy` is not valid"),
        ] {
            let error = format!("{:#}", load(settings, "").err().unwrap());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
