//! Looks for damage before a read runs into it, a slice at a time and round and round.
//!
//! Each replica reads its files back from the disk. The primary also has all voters sum up the same
//! rows as of the same commit, which shows a store that is well-formed but wrong.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use trestle_store::{Digest, RowKey, ScrubCursor, Stamp};

use crate::peer::{Peer, Request, Response};
use crate::raft::CALL_TIMEOUT;
use crate::{Node, Stopped};

/// With four mebibytes at a time, that is about 70 GB a day.
const INTERVAL: Duration = Duration::from_secs(5);
const STEPS_AT_A_TIME: usize = 4;

/// Counted since the start of the process.
#[derive(Default)]
pub struct Findings {
    pub scrubbed_bytes: AtomicU64,
    pub comparisons: AtomicU64,
    pub mismatches: AtomicU64,
}

pub(crate) async fn read_back(node: &Node) -> Result<(), Stopped> {
    let (mut cursor, mut log_cursor) = (ScrubCursor::default(), 0);
    while node.inner.identity.folder.is_some() {
        sleep(INTERVAL).await;
        let node = node.clone();
        let steps = move || {
            for _ in 0..STEPS_AT_A_TIME {
                let bytes = node.inner.machine.store.scrub(&mut cursor).map_err(Stopped::from)?;
                node.findings().scrubbed_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
                if cursor.is_at_start() {
                    break;
                }
            }
            match node.inner.log.scrub(log_cursor) {
                Ok(log_cursor) => Ok((cursor, log_cursor)),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    Err(Stopped::Unfit(format!("it is damaged: {error}")))
                }
                Err(error) => Err(Stopped::failed(error)),
            }
        };
        (cursor, log_cursor) = spawn_blocking(steps).await.map_err(Stopped::failed)??;
    }
    Ok(())
}

pub(crate) async fn compare_digests(node: &Node) -> Result<(), Stopped> {
    let mut start = RowKey::default();
    loop {
        sleep(INTERVAL).await;
        if let Some(leader) = node.current_leader().filter(|leader| leader.is_local)
            && let Some(next) = compare(node, leader.peer(), &start).await?
        {
            start = next;
        }
    }
}

/// Says where the next slice starts, unless this one must be compared again.
async fn compare(node: &Node, own: Peer, start: &RowKey) -> Result<Option<RowKey>, Stopped> {
    let (voters, at) = (node.voters(), node.view().stamp());
    let call =
        async |voter, request| timeout(CALL_TIMEOUT, node.inner.peers.call(voter, request)).await;
    let ask = async |voter: Peer| {
        let digest = if voter == own {
            digest(node, at, start.clone()).await
        } else {
            match call(voter, Request::Digest { at, start: start.clone() }).await {
                Ok(Ok(Response::Digest(digest))) => digest,
                _ => None,
            }
        };
        digest.map(|digest| (voter, digest))
    };
    let answers: Vec<_> =
        join_all(voters.iter().copied().map(ask)).await.into_iter().flatten().collect();
    let [(_, first), _, ..] = &answers[..] else { return Ok(None) };

    node.findings().comparisons.fetch_add(1, Ordering::Relaxed);
    if answers.iter().any(|(_, digest)| digest != first) {
        node.findings().mismatches.fetch_add(1, Ordering::Relaxed);
        let outvoted: Vec<_> = outvoted(&answers, voters.len()).collect();
        let ordinals: Vec<_> = outvoted.iter().map(|voter| voter.ordinal).collect();
        tracing::error!("the replicas hold different rows; a majority is against {ordinals:?}");
        let others = outvoted.iter().filter(|voter| **voter != own);
        join_all(others.map(|voter| call(*voter, Request::Outvoted))).await;
        if outvoted.contains(&own) {
            return Err(Stopped::Outvoted);
        }
        // One that has not heard the verdict is told again.
        if !outvoted.is_empty() {
            return Ok(None);
        }
    }
    Ok(Some(first.next.clone()))
}

/// Nothing if this replica has flushed a later commit since.
pub(crate) async fn digest(node: &Node, at: Stamp, start: RowKey) -> Option<Digest> {
    if node.view().stamp() < at {
        timeout(CALL_TIMEOUT, node.read_barrier()).await.ok()?;
    }
    let view = node.inner.machine.store.view_at(at)?;
    spawn_blocking(move || view.digest(&start)).await.ok()?.ok()
}

/// Those that differ from a majority of all voters, if there is one.
fn outvoted<V: Copy, D: PartialEq>(answers: &[(V, D)], voters: usize) -> impl Iterator<Item = V> {
    let digests = || answers.iter().map(|(_, digest)| digest);
    let agreed = digests().find(|digest| 2 * digests().filter(|it| it == digest).count() > voters);
    answers.iter().filter(move |(_, it)| agreed.is_some_and(|agreed| it != agreed)).map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_majority_of_all_voters_outvotes() {
        let outvoted = |digests: &str, voters| {
            outvoted(&digests.chars().enumerate().collect::<Vec<_>>(), voters).collect::<Vec<_>>()
        };
        assert_eq!(outvoted("aba", 3), [1]);
        assert_eq!(outvoted("baaca", 5), [0, 3]);
        for (digests, voters) in [("aaa", 3), ("ab", 3), ("abc", 3), ("aab", 5), ("aabb", 4)] {
            assert!(outvoted(digests, voters).is_empty(), "{digests} of {voters}");
        }
    }
}
