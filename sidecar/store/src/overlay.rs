//! Applied changes that redb does not hold yet, with every version that a view may still want.

use std::collections::BTreeMap;
use std::collections::btree_map::{self, Entry};
use std::sync::Arc;
use std::{mem, vec};

use parking_lot::{Mutex, RwLock};

use crate::keyspace::Span;
use crate::{Change, Content, Order, Row, RowKey, Stamp};

/// What the map and the allocator spend on a change, besides its bytes.
pub(crate) const CHANGE_OVERHEAD_BYTES: usize = 200;
/// The most keys that a scan takes in one hold of the lock. It starts low for short scans.
const SCAN_STEP: std::ops::RangeInclusive<usize> = 2..=256;

#[derive(Default)]
pub(crate) struct Overlay {
    rows: RwLock<BTreeMap<RowKey, Versions>>,
    /// Of all the rows that it has ever taken.
    first_deadline: Mutex<Option<Stamp>>,
}

struct Versions {
    newest: Version,
    /// Oldest first.
    earlier: Vec<Version>,
}

/// A put or, without content, a delete.
#[derive(Clone)]
pub(crate) struct Version {
    pub stamp: Stamp,
    pub content: Option<Content>,
}

impl Version {
    pub fn into_row(self) -> Option<Row> {
        self.content.map(|content| Row::new(self.stamp, content))
    }
}

impl Versions {
    fn as_of(&self, stamp: Stamp) -> Option<&Version> {
        if self.newest.stamp <= stamp {
            return Some(&self.newest);
        }
        self.earlier[..self.earlier.partition_point(|version| version.stamp <= stamp)].last()
    }
}

impl Overlay {
    /// Returns the memory that the changes take here.
    pub fn insert(&self, stamp: Stamp, changes: &[Change]) -> usize {
        let mut rows = self.rows.write();
        for change in changes {
            let version = Version { stamp, content: change.content().cloned() };
            match rows.entry(change.key().clone()) {
                Entry::Vacant(entry) => {
                    entry.insert(Versions { newest: version, earlier: Vec::new() });
                }
                Entry::Occupied(entry) => {
                    let versions = entry.into_mut();
                    versions.earlier.push(mem::replace(&mut versions.newest, version));
                }
            }
        }
        let deadlines = changes.iter().filter_map(|it| Some(stamp.plus(it.content()?.lifetime?)));
        if let Some(deadline) = deadlines.min() {
            let mut first = self.first_deadline.lock();
            *first = Some(first.map_or(deadline, |first| first.min(deadline)));
        }
        changes.iter().map(|change| change.size_bytes() + CHANGE_OVERHEAD_BYTES).sum()
    }

    pub fn first_deadline(&self) -> Option<Stamp> {
        *self.first_deadline.lock()
    }

    pub fn key_count(&self) -> usize {
        self.rows.read().len()
    }

    pub fn get(&self, key: &RowKey, as_of: Stamp) -> Option<Version> {
        self.rows.read().get(key)?.as_of(as_of).cloned()
    }

    /// Lends the newest version of each key, in key order. Inserts wait meanwhile.
    pub fn with_newest<T>(&self, read: impl FnOnce(Newest<'_>) -> T) -> T {
        read(Newest(self.rows.read().iter()))
    }

    pub fn scan(self: &Arc<Self>, span: Span, as_of: Stamp, order: Order) -> OverlayScan {
        OverlayScan {
            overlay: self.clone(),
            rest: Some(span),
            order,
            as_of,
            step: *SCAN_STEP.start(),
            taken: vec::IntoIter::default(),
        }
    }
}

pub(crate) struct Newest<'o>(btree_map::Iter<'o, RowKey, Versions>);

impl<'o> Iterator for Newest<'o> {
    type Item = (&'o RowKey, &'o Version);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, versions)| (key, &versions.newest))
    }
}

/// Walks an overlay a few keys at a time, so that a slow reader never holds up an insert.
pub(crate) struct OverlayScan {
    overlay: Arc<Overlay>,
    /// What the next steps cover; nothing once the end was reached.
    rest: Option<Span>,
    order: Order,
    as_of: Stamp,
    step: usize,
    taken: vec::IntoIter<(RowKey, Version)>,
}

impl Iterator for OverlayScan {
    type Item = (RowKey, Version);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(item) = self.taken.next() {
                return Some(item);
            }
            let Span { start, end } = self.rest.take()?;
            let rows = self.overlay.rows.read();
            let mut range = self.order.walk(rows.range::<RowKey, _>(&start..&end));
            let visible = |(key, versions): (&RowKey, &Versions)| {
                Some((key.clone(), versions.as_of(self.as_of)?.clone()))
            };
            let taken: Vec<_> = range.by_ref().take(self.step).filter_map(visible).collect();
            self.taken = taken.into_iter();
            self.rest = range.next().map(|(next, _)| match self.order {
                Order::Ascending => Span { start: next.clone(), end },
                Order::Descending => Span { start, end: next.successor() },
            });
            self.step = (self.step * 2).min(*SCAN_STEP.end());
        }
    }
}
