//! Rows that expire.
//!
//! A view hides a row once the view's own stamp has reached the row's deadline, so all replicas
//! agree on the moment. The row stays stored until a commit deletes it, and until then it is
//! *overdue*. Each keyspace has an index by deadline, `deadline (8) | key`, to find such rows by.
//!
//! A write that does not look at the old row leaves that row's entry behind. So an entry is only a
//! hint, and the row has the last word.

use std::ops::Bound;
use std::time::Duration;

use bytes::Bytes;

use crate::keyspace::{Companion, Span};
use crate::view::Layers;
use crate::{Change, Error, KeyspaceId, Order, Row, RowKey, Stamp, View};

/// Further than this behind the clock, a partition must catch up before it answers.
const TOLERATED_LAG: Duration = Duration::from_secs(1);

/// An entry of a keyspace's index by deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub at: Stamp,
    pub key: RowKey,
}

impl Deadline {
    pub fn of(key: &RowKey, row: &Row) -> Option<Self> {
        Some(Self { at: row.deadline()?, key: key.clone() })
    }

    fn decode(entry: &RowKey) -> Result<Self, Error> {
        let (at, key) = entry
            .key()
            .split_first_chunk()
            .ok_or_else(|| Error::damaged("a deadline is cut off"))?;
        Ok(Self { at: Stamp::from_key(*at), key: RowKey::new(entry.keyspace().owner(), key) })
    }

    fn entry(&self) -> RowKey {
        let index = self.key.keyspace().companion(Companion::Deadlines);
        RowKey::of_parts([&index.to_bytes(), &self.at.to_key(), self.key.key()])
    }

    pub fn removal(&self) -> Change {
        Change::Delete(self.entry())
    }
}

/// The entries for the rows that a commit has written.
pub(crate) fn index(stamp: Stamp, changes: &[Change]) -> Vec<Change> {
    let entry = |change: &Change| {
        let deadline =
            Deadline { at: stamp.plus(change.content()?.lifetime?), key: change.key().clone() };
        Some(Change::Put(deadline.entry(), Bytes::new().into()))
    };
    changes.iter().filter_map(entry).collect()
}

/// The first entry of each keyspace's index, given a way to find the first key of a span.
pub(crate) fn firsts(
    first_key: impl Fn(&Span) -> Result<Option<RowKey>, Error>,
) -> Result<Vec<Deadline>, Error> {
    let (mut firsts, mut rest) = (Vec::new(), Span::of_all(Companion::Deadlines));
    while let Some(entry) = first_key(&rest)? {
        firsts.push(Deadline::decode(&entry)?);
        rest.start = Span::within(entry.keyspace(), &..).end;
    }
    Ok(firsts)
}

impl View {
    /// The earliest deadline of each keyspace that has any. Blocks.
    pub fn first_deadlines(&self) -> Result<Vec<Deadline>, Error> {
        firsts(|span| Ok(self.merge(span, Order::Ascending)?.next().transpose()?.map(|it| it.0)))
    }

    /// A keyspace's deadlines up to `until`, earliest first. Blocks.
    pub fn deadlines(
        &self,
        keyspace: KeyspaceId,
        after: Option<&Deadline>,
        until: Stamp,
    ) -> Result<impl Iterator<Item = Result<Deadline, Error>> + use<'_>, Error> {
        let (after, end) = (after.map(Deadline::entry), until.next().to_key());
        let start = after.as_ref().map_or(Bound::Unbounded, |entry| Bound::Excluded(entry.key()));
        let index = keyspace.companion(Companion::Deadlines);
        let span = Span::within(index, &(start, Bound::Excluded(&end[..])));
        Ok(self.merge(&span, Order::Ascending)?.map(|found| Deadline::decode(&found?.0)))
    }

    /// Whether the row still has this deadline.
    pub fn stands(&self, deadline: &Deadline) -> Result<bool, Error> {
        Ok(self.stored_row(&deadline.key)?.is_some_and(|row| row.deadline() == Some(deadline.at)))
    }

    pub(crate) fn overdue_count(&self, keyspace: KeyspaceId) -> Result<u64, Error> {
        self.deadlines(keyspace, None, self.stamp)?
            .try_fold(0, |count, deadline| Ok(count + u64::from(self.stands(&deadline?)?)))
    }

    /// Whether it may show a row whose deadline is long past, as after an outage. `now` is called
    /// only if rows expire at all.
    pub fn lags(&self, now: impl FnOnce() -> Stamp) -> bool {
        let Layers { active, frozen, base, .. } = &*self.layers;
        let unflushed =
            frozen.iter().chain([active]).filter_map(|overlay| overlay.first_deadline());
        let deadline = unflushed.chain(base.first_deadline).min();
        deadline.is_some_and(|deadline| now().since(deadline.max(self.stamp)) > TOLERATED_LAG)
    }
}
