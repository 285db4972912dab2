//! Locks on keys, granted in order of arrival. A keyspace is locked through its catalog entry.
//!
//! Only a new wait can close a cycle, so each one looks for it, and its owner is the victim.

mod lock;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};
use trestle_store::{KeyspaceId, RowKey};

use self::lock::{Lock, Waiter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    Shared,
    Update,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Owner {
    /// By the serial of its id.
    OpenTransaction(u64),
    Request(u64),
}

/// Why a lock was not granted, and who is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denial {
    Timeout(Option<Owner>),
    Deadlock(Owner),
}

/// The keys that are locked or waited for, in one term.
#[derive(Default)]
pub(crate) struct LockTable(Mutex<Table>);

#[derive(Default)]
struct Table {
    locks: HashMap<RowKey, Lock>,
    /// An owner waits for one key at a time.
    waiting: HashMap<Owner, RowKey>,
    /// How many of the keys are those of collections that are being made or removed.
    collections: usize,
}

fn is_collection(key: &RowKey) -> bool {
    key.keyspace() == KeyspaceId::COLLECTIONS
}

impl LockTable {
    pub fn len(&self) -> usize {
        self.0.lock().locks.len()
    }
}

impl Table {
    /// Changes a lock, lets in whoever can now have it, and forgets it if nobody does.
    fn update(&mut self, key: RowKey, change: impl FnOnce(&mut Lock)) {
        let Entry::Occupied(mut entry) = self.locks.entry(key) else { return };
        change(entry.get_mut());
        while let Some(waiter) = entry.get_mut().grant_next() {
            self.waiting.remove(&waiter.owner);
            let _ = waiter.granted.send(());
        }
        if entry.get().is_free() {
            self.collections -= usize::from(is_collection(&entry.remove_entry().0));
        }
    }

    fn blockers(&self, owner: Owner) -> Vec<Owner> {
        let lock = self.waiting.get(&owner).and_then(|key| self.locks.get(key));
        lock.map(|lock| lock.blockers(owner)).unwrap_or_default()
    }

    /// Ends the wait of `owner`. Names one who was in its way: an open transaction, if any was.
    fn give_up(&mut self, owner: Owner) -> Option<Owner> {
        let holder = self.blockers(owner).into_iter().min();
        let key = self.waiting.remove(&owner)?;
        self.update(key, |lock| lock.give_up(owner));
        holder
    }

    /// One of those that `owner` waits for who, through others or not, waits for `owner`.
    fn partner_in_deadlock(&self, owner: Owner) -> Option<Owner> {
        let mut seen = HashSet::default();
        self.blockers(owner).into_iter().find(|&blocker| {
            let mut unvisited = vec![blocker];
            while let Some(next) = unvisited.pop() {
                if next == owner {
                    return true;
                }
                if seen.insert(next) {
                    unvisited.extend(self.blockers(next));
                }
            }
            false
        })
    }
}

/// The locks of one transaction. Dropping it releases them all.
pub(crate) struct Locks {
    table: Arc<LockTable>,
    owner: Owner,
    /// In the order they were first granted.
    held: IndexMap<RowKey, LockMode, RandomState>,
    key_bytes: usize,
    collections: usize,
}

impl Locks {
    pub fn new(table: Arc<LockTable>, owner: Owner) -> Self {
        Self { table, owner, held: IndexMap::default(), key_bytes: 0, collections: 0 }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &RowKey> {
        self.held.keys()
    }

    pub fn key_bytes(&self) -> usize {
        self.key_bytes
    }

    pub fn collections_locked_by_others(&self) -> usize {
        self.table.0.lock().collections - self.collections
    }

    /// Dropping the future gives up the place in the queue.
    pub async fn acquire(
        &mut self,
        key: &RowKey,
        mode: LockMode,
        deadline: Instant,
    ) -> Result<(), Denial> {
        if self.held.get(key) >= Some(&mode) {
            return Ok(());
        }
        let Some(granted) = self.acquire_or_enqueue(key, mode, deadline)? else {
            self.record(key, mode);
            return Ok(());
        };
        let mut holder = None;
        let wait = Wait { locks: self, key, mode, holder: &mut holder };
        let _ = timeout_at(deadline, granted).await;
        drop(wait);
        if self.held.get(key) == Some(&mode) { Ok(()) } else { Err(Denial::Timeout(holder)) }
    }

    /// Nothing if the lock was to be had, and otherwise what to wait on.
    fn acquire_or_enqueue(
        &self,
        key: &RowKey,
        mode: LockMode,
        deadline: Instant,
    ) -> Result<Option<oneshot::Receiver<()>>, Denial> {
        let (table, owner) = (&mut *self.table.0.lock(), self.owner);
        let lock = table.locks.entry(key.clone()).or_insert_with(|| {
            table.collections += usize::from(is_collection(key));
            Lock::default()
        });
        if lock.try_acquire(owner, mode) {
            return Ok(None);
        }
        let (sender, granted) = oneshot::channel();
        lock.enqueue(Waiter { owner, mode, granted: sender });
        table.waiting.insert(owner, key.clone());
        // Who will not wait cannot deadlock.
        if deadline <= Instant::now() {
            return Err(Denial::Timeout(table.give_up(owner)));
        }
        let Some(partner) = table.partner_in_deadlock(owner) else { return Ok(Some(granted)) };
        table.give_up(owner);
        Err(Denial::Deadlock(partner))
    }

    fn record(&mut self, key: &RowKey, mode: LockMode) {
        if self.held.insert(key.clone(), mode).is_none() {
            self.key_bytes += key.key().len();
            self.collections += usize::from(is_collection(key));
        }
    }

    /// Releases all but the first `count` keys.
    pub fn truncate(&mut self, count: usize) {
        if count < self.held.len() {
            let mut table = self.table.0.lock();
            for (key, _) in self.held.drain(count..) {
                self.key_bytes -= key.key().len();
                self.collections -= usize::from(is_collection(&key));
                table.update(key, |lock| lock.release(self.owner));
            }
        }
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

/// Settles a wait however it ends: a lock can be granted just as its waiter gives up.
struct Wait<'a> {
    locks: &'a mut Locks,
    key: &'a RowKey,
    mode: LockMode,
    holder: &'a mut Option<Owner>,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let (mut table, owner) = (self.locks.table.0.lock(), self.locks.owner);
        if table.waiting.contains_key(&owner) {
            *self.holder = table.give_up(owner);
        } else {
            drop(table);
            self.locks.record(self.key, self.mode);
        }
    }
}
