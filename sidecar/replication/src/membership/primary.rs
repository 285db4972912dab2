//! The primary's part: admitting learners, giving them votes, and stepping down.
//!
//! Every step follows from the membership as it stands, so a new primary finishes whatever the
//! last one left half done.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, Instant as _, LogIdOptionExt, Precondition, RaftMetrics};
use tokio::time::{sleep, timeout};
use trestle_api::{ErrorCode, NodeId, Ordinal, Problem};

use super::size::has_room_for;
use super::{Admission, JoinRequest, unavailable};
use crate::raft::{CALL_TIMEOUT, Membership, Seat, StoredMembership, Types};
use crate::{Node, Stopped, barrier};

const PROMOTION_INTERVAL: Duration = Duration::from_millis(100);
/// A learner this many entries behind has caught up.
const MAX_LAG: u64 = 64;
/// A live replica has answered a heartbeat this recently.
const HEARD_WITHIN: Duration = Duration::from_millis(500);

pub(super) fn metrics(node: &Node) -> RaftMetrics<Types> {
    node.inner.raft.metrics().borrow_watched().clone()
}

pub(super) fn is_live(metrics: &RaftMetrics<Types>, id: NodeId) -> bool {
    let heard = metrics.heartbeat.as_ref().and_then(|heard| *heard.get(&id)?);
    heard.is_some_and(|at| at.elapsed() < HEARD_WITHIN)
}

pub(crate) async fn confirm_primary(node: &Node) -> Result<(), Problem> {
    let confirmed = timeout(CALL_TIMEOUT, barrier::read_index(&node.inner.raft)).await;
    confirmed.ok().flatten().map(drop).ok_or_else(|| unavailable("this replica is not the primary"))
}

pub(crate) async fn admit(node: &Node, request: &JoinRequest) -> Result<Admission, Problem> {
    let identity = &node.inner.identity;
    confirm_primary(node).await?;

    let refuse = |detail: String| Err(Problem::new(ErrorCode::WrongRecipient, detail));
    if request.persistence != identity.persistence() {
        return refuse(format!("the partition is {}", identity.persistence()));
    }
    match request.partition.zip(identity.allegiance()) {
        Some((its, ours))
            if its != ours && its.cluster == ours.cluster && its.epoch <= ours.epoch =>
        {
            // Until another store has a vote, this one holds the only other copy.
            let is_needed = metrics(node).committed_membership_config.voter_ids().count() < 2;
            return if is_needed {
                Err(unavailable("a recovery is under way"))
            } else {
                Ok(Admission::Replaced)
            };
        }
        Some((its, ours)) if its != ours => {
            return refuse("the store belongs to another partition than the primary's".into());
        }
        _ => {}
    }
    if request.ordinal == identity.ordinal {
        return refuse(format!("ordinal {} is the primary's own", request.ordinal));
    }

    let metrics = metrics(node);
    let current = &metrics.membership_config;
    if current.get_node(&request.id).is_some() {
        return Ok(Admission::Member);
    }
    if !has_room_for(node, request.ordinal) {
        return Ok(Admission::Surplus);
    }
    if *current != metrics.committed_membership_config || current.get_joint_config().len() > 1 {
        return Err(unavailable("the membership is changing"));
    }
    if request.partition.is_some() {
        return Ok(Admission::Replaced);
    }

    let membership = current.membership();
    let earlier =
        membership.non_write_voter_ids().filter(|id| sits_at(membership, *id, request.ordinal));
    let edit = ChangeMembers::Batch(vec![
        ChangeMembers::RemoveNodes(earlier.collect()),
        ChangeMembers::AddNodes(BTreeMap::from([(request.id, Seat { ordinal: request.ordinal })])),
    ]);
    change(node, current, edit).await?;
    tracing::info!("admitted store {} as a learner for replica {}", request.id, request.ordinal);
    Ok(Admission::Member)
}

pub(crate) async fn promote_learners(node: &Node) -> Result<(), Stopped> {
    let mut changes = node.inner.raft.server_metrics();
    loop {
        let has_work = changes.wait_until(|metrics| {
            let membership = metrics.membership_config.membership();
            metrics.state.is_leader()
                && (membership.get_joint_config().len() > 1
                    || membership.non_write_voter_ids().next().is_some())
        });
        has_work.await.map_err(Stopped::failed)?;

        let metrics = metrics(node);
        let current = &metrics.membership_config;
        let needed = current.log_id().next_index();
        let needed = needed.max(metrics.last_applied.next_index().saturating_sub(MAX_LAG));
        let matched = |id| metrics.replication.as_ref()?.get(&id).copied()?;
        let caught_up = |id| matched(id).next_index() >= needed;
        if let Some(voters) = next_voters(current.membership(), caught_up) {
            match change(node, current, ChangeMembers::ReplaceAllVoters(voters.clone())).await {
                Ok(()) => tracing::info!("the voters are now {voters:?}"),
                Err(problem) => tracing::debug!("the voters did not change: {problem}"),
            }
        }
        sleep(PROMOTION_INTERVAL).await;
    }
}

/// The voters that the next change should lead to, if one is due.
fn next_voters(
    membership: &Membership,
    caught_up: impl Fn(NodeId) -> bool,
) -> Option<BTreeSet<NodeId>> {
    let (voters, earlier) = membership.get_joint_config().split_last()?;
    if !earlier.is_empty() {
        return Some(voters.clone());
    }
    let learner = membership.non_write_voter_ids().find(|id| caught_up(*id))?;
    let ordinal = membership.get_node(&learner)?.ordinal;
    let staying = voters.iter().copied().filter(|id| !sits_at(membership, *id, ordinal));
    Some(staying.chain([learner]).collect())
}

fn sits_at(membership: &Membership, id: NodeId, ordinal: Ordinal) -> bool {
    membership.get_node(&id) == Some(&Seat { ordinal })
}

/// Changes the membership, unless it is no longer `seen`.
pub(super) async fn change(
    node: &Node,
    seen: &StoredMembership,
    edit: ChangeMembers<NodeId, Seat>,
) -> Result<(), Problem> {
    let unchanged = Precondition::LastMembershipLogId { last_membership_log_id: *seen.log_id() };
    let change = node.inner.raft.change_membership_if(edit, false, [unchanged]);
    timeout(CALL_TIMEOUT, change).await.map_err(unavailable)?.map(drop).map_err(unavailable)
}

/// If this replica leads, makes a live voter lead instead: the one at `to`, or the furthest along.
pub(crate) async fn hand_over(node: &Node, to: Option<Ordinal>) {
    let Some(leader) = node.current_leader().filter(|leader| leader.is_local) else { return };
    let metrics = metrics(node);
    let is_staying = |id: &NodeId| {
        metrics.membership_config.get_node(id).is_some_and(|seat| has_room_for(node, seat.ordinal))
    };
    let matched = |id: &NodeId| metrics.replication.as_ref()?.get(id).copied()?;
    let others = metrics.membership_config.voter_ids().filter(|id| *id != metrics.id);
    let membership = metrics.membership_config.membership();
    let wanted = others.filter(|id| to.is_none_or(|to| sits_at(membership, *id, to)));
    let Some(successor) =
        wanted.filter(|id| is_live(&metrics, *id)).max_by_key(|id| (is_staying(id), matched(id)))
    else {
        return;
    };

    if node.inner.raft.trigger().transfer_leader(successor).await.is_ok() {
        let succeeded = async {
            node.leader_changed(Some(leader)).await;
            node.leader().await
        };
        let _ = timeout(CALL_TIMEOUT, succeeded).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Store 21 sits at ordinal 1, and so on.
    fn next(configs: &[&[u64]], learners: &[u64], caught_up: &[u64]) -> Option<BTreeSet<NodeId>> {
        let everyone = configs.concat().into_iter().chain(learners.iter().copied());
        let seat = |id| (NodeId::from(id), Seat { ordinal: u16::try_from(id % 10).unwrap() });
        let configs = configs.iter().map(|voters| ids(voters)).collect();
        let membership = Membership::new(configs, everyone.map(seat).collect::<BTreeMap<_, _>>());
        next_voters(&membership.unwrap(), |id| ids(caught_up).contains(&id))
    }

    fn ids(ids: &[u64]) -> BTreeSet<NodeId> {
        ids.iter().map(|&id| id.into()).collect()
    }

    #[test]
    fn a_learner_takes_the_vote_of_its_ordinal_only_once_it_has_caught_up() {
        assert_eq!(next(&[&[10, 11, 12]], &[21], &[]), None);
        assert_eq!(next(&[&[10, 11, 12]], &[21], &[21]), Some(ids(&[10, 21, 12])));
    }

    #[test]
    fn a_new_ordinal_adds_a_voter() {
        assert_eq!(next(&[&[10, 11, 12]], &[13, 14], &[14]), Some(ids(&[10, 11, 12, 14])));
    }

    #[test]
    fn a_joint_membership_is_finished_before_anything_else() {
        let joint: &[&[u64]] = &[&[10, 11, 12], &[10, 21, 12]];
        assert_eq!(next(joint, &[22], &[22]), Some(ids(&[10, 21, 12])));
    }
}
