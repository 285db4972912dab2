//! A key together with its keyspace.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::KeyspaceId;

const HEAD_BYTES: usize = 32;

/// The default is the least of all.
///
/// Its first bytes are held in place. So a short key needs no allocation, and a search of the overlay
/// seldom follows a pointer, which would miss the processor's caches at nearly every step.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RowKey {
    /// Padded with zeros.
    head: [u8; HEAD_BYTES],
    len: usize,
    /// All of a key that is longer than its head.
    long: Option<Arc<[u8]>>,
}

impl RowKey {
    pub fn new(keyspace: KeyspaceId, key: &[u8]) -> Self {
        Self::of_parts([&keyspace.to_bytes(), key])
    }

    /// The parts start with the keyspace's id.
    pub(crate) fn of_parts<const N: usize>(parts: [&[u8]; N]) -> Self {
        let (mut head, mut len) = ([0; HEAD_BYTES], 0);
        for part in parts {
            let rest = head.get_mut(len..).unwrap_or_default();
            let fitting = rest.len().min(part.len());
            rest[..fitting].copy_from_slice(&part[..fitting]);
            len += part.len();
        }
        let long = (len > HEAD_BYTES).then(|| match parts[..] {
            [whole] => whole.into(),
            _ => parts.concat().into(),
        });
        Self { head, len, long }
    }

    pub(crate) fn from_stored(bytes: &[u8]) -> Self {
        Self::of_parts([bytes])
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.long.as_deref().unwrap_or_else(|| &self.head[..self.len])
    }

    pub fn keyspace(&self) -> KeyspaceId {
        KeyspaceId::leading(&self.head)
    }

    /// Without the keyspace.
    pub fn key(&self) -> &[u8] {
        self.as_bytes().get(size_of::<KeyspaceId>()..).unwrap_or_default()
    }

    /// The least key that is greater.
    pub fn successor(&self) -> Self {
        Self::of_parts([self.as_bytes(), &[0]])
    }

    pub fn into_key(self) -> Bytes {
        Bytes::copy_from_slice(self.key())
    }

    fn head_words(&self) -> impl Iterator<Item = u64> {
        self.head.as_chunks().0.iter().copied().map(u64::from_be_bytes)
    }
}

impl Ord for RowKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_head = self.head_words().cmp(other.head_words());
        by_head.then_with(|| self.as_bytes().cmp(other.as_bytes()))
    }
}

impl PartialOrd for RowKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for RowKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.as_bytes());
    }
}

impl fmt::Debug for RowKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}", self.keyspace(), self.key().escape_ascii())
    }
}

impl Serialize for RowKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.as_bytes())
    }
}

impl<'de> Deserialize<'de> for RowKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from_stored)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn keys_are_their_bytes_and_sort_as_those_do(
            shared in vec(0..2u8, 0..40),
            ends in [vec(0..2u8, 0..4), vec(0..2u8, 0..4)],
        ) {
            let [a, b] = ends.each_ref().map(|end| RowKey::of_parts([&shared, end]));
            prop_assert_eq!(a.as_bytes(), [&shared[..], &ends[0]].concat());
            prop_assert_eq!((a.cmp(&b), a == b), (ends[0].cmp(&ends[1]), ends[0] == ends[1]));
        }
    }
}
