//! Elects a new primary at once when the old one's process has ended.
//!
//! Silence may be a stall, and is waited out. A connection that closes, and a port that then refuses
//! a new one, leave no doubt. It takes a majority that has seen the same, as any election does.

use std::time::Duration;

use openraft::raft::TransferLeaderRequest;
use tokio::time::{sleep, timeout};

use crate::raft::Vote;
use crate::{Leader, Node, Stopped};

/// A dying process may close its port a little later than its connections.
const PROBES: u32 = 5;
const PROBE_PAUSE: Duration = Duration::from_millis(4);
/// The voters stand one after another, or they would split the vote.
const TURN: Duration = Duration::from_millis(40);
/// By then the usual timers take over.
const CAMPAIGN: Duration = Duration::from_secs(1);

pub(crate) async fn run(node: &Node) -> Result<(), Stopped> {
    loop {
        node.inner.peers.caller_hung_up.notified().await;
        let Some(leader) = node.current_leader().filter(|leader| !leader.is_local) else {
            continue;
        };
        tokio::select! {
            () = node.leader_changed(Some(leader)) => {}
            outcome = timeout(CAMPAIGN, succeed_if_gone(node, leader)) => outcome.unwrap_or(Ok(()))?,
        }
    }
}

async fn succeed_if_gone(node: &Node, leader: Leader) -> Result<(), Stopped> {
    if !is_gone(node, leader).await {
        return Ok(());
    }
    tracing::info!("the primary, replica {}, is gone", leader.ordinal);
    // openraft votes for nobody while its leader's lease runs, and only a transfer ends that early.
    let (raft, vote) = (&node.inner.raft, Vote::new_committed(leader.term, leader.id));
    let to_nobody_else = TransferLeaderRequest::new(vote, leader.id, None);
    let _ = raft.handle_transfer_leader(to_nobody_else).await.map_err(Stopped::failed)?;

    let mut successors = node.voters();
    successors.retain(|voter| voter.id != leader.id);
    sleep(PROBE_PAUSE).await;
    for successor in successors.iter().cycle() {
        if successor.id == node.inner.identity.id {
            raft.trigger().elect(true).await.map_err(Stopped::failed)?;
        }
        sleep(TURN).await;
    }
    Ok(())
}

async fn is_gone(node: &Node, leader: Leader) -> bool {
    for _ in 0..PROBES {
        if node.inner.peers.refuses_connections(leader.ordinal).await {
            return true;
        }
        sleep(PROBE_PAUSE).await;
    }
    false
}
