use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trestle_api::transactions::{Activity, Mode, TransactionId};
use trestle_api::{Epoch, Primacy, limits};
use trestle_replication::{Config, ForwardHandler, Node};
use trestle_transactions::{Consistency, Engine, Error};

use crate::{Admission, Commands, Pacer, Session, forward};

/// Between attempts while the leader, as this replica knows it, stays the same.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(25);
/// A primary that no majority has confirmed for about this long no longer calls itself one.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(2);
const CONFIRMATION_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Router {
    pub(crate) engine: Arc<Engine>,
    admission: Arc<Admission>,
    pacer: Pacer,
}

impl Router {
    pub fn new(engine: Arc<Engine>) -> Self {
        let admission = Admission::new(engine.node().budget().request_bytes).into();
        Self { engine, admission, pacer: Pacer::start() }
    }

    /// A new, empty partition of one volatile replica, with no listeners.
    pub async fn standalone() -> Result<Self, Error> {
        Engine::found_alone(Config::standalone()).await.map(Self::new)
    }

    /// Runs what other replicas send to this one: `commands`, and what they [`Self::relay`].
    pub fn forward_handler(&self, commands: Commands, relayed: ForwardHandler) -> ForwardHandler {
        commands.into_handler(self.clone(), relayed)
    }

    pub fn node(&self) -> &Node {
        self.engine.node()
    }

    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    /// For all that is done on behalf of clients.
    pub fn pacer(&self) -> &Pacer {
        &self.pacer
    }

    pub fn activity(&self) -> Activity {
        self.engine.activity()
    }

    /// For a request that asks for nothing special.
    pub fn session(&self, deadline: Instant) -> Session<'_> {
        Session {
            router: self,
            deadline,
            lock_timeout: limits::DEFAULT_LOCK_TIMEOUT,
            consistency: Consistency::Linearizable,
            transaction: None,
            fence: None,
            idempotency_key: None,
        }
    }

    pub(crate) fn epoch(&self, term: u64) -> Epoch {
        Epoch::new(self.node().data_loss_epoch(), term)
    }

    /// Raft's own word is not enough: a leader that is cut off goes on calling itself one.
    pub async fn primacy(&self) -> Primacy {
        let node = self.node();
        let leader = node.current_leader().filter(|leader| leader.is_local);
        match leader {
            Some(leader)
                if timeout(CONFIRMATION_TIMEOUT, node.read_barrier()).await == Ok(leader.term) =>
            {
                Primacy::Primary { epoch: self.epoch(leader.term) }
            }
            _ => Primacy::Secondary,
        }
    }

    pub async fn primacy_other_than(&self, known: Option<Primacy>) -> Primacy {
        loop {
            let leader = self.node().current_leader();
            let primacy = self.primacy().await;
            if Some(primacy) != known {
                return primacy;
            }
            let _ = timeout(CONFIRMATION_INTERVAL, self.node().leader_changed(leader)).await;
        }
    }

    /// Whether a call of this transaction has to be [relayed](Self::relay).
    pub fn is_elsewhere(&self, id: TransactionId) -> bool {
        id.home != self.node().ordinal() && id.data_loss_epoch == self.node().data_loss_epoch()
    }

    async fn never_gave_out(&self, id: TransactionId) -> bool {
        id.term > self.node().read_barrier().await || self.engine.is_anothers_term(id)
    }

    /// Takes a whole request to the home of its transaction, and gives the response. Gives nothing
    /// once the transaction's term is over: this replica can then tell as well as any how it ended.
    pub async fn relay(
        &self,
        id: TransactionId,
        request: &[u8],
        deadline: Instant,
    ) -> Result<Option<Bytes>, Error> {
        let node = self.node();
        let from_home = async {
            loop {
                match forward::relay(node, id.home, request).await {
                    Ok(response) => return Ok(Some(response)),
                    Err(_) if id.mode() == Mode::Snapshot => return Err(Error::Unavailable),
                    Err(Error::Unavailable) if self.never_gave_out(id).await => {
                        return Ok(None);
                    }
                    Err(Error::Unavailable) => sleep(RETRY_PAUSE).await,
                    // It may have run, so it cannot be sent again. Most likely an election follows.
                    Err(_) => std::future::pending().await,
                }
            }
        };
        let response = async {
            tokio::select! {
                biased;
                () = node.caught_up_to_term(id.term.saturating_add(1)), if id.mode() == Mode::ReadWrite => Ok(None),
                response = from_home => response,
            }
        };
        timeout_at(deadline, response).await.unwrap_or(Err(Error::OutcomeUnknown))
    }
}
