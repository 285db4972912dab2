//! One replica: its parts, put together and kept running.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::ClientWriteError;
use openraft::impls::ProgressResponder;
use tokio::sync::SetOnce;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use trestle_api::peer::{Founding, Recovery};
use trestle_api::{Member, NodeId, Ordinal, Problem, ReplicaStatus, Role};
use trestle_client::peer::PeerClient;
use trestle_store::{Lease, View};

use crate::barrier::Barrier;
use crate::identity::Identity;
use crate::leadership::Leadership;
use crate::log::Log;
use crate::membership::Readiness;
use crate::peer::{NetworkFactory, Peer, Peers, Request, Response};
use crate::raft::Raft;
use crate::space::Headroom;
use crate::state_machine::StateMachine;
use crate::storage::Storage;
use crate::{
    Batch, Budget, CallError, Clock, Config, DataFolder, DiskSpace, Error, Feed, Findings,
    ForwardHandler, Leader, Size, Stopped, Tracked, membership, peer, purge, raft, repair, scrub,
    space, storage, succession,
};

#[derive(Clone)]
pub struct Node {
    pub(crate) inner: Arc<Inner>,
}

pub(crate) struct Inner {
    pub raft: Raft,
    pub machine: StateMachine,
    pub peers: Arc<Peers>,
    pub readiness: Readiness,
    /// Held by whoever fills the store's one staging file.
    pub staging: tokio::sync::Mutex<()>,
    pub headroom: Arc<Headroom>,
    pub recovering: tokio::sync::Mutex<()>,
    pub log: Log,
    findings: Findings,
    leadership: Leadership,
    barrier: Barrier,
    budget: Budget,
    clock: Clock,
    stopped: SetOnce<Stopped>,
    tasks: TaskTracker,
    closing: CancellationToken,
    /// Last, so that the data folder stays locked until its files are closed.
    pub identity: Arc<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProposalError {
    /// The batch was not appended, and never will be.
    NotAppended,
    /// This replica's term ended with the batch in the log. A later leader may still commit it.
    Deposed,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub store_bytes: u64,
    pub log_bytes: u64,
    pub disk: Option<DiskSpace>,
    pub damaged_stores: Option<usize>,
}

impl Node {
    /// Opens the replica's store and starts Raft. A new store is blank until it is founded or
    /// admitted, for which [`Self::peer_routes`] must be served.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let Storage { identity, log, store, headroom } = storage::open(&config).await?;
        let Config { peers, peer_client, budget, clock, .. } = config;
        let (identity, headroom) = (Arc::new(identity), Arc::new(headroom));
        let machine = StateMachine::new(store, budget.feed_bytes).map_err(Error::raft)?;
        let peers = Arc::new(Peers::new(
            identity.clone(),
            peers,
            peer_client,
            clock.clone(),
            headroom.clone(),
        ));
        let network = NetworkFactory(peers.clone());
        let raft = Raft::new(identity.id, raft::config(), network, log.clone(), machine.clone());

        let inner = Arc::new(Inner {
            raft: raft.await.map_err(Error::raft)?,
            machine,
            peers,
            readiness: Readiness::default(),
            staging: tokio::sync::Mutex::default(),
            headroom,
            findings: Findings::default(),
            recovering: tokio::sync::Mutex::default(),
            log,
            leadership: Leadership::default(),
            barrier: Barrier::default(),
            budget,
            clock,
            stopped: SetOnce::new(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            identity,
        });
        let node = Self { inner };
        node.spawn_duty(async |node| node.inner.leadership.follow(&node.inner.raft).await);
        node.spawn_duty(async |node| {
            let Inner { barrier, raft, leadership, peers, machine, .. } = &*node.inner;
            barrier.run(raft, leadership, peers, &machine.ledger).await
        });
        node.spawn_duty(async |node| {
            let Inner { raft, log, machine, headroom, budget, .. } = &*node.inner;
            purge::run(raft, log, &machine.store, headroom, budget).await
        });
        node.spawn_duty(async |node| Err(node.inner.machine.store.failed().await.into()));
        node.spawn_duty(async |node| succession::run(&node).await);
        node.spawn_duty(async |node| space::watch(&node).await);
        node.spawn_duty(async |node| space::reclaim(&node).await);
        node.spawn_duty(async |node| scrub::read_back(&node).await);
        node.spawn_duty(async |node| scrub::compare_digests(&node).await);
        node.spawn_duty(async |node| membership::stay_joined(&node).await);
        node.spawn_duty(async |node| membership::promote_learners(&node).await);
        node.spawn_duty(async |node| membership::keep_to_size(&node).await);
        Ok(node)
    }

    /// Runs `task` until it ends or the node shuts down.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.inner.tasks.spawn(self.inner.closing.clone().run_until_cancelled_owned(task));
    }

    /// Runs a loop that the replica cannot do without.
    fn spawn_duty<F>(&self, duty: impl FnOnce(Self) -> F)
    where
        F: Future<Output = Result<(), Stopped>> + Send + 'static,
    {
        let (node, duty) = (self.clone(), duty(self.clone()));
        self.spawn(async move {
            if let Err(reason) = duty.await {
                node.stop(reason);
            }
        });
    }

    pub(crate) fn stop(&self, reason: Stopped) {
        // Raft fails with its store, and may be the first to say so.
        let cause = self.inner.machine.store.failure().map(Stopped::from);
        let _ = self.inner.stopped.set(cause.unwrap_or(reason));
    }

    pub fn peer_routes(&self, forwarded: ForwardHandler) -> axum::Router {
        peer::routes(self.clone(), forwarded)
    }

    /// Takes renewed peer certificates into use, for connections made from now on.
    pub fn set_peer_client(&self, client: PeerClient) {
        self.inner.peers.client.store(client.into());
    }

    pub async fn found(&self, founding: &Founding) -> Result<(), Problem> {
        membership::found(self, founding).await
    }

    pub async fn recover(&self, recovery: &Recovery) -> Result<(), Problem> {
        membership::recover(self, recovery).await
    }

    /// Whether the partition is getting smaller, and is to do without this replica.
    pub fn is_leaving(&self) -> bool {
        self.inner.readiness.is_leaving()
    }

    /// Blocks.
    pub fn usage(&self) -> Usage {
        let folder = self.inner.identity.folder.as_ref();
        Usage {
            store_bytes: self.inner.machine.store.size_bytes(),
            log_bytes: self.inner.log.measure(|log| log.weight_of(log.indexes())),
            disk: folder.and_then(|folder| folder.space().ok()),
            damaged_stores: folder.and_then(|folder| Some(folder.damaged_stores().ok()?.len())),
        }
    }

    pub fn findings(&self) -> &Findings {
        &self.inner.findings
    }

    pub(crate) fn voters(&self) -> Vec<Peer> {
        let membership =
            self.inner.raft.server_metrics().borrow_watched().membership_config.clone();
        let peer = |id| Some(Peer { id, ordinal: membership.get_node(&id)?.ordinal });
        membership.voter_ids().filter_map(peer).collect()
    }

    pub fn status(&self) -> ReplicaStatus {
        let Inner { identity, raft, machine, readiness, log, .. } = &*self.inner;
        let metrics = raft.metrics().borrow_watched().clone();
        let (partition, last) = (identity.allegiance(), log.last());
        let membership = &metrics.membership_config;
        let member = |(&id, seat): (&NodeId, &raft::Seat)| Member {
            id,
            ordinal: seat.ordinal,
            voter: membership.voter_ids().any(|voter| voter == id),
        };
        let mut members: Vec<_> = membership.nodes().map(member).collect();
        members.sort_by_key(|member| member.ordinal);
        ReplicaStatus {
            id: identity.id,
            ordinal: identity.ordinal,
            role: match metrics.state {
                _ if partition.is_none() => Role::Blank,
                ServerState::Leader => Role::Primary,
                ServerState::Follower => Role::Secondary,
                ServerState::Candidate => Role::Candidate,
                ServerState::Learner | ServerState::Shutdown => Role::Learner,
            },
            persistence: identity.persistence(),
            cluster: partition.map(|partition| partition.cluster),
            epoch: self.data_loss_epoch(),
            term: metrics.current_term,
            primary: self.current_leader().map(|leader| leader.ordinal),
            ready: readiness.is_ready(),
            last_term: last.as_ref().map(raft::term_of),
            last_index: last.map(|log_id| log_id.index),
            applied_index: metrics.last_applied.map(|log_id| log_id.index),
            purged_index: metrics.purged.map(|log_id| log_id.index),
            snapshots_installed: machine.snapshots_installed.load(Ordering::Relaxed),
            size: Size::of(&self.view()).map(|size| size.replicas),
            members,
            quorums: membership
                .get_joint_config()
                .iter()
                .map(|it| it.iter().copied().collect())
                .collect(),
        }
    }

    pub fn ordinal(&self) -> Ordinal {
        self.inner.identity.ordinal
    }

    /// 0 while the replica is blank.
    pub fn data_loss_epoch(&self) -> u32 {
        self.inner.identity.allegiance().map_or(0, |partition| partition.epoch)
    }

    pub fn budget(&self) -> &Budget {
        &self.inner.budget
    }

    pub fn clock(&self) -> &Clock {
        &self.inner.clock
    }

    /// What this replica has applied: committed data only, but perhaps not the latest.
    pub fn view(&self) -> View {
        self.inner.machine.store.view()
    }

    /// A [`Self::view`] that may be kept.
    pub fn lease(&self) -> Lease {
        self.inner.machine.store.lease()
    }

    pub fn lease_count(&self) -> usize {
        self.inner.machine.store.lease_count()
    }

    pub fn feed(&self) -> &Feed {
        &self.inner.machine.feed
    }

    /// Whether the partition's memory, or the disk of each voter, can take changes of this size.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        match self.inner.budget.max_data_bytes {
            Some(most) => self.inner.machine.store.size_bytes() < most,
            // Once in the log and once in the store.
            None => 2 * (bytes as u64) < self.inner.headroom.of_partition(),
        }
    }

    /// Waits, for as long as it takes, until [`Self::view`] shows every write that was
    /// acknowledged before the call. Returns the term whose leader a quorum confirmed.
    pub async fn read_barrier(&self) -> u64 {
        self.inner.barrier.pass().await
    }

    pub fn current_leader(&self) -> Option<Leader> {
        self.inner.leadership.current()
    }

    /// Whether this replica believes itself the leader of `term`.
    pub fn leads(&self, term: u64) -> bool {
        self.current_leader().is_some_and(|leader| leader.is_local && leader.term == term)
    }

    /// Waits, through an election if need be, until there is a leader.
    pub async fn leader(&self) -> Leader {
        self.inner.leadership.known().await
    }

    pub async fn leader_changed(&self, from: Option<Leader>) {
        self.inner.leadership.changed_from(from).await;
    }

    /// Waits until every entry from before `term` that will ever be applied is applied.
    pub async fn caught_up_to_term(&self, term: u64) {
        self.inner.machine.ledger.reached(raft::log_id(term, 0)).await;
    }

    /// Draws a ticket for a write that may be decided in `term`, and in no other.
    pub fn track(&self, term: u64) -> Tracked<'_> {
        self.inner.machine.ledger.track(term)
    }

    /// Appends `batch` in `term` or never, after those proposed before. The future that this
    /// gives ends once the batch is applied.
    pub async fn propose(
        &self,
        term: u64,
        batch: Arc<Batch>,
    ) -> impl Future<Output = Result<(), ProposalError>> + use<> {
        let (responder, applied) = ProgressResponder::complete_only();
        // If Raft has stopped, the responder is dropped, and that is reported below.
        let _ = self.inner.raft.write(batch).with_leader(term).responder(responder).await;
        async {
            match applied.await {
                Ok(Ok(_)) => Ok(()),
                Ok(Err(ClientWriteError::ForwardToLeader(_))) => Err(ProposalError::NotAppended),
                Ok(Err(_)) | Err(_) => Err(ProposalError::Deposed),
            }
        }
    }

    /// Gives `message` to the [`ForwardHandler`] of another replica, and returns its reply.
    /// Dropping the future drops the handler's too.
    pub async fn forward(&self, to: Ordinal, message: Bytes) -> Result<Bytes, CallError> {
        let peer = self.peer_at(to).ok_or(CallError::NotSent)?;
        match self.inner.peers.call(peer, Request::Forward(message)).await? {
            Response::Forward(reply) => Ok(reply),
            _ => Err(CallError::Unanswered),
        }
    }

    /// While a store is being replaced, its ordinal is the learner's: the voter is gone.
    fn peer_at(&self, ordinal: Ordinal) -> Option<Peer> {
        if let Some(leader) = self.current_leader().filter(|leader| leader.ordinal == ordinal) {
            return Some(leader.peer());
        }
        let members = self.status().members.into_iter().filter(|member| member.ordinal == ordinal);
        members.min_by_key(|member| member.voter).map(|member| Peer { id: member.id, ordinal })
    }

    /// If this replica is the primary, makes the replica `to`, or else the best one, the primary.
    pub async fn hand_over(&self, to: Option<Ordinal>) {
        membership::hand_over(self, to).await;
    }

    /// Waits until the replica can no longer work. Its process should then shut it down and exit.
    pub async fn stopped(&self) -> Stopped {
        self.inner.stopped.wait().await.clone()
    }

    /// Stops Raft and flushes the store, so that the next start has nothing to replay.
    pub async fn shutdown(&self) -> Result<(), Stopped> {
        self.inner.closing.cancel();
        self.inner.tasks.close();
        self.inner.tasks.wait().await;
        self.inner.raft.shutdown().await.map_err(Stopped::failed)?;
        let Inner { identity, peers, log, stopped, .. } = &*self.inner;
        if matches!(stopped.get(), Some(Stopped::Outvoted)) {
            let identity = identity.clone();
            let note = move || identity.folder.as_ref().map_or(Ok(()), DataFolder::note_outvoted);
            spawn_blocking(note).await.map_err(Stopped::failed)?.map_err(Stopped::failed)?;
        }
        let is_given_up = identity.folder.is_some()
            && matches!(stopped.get(), Some(Stopped::Unfit(_) | Stopped::Outvoted))
            && repair::others_go_on_without(
                identity.ordinal,
                &peers.addresses,
                &peers.client.load_full(),
            )
            .await;
        log.sync_mark().await.map_err(Stopped::failed)?;

        let inner = self.inner.clone();
        let close = move || {
            let Inner { identity, machine, stopped, .. } = &*inner;
            let Some(folder) = &identity.folder else { return Ok(()) };
            match stopped.get() {
                Some(Stopped::Replaced) => folder.set_aside(identity.id).map_err(Stopped::failed),
                _ if is_given_up => {
                    folder.set_aside_as_damaged(identity.ordinal).map_err(Stopped::failed)
                }
                // The next start verifies all of it.
                Some(_) => Ok(()),
                None => Ok(machine.store.close()?),
            }
        };
        spawn_blocking(close).await.map_err(Stopped::failed)?
    }
}
