//! The folder with a user's accounts, which only they can read.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};

use crate::account::Account;
use crate::{Which, text};

#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn open(path: Option<PathBuf>) -> Result<Self> {
        let usual = || directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("noroshi-desktop"));
        let path = std::path::absolute(path.or_else(usual).context("there is no home folder; pass --dir")?)?;
        create_private(&path)?;
        Ok(Self(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Held for as long as the returned file is open.
    pub(crate) fn lock(&self) -> Result<File> {
        let file = File::create(self.0.join("lock"))
            .with_context(|| format!("cannot write in {}", self.0.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                bail!("noroshi-desktop is already running on {}", self.0.display())
            }
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the folder"),
        }
    }

    pub(crate) fn for_account(&self, name: &str) -> PathBuf {
        self.0.join("accounts").join(file_name_for(name))
    }

    /// In order of name. One that cannot be read is reported, and does not keep the others out.
    pub(crate) fn accounts(&self) -> Vec<Account> {
        let entries = self.0.join("accounts").read_dir().into_iter().flatten().flatten();
        let load = |path: PathBuf| {
            Account::load(path).inspect_err(|error| text::log(format_args!("{error:#}"))).ok().flatten()
        };
        let mut accounts: Vec<_> = entries.map(|entry| entry.path()).filter_map(load).collect();
        accounts.sort_by(|a, b| a.name.cmp(&b.name));
        accounts
    }

    /// The named account, or else all of them. At least one.
    pub(crate) fn chosen(&self, which: &Which) -> Result<Vec<Account>> {
        let mut accounts = self.accounts();
        ensure!(!accounts.is_empty(), "not signed in; run `noroshi-desktop login LINK` first");
        let all = names(&accounts);
        accounts.retain(|account| which.account.as_ref().is_none_or(|name| *name == account.name));
        ensure!(!accounts.is_empty(), "there is no such account, only {all}");
        Ok(accounts)
    }

    pub(crate) fn only(&self, which: &Which) -> Result<Account> {
        let mut accounts = self.chosen(which)?;
        ensure!(accounts.len() == 1, "pass --account with one of {}", names(&accounts));
        Ok(accounts.remove(0))
    }
}

fn names(accounts: &[Account]) -> String {
    accounts.iter().map(|account| &*account.name).collect::<Vec<_>>().join(", ")
}

/// Any text, as a name that every file system takes.
pub(crate) fn file_name_for(text: &str) -> String {
    hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..8])
}

pub(crate) fn create_private(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces the file whole or not at all, with one that only its owner can read.
pub(crate) fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
