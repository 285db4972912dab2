//! How history is stored.
//!
//! | Companion | Key | Value |
//! |---|---|---|
//! | Records | `stamp of the write (8) \| key` | What the key held before: `0` nothing, `1` purged, or `2 \| row` |
//! | Versions | `key, escaped \| stamp of the old row (8)` | The old row's lifetime (8), if it had one |
//!
//! Old values lie in the order of time, so keeping them only appends, and retention only cuts off
//! the front. The index by key takes the scattered writes, and its rows are small. Each of them has
//! the stamp of the write that replaced its version, which leads to the record.

use bytes::Bytes;

use crate::keyspace::{Companion, Span};
use crate::{
    Change, Draft, Error, Keys, KeyspaceId, Order, Row, RowKey, Stamp, TimeSpan, View, row,
};

const NOTHING: u8 = 0;
const PURGED: u8 = 1;
const ROW: u8 = 2;

/// One commit's write to one key.
#[derive(Clone, Debug)]
pub struct Record {
    pub stamp: Stamp,
    pub key: RowKey,
    pub before: Before,
}

#[derive(Clone, Debug)]
pub enum Before {
    Nothing,
    /// A row, which has been purged since.
    Purged,
    Row(Row),
}

impl Record {
    /// The record that `change` stores, if it is one of `keyspace` for the commit at `stamp`.
    pub fn in_change(
        change: &Change,
        keyspace: KeyspaceId,
        stamp: Stamp,
    ) -> Option<Result<Self, Error>> {
        let entry = change.key();
        let is_record = entry.keyspace() == keyspace.companion(Companion::Records)
            && entry.key().starts_with(&stamp.to_key());
        Some(Self::decode(entry, &change.content().filter(|_| is_record)?.value))
    }

    fn decode(entry: &RowKey, value: &[u8]) -> Result<Self, Error> {
        let (stamp, key) = entry.key().split_first_chunk().ok_or_else(unreadable)?;
        let before = match value.split_first().ok_or_else(unreadable)? {
            (&NOTHING, _) => Before::Nothing,
            (&PURGED, _) => Before::Purged,
            (&ROW, body) => Before::Row(Row::from_body(body)?),
            _ => return Err(unreadable()),
        };
        let key = RowKey::new(entry.keyspace().owner(), key);
        Ok(Self { stamp: Stamp::from_key(*stamp), key, before })
    }

    pub fn row_before(&self) -> Option<&Row> {
        match &self.before {
            Before::Row(row) => Some(row),
            Before::Nothing | Before::Purged => None,
        }
    }

    /// The changes that remove it, with the version that it holds.
    pub fn removal(&self) -> impl Iterator<Item = Change> + use<> {
        let version = self.row_before().map(|row| version_key(&self.key, row.stamp));
        version.into_iter().chain([record_key(&self.key, self.stamp.to_key())]).map(Change::Delete)
    }
}

fn unreadable() -> Error {
    Error::damaged("a row of history is unreadable")
}

fn record_key(key: &RowKey, stamp: [u8; 8]) -> RowKey {
    RowKey::of_parts([&key.keyspace().companion(Companion::Records).to_bytes(), &stamp, key.key()])
}

/// A zero in the key becomes `00 FF`, and `00 00` ends it. So keys keep their order, and the versions
/// of one key lie together.
pub(super) fn version_key(key: &RowKey, start: Stamp) -> RowKey {
    let (index, start) = (key.keyspace().companion(Companion::Versions), start.to_key());
    let mut entry = Vec::with_capacity(2 * key.as_bytes().len());
    for piece in key.key().split(|&byte| byte == 0) {
        entry.extend_from_slice(piece);
        entry.extend_from_slice(&[0, 0xff]);
    }
    entry.pop();
    RowKey::of_parts([&index.to_bytes(), &entry, &[0], &start])
}

/// The part of the index that is about `keys`.
pub(super) fn versions_of(keys: &Span) -> Span {
    let first = |key| version_key(key, Stamp::default());
    Span { start: first(&keys.start), end: first(&keys.end) }
}

/// A row of the index by key.
pub(super) struct Superseded {
    pub key: RowKey,
    pub start: Stamp,
    pub lifetime: Option<TimeSpan>,
    pub replaced: Stamp,
}

impl Superseded {
    pub fn decode((entry, row): (RowKey, Row)) -> Result<Self, Error> {
        let (escaped, start) = entry.key().split_last_chunk().ok_or_else(unreadable)?;
        let mut pieces = escaped.strip_suffix(&[0, 0]).ok_or_else(unreadable)?.split(|&b| b == 0);
        let mut key = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            key.push(0);
            key.extend_from_slice(piece.get(1..).ok_or_else(unreadable)?);
        }
        Ok(Self {
            key: RowKey::new(entry.keyspace().owner(), &key),
            start: Stamp::from_key(*start),
            lifetime: row.value().first_chunk().and_then(|bytes| TimeSpan::from_bytes(*bytes)),
            replaced: row.stamp,
        })
    }
}

impl Draft {
    /// Keeps what `key` holds before this commit writes it.
    pub fn keep(&mut self, key: &RowKey, before: Option<&Row>) {
        let record = record_key(key, Self::UNSTAMPED);
        let Some(Row { stamp, content }) = before else {
            return self.push_unstamped(Change::Put(record, (&[NOTHING][..]).into()));
        };
        let mut value = Vec::with_capacity(content.value.len() + 18);
        value.push(ROW);
        row::write_body(*stamp, content, &mut value);
        self.push_unstamped(Change::Put(record, value.into()));
        let lifetime = content.lifetime.map_or_else(Bytes::new, |it| it.to_bytes().to_vec().into());
        self.push(Change::Put(version_key(key, *stamp), lifetime.into()));
    }
}

impl View {
    /// The writes to a keyspace after the commit `after`, by commit and then by key. Blocks.
    pub fn records(
        &self,
        keyspace: KeyspaceId,
        after: Stamp,
    ) -> Result<impl Iterator<Item = Result<Record, Error>> + use<'_>, Error> {
        let first = after.next().to_key();
        let span = Span::within(keyspace.companion(Companion::Records), &(&first[..]..));
        let records = self.merge(&span, Order::Ascending)?;
        Ok(records.map(|found| found.and_then(|(entry, row)| Record::decode(&entry, row.value()))))
    }

    /// The row that the commit at `stamp` left under `key`, if it left one.
    pub fn row_written(&self, key: &RowKey, stamp: Stamp) -> Result<Option<Row>, Error> {
        match self.stored_row(&version_key(key, stamp))? {
            Some(version) => self.row_replaced(key, version.stamp).map(Some),
            None => Ok(self.stored_row(key)?.filter(|row| row.stamp == stamp)),
        }
    }

    pub(super) fn row_replaced(&self, key: &RowKey, stamp: Stamp) -> Result<Row, Error> {
        let entry = record_key(key, stamp.to_key());
        let stored = self.stored_row(&entry)?.ok_or_else(unreadable)?;
        match Record::decode(&entry, stored.value())?.before {
            Before::Row(row) => Ok(row),
            Before::Nothing | Before::Purged => Err(unreadable()),
        }
    }

    /// For each superseded version of `keys`, the changes that purge it. Blocks.
    ///
    /// The record of a key's last write stays, with no value, or a reader of the change stream would
    /// never learn that the key was deleted.
    pub fn purges(
        &self,
        keyspace: KeyspaceId,
        keys: &Keys,
    ) -> Result<impl Iterator<Item = Result<[Change; 3], Error>> + use<'_>, Error> {
        let versions =
            self.merge(&versions_of(&Span::within(keyspace, &keys.bounds())), Order::Ascending)?;
        Ok(versions.map(|found| {
            let Superseded { key, start, replaced, .. } = Superseded::decode(found?)?;
            Ok([
                Change::Delete(version_key(&key, start)),
                Change::Delete(record_key(&key, start.to_key())),
                Change::Put(record_key(&key, replaced.to_key()), (&[PURGED][..]).into()),
            ])
        }))
    }
}
