//! A write set in the making, which its author can read back and take back in part.

use std::sync::Arc;

use bytes::Bytes;

use crate::overlay::Overlay;
use crate::{Change, KeyspaceId, RowKey, Stamp, View, WriteSet};

#[derive(Default)]
pub struct Draft {
    changes: Vec<Change>,
    size_bytes: usize,
    /// Which changes have a key that starts with the stamp of the commit, once there is one.
    unstamped: Vec<usize>,
    /// The first so many changes, by key. Made only for an author that reads after writing.
    index: Option<(Arc<Overlay>, usize)>,
}

impl Draft {
    /// Stands for the commit's stamp in keys, and sorts after every real one.
    pub const UNSTAMPED: [u8; 8] = [0xff; 8];

    pub fn push(&mut self, change: Change) {
        self.size_bytes += change.size_bytes();
        self.changes.push(change);
    }

    pub fn extend(&mut self, changes: impl IntoIterator<Item = Change>) {
        changes.into_iter().for_each(|change| self.push(change));
    }

    /// Adds a change whose key starts with [`Self::UNSTAMPED`].
    pub fn push_unstamped(&mut self, change: Change) {
        self.unstamped.push(self.changes.len());
        self.push(change);
    }

    /// Inserts a row under the key (commit stamp, ordinal), and so after all others.
    pub fn append(&mut self, keyspace: KeyspaceId, value: Bytes) {
        // The limit on a write set's size keeps the ordinal far below this.
        let ordinal = u32::try_from(self.changes.len()).unwrap_or(u32::MAX);
        let key = [&Self::UNSTAMPED[..], &ordinal.to_be_bytes()].concat();
        self.push_unstamped(Change::Insert(RowKey::new(keyspace, &key), value.into()));
    }

    pub fn len(&self) -> usize {
        self.changes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub fn writes_to(&self, keyspace: KeyspaceId) -> bool {
        self.changes.iter().any(|change| change.key().keyspace() == keyspace)
    }

    /// By how much it raises a keyspace's count.
    pub fn net_inserts(&self, keyspace: KeyspaceId) -> i64 {
        let step = |change: &Change| match change {
            Change::Insert(key, _) if key.keyspace() == keyspace => 1,
            Change::Remove(key) if key.keyspace() == keyspace => -1,
            _ => 0,
        };
        self.changes.iter().map(step).sum()
    }

    /// Takes back all but the first `len` changes.
    pub fn truncate(&mut self, len: usize) {
        let taken_back = self.changes.drain(len.min(self.changes.len())..);
        self.size_bytes -= taken_back.map(|change| change.size_bytes()).sum::<usize>();
        self.unstamped.truncate(self.unstamped.partition_point(|&at| at < len));
        self.index.take_if(|(_, indexed)| *indexed > len);
    }

    /// Whether it adds data. Emptying a keyspace does not, though it names a new one, and nor does
    /// moving a row into history.
    pub fn can_grow(&self) -> bool {
        let drops = self.changes.iter().any(|change| change.dropped_keyspace().is_some());
        self.changes.iter().any(|change| match change.key().keyspace() {
            KeyspaceId::DROPPED | KeyspaceId::CATALOG | KeyspaceId::RECEIPTS if drops => false,
            keyspace => keyspace == keyspace.owner() && change.content().is_some(),
        })
    }

    /// `view` with the changes so far laid over it, as rows of [`Stamp::PENDING`].
    pub fn over(&mut self, view: View) -> View {
        if self.changes.is_empty() {
            return view;
        }
        let (index, indexed) = self.index.get_or_insert_default();
        index.insert(Stamp::PENDING, &self.changes[*indexed..]);
        *indexed = self.changes.len();
        View { pending: Some(index.clone()), ..view }
    }

    pub fn seal(mut self, stamp: Stamp) -> WriteSet {
        for at in self.unstamped {
            let key = self.changes[at].key_mut();
            let rest = key.key().get(Self::UNSTAMPED.len()..).unwrap_or_default();
            *key = RowKey::of_parts([&key.keyspace().to_bytes(), &stamp.to_key(), rest]);
        }
        WriteSet { changes: self.changes }
    }
}
