//! Keyspaces share one ordered map: every key starts with the id of its keyspace.

use std::ops::{Bound, RangeBounds};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::{Error, RowKey, Stamp, TimeSpan};

const ID_BYTES: usize = size_of::<u64>();
/// The bits of an id from here up say which [`Companion`] it is. No stamp reaches them.
const COMPANION_SHIFT: u32 = 60;

/// A keyspace that serves another, and is dropped with it.
#[derive(Clone, Copy)]
pub(crate) enum Companion {
    Deadlines = 1,
    Versions = 2,
    Records = 3,
}

/// Never reused, so rows of a dropped keyspace cannot show up in a new one of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyspaceId(u64);

impl KeyspaceId {
    /// Maps each name to its [`Keyspace`]. A name's first byte says which API it belongs to.
    pub const CATALOG: Self = Self(0);
    /// Lists the dropped keyspaces whose rows are still to be removed.
    pub(crate) const DROPPED: Self = Self(1);
    /// Settings of the account as a whole.
    pub const SETTINGS: Self = Self(2);
    /// Maps the id of each counted keyspace to its number of rows.
    pub(crate) const COUNTS: Self = Self(3);
    /// Maps the name of each collection to its kind.
    pub const COLLECTIONS: Self = Self(4);
    /// Says which two keyspaces hold the receipts of recent commits.
    pub const RECEIPTS: Self = Self(5);
    /// The first two that do.
    pub const FIRST_RECEIPTS: [Self; 2] = [Self(6), Self(7)];

    /// The id of a new keyspace. No two commits share a stamp, and all lie above the fixed ids.
    pub fn from_stamp(stamp: Stamp) -> Self {
        Self(stamp.micros())
    }

    pub(crate) fn companion(self, companion: Companion) -> Self {
        Self(self.0 | (companion as u64) << COMPANION_SHIFT)
    }

    /// The keyspace that a companion serves.
    pub(crate) fn owner(self) -> Self {
        Self(self.0 & ((1 << COMPANION_SHIFT) - 1))
    }

    pub(crate) fn with_companions(self) -> impl Iterator<Item = Self> {
        let companions = [Companion::Deadlines, Companion::Versions, Companion::Records];
        companions.into_iter().map(move |companion| self.companion(companion)).chain([self])
    }

    pub fn to_bytes(self) -> [u8; ID_BYTES] {
        self.0.to_be_bytes()
    }

    pub(crate) fn leading(bytes: &[u8]) -> Self {
        Self(bytes.first_chunk().copied().map_or(0, u64::from_be_bytes))
    }

    pub fn split_from(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        let (id, rest) =
            bytes.split_first_chunk().ok_or_else(|| Error::damaged("a keyspace id is cut off"))?;
        Ok((Self(u64::from_be_bytes(*id)), rest))
    }
}

/// An entry of the catalog: the id and the features in postcard's encoding, then the settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyspace {
    pub id: KeyspaceId,
    pub features: Features,
    /// Whatever the keyspace's owner keeps about it.
    pub settings: Bytes,
}

/// What the engine does for a keyspace, whichever API it belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    /// Whether its rows are counted, for which each write must look before it puts.
    pub is_counted: bool,
    /// The lifetime of a row whose write names none.
    pub time_to_live: Option<TimeSpan>,
    pub history: History,
}

impl Features {
    pub const PLAIN: Self = Self { is_counted: false, time_to_live: None, history: History::NONE };
    pub const COUNTED: Self = Self { is_counted: true, time_to_live: None, history: History::NONE };
}

impl Keyspace {
    pub const SETTINGS: Self = Self::fixed(KeyspaceId::SETTINGS, Features::PLAIN);
    pub const COLLECTIONS: Self = Self::fixed(KeyspaceId::COLLECTIONS, Features::COUNTED);

    const fn fixed(id: KeyspaceId, features: Features) -> Self {
        Self { id, features, settings: Bytes::new() }
    }

    pub(crate) fn encode(&self) -> Bytes {
        let head = postcard::to_stdvec(&(self.id, &self.features));
        [&head.expect("numbers can always be encoded")[..], &self.settings].concat().into()
    }

    pub fn decode(entry: &Bytes) -> Result<Self, Error> {
        let ((id, features), settings) = postcard::take_from_bytes(entry)
            .map_err(|_| Error::damaged("a catalog entry is unreadable"))?;
        Ok(Self { id, features, settings: entry.slice_ref(settings) })
    }
}

/// The rows from `start` up to, but without, `end`.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub start: RowKey,
    pub end: RowKey,
}

impl Span {
    pub fn everything() -> Self {
        Self { start: RowKey::default(), end: RowKey::new(KeyspaceId(u64::MAX), &[]) }
    }

    /// The companions of this kind, of all keyspaces.
    pub fn of_all(companion: Companion) -> Self {
        let first = |kind: u64| RowKey::new(KeyspaceId(kind << COMPANION_SHIFT), &[]);
        Self { start: first(companion as u64), end: first(companion as u64 + 1) }
    }

    /// One that runs backwards is empty; the maps below would panic on it.
    pub fn between(start: RowKey, end: RowKey) -> Self {
        Self { end: end.max(start.clone()), start }
    }

    pub fn within<'k>(keyspace: KeyspaceId, keys: &impl RangeBounds<&'k [u8]>) -> Self {
        let at = |key: &[u8]| RowKey::new(keyspace, key);
        let start = match keys.start_bound() {
            Bound::Included(key) => at(key),
            Bound::Excluded(key) => at(key).successor(),
            Bound::Unbounded => at(&[]),
        };
        let end = match keys.end_bound() {
            Bound::Included(key) => at(key).successor(),
            Bound::Excluded(key) => at(key),
            Bound::Unbounded => RowKey::new(KeyspaceId(keyspace.0.saturating_add(1)), &[]),
        };
        Self::between(start, end)
    }

    pub fn as_range(&self) -> std::ops::Range<&[u8]> {
        self.start.as_bytes()..self.end.as_bytes()
    }
}
