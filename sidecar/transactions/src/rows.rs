//! A transaction's reads and writes of single rows. Every write comes through here, so this is the
//! one place that keeps counts, history and deadlines in step with the rows.

use bytes::Bytes;
use trestle_api::history::TimeToLive;
use trestle_store::{Change, Content, Deadline, Features, Keys, Keyspace, Row, RowKey, View};

use crate::{Error, LockMode, Transaction};

/// What a write finds under its key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// It had no reason to look.
    Unknown,
    Nothing,
    Expired,
    Row,
}

/// What a write leaves under its key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Left {
    Nothing,
    LastingRow,
    ExpiringRow,
}

impl Transaction {
    /// A row that this finds stays for as long as its lock is held, even past its deadline.
    pub async fn get(
        &mut self,
        keyspace: &Keyspace,
        key: &[u8],
        mode: LockMode,
    ) -> Result<Option<Row>, Error> {
        let key = self.lock(keyspace.id, key, mode).await?;
        let view = self.latest();
        let row = view.stored_row(&key)?.filter(|row| !self.sees_expired(&view, &key, row));
        if row.as_ref().is_some_and(|row| row.deadline().is_some()) {
            self.seen_alive.insert(key);
        }
        Ok(row)
    }

    pub async fn put(
        &mut self,
        keyspace: &Keyspace,
        key: &[u8],
        value: Bytes,
    ) -> Result<(), Error> {
        self.put_for(keyspace, key, value, None).await
    }

    /// Without a `time_to_live`, the row has the keyspace's.
    pub async fn put_for(
        &mut self,
        keyspace: &Keyspace,
        key: &[u8],
        value: Bytes,
        time_to_live: Option<TimeToLive>,
    ) -> Result<(), Error> {
        let lifetime = match time_to_live {
            None => keyspace.features.time_to_live,
            Some(TimeToLive::Forever) => None,
            Some(TimeToLive::For(duration)) => Some(duration.0.into()),
        };
        let has_own_lifetime = time_to_live.is_some();
        self.put_content(keyspace, key, Content { value, lifetime, has_own_lifetime }).await
    }

    pub async fn put_content(
        &mut self,
        keyspace: &Keyspace,
        key: &[u8],
        content: Content,
    ) -> Result<(), Error> {
        let key = self.lock(keyspace.id, key, LockMode::Exclusive).await?;
        let left = if content.lifetime.is_some() { Left::ExpiringRow } else { Left::LastingRow };
        let found = self.make_way(keyspace, &key, left)?;
        if found == Found::Expired {
            self.push_deletion(keyspace, key.clone());
        }
        let is_insert = keyspace.features.is_counted && found != Found::Row;
        self.draft.push(if is_insert {
            Change::Insert(key, content)
        } else {
            Change::Put(key, content)
        });
        self.take_room()
    }

    pub async fn delete(&mut self, keyspace: &Keyspace, key: &[u8]) -> Result<(), Error> {
        let key = self.lock(keyspace.id, key, LockMode::Exclusive).await?;
        if self.make_way(keyspace, &key, Left::Nothing)? != Found::Nothing {
            self.push_deletion(keyspace, key);
        }
        self.take_room()
    }

    /// Deletes a row whose deadline has come, unless it has been written since.
    pub(crate) async fn expire(
        &mut self,
        keyspace: &Keyspace,
        deadline: &Deadline,
    ) -> Result<(), Error> {
        self.acquire(&deadline.key, LockMode::Exclusive).await?;
        if self.reign.node.view().stands(deadline)? {
            self.delete(keyspace, deadline.key.key()).await?;
        }
        self.draft.push(deadline.removal());
        Ok(())
    }

    /// Purges up to `most` superseded versions of `keys`, and says how many. Nothing means that it
    /// had other work to do first.
    pub async fn purge_versions(
        &mut self,
        keyspace: &Keyspace,
        keys: Keys,
        most: usize,
    ) -> Result<Option<usize>, Error> {
        let (view, id) = (self.reign.node.view(), keyspace.id);
        let (overdue, purges) = crate::off_runtime(move || {
            let is_other = |it: &Deadline| !keys.contains(it.key.key());
            let overdue = view.deadlines(id, None, view.stamp())?;
            let overdue = overdue.filter(|found| !found.as_ref().is_ok_and(is_other)).take(1);
            let purges = view.purges(id, &keys)?.take(most).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Error>((overdue.collect::<Result<Vec<_>, _>>()?, purges))
        })
        .await?;
        // An overdue row is a superseded version too, though it has yet to move into history.
        if let Some(deadline) = overdue.first() {
            return self.expire(keyspace, deadline).await.map(|()| None);
        }
        let count = purges.len();
        self.draft.extend(purges.into_iter().flatten());
        self.take_room().map(|()| Some(count))
    }

    fn sees_expired(&self, view: &View, key: &RowKey, row: &Row) -> bool {
        row.is_expired_at(view.stamp()) && !self.seen_alive.contains(key)
    }

    /// Keeps what is under `key` in history, and takes its deadline out of the index.
    fn make_way(
        &mut self,
        Keyspace { features, .. }: &Keyspace,
        key: &RowKey,
        left: Left,
    ) -> Result<Found, Error> {
        if *features == Features::PLAIN && left != Left::ExpiringRow {
            return Ok(Found::Unknown);
        }
        let view = self.latest();
        let row = view.stored_row(key)?;
        self.freed_bytes += row.as_ref().map_or(0, |row| row.value().len());
        // Only the first of a transaction's writes to a key replaces a committed state.
        if !view.is_pending(key) && (row.is_some() || left != Left::Nothing) {
            if features.history.keeps(row.as_ref().map(Row::stamp), view.stamp()) {
                self.draft.keep(key, row.as_ref());
            }
            if let Some(deadline) = row.as_ref().and_then(|row| Deadline::of(key, row)) {
                self.draft.push(deadline.removal());
            }
        }
        Ok(match row {
            None => Found::Nothing,
            Some(row) if self.sees_expired(&view, key, &row) => Found::Expired,
            Some(_) => Found::Row,
        })
    }

    fn push_deletion(&mut self, keyspace: &Keyspace, key: RowKey) {
        let is_counted = keyspace.features.is_counted;
        self.draft.push(if is_counted { Change::Remove(key) } else { Change::Delete(key) });
    }
}
