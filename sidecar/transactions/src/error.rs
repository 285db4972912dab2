use serde::{Deserialize, Serialize};
use trestle_api::transactions::AbortReason;
use trestle_api::{Conflict, ErrorCode, Problem};
use trestle_store::Stamp;

/// Why a request got no answer. After any of these but `OutcomeUnknown`, it has written nothing.
///
/// Replicas send these to each other by position: add variants at the end only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("no primary with a majority behind it could be reached in time")]
    Unavailable,
    #[error("the write may or may not have been committed")]
    OutcomeUnknown,
    #[error("too much is under way on this partition")]
    Overloaded,
    #[error("the time ran out while waiting for the lock on {0}")]
    LockTimeout(Box<Conflict>),
    #[error("waiting for the lock on {0}, would be a deadlock")]
    Deadlock(Box<Conflict>),
    #[error("the store is full, or the disk of a replica nearly so; reads and deletes still work")]
    StoreFull,
    #[error("one transaction holds at most {limit_bytes} bytes of changes and locks")]
    TooLarge { limit_bytes: usize },
    #[error("{0}")]
    Internal(String),
    #[error(transparent)]
    Ended(Ending),
    #[error("another call of this transaction is under way")]
    Busy,
    #[error("a snapshot transaction cannot write")]
    ReadOnly,
    #[error("too much has changed since the snapshot was taken; take a new one")]
    SnapshotExpired,
    #[error("the primary of that epoch has been replaced")]
    StaleEpoch,
    #[error("that idempotency key was used for another request")]
    IdempotencyKeyReused,
}

/// What became of a transaction that is no longer open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Ending {
    /// At [`Stamp::PENDING`] if it wrote nothing.
    #[error("the transaction has been committed")]
    Committed(Stamp),
    #[error("the transaction has been aborted: {0}")]
    Aborted(AbortReason),
    #[error("it is not known, or no longer, whether that transaction was committed")]
    Unknown,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let problem = |code| Self::new(code, error.to_string());
        let about = |code, conflict: &Conflict| Self {
            conflict: Some(conflict.clone().into()),
            ..problem(code)
        };
        match &error {
            Error::Unavailable => problem(ErrorCode::Unavailable),
            Error::OutcomeUnknown => problem(ErrorCode::OutcomeUnknown),
            Error::Overloaded => problem(ErrorCode::Overloaded),
            Error::LockTimeout(conflict) => about(ErrorCode::LockTimeout, conflict),
            Error::Deadlock(conflict) => about(ErrorCode::Deadlock, conflict),
            Error::StoreFull => problem(ErrorCode::StoreFull),
            Error::TooLarge { .. } => problem(ErrorCode::TransactionTooLarge),
            Error::Internal(_) => problem(ErrorCode::Internal),
            Error::Ended(Ending::Committed(_)) => problem(ErrorCode::TransactionCommitted),
            Error::Ended(Ending::Aborted(reason)) => {
                Self { reason: Some(*reason), ..problem(ErrorCode::TransactionAborted) }
            }
            Error::Ended(Ending::Unknown) => problem(ErrorCode::TransactionUnknown),
            Error::Busy => problem(ErrorCode::TransactionBusy),
            Error::ReadOnly => problem(ErrorCode::ReadOnly),
            Error::SnapshotExpired => problem(ErrorCode::SnapshotExpired),
            Error::StaleEpoch => problem(ErrorCode::StaleEpoch),
            Error::IdempotencyKeyReused => problem(ErrorCode::IdempotencyKeyReused),
        }
    }
}

impl From<trestle_store::Error> for Error {
    fn from(error: trestle_store::Error) -> Self {
        Self::Internal(error.to_string())
    }
}
