//! What a log's records add up to, whether they are being written or read back.

use std::collections::VecDeque;
use std::ops::Range;

use openraft::LogIdOptionExt;

use super::extent::distance;
use super::record::{Record, Summary};

#[derive(Default)]
pub(super) struct Contents {
    pub summary: Summary,
    /// Where each entry lies, up to the last.
    pub places: VecDeque<Range<u64>>,
}

impl Contents {
    pub fn first_index(&self) -> u64 {
        self.summary.last.next_index().saturating_sub(self.places.len() as u64)
    }

    pub fn places_of(&self, indexes: Range<u64>) -> impl Iterator<Item = &Range<u64>> {
        self.places.range(self.count_before(indexes.start)..self.count_before(indexes.end))
    }

    pub fn accept(&mut self, record: &Record, place: Range<u64>) {
        match *record {
            Record::Summary(summary) => self.summary = summary,
            Record::Entry(ref entry) => {
                self.places.push_back(place);
                self.summary.last = Some(entry.log_id);
            }
            Record::Vote(vote) => self.summary.vote = Some(vote),
            Record::TruncateAfter(keep) => {
                self.places.truncate(self.count_before(keep.next_index()));
                self.summary.last = keep.max(self.summary.purged);
            }
            Record::PurgeUpTo(upto) => {
                self.places.drain(..self.count_before(upto.index + 1));
                self.summary.purged = self.summary.purged.max(Some(upto));
                self.summary.last = self.summary.last.max(self.summary.purged);
            }
        }
    }

    fn count_before(&self, index: u64) -> usize {
        distance(self.first_index(), index).min(self.places.len())
    }
}
