//! What one request can do, on the terms that it came with.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use trestle_api::Epoch;
use trestle_api::transactions::{Mode, TransactionId, TransactionOptions};
use trestle_replication::{Fate, Leader};
use trestle_store::{Stamp, View};
use trestle_transactions::{Consistency, Error, Patience};

use crate::command::{Attempt, Verdict, decode, execute};
use crate::router::RETRY_PAUSE;
use crate::{Command, Committed, Failure, Router, forward};

/// Lets a primary that gave up at the deadline say so, which tells more than silence.
const LAST_WORD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub router: &'a Router,
    pub deadline: Instant,
    pub lock_timeout: Duration,
    pub consistency: Consistency,
    /// The open transaction to work in. Its home must be this replica, or its term over.
    pub transaction: Option<TransactionId>,
    /// Writes are refused in any other epoch.
    pub fence: Option<Epoch>,
    pub idempotency_key: Option<&'a [u8]>,
}

impl Session<'_> {
    /// Whether reads of single rows must take locks.
    pub fn locks_reads(&self) -> bool {
        self.transaction.is_some_and(|id| id.mode() == Mode::ReadWrite)
    }

    /// The latest state or, in a transaction, its snapshot with its own writes.
    pub async fn view(&self) -> Result<View, Error> {
        if let Some(id) = self.transaction {
            return Box::pin(self.view_in(id)).await;
        }
        let view = self.router.engine.read(self.consistency, self.deadline).await?;
        if self.consistency == Consistency::Linearizable && self.router.engine.lags(&view) {
            return Box::pin(self.advanced_view()).await;
        }
        Ok(view)
    }

    /// Commits `command` at most once or, in a transaction, adds it to that.
    pub async fn run<C: Command>(
        &self,
        command: &C,
    ) -> Result<Committed<C::Output>, Failure<C::Rejection>> {
        let _waiter =
            command.waits().then(|| self.router.admission().admit_waiter()).transpose()?;
        // Boxed, or their size would be that of every request's future, and be copied with it.
        if let Some(id) = self.transaction {
            let output = Box::pin(self.run_in(id, command)).await?;
            return Ok(Committed { output, stamp: Stamp::PENDING });
        }
        match Box::pin(self.at_primary(|leader| self.attempt(command, leader))).await {
            Ok((stamp, answer)) => Ok(Committed { output: decode(&answer)?, stamp }),
            Err(Failure::Rejected(why)) => Err(Failure::Rejected(decode(&why)?)),
            Err(Failure::Engine(error)) => Err(error.into()),
        }
    }

    pub async fn begin(&self, options: TransactionOptions) -> Result<TransactionId, Error> {
        let (engine, deadline) = (&self.router.engine, self.deadline);
        if options.mode == Mode::Snapshot {
            // A snapshot keeps its moment, which should therefore be a recent one.
            if engine.lags(&engine.node().view()) {
                Session { transaction: None, ..*self }.view().await?;
            }
            return engine.open_snapshot(self.consistency, options, deadline).await;
        }
        let open = |leader: Leader| async move {
            self.check_fence(leader.term)?;
            if leader.is_local {
                return Ok(engine.open(leader.term, options, deadline).await?);
            }
            let changed = timeout_at(deadline, engine.node().leader_changed(Some(leader)));
            tokio::select! {
                id = forward::open(engine.node(), leader, options, deadline) => match id {
                    // One that nobody knows of holds nothing, and expires.
                    Err(Error::OutcomeUnknown) => Err(Error::Unavailable.into()),
                    id => Ok(id?),
                },
                _ = changed => Err(Error::Unavailable.into()),
            }
        };
        self.at_primary(open).await.map_err(Failure::into_engine)
    }

    pub async fn commit(&self, id: TransactionId) -> Result<Stamp, Error> {
        self.check_fence_of(id)?;
        self.router.engine.commit(id, self.deadline).await
    }

    pub async fn abort(&self, id: TransactionId) -> Result<(), Error> {
        self.router.engine.abort(id, self.deadline).await
    }

    pub(crate) fn patience(&self) -> Patience {
        Patience::new(self.deadline, self.lock_timeout)
    }

    /// A transaction whose term is over can write nothing more, and how it ended is told in any epoch.
    pub(crate) fn check_fence_of(&self, id: TransactionId) -> Result<(), Error> {
        match self.check_fence(id.term) {
            Err(Error::Unavailable) if !self.router.node().leads(id.term) => Ok(()),
            checked => checked,
        }
    }

    /// A write decided in `term` is appended in that term or never, so this check holds for it.
    fn check_fence(&self, term: u64) -> Result<(), Error> {
        match self.fence {
            Some(fence) if term != 0 && fence < self.router.epoch(term) => Err(Error::StaleEpoch),
            // This replica has yet to hear of that primary.
            Some(fence) if term != 0 && fence > self.router.epoch(term) => Err(Error::Unavailable),
            _ => Ok(()),
        }
    }

    /// Repeats `attempt`, through elections, for as long as it ends in `Unavailable`.
    async fn at_primary<T, R, F>(&self, attempt: impl Fn(Leader) -> F) -> Result<T, Failure<R>>
    where
        F: Future<Output = Result<T, Failure<R>>>,
    {
        let (node, deadline) = (self.router.node(), self.deadline);
        loop {
            let leader =
                timeout_at(deadline, node.leader()).await.map_err(|_| Error::Unavailable)?;
            match attempt(leader).await {
                Err(Failure::Engine(Error::Unavailable)) if Instant::now() < deadline => {}
                outcome => return outcome,
            }
            let pause_end = deadline.min(Instant::now() + RETRY_PAUSE);
            let _ = timeout_at(pause_end, node.leader_changed(Some(leader))).await;
        }
    }

    /// Takes the primary's answer or the log's, whichever comes first: a primary that is dead or
    /// cut off never gives one. `Unavailable` means that this attempt can never commit.
    async fn attempt<C: Command>(&self, command: &C, leader: Leader) -> Verdict {
        let is_fenced_off = match self.check_fence(leader.term) {
            Err(Error::StaleEpoch) if self.idempotency_key.is_some() => true,
            checked => checked.map(|()| false)?,
        };
        let node = self.router.node();
        let tracked = node.track(leader.term);
        let attempt = Attempt {
            term: leader.term,
            ticket: tracked.ticket(),
            patience: self.patience(),
            idempotency_key: self.idempotency_key,
            is_fenced_off,
        };
        let from_primary = async {
            if leader.is_local {
                execute(self.router, command, attempt).await
            } else {
                forward::command(node, leader, command, attempt).await
            }
        };
        let mut from_log = pin!(tracked.fate());
        let outcome = async {
            let fate = tokio::select! {
                biased;
                fate = &mut from_log => fate,
                verdict = from_primary => match verdict {
                    Err(Failure::Engine(Error::OutcomeUnknown)) => from_log.await,
                    verdict => return verdict,
                },
            };
            match fate {
                Fate::Applied { stamp, answer } => Ok((stamp, answer)),
                Fate::Lost => Err(Error::Unavailable.into()),
                Fate::Unknown => Err(Error::OutcomeUnknown.into()),
            }
        };
        let outcome = timeout_at(self.deadline + LAST_WORD, outcome).await;
        outcome.unwrap_or(Err(Error::OutcomeUnknown.into()))
    }
}

impl Failure<std::convert::Infallible> {
    pub(crate) fn into_engine(self) -> Error {
        let Self::Engine(error) = self;
        error
    }
}
