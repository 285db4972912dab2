//! A transaction's work on a keyspace whose rows are appended at one end and taken from the other.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;
use trestle_store::{Change, Draft, Keyspace, Row, RowKey};

use crate::{Error, Transaction, off_runtime};

impl Transaction {
    /// The row's place is that of the commit, so appenders need no lock.
    pub fn append(&mut self, keyspace: &Keyspace, value: Bytes) -> Result<(), Error> {
        self.draft.append(keyspace.id, value);
        self.holdings.claims.note_append(keyspace.id);
        self.take_room()
    }

    /// The first committed row that no transaction has taken.
    pub fn first(&self, keyspace: &Keyspace) -> Result<Option<Row>, Error> {
        Ok(self.reign.claims.first(keyspace.id)?)
    }

    /// Deletes the [`Self::first`] row, and hides it from all others at once.
    pub fn take_first(&mut self, keyspace: &Keyspace) -> Result<Option<Row>, Error> {
        let Some((key, row)) = self.holdings.claims.claim_first(keyspace.id)? else {
            return Ok(None);
        };
        self.draft.push(Change::Remove(key));
        self.freed_bytes += row.value().len();
        self.take_room().map(|()| Some(row))
    }

    /// The first of the rows that this transaction has appended and not taken again.
    pub fn first_own(&mut self, keyspace: &Keyspace) -> Result<Option<(Bytes, Row)>, Error> {
        Ok(self.latest().scan(keyspace.id, &Draft::UNSTAMPED[..]..)?.next().transpose()?)
    }

    pub fn take_first_own(&mut self, keyspace: &Keyspace) -> Result<Option<Row>, Error> {
        let Some((key, row)) = self.first_own(keyspace)? else { return Ok(None) };
        self.draft.push_unstamped(Change::Remove(RowKey::new(keyspace.id, &key)));
        Ok(Some(row))
    }

    /// The committed rows, less those that any transaction has taken.
    pub async fn untaken_count(&mut self, keyspace: &Keyspace) -> Result<u64, Error> {
        self.confirm().await?;
        let (claims, id) = (self.reign.claims.clone(), keyspace.id);
        off_runtime(move || Ok(claims.unclaimed_count(id)?)).await
    }

    /// Ends once there may be a new [`Self::first`] row. Call it before looking.
    pub fn arrival(&self, keyspace: &Keyspace) -> impl Future<Output = ()> + use<> {
        self.reign.claims.arrival(keyspace.id)
    }

    /// Gives the end of a wait of `length`, which does not count against the wait for locks.
    pub fn allow_wait(&mut self, length: Duration) -> Instant {
        let patience = &mut self.patience;
        patience.lock_deadline = patience.deadline.min(patience.lock_deadline + length);
        patience.deadline.min(Instant::now() + length)
    }
}
