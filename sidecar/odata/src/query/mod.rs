//! What a query asks for, and which keys have to be read to answer it.

pub mod continuation;
mod filter;
mod names;
mod pager;
mod select;
mod time_clause;

pub use filter::Filter;
pub(crate) use names::PropertyNames;
pub use pager::{Pager, Step};
pub use select::Select;
pub use time_clause::TimeClause;

use self::continuation::VersionMark;
use crate::model::KeyRange;

/// One page's worth of a query for entities.
#[derive(Clone, Debug)]
pub struct Query {
    pub filter: Filter,
    /// The most entities that the page may hold.
    pub top: usize,
    /// Keys outside this range were on earlier pages, or are not the caller's to see.
    pub within: KeyRange,
    /// With a time clause, where among the versions of the first key the page starts.
    pub mark: Option<VersionMark>,
    pub selects_period: bool,
}

impl Query {
    /// The first page.
    pub fn new(filter: Filter, top: usize) -> Self {
        Self { filter, top, within: KeyRange::ALL, mark: None, selects_period: false }
    }

    /// The same from `next` on.
    pub fn resumed(self, next: &continuation::Continuation) -> Self {
        let rest = KeyRange::starting_at(&next.partition_key, &next.row_key);
        let mark = next.mark.filter(|_| rest.start >= self.within.start);
        Self { within: rest.intersect(&self.within), mark, ..self }
    }

    pub fn reads_one_row(&self) -> bool {
        matches!(self.filter.time_clause(), None | Some(TimeClause::AsOf(_)))
            && self.filter.is_on_one_key()
    }

    /// Ascending, disjoint ranges that hold every entity that matches.
    pub fn ranges(&self) -> impl Iterator<Item = KeyRange> {
        let ranges = self.filter.key_ranges().iter();
        ranges.map(|range| range.intersect(&self.within)).filter(|range| !range.is_empty())
    }
}
