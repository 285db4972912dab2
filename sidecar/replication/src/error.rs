use std::io;
use std::path::PathBuf;

use trestle_api::{Ordinal, Persistence};

/// Why a replica cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data folder {0} is in use by another process")]
    InUse(PathBuf),
    #[error(
        "the data folder {0} holds a {stored} store, but this replica is {wanted}; \
         change the mode or name another folder",
        stored = Persistence::Persisted,
        wanted = Persistence::Volatile
    )]
    OtherMode(PathBuf),
    #[error("the data folder {folder} belongs to replica {stored}, not to replica {wanted}")]
    OtherOrdinal { folder: PathBuf, stored: Ordinal, wanted: Ordinal },
    #[error(
        "the data folder {folder} has format {found}, which is newer than this program reads; \
         run the release that wrote it"
    )]
    NewerFormat { folder: PathBuf, found: u32 },
    #[error(
        "the data folder {folder} is damaged: {what}. It is rebuilt as soon as a majority of the \
         other replicas answers. If there will be none, move it away and recover from the others"
    )]
    Damaged { folder: PathBuf, what: String },
    #[error("cannot use the data folder {folder}: {source}")]
    Io { folder: PathBuf, source: io::Error },
    #[error(transparent)]
    Store(#[from] trestle_store::Error),
    #[error("Raft cannot start: {0}")]
    Raft(String),
}

impl Error {
    pub(crate) fn raft(cause: impl std::error::Error) -> Self {
        Self::Raft(cause.to_string())
    }
}

/// Why a running replica must exit.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Stopped {
    #[error("this store was replaced in its partition; the next start joins it as a new replica")]
    Replaced,
    /// It is set aside if the others can go on without it, and the next start is rebuilt from them.
    #[error("this store cannot go on: {0}")]
    Unfit(String),
    /// The same, but no check of its files would show it, so it is noted in its folder.
    #[error("this store is damaged, and holds other rows than a majority does")]
    Outvoted,
    #[error("replication has failed: {0}")]
    Failed(String),
}

impl From<trestle_store::Error> for Stopped {
    fn from(error: trestle_store::Error) -> Self {
        match error {
            trestle_store::Error::Damaged(_) => Self::Unfit(error.to_string()),
            _ => Self::failed(error),
        }
    }
}

impl Stopped {
    pub(crate) fn failed(cause: impl std::error::Error) -> Self {
        Self::Failed(cause.to_string())
    }
}
