//! A file of JSON lines that is only appended to, or replaced whole.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    pub(crate) lines: usize,
    unsynced: bool,
}

impl Journal {
    /// A file that cannot be understood is set aside, and counts as empty.
    pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Vec<T>> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => bytes?,
        };
        // A last line without its end is a write that a crash cut short.
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines
            .map(serde_json::from_slice)
            .collect::<Result<_, _>>()
            .or_else(|_| std::fs::rename(path, path.with_extension("damaged")).map(|()| Vec::new()))
    }

    pub(crate) fn replace<T: Serialize>(path: &Path, entries: impl Iterator<Item = T>) -> io::Result<Self> {
        let mut file =
            BufWriter::new(tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?);
        let mut lines = 0;
        for entry in entries {
            file.write_all(&line(&entry)?)?;
            lines += 1;
        }
        let file = file.into_inner()?;
        file.as_file().sync_all()?;
        Ok(Self { path: path.into(), file: file.persist(path)?, lines, unsynced: false })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn append(&mut self, entry: &impl Serialize) -> io::Result<()> {
        (self.lines, self.unsynced) = (self.lines + 1, true);
        self.file.write_all(&line(entry)?)
    }

    pub(crate) fn sync(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.unsynced) { self.file.sync_data() } else { Ok(()) }
    }
}

fn line(entry: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}
