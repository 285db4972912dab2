//! The one way to read and write a partition.
//!
//! The primary decides, and the log carries only results. A [`Transaction`] locks keys, reads what
//! is committed and gathers a write set. On commit, the write set and its locks go to the
//! `pipeline`, which stamps many commits into one Raft entry and unlocks them once that is applied.
//!
//! Most transactions last for one request. Those that a client keeps `open` are the same thing,
//! parked between its calls.

mod claims;
mod engine;
mod error;
mod locks;
mod open;
mod pipeline;
mod receipts;
mod room;
mod rows;
mod scans;
mod sequence;
mod transaction;
mod upkeep;

pub use engine::{Consistency, Engine};
pub use error::{Ending, Error};
pub use locks::LockMode;
pub use open::Call;
pub use scans::off_runtime;
pub use transaction::{Patience, Savepoint, Transaction};
