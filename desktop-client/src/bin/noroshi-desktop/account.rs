//! The signed-in account, in a folder that only its owner can read.

use std::fs::{DirBuilder, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use noroshi_desktop::{Memory, Trust};
use noroshi_protocol::Credentials;
use serde::{Deserialize, Serialize};

const ACCOUNT: &str = "account.json";
const STATE: &str = "state.jsonl";

#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) credentials: Credentials,
    pub(crate) ca_file: Option<PathBuf>,
}

impl Account {
    pub(crate) fn trust(&self) -> Result<Trust> {
        Ok(Trust::new(self.ca_file.as_deref())?)
    }
}

pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn open(path: Option<PathBuf>) -> Result<Self> {
        let usual = || directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("noroshi-desktop"));
        let path = path.or_else(usual).context("there is no home folder; pass --dir")?;
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(path))
    }

    /// Held for as long as the returned file is open.
    pub(crate) fn lock(&self) -> Result<File> {
        let file = File::create(self.0.join("lock"))
            .with_context(|| format!("cannot write in {}", self.0.display()))?;
        file.try_lock()
            .ok()
            .with_context(|| format!("noroshi-desktop is already running on {}", self.0.display()))?;
        Ok(file)
    }

    pub(crate) fn sign_in(&self, account: &Account) -> Result<()> {
        // The same user on a new device token has still seen what they saw.
        if self.account().is_ok_and(|earlier| earlier.credentials.user != account.credentials.user) {
            let _ = std::fs::remove_file(self.0.join(STATE));
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        serde_json::to_writer_pretty(&mut file, account)?;
        file.as_file().sync_all()?;
        file.persist(self.0.join(ACCOUNT))?;
        Ok(())
    }

    pub(crate) fn account(&self) -> Result<Account> {
        let json = std::fs::read(self.0.join(ACCOUNT))
            .ok()
            .context("not signed in; run `noroshi-desktop login LINK` first")?;
        serde_json::from_slice(&json)
            .ok()
            .with_context(|| format!("{ACCOUNT} in {} is damaged; sign in again", self.0.display()))
    }

    pub(crate) fn memory(&self) -> Result<Memory> {
        Memory::open(&self.0.join(STATE))
            .with_context(|| format!("cannot use {STATE} in {}", self.0.display()))
    }
}
