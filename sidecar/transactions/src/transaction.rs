use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use tokio::time::{Instant, timeout_at};
use trestle_api::{Conflict, limits};
use trestle_replication::Ticket;
use trestle_store::{Change, Draft, Features, Keyspace, KeyspaceId, Lease, RowKey, Stamp, View};

use crate::claims::Claims;
use crate::engine::Reign;
use crate::locks::{Denial, Locks, Owner};
use crate::pipeline::Decided;
use crate::receipts::ReceiptKey;
use crate::room::Share;
use crate::{Error, LockMode};

/// What an answer takes for one change, besides its value. The change frees more than that.
const RECEIPT_BYTES_PER_CHANGE: usize = 32;

/// Reads and writes under key locks, on the primary. Dropping it writes nothing.
///
/// Look a keyspace up with [`Self::keyspace`] before using it, which keeps it from being dropped
/// meanwhile. Reads show this transaction's own writes, at [`Stamp::PENDING`].
pub struct Transaction {
    pub(crate) reign: Arc<Reign>,
    pub(crate) holdings: Holdings,
    pub(crate) draft: Draft,
    pub(crate) receipt: Option<(ReceiptKey, Bytes)>,
    pub(crate) patience: Patience,
    /// The rows with a deadline that it has read.
    pub(crate) seen_alive: HashSet<RowKey>,
    /// The values that it has replaced or removed.
    pub(crate) freed_bytes: usize,
    /// Whether it is committed even with no changes, and even if the store is full.
    must_commit: bool,
    snapshot: Option<Lease>,
}

/// What others wait for. Rows are returned before the locks that order their takers are released.
pub(crate) struct Holdings {
    pub claims: Claims,
    locks: Locks,
    share: Share,
}

/// How long one call may wait.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub deadline: Instant,
    /// For all of its locks together.
    pub lock_deadline: Instant,
}

impl Patience {
    pub fn new(deadline: Instant, lock_timeout: Duration) -> Self {
        Self { deadline, lock_deadline: deadline.min(Instant::now() + lock_timeout) }
    }
}

#[derive(Clone, Copy)]
pub struct Savepoint {
    changes: usize,
    claims: (usize, usize),
    locks: usize,
}

impl Transaction {
    pub(crate) fn new(reign: Arc<Reign>, owner: Owner, patience: Patience) -> Self {
        let share = reign.room.share(matches!(owner, Owner::OpenTransaction(_)));
        let claims = Claims::new(reign.claims.clone());
        let holdings = Holdings { claims, locks: Locks::new(reign.locks.clone(), owner), share };
        Self {
            reign,
            holdings,
            draft: Draft::default(),
            receipt: None,
            patience,
            seen_alive: HashSet::default(),
            freed_bytes: 0,
            must_commit: false,
            snapshot: None,
        }
    }

    /// Whether it can span several calls, and so hold its locks for as long as its client likes.
    pub fn is_open(&self) -> bool {
        matches!(self.holdings.locks.owner(), Owner::OpenTransaction(_))
    }

    /// What is committed by now. Only the rows that this transaction has locked stay as they are.
    pub fn latest(&mut self) -> View {
        self.draft.over(self.reign.node.view())
    }

    /// The most collections that there can be once this and all other transactions have committed.
    pub fn most_collections(&self) -> Result<u64, Error> {
        // First, since one that commits meanwhile may be counted twice, but must not be missed.
        let others = self.holdings.locks.collections_locked_by_others() as u64;
        let committed = self.reign.node.view().count(KeyspaceId::COLLECTIONS)?;
        let own = self.draft.net_inserts(KeyspaceId::COLLECTIONS);
        Ok((committed + others).saturating_add_signed(own))
    }

    /// Later than every commit so far, and earlier than this one.
    pub fn now(&self) -> Stamp {
        self.reign.pipeline.draw_stamp()
    }

    /// Has it committed even if the store is full, and even with nothing to write, which moves the
    /// partition's time on.
    pub fn commit_regardless(&mut self) {
        self.must_commit = true;
    }

    /// What was committed when this was first called.
    pub async fn snapshot(&mut self) -> Result<View, Error> {
        if self.snapshot.is_none() {
            self.confirm().await?;
            self.snapshot = Some(self.reign.node.lease());
        }
        let view = self.snapshot.as_ref().and_then(Lease::view).ok_or(Error::SnapshotExpired)?;
        self.name_younger_keyspaces(&view)?;
        Ok(self.draft.over(view))
    }

    /// A keyspace that was made after the snapshot is not in its catalog, which would hide this
    /// transaction's own writes to it. Its name is locked, so writing that again changes nothing. For
    /// one that was cleared since, no view has both the snapshot's rows and those writes.
    fn name_younger_keyspaces(&mut self, snapshot: &View) -> Result<(), Error> {
        let (seen, latest) = (self.draft.over(snapshot.clone()), self.latest());
        for name in self.holdings.locks.keys().filter(|key| key.keyspace() == KeyspaceId::CATALOG) {
            let Some(keyspace) = latest.keyspace(name.key())? else { continue };
            let seen = seen.keyspace(name.key())?.map(|it| it.id);
            match seen {
                _ if seen == Some(keyspace.id) || !self.draft.writes_to(keyspace.id) => {}
                Some(_) => return Err(Error::SnapshotExpired),
                None => self.draft.push(Change::name_keyspace(name.key(), &keyspace)),
            }
        }
        Ok(())
    }

    pub async fn keyspace(
        &mut self,
        name: &[u8],
        mode: LockMode,
    ) -> Result<Option<Keyspace>, Error> {
        self.lock(KeyspaceId::CATALOG, name, mode).await?;
        Ok(self.latest().keyspace(name)?)
    }

    /// Makes an empty keyspace under a name that [`Self::keyspace`] has shown to be free.
    pub async fn create_keyspace(
        &mut self,
        name: &[u8],
        features: Features,
        settings: Bytes,
    ) -> Result<Keyspace, Error> {
        let id = KeyspaceId::from_stamp(self.now());
        let keyspace = Keyspace { id, features, settings };
        self.configure_keyspace(name, &keyspace).await?;
        Ok(keyspace)
    }

    pub async fn configure_keyspace(
        &mut self,
        name: &[u8],
        keyspace: &Keyspace,
    ) -> Result<(), Error> {
        self.lock(KeyspaceId::CATALOG, name, LockMode::Exclusive).await?;
        self.draft.push(Change::name_keyspace(name, keyspace));
        Ok(())
    }

    /// Works on a full store too, since less history or a shorter time to live is how it gets room.
    pub async fn set_features(&mut self, name: &[u8], keyspace: &Keyspace) -> Result<(), Error> {
        self.must_commit = !self.is_open();
        self.configure_keyspace(name, keyspace).await
    }

    /// Takes no longer for a large keyspace: its name passes to a new, empty one.
    pub async fn clear_keyspace(&mut self, name: &[u8], keyspace: &Keyspace) -> Result<(), Error> {
        self.create_keyspace(name, keyspace.features.clone(), keyspace.settings.clone()).await?;
        self.drop_rows(keyspace);
        Ok(())
    }

    pub async fn drop_keyspace(&mut self, name: &[u8], keyspace: &Keyspace) -> Result<(), Error> {
        self.lock(KeyspaceId::CATALOG, name, LockMode::Exclusive).await?;
        self.draft.push(Change::free_name(name));
        self.drop_rows(keyspace);
        Ok(())
    }

    fn drop_rows(&mut self, keyspace: &Keyspace) {
        self.draft.push(Change::drop_rows(keyspace.id));
        self.holdings.claims.note_drop(keyspace.id);
    }

    /// The key need not be that of a row.
    pub async fn lock(
        &mut self,
        keyspace: KeyspaceId,
        key: &[u8],
        mode: LockMode,
    ) -> Result<RowKey, Error> {
        let key = RowKey::new(keyspace, key);
        self.acquire(&key, mode).await?;
        Ok(key)
    }

    pub(crate) async fn acquire(&mut self, key: &RowKey, mode: LockMode) -> Result<(), Error> {
        self.acquire_by(key, mode, self.patience.lock_deadline).await?;
        self.take_room()
    }

    pub(crate) async fn acquire_by(
        &mut self,
        key: &RowKey,
        mode: LockMode,
        deadline: Instant,
    ) -> Result<(), Error> {
        self.holdings.locks.acquire(key, mode, deadline).await.map_err(|denial| match denial {
            Denial::Timeout(holder) => Error::LockTimeout(self.conflict(key, holder).into()),
            Denial::Deadlock(holder) => Error::Deadlock(self.conflict(key, Some(holder)).into()),
        })
    }

    fn conflict(&self, key: &RowKey, holder: Option<Owner>) -> Conflict {
        let (name, key) = if key.keyspace() == KeyspaceId::CATALOG {
            (key.key(), None)
        } else {
            let view = self.reign.node.view();
            let is_its_name = |locked: &&RowKey| {
                locked.keyspace() == KeyspaceId::CATALOG
                    && matches!(view.keyspace(locked.key()), Ok(Some(it)) if it.id == key.keyspace())
            };
            let name = self.holdings.locks.keys().find(is_its_name);
            (name.map_or(&[][..], RowKey::key), Some(key.clone().into_key().into()))
        };
        let collection = String::from_utf8_lossy(name.get(1..).unwrap_or_default()).into_owned();
        let holder = match holder {
            Some(Owner::OpenTransaction(serial)) => Some(self.reign.transaction_id(serial)),
            Some(Owner::Request(_)) | None => None,
        };
        Conflict { collection, key, holder }
    }

    pub fn savepoint(&self) -> Savepoint {
        let Holdings { claims, locks, .. } = &self.holdings;
        Savepoint { changes: self.draft.len(), claims: claims.mark(), locks: locks.keys().len() }
    }

    /// Takes back the writes since `savepoint`, and keeps the locks.
    pub(crate) fn undo(&mut self, savepoint: Savepoint) {
        self.draft.truncate(savepoint.changes);
        self.holdings.claims.truncate(savepoint.claims);
    }

    /// Gives up the locks since `savepoint` too, so nothing read under them may have been told.
    pub fn retreat(&mut self, savepoint: Savepoint) {
        self.undo(savepoint);
        for key in self.holdings.locks.keys().skip(savepoint.locks) {
            self.seen_alive.remove(key);
        }
        self.holdings.locks.truncate(savepoint.locks);
        self.holdings.share.shrink_to(self.size_bytes());
    }

    /// Retreats, and lets go of its snapshot too.
    pub fn start_over(&mut self, savepoint: Savepoint) {
        self.retreat(savepoint);
        self.snapshot = None;
    }

    pub(crate) fn take_room(&mut self) -> Result<(), Error> {
        self.holdings.share.grow_to(self.size_bytes())
    }

    fn size_bytes(&self) -> usize {
        let locks = &self.holdings.locks;
        self.draft.size_bytes() + locks.key_bytes() + locks.keys().len() * limits::LOCK_BYTES
    }

    /// A receipt holds the whole answer, which can be far more than the transaction removes.
    fn can_grow(&self) -> bool {
        let receipt_bytes = self.receipt.as_ref().map_or(0, |(_, answer)| answer.len());
        self.draft.can_grow()
            || receipt_bytes > self.freed_bytes + RECEIPT_BYTES_PER_CHANGE * self.draft.len()
    }

    /// Makes sure that what was read may be told to a client: a deposed primary would otherwise
    /// answer from an old state.
    pub async fn confirm(&self) -> Result<(), Error> {
        self.reign.confirm(self.patience.deadline).await
    }

    /// Writes nothing, but confirms what was read. Others need not wait for that.
    pub async fn end_unwritten(self) -> Result<(), Error> {
        let (reign, deadline) = (self.reign.clone(), self.patience.deadline);
        drop(self);
        reign.confirm(deadline).await
    }

    /// Waits until the writes are applied, with no deadline: once they are on their way, only the
    /// log can tell what becomes of them. `ticket` and `answer` go into the log with them. With
    /// nothing to write, the stamp is [`Stamp::PENDING`].
    pub async fn commit(mut self, ticket: Ticket, answer: Bytes) -> Result<Stamp, Error> {
        if self.draft.is_empty() && !self.must_commit {
            return self.end_unwritten().await.map(|()| Stamp::PENDING);
        }
        if !self.must_commit
            && !self.reign.node.has_room_for(self.draft.size_bytes())
            && self.can_grow()
        {
            return Err(Error::StoreFull);
        }
        // A dequeue's answer holds its items, which must be able to leave however large they are.
        if !answer.is_empty() {
            self.holdings.share.grow_past_own_limit(self.size_bytes() + answer.len())?;
        }
        self.write_receipt().await?;
        let Self { reign, holdings, draft, .. } = self;
        reign.pipeline.commit(Decided { ticket, answer, draft, holdings }).await
    }
}

impl Reign {
    async fn confirm(&self, deadline: Instant) -> Result<(), Error> {
        match timeout_at(deadline, self.node.read_barrier()).await {
            Ok(term) if term == self.term => Ok(()),
            _ => Err(Error::Unavailable),
        }
    }
}
