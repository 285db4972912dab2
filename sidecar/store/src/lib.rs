//! Ordered keyspaces of versioned rows. Knows nothing of Raft, HTTP or the time of day.
//!
//! A [`WriteSet`] is applied to an in-memory overlay, which a thread of its own flushes to redb in
//! key order, together with the caller's bookmark. Applying therefore never waits for a disk, and
//! redb sees large sorted batches instead of single rows. A [`View`] lays the overlay, up to one
//! stamp, over one redb read transaction.

mod alarm;
mod backend;
mod base;
mod care;
mod counts;
mod digest;
mod draft;
mod editor;
mod error;
mod expiry;
mod flusher;
pub mod history;
mod keys;
mod keyspace;
mod lease;
mod medium;
mod order;
mod overlay;
mod row;
mod row_key;
mod snapshot;
mod store;
mod time;
mod view;
mod write_set;

pub use care::ScrubCursor;
pub use digest::Digest;
pub use draft::Draft;
pub use error::{Error, unreadable_as_damage};
pub use expiry::Deadline;
pub use keys::Keys;
pub use keyspace::{Features, Keyspace, KeyspaceId};
pub use lease::Lease;
pub use medium::Medium;
pub use order::Order;
pub use row::{Content, Row};
pub use row_key::RowKey;
pub use snapshot::{Chunk, Staged, Staging};
pub use store::{Settings, Store};
pub use time::{Stamp, TimeSpan};
pub use view::{Scan, View};
pub use write_set::{Change, WriteSet};
