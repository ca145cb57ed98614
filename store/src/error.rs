pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, by what the caller can do about it.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Worth trying again later. A write may or may not have been stored.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Another transaction got there first, and nothing was stored.
    #[error("the transaction met another: {0}")]
    Conflict(String),
    #[error("this app has too much waiting to be written")]
    ShareFull,
    #[error("too much is waiting for the database")]
    Overloaded,
    #[error("the database has schema version {found}, and this release knows {known}: run a newer Noroshi")]
    NewerSchema { found: usize, known: usize },
    /// Trying again will not help.
    #[error("the database refused: {0}")]
    Fault(String),
}

impl Error {
    pub(crate) fn unreadable(problem: impl std::fmt::Display) -> Self {
        Self::Fault(format!("a stored value cannot be read: {problem}"))
    }
}
