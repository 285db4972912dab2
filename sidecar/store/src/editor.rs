//! Changes rows inside one redb transaction, and keeps count of their size.

use std::iter::Peekable;
use std::ops::Bound;

use bytes::Bytes;
use redb::Table;

use crate::base::{Raw, first_dropped};
use crate::keyspace::Span;
use crate::overlay::Newest;
use crate::{Error, KeyspaceId, RowKey, row};

/// With fewer new rows in a gap, a cursor costs more than it saves.
const WORTHWHILE_RUN: usize = 8;
const MAX_ROWS_BETWEEN_TRIES: usize = 256;

pub(crate) struct Editor<'t> {
    pub rows: Table<'t, Raw, Raw>,
    pub size_bytes: u64,
}

fn size(key: &[u8], stored: &[u8]) -> u64 {
    (key.len() + stored.len()) as u64
}

impl Editor<'_> {
    /// History, queues and rising keys bring runs of new rows with no old one between them. Those are
    /// written whole pages at a time. Where tries keep finding no run, they become rare.
    pub fn write(&mut self, versions: Newest<'_>) -> Result<(), Error> {
        let (mut versions, mut stored) = (versions.peekable(), Vec::new());
        let (mut new_in_a_row, mut try_after) = (0, 1);
        while let Some((key, version)) = versions.next() {
            let encoded = version.content.as_ref().map(|content| {
                row::encode(key.as_bytes(), version.stamp, content, &mut stored);
                &stored[..]
            });
            let is_new = !self.set(key, encoded)? && encoded.is_some();
            new_in_a_row = if is_new { new_in_a_row + 1 } else { 0 };
            if new_in_a_row >= try_after {
                let was_worth_it = self.fill_gap_after(key, &mut versions)? >= WORTHWHILE_RUN;
                try_after =
                    if was_worth_it { 1 } else { MAX_ROWS_BETWEEN_TRIES.min(2 * try_after) };
                new_in_a_row = 0;
            }
        }
        Ok(())
    }

    /// Takes the versions that come before the next stored row, and says how many.
    fn fill_gap_after(
        &mut self,
        key: &RowKey,
        versions: &mut Peekable<Newest<'_>>,
    ) -> Result<usize, Error> {
        let mut gap = self.rows.lower_bound_mut(Bound::Excluded(key.as_bytes()))?;
        let end = gap.peek_next()?.map(|(key, _)| RowKey::from_stored(key.value()));
        let (mut count, mut stored) = (0, Vec::new());
        while let Some((key, version)) =
            versions.next_if(|(key, _)| end.as_ref().is_none_or(|end| *key < end))
        {
            if let Some(content) = &version.content {
                row::encode(key.as_bytes(), version.stamp, content, &mut stored);
                gap.insert_before(key.as_bytes(), &stored[..])?;
                self.size_bytes += size(key.as_bytes(), &stored);
            }
            count += 1;
        }
        gap.close()?;
        Ok(count)
    }

    /// Stores an encoded row under `key` or, without one, removes the key. Says whether it was there.
    fn set(&mut self, key: &RowKey, stored: Option<&[u8]>) -> Result<bool, Error> {
        let key = key.as_bytes();
        let old = match stored {
            Some(stored) => self.rows.insert(key, stored)?,
            None => self.rows.remove(key)?,
        };
        self.size_bytes += stored.map_or(0, |stored| size(key, stored));
        let old_bytes = old.as_ref().map_or(0, |old| size(key, old.value()));
        self.size_bytes = self.size_bytes.saturating_sub(old_bytes);
        Ok(old.is_some())
    }

    /// Stores encoded rows whose keys ascend, and lie after all others. It fills each page.
    pub fn append(&mut self, rows: &[(RowKey, Bytes)]) -> Result<(), Error> {
        let mut end = self.rows.upper_bound_mut(Bound::<&[u8]>::Unbounded)?;
        for (key, stored) in rows {
            end.insert_before(key.as_bytes(), &stored[..])?;
            self.size_bytes += size(key.as_bytes(), stored);
        }
        Ok(end.close()?)
    }

    /// Removes rows of dropped keyspaces, until about `budget_bytes` are gone or none is left.
    pub fn remove_dropped_rows(&mut self, budget_bytes: u64) -> Result<(), Error> {
        let mut removed_bytes = 0;
        while let Some(id) = first_dropped(&self.rows)? {
            for span in id.with_companions().map(|id| Span::within(id, &..)) {
                for removed in self.rows.extract_if(span.as_range(), |_, _| true)? {
                    let (key, stored) = removed?;
                    let size = size(key.value(), stored.value());
                    self.size_bytes = self.size_bytes.saturating_sub(size);
                    removed_bytes += size;
                    if removed_bytes >= budget_bytes {
                        return Ok(());
                    }
                }
            }
            self.set(&RowKey::new(KeyspaceId::DROPPED, &id.to_bytes()), None)?;
        }
        Ok(())
    }
}
