use std::io;
use std::sync::Arc;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Stored bytes are not the ones that were written.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store holds format {0}, which is newer than this program reads")]
    NewerFormat(u8),
    #[error("the store failed: {0}")]
    Failed(Arc<redb::Error>),
}

impl Error {
    pub(crate) fn damaged(what: &str) -> Self {
        Self::Damaged(what.to_owned())
    }
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Corrupted(what) => Self::Damaged(what),
            redb::Error::Io(error) if is_about_content(&error) => Self::Damaged(error.to_string()),
            // No release has written an older layout of redb's.
            error @ redb::Error::UpgradeRequired(_) => Self::Damaged(error.to_string()),
            other => Self::Failed(other.into()),
        }
    }
}

/// For the errors of reads: a sector that the disk cannot give back is damage, like one that it gives
/// back changed. Both then have the kind `InvalidData`.
pub fn unreadable_as_damage(error: io::Error) -> io::Error {
    if error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error()) {
        io::Error::new(io::ErrorKind::InvalidData, error)
    } else {
        error
    }
}

fn is_about_content(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
}

macro_rules! through_redb_error {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}

through_redb_error!(
    io::Error,
    redb::CommitError,
    redb::CursorError,
    redb::DatabaseError,
    redb::StorageError,
    redb::TableError,
    redb::TransactionError
);
