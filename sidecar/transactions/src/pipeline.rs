//! Turns the commits of one term into Raft entries.
//!
//! Whatever gathers while earlier entries are being replicated goes into the next one, so a lone
//! write waits for nobody, and under load one entry, one sync and one round trip serve many.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use trestle_replication::{Batch, Clock, Commit, MAX_BATCH_BYTES, Node, ProposalError, Ticket};
use trestle_store::{Draft, Stamp};

use crate::Error;
use crate::transaction::Holdings;

/// Only an entry that is full or slow is followed by another before it is applied. Otherwise each would
/// be half as large, and each costs every replica a sync and several wake-ups.
const MAX_ENTRIES_IN_FLIGHT: usize = 2;
const SLOW_AFTER: Duration = Duration::from_millis(10);
const MAX_QUEUED_COMMITS: usize = 16_384;

type Reply = oneshot::Sender<Result<Stamp, Error>>;

/// A decided write. Its locks belong to it now, whatever becomes of the request.
pub(crate) struct Decided {
    pub ticket: Ticket,
    pub answer: Bytes,
    pub draft: Draft,
    pub holdings: Holdings,
}

pub(crate) struct Pipeline {
    queue: mpsc::Sender<(Decided, Reply)>,
    stamps: Arc<Stamps>,
}

/// Rises strictly, whatever the clock does, from the last stamp of all earlier terms.
struct Stamps {
    clock: Clock,
    last: Mutex<Stamp>,
}

impl Stamps {
    fn next(&self, now: Stamp) -> Stamp {
        let mut last = self.last.lock();
        *last = now.max(Stamp::from_micros(last.micros() + 1));
        *last
    }
}

impl Pipeline {
    /// Every entry from before `term` must be applied. The pipeline ends when it is dropped.
    pub fn start(node: Node, term: u64) -> Self {
        let last = Mutex::new(node.view().stamp());
        let stamps = Arc::new(Stamps { clock: node.clock().clone(), last });
        let (queue, decided) = mpsc::channel(MAX_QUEUED_COMMITS);
        tokio::spawn(run(node, term, stamps.clone(), decided));
        Self { queue, stamps }
    }

    /// A stamp that no commit has, or will ever have once a later one of this term is applied.
    pub fn draw_stamp(&self) -> Stamp {
        self.stamps.next(self.stamps.clock.trusted_now())
    }

    pub async fn commit(&self, decided: Decided) -> Result<Stamp, Error> {
        let (reply, outcome) = oneshot::channel();
        self.queue.try_send((decided, reply)).map_err(|refusal| match refusal {
            TrySendError::Full(_) => Error::Overloaded,
            TrySendError::Closed(_) => Error::Unavailable,
        })?;
        outcome.await.unwrap_or(Err(Error::OutcomeUnknown))
    }
}

async fn run(
    node: Node,
    term: u64,
    stamps: Arc<Stamps>,
    mut queue: mpsc::Receiver<(Decided, Reply)>,
) {
    let (mut in_flight, mut most_in_flight) = (FuturesUnordered::new(), 1);
    loop {
        let first = tokio::select! {
            biased;
            Some(()) = in_flight.next() => continue,
            Some(first) = queue.recv(), if in_flight.len() < most_in_flight => first,
            () = sleep(SLOW_AFTER), if most_in_flight == 1 && !in_flight.is_empty() => {
                most_in_flight = MAX_ENTRIES_IN_FLIGHT;
                continue;
            }
            else => return,
        };
        // Lets the requests that have already arrived reach the queue.
        tokio::task::yield_now().await;

        let now = stamps.clock.trusted_now();
        let (mut batch, mut waiting, mut size_bytes) = (Batch::default(), Vec::new(), 0);
        let mut next = Some(first);
        while let Some((Decided { ticket, answer, draft, holdings }, reply)) = next {
            let stamp = stamps.next(now);
            let commit = Commit { stamp, ticket, answer, writes: draft.seal(stamp) };
            size_bytes += commit.size_bytes();
            waiting.push((stamp, holdings, reply));
            batch.commits.push(commit);
            next = if size_bytes < MAX_BATCH_BYTES { queue.try_recv().ok() } else { None };
        }

        most_in_flight = if size_bytes < MAX_BATCH_BYTES { 1 } else { MAX_ENTRIES_IN_FLIGHT };
        let applied = node.propose(term, batch.into()).await;
        in_flight.push(async move {
            let outcome = applied.await.map_err(|error| match error {
                ProposalError::NotAppended => Error::Unavailable,
                // Unlocking is safe all the same: nothing more can be appended in this term.
                ProposalError::Deposed => Error::OutcomeUnknown,
            });
            for (stamp, holdings, reply) in waiting {
                drop(holdings);
                let _ = reply.send(outcome.clone().map(|()| stamp));
            }
        });
    }
}
