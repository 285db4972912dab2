//! Every bound on a call under `/v1`.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const COLLECTIONS: u64 = 10_000;
pub const NAME_BYTES: usize = 256;
pub const KEY_BYTES: usize = 4 * KIB;
/// Of a dictionary's value, and of a queue's item.
pub const VALUE_BYTES: usize = 4 * MIB;
pub const IDEMPOTENCY_KEY_BYTES: usize = 128;

pub const REQUEST_BYTES: usize = 16 * MIB;
/// In one request. Each enqueued item counts as one.
pub const OPERATIONS: usize = 10_000;
/// In one body, with arrays and objects: more than the most operations can need.
pub const JSON_VALUES: usize = 16 * OPERATIONS;
/// The values in the answer to one request.
pub const RESULT_BYTES: usize = 16 * MIB;
/// A page, or a batch of dequeued items, ends at the first of these.
pub const PAGE_ITEMS: usize = 1000;
pub const PAGE_BYTES: usize = 4 * MIB;

/// How long a request may wait for a primary and its majority.
pub const REQUEST_TIME: Duration = Duration::from_secs(30);
pub const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(4);
/// For locks, and for an item to dequeue.
pub const WAIT: Duration = Duration::from_mins(1);

/// On one replica.
pub const OPEN_TRANSACTIONS: usize = 10_000;
/// Its keys and values, and [`LOCK_BYTES`] for each lock.
pub const TRANSACTION_BYTES: usize = 32 * MIB;
pub const LOCK_BYTES: usize = 256;
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(30);
pub const TRANSACTION_LIFETIME: Duration = Duration::from_mins(10);
/// For at least this long, a commit or an idempotency key can be repeated.
pub const REPEAT_WINDOW: Duration = Duration::from_mins(5);

/// Of versioning being on, for one table or dictionary, until they are purged or pass retention.
pub const SPELLS: usize = 1000;
/// A question about a time that is this near waits for it, since clocks differ.
pub const NEAR_FUTURE: Duration = Duration::from_secs(1);

/// Of changes and of roles, on one replica.
pub const STREAMS: usize = 1000;
/// Of those, how many can have read a page of rows or history for which there is no room yet.
pub const CATCHING_UP: usize = 8;

// These hold for Table calls too.

/// A larger body or answer needs room that is kept for large ones.
pub const SMALL_BYTES: usize = 32 * KIB;
/// How long a large body waits for room.
pub const ROOM_WAIT: Duration = Duration::from_secs(1);
/// A body has this long, and a second more for every [`SLOWEST_BYTES_PER_SECOND`] that arrive.
pub const SLOWEST_START: Duration = Duration::from_secs(10);
pub const SLOWEST_BYTES_PER_SECOND: usize = 64 * KIB;
/// Scans that run at once on one replica, and how long another waits for its turn.
pub const SCANS: usize = 4;
pub const SCAN_WAIT: Duration = Duration::from_secs(5);
/// When others need its room, a connection is closed once it has been idle for this long, or has
/// left a large answer unread.
pub const IDLE_UNDER_PRESSURE: Duration = Duration::from_secs(5);
