//! The data folder. Only its owner can read anything that we put there.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

const LAST_SERVER: &str = "cli.json";

pub(crate) struct DataDir(PathBuf);

/// What `noroshi send` needs to reach the server that last started here.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastServer {
    pub(crate) url: String,
    /// Holds `KEY:SECRET`.
    pub(crate) key_file: PathBuf,
}

impl DataDir {
    pub(crate) fn at(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path).context("data_dir")?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the file first, because SQLite would let everyone read it.
    pub(crate) fn database(&self) -> Result<PathBuf> {
        // After `sudo noroshi`, the service's own user could not open it.
        #[cfg(unix)]
        if let Ok(folder) = self.0.metadata()
            && self.existing_database().is_none()
        {
            use std::os::unix::fs::MetadataExt;
            let ours = tempfile::tempfile_in(&self.0).and_then(|file| file.metadata()).map(|file| file.uid());
            anyhow::ensure!(
                folder.uid() == 0 || ours.ok() != Some(0),
                "{} is another user's; run this as that user",
                self.0.display()
            );
        }
        self.open("noroshi.db")?;
        Ok(self.0.join("noroshi.db"))
    }

    pub(crate) fn existing_database(&self) -> Option<PathBuf> {
        Some(self.0.join("noroshi.db")).filter(|path| path.metadata().is_ok_and(|file| file.len() > 0))
    }

    /// Held for as long as the returned file is open.
    pub(crate) fn lock(&self) -> Result<File> {
        let file = self.open("serve.lock")?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                bail!("another server is already running on {}", self.0.display())
            }
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", self.0.display()))
            }
        }
    }

    /// Replaces the file as a whole, so that a crash cannot leave half of it.
    pub(crate) fn write(&self, name: &str, text: &str) -> Result<()> {
        self.create()?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(self.0.join(name)).map(drop).map_err(|error| error.error)
        };
        write().with_context(|| format!("cannot write {name} in {}", self.0.display()))
    }

    pub(crate) fn remember(&self, server: &LastServer) -> Result<()> {
        self.write(LAST_SERVER, &serde_json::to_string(server)?)
    }

    pub(crate) fn last_server(&self) -> Option<LastServer> {
        serde_json::from_slice(&std::fs::read(self.0.join(LAST_SERVER)).ok()?).ok()
    }

    fn open(&self, name: &str) -> Result<File> {
        self.create()?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options
            .create(true)
            .append(true)
            .open(self.0.join(name))
            .with_context(|| format!("cannot open {name} in {}", self.0.display()))
    }

    fn create(&self) -> Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0).with_context(|| format!("cannot create {}", self.0.display()))
    }
}
