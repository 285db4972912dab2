//! Hands out the rows of a keyspace in key order, each to one transaction at a time.
//!
//! This is for keyspaces that are only appended to. A cursor moves along each, so that taking a row
//! costs the same however many are taken or were lately deleted.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;
use trestle_replication::Node;
use trestle_store::{Error, KeyspaceId, Row, RowKey, Stamp, View};

/// What is claimed, in one term.
pub(crate) struct ClaimTable {
    node: Node,
    lines: Mutex<HashMap<KeyspaceId, Arc<Line>>>,
}

#[derive(Default)]
struct Line {
    state: Mutex<LineState>,
    arrived: Arc<Notify>,
}

/// A row before `cursor` is claimed, returned or deleted.
#[derive(Default)]
struct LineState {
    cursor: Bytes,
    claimed: HashSet<RowKey>,
    returned: BTreeSet<RowKey>,
}

impl LineState {
    fn first(&mut self, view: &View, id: KeyspaceId) -> Result<Option<(RowKey, Row)>, Error> {
        while let Some(key) = self.returned.first() {
            match view.row(key)? {
                Some(row) => return Ok(Some((key.clone(), row))),
                None => self.returned.pop_first(),
            };
        }
        let rest = (Bound::Included(&self.cursor[..]), Bound::Unbounded);
        let first = view.scan(id, rest)?.next().transpose()?;
        self.cursor = match &first {
            Some((key, _)) => key.clone(),
            None => Stamp::from_micros(view.stamp().micros() + 1).to_key().to_vec().into(),
        };
        Ok(first.map(|(key, row)| (RowKey::new(id, &key), row)))
    }
}

impl ClaimTable {
    pub fn new(node: Node) -> Self {
        Self { node, lines: Mutex::default() }
    }

    fn line(&self, id: KeyspaceId) -> Arc<Line> {
        self.lines.lock().entry(id).or_default().clone()
    }

    /// The committed row that would be claimed next.
    pub fn first(&self, id: KeyspaceId) -> Result<Option<Row>, Error> {
        let line = self.line(id);
        let mut state = line.state.lock();
        Ok(state.first(&self.node.view(), id)?.map(|(_, row)| row))
    }

    /// Blocks.
    pub fn unclaimed_count(&self, id: KeyspaceId) -> Result<u64, Error> {
        let line = self.line(id);
        let (state, view) = (line.state.lock(), self.node.view());
        let claimed: Vec<_> = state.claimed.iter().cloned().collect();
        drop(state);
        // A claim outlives its row for a moment.
        claimed.iter().try_fold(view.count(id)?, |count, key| {
            Ok(count.saturating_sub(view.row(key)?.is_some().into()))
        })
    }

    /// Ends once a row may have become free to claim, or the keyspace may have been dropped.
    pub fn arrival(&self, id: KeyspaceId) -> OwnedNotified {
        self.line(id).arrived.clone().notified_owned()
    }
}

/// The claims of one transaction. Dropping it returns the rows that are still there.
pub(crate) struct Claims {
    table: Arc<ClaimTable>,
    held: Vec<RowKey>,
    appended_to: BTreeSet<KeyspaceId>,
    dropped: Vec<KeyspaceId>,
}

impl Claims {
    pub fn new(table: Arc<ClaimTable>) -> Self {
        Self { table, held: Vec::new(), appended_to: BTreeSet::new(), dropped: Vec::new() }
    }

    pub fn claim_first(&mut self, id: KeyspaceId) -> Result<Option<(RowKey, Row)>, Error> {
        let line = self.table.line(id);
        let mut state = line.state.lock();
        let first = state.first(&self.table.node.view(), id)?;
        if let Some((key, _)) = &first {
            if !state.returned.remove(key) {
                state.cursor = key.successor().into_key();
            }
            state.claimed.insert(key.clone());
            self.held.push(key.clone());
        }
        Ok(first)
    }

    pub fn note_append(&mut self, id: KeyspaceId) {
        self.appended_to.insert(id);
    }

    pub fn note_drop(&mut self, id: KeyspaceId) {
        self.dropped.push(id);
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.held.len(), self.dropped.len())
    }

    /// Goes back to a [`Self::mark`].
    pub fn truncate(&mut self, (held, dropped): (usize, usize)) {
        self.dropped.truncate(dropped);
        for key in self.held.drain(held..) {
            let line = self.table.line(key.keyspace());
            let mut state = line.state.lock();
            state.claimed.remove(&key);
            if !matches!(self.table.node.view().row(&key), Ok(None)) {
                state.returned.insert(key);
                line.arrived.notify_waiters();
            }
        }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.truncate((0, self.dropped.len()));
        for id in &self.appended_to {
            self.table.lines.lock().get(id).inspect(|line| line.arrived.notify_waiters());
        }
        // The keyspace is still locked, so nobody has a claim. If it stays, its cursor starts over.
        for id in &self.dropped {
            self.table.lines.lock().remove(id).inspect(|line| line.arrived.notify_waiters());
        }
    }
}
