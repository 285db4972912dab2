//! Which entries a log holds, and how much each weighs.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use openraft::EntryPayload;

use crate::Commit;
use crate::raft::Payload;

/// Every entry also costs memory in indexes, so a log of tiny entries must not count as small.
const ENTRY_OVERHEAD_BYTES: usize = 512;

/// At least the size of an entry, on disk or on the wire.
pub(super) fn weight(payload: &Payload) -> u64 {
    let commits = match payload {
        EntryPayload::Normal(batch) => batch.commits.iter().map(Commit::size_bytes).sum(),
        EntryPayload::Blank | EntryPayload::Membership(_) => 0,
    };
    (ENTRY_OVERHEAD_BYTES + commits) as u64
}

pub(super) fn distance(from: u64, to: u64) -> usize {
    usize::try_from(to.saturating_sub(from)).unwrap_or(usize::MAX)
}

#[derive(Debug, Default)]
pub(crate) struct Extent {
    first: u64,
    /// For each entry, the weight of all that came before it. `total` closes the list.
    offsets: VecDeque<u64>,
    total: u64,
}

impl Extent {
    pub fn indexes(&self) -> Range<u64> {
        self.first..self.first + self.offsets.len() as u64
    }

    pub fn weight_of(&self, range: Range<u64>) -> u64 {
        self.offset(range.end).saturating_sub(self.offset(range.start))
    }

    /// Where the shortest suffix starts that weighs `weight`, or else the whole log.
    pub fn start_of_last(&self, weight: u64) -> u64 {
        let heavy_enough = self.offsets.partition_point(|offset| self.total - offset >= weight);
        self.first + (heavy_enough as u64).saturating_sub(1)
    }

    pub(super) fn clip(&self, range: Range<u64>) -> Range<u64> {
        range.start.max(self.first)..range.end.min(self.indexes().end)
    }

    /// The start of `range`, up to and with the entry that reaches `weight`.
    pub(super) fn limit(&self, range: Range<u64>, weight: u64) -> Range<u64> {
        let full_at = self.offset(range.start) + weight;
        let end = self.first + self.offsets.partition_point(|&offset| offset < full_at) as u64;
        range.start..range.end.min(end)
    }

    fn offset(&self, index: u64) -> u64 {
        self.offsets.get(distance(self.first, index)).copied().unwrap_or(self.total)
    }

    pub(super) fn push(&mut self, index: u64, weight: u64) -> io::Result<()> {
        if self.offsets.is_empty() {
            self.first = index;
        }
        let expected = self.indexes().end;
        if index != expected {
            let what = format!("log entry {index} stands where entry {expected} belongs");
            return Err(io::Error::new(io::ErrorKind::InvalidData, what));
        }
        self.offsets.push_back(self.total);
        self.total += weight;
        Ok(())
    }

    /// Drops the entries from `end` on.
    pub(super) fn truncate(&mut self, end: u64) {
        self.total = self.offset(end);
        self.offsets.truncate(distance(self.first, end));
    }

    /// Drops the entries before `start`.
    pub(super) fn purge(&mut self, start: u64) {
        self.offsets.drain(..distance(self.first, start).min(self.offsets.len()));
        self.first = self.first.max(start);
    }
}

#[cfg(test)]
impl Extent {
    pub fn of(first: u64, weights: impl IntoIterator<Item = u64>) -> Self {
        let mut extent = Self::default();
        (first..).zip(weights).for_each(|(index, weight)| extent.push(index, weight).unwrap());
        extent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limited_read_stops_at_the_weight_but_is_never_empty() {
        let extent = Extent::of(10, [5, 5, 100, 5, 5]);
        assert_eq!(extent.limit(10..15, 10), 10..12);
        assert_eq!(extent.limit(10..15, 11), 10..13);
        assert_eq!(extent.limit(12..15, 10), 12..13);
        assert_eq!(extent.limit(13..14, 1000), 13..14);
    }

    #[test]
    fn weights_follow_truncation_and_purge() {
        let mut extent = Extent::of(10, [1, 2, 4, 8, 16]);
        extent.truncate(14);
        extent.purge(11);
        assert_eq!((extent.indexes(), extent.weight_of(0..99)), (11..14, 14));
        assert_eq!([8, 9, 999].map(|weight| extent.start_of_last(weight)), [13, 12, 11]);
        assert!(extent.push(15, 1).is_err());
    }
}
