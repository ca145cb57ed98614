//! One signed-in account: its file, its token, and connections made with them.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use noroshi_desktop::{Api, Dialer, Gateway, Inbox};
use noroshi_protocol::Credentials;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::folder::{create_private, write_private};
use crate::os::keyring;
use crate::text;

const ACCOUNT: &str = "account.json";
const INBOX: &str = "inbox.jsonl";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) name: String,
    /// Where it signed in.
    pub(crate) server: String,
    pub(crate) ca_file: Option<PathBuf>,
    /// The token is empty when the keyring has it.
    pub(crate) credentials: Credentials,
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

/// Whether the keyring may ask the person to unlock it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prompt {
    Allowed,
    Never,
}

impl Account {
    pub(crate) fn load(folder: PathBuf) -> Result<Option<Self>> {
        let path = folder.join(ACCOUNT);
        let json = match std::fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            json => json.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The parser's own message could quote the token.
        let account: Self = serde_json::from_slice(&json)
            .ok()
            .with_context(|| format!("{} is damaged; sign in again", path.display()))?;
        Ok(Some(Self { folder, ..account }))
    }

    pub(crate) fn save(&self) -> Result<()> {
        create_private(&self.folder)?;
        write_private(&self.folder.join(ACCOUNT), &serde_json::to_vec_pretty(self)?)
    }

    pub(crate) fn device(&self) -> &str {
        &self.credentials.device
    }

    pub(crate) async fn move_token_to_keyring(&mut self) -> Result<()> {
        keyring::store(self.device(), &self.name, &self.credentials.token).await?;
        self.credentials.token.clear();
        Ok(())
    }

    pub(crate) fn token_place(&self) -> String {
        if self.is_in_keyring() {
            "the keyring".into()
        } else {
            self.folder.join(ACCOUNT).display().to_string()
        }
    }

    /// With the token, wherever it is kept.
    pub(crate) async fn unlock(&self, prompt: Prompt) -> Result<Credentials> {
        let mut credentials = self.credentials.clone();
        if self.is_in_keyring() {
            credentials.token = keyring::load(self.device(), prompt)
                .await
                .context("cannot get the token from the keyring")?;
        }
        Ok(credentials)
    }

    pub(crate) fn inbox(&self) -> Result<Inbox> {
        let path = self.folder.join(INBOX);
        Inbox::open(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    pub(crate) fn dialer(&self, config: &Config) -> Result<Dialer> {
        let trust = config.trust(self.ca_file.as_deref())?;
        Ok(Dialer::new(&trust, self.credentials.quic_pin.as_deref(), config.transport)
            .through(config.proxies()?))
    }

    pub(crate) fn api(&self, config: &Config) -> Result<Api> {
        Ok(Api::new(
            &Gateway::parse(&self.server)?,
            &config.trust(self.ca_file.as_deref())?,
            &config.proxies()?,
        )?)
    }

    pub(crate) fn remove_files(&self) -> Result<()> {
        std::fs::remove_dir_all(&self.folder)
            .with_context(|| format!("cannot remove {}", self.folder.display()))
    }

    /// Takes the token out of the keyring, even if the server cannot be told.
    pub(crate) async fn revoke(&self, config: &Config) -> Result<()> {
        let revoke = async {
            let token = self.unlock(Prompt::Allowed).await?.token;
            if self.is_in_keyring()
                && let Err(error) = keyring::delete(self.device()).await
            {
                text::log(format_args!("cannot remove the token from the keyring: {error:#}"));
            }
            anyhow::Ok(self.api(config)?.log_out(&token).await?)
        };
        revoke.await.with_context(|| format!("the server still lists the device {}", self.device()))
    }

    fn is_in_keyring(&self) -> bool {
        self.credentials.token.is_empty()
    }
}
