//! Decides how much of the log to keep. openraft cannot: it knows neither how far the store is
//! flushed nor how large the entries are, and it does not hold the log during a snapshot transfer.

use std::time::Duration;

use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;

use crate::log::{Extent, Log};
use crate::raft::Raft;
use crate::space::Headroom;
use crate::state_machine::decode_bookmark;
use crate::{Budget, Stopped};

const INTERVAL: Duration = Duration::from_millis(200);

/// Purges the log, and keeps its mark synced.
pub(crate) async fn run(
    raft: &Raft,
    log: &Log,
    store: &trestle_store::Store,
    headroom: &Headroom,
    budget: &Budget,
) -> Result<(), Stopped> {
    loop {
        tokio::time::sleep(INTERVAL).await;
        log.sync_mark().await.map_err(Stopped::failed)?;

        let flushed = decode_bookmark(&store.flushed_bookmark()).map_err(Stopped::failed)?;
        let (slowest_needs, snapshot_end) = {
            let metrics = raft.metrics();
            let metrics = metrics.borrow_watched();
            let matched = metrics.replication.iter().flat_map(|progress| progress.values());
            (matched.map(LogIdOptionExt::next_index).min(), metrics.snapshot.next_index())
        };
        let unflushed = flushed.last_log_id.next_index();
        let spare_bytes = headroom.free_bytes() / 8;
        let budget = Budget {
            log_retain_bytes: budget.log_retain_bytes.min(spare_bytes),
            log_cap_bytes: budget.log_cap_bytes.min(spare_bytes),
            ..*budget
        };
        let Some(keep_from) = log.measure(|log| keep_from(log, &budget, unflushed, slowest_needs))
        else {
            continue;
        };
        // openraft purges only what its last snapshot covers. Ours cost nothing to take.
        if snapshot_end < keep_from {
            raft.trigger().snapshot().await.map_err(Stopped::failed)?;
        }
        raft.trigger().purge_log(keep_from - 1).await.map_err(Stopped::failed)?;
    }
}

/// The first entry to keep, if enough lie before it to be worth a purge.
fn keep_from(
    log: &Extent,
    budget: &Budget,
    unflushed: u64,
    slowest_needs: Option<u64>,
) -> Option<u64> {
    let for_replicas =
        slowest_needs.unwrap_or(u64::MAX).max(log.start_of_last(budget.log_cap_bytes));
    let keep_from = log.start_of_last(budget.log_retain_bytes).min(for_replicas).min(unflushed);
    (log.weight_of(0..keep_from) > budget.log_retain_bytes / 4).then_some(keep_from)
}

#[cfg(test)]
mod tests {
    use trestle_api::Persistence;

    use super::*;

    #[test]
    fn the_purge_stops_at_the_checkpoint_always_and_at_a_slow_replica_within_the_cap() {
        let log = Extent::of(0, [1; 1000]);
        let defaults = Budget::new(Persistence::Persisted, 0);
        let budget = Budget { log_retain_bytes: 100, log_cap_bytes: 400, ..defaults };
        let keep_from = |unflushed, slowest| keep_from(&log, &budget, unflushed, slowest);

        assert_eq!(keep_from(1000, None), Some(900));
        assert_eq!(keep_from(1000, Some(700)), Some(700));
        assert_eq!(keep_from(1000, Some(0)), Some(600));
        assert_eq!(keep_from(50, Some(0)), Some(50));
        assert_eq!(keep_from(10, None), None);
    }
}
