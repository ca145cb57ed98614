//! A file of JSON lines that is only appended to, or replaced whole. The first line is its version.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

pub(super) struct Journal {
    path: PathBuf,
    /// `None` after a failed write, when what is on disk cannot be built on.
    file: Option<File>,
    pub(super) lines: usize,
    unsynced: bool,
}

impl Journal {
    pub(super) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Vec<T>> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes?,
        };
        // A last line without its end is a write that a crash cut short.
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        if header.as_ref().is_some_and(|header| header.version > VERSION) {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "a newer release wrote it"));
        }
        let entries: Vec<_> = lines.map(|line| serde_json::from_slice(line).ok()).collect();
        if header.is_none() || entries.iter().any(Option::is_none) {
            std::fs::copy(path, path.with_extension("damaged"))?;
        }
        Ok(entries.into_iter().flatten().collect())
    }

    pub(super) fn replace<T: Serialize>(path: &Path, entries: impl Iterator<Item = T>) -> io::Result<Self> {
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        file.write_all(&line(&Header { version: VERSION })?)?;
        let mut lines = 0;
        for entry in entries {
            file.write_all(&line(&entry)?)?;
            lines += 1;
        }
        let file = file.into_inner()?;
        file.as_file().sync_all()?;
        let file = file.persist(path)?;
        // Otherwise a power cut could bring the old file back, without what is appended from now on.
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(Self { path: path.into(), file: Some(file), lines, unsynced: false })
    }

    /// A failure shows at the next [`Self::sync`].
    pub(super) fn append(&mut self, entry: &impl Serialize) {
        (self.lines, self.unsynced) = (self.lines + 1, true);
        self.file.take_if(|file| line(entry).and_then(|line| file.write_all(&line)).is_err());
    }

    /// Whether everything is on disk now. If not, the journal must be replaced.
    pub(super) fn sync(&mut self) -> bool {
        if std::mem::take(&mut self.unsynced) {
            self.file.take_if(|file| file.sync_data().is_err());
        }
        self.file.is_some()
    }

    /// Gives the path to replace it at, which Windows would refuse while it is open.
    pub(super) fn close(&mut self) -> PathBuf {
        self.file = None;
        self.path.clone()
    }

    #[cfg(test)]
    pub(super) fn make_unwritable(&mut self) {
        self.file = File::open(&self.path).ok();
    }
}

fn line(entry: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}
