use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use trestle_api::Persistence;
use trestle_replication::Ticket;
use trestle_routing::Consistency::{Linearizable, Stale};
use trestle_routing::{Command, Error, Failure, LockMode};
use trestle_transactions::Engine;

use crate::commands::{INCREMENT, Increment, Set, counter, increment, rows};
use crate::harness::{Partition, briefly, patiently, until, until_then};
use crate::network::Way;

#[tokio::test]
async fn writes_through_every_replica_count_exactly_once_across_failovers() {
    let partition = Partition::founded(Persistence::Persisted, |_| {}).await;
    let done = std::cell::Cell::new(false);
    let clients = join_all((0..12).map(async |client| {
        let mut committed = Vec::new();
        while !done.get() {
            committed.push(increment(&partition[client % 3].router).await);
        }
        committed
    }));
    let faults = async {
        for round in 0..4 {
            let [primary, a, b] = partition.roles().await;
            increment(&partition[primary].router).await;
            if round % 2 == 0 {
                partition[primary].node.hand_over(None).await;
            } else {
                partition.network.isolate(primary);
                partition.primary_among(&[a, b]).await;
                partition.network.heal();
            }
        }
        done.set(true);
    };
    let mut committed = tokio::join!(clients, faults).0.concat();

    let total = counter(&partition[0].router, Linearizable, patiently()).await.unwrap();
    assert_eq!(total, committed.len() as u64 + 4);
    committed.sort_by_key(|commit| commit.output);
    assert!(committed.is_sorted_by(|a, b| a.output < b.output && a.stamp < b.stamp));
}

#[tokio::test]
async fn writes_that_are_ready_together_share_a_log_entry() {
    let partition = Partition::volatile().await;
    let primary = &partition[partition.roles().await[0]];
    let write =
        async |key| primary.router.session(patiently()).run(&Set { key, size: Some(1) }).await;
    assert!(join_all((0..1000).map(write)).await.iter().all(Result::is_ok));
    assert!(primary.node.status().last_index < Some(100));
}

#[tokio::test]
async fn a_write_set_is_appended_in_the_term_that_decided_it_or_never() {
    let partition = Partition::volatile().await;
    let [primary, ..] = partition.roles().await;
    let first = &partition[primary];
    let (engine, term) = (Engine::new(first.node.clone()), first.node.leader().await.term);
    let mut transaction = engine.begin(term, until_then(patiently())).await.unwrap();
    INCREMENT.decide(&mut transaction).await.unwrap();

    // The same replica leads again, but another has in between.
    first.node.hand_over(None).await;
    while let [between, a, b] = partition.roles().await
        && between != primary
    {
        partition.network.block(between, if a == primary { b } else { a }, Way::There);
        increment(&partition[between].router).await;
        partition[between].node.hand_over(None).await;
        partition.network.heal();
    }
    assert!(first.node.status().term > term);
    let before = counter(&first.router, Linearizable, patiently()).await;
    assert_eq!(transaction.commit(Ticket::default(), "".into()).await, Err(Error::Unavailable));
    assert_eq!(engine.begin(term, until_then(patiently())).await.err(), Some(Error::Unavailable));
    assert_eq!(counter(&first.router, Linearizable, patiently()).await, before);
}

#[tokio::test]
async fn without_a_majority_nothing_is_acknowledged_and_the_locks_outlive_the_request() {
    let partition = Partition::volatile().await;
    let [primary, a, b] = partition.roles().await;
    let router = &partition[primary].router;
    // The secondaries go on hearing from the primary, so there is no election.
    partition.network.block(primary, a, Way::Back);
    partition.network.block(primary, b, Way::Back);

    let soon = || tokio::time::Instant::now() + Duration::from_millis(50);
    assert_eq!(router.session(soon()).run(&INCREMENT).await, Err(Error::OutcomeUnknown.into()));
    let second = router.session(soon()).run(&INCREMENT).await;
    assert!(matches!(second, Err(Failure::Engine(Error::LockTimeout(_)))));
    assert_eq!(counter(router, Stale, soon()).await, Ok(0));

    partition.network.heal();
    assert_eq!(increment(router).await.output, 2);
}

#[tokio::test]
async fn a_forwarder_that_gets_no_reply_learns_the_outcome_from_the_log() {
    let partition = Partition::volatile().await;
    let [primary, secondary, _] = partition.roles().await;
    let router = &partition[secondary].router;
    increment(router).await;
    partition.network.block(secondary, primary, Way::Back);
    assert_eq!(increment(router).await.output, 2);
    assert_eq!(counter(&partition[primary].router, Linearizable, patiently()).await, Ok(2));
}

#[tokio::test]
async fn a_forward_that_arrives_after_its_term_is_refused() {
    let partition = Partition::volatile().await;
    let [primary, secondary, _] = partition.roles().await;
    let router = &partition[secondary].router;
    increment(router).await;
    partition.network.isolate(primary);
    assert_eq!(increment(router).await.output, 2);

    partition.network.heal();
    assert_eq!(increment(&partition[primary].router).await.output, 3);
}

#[tokio::test]
async fn a_rejection_comes_back_through_a_secondary() {
    let partition = Partition::volatile().await;
    let router = &partition[partition.roles().await[1]].router;
    increment(router).await;
    let stale = Increment { expected: Some(0) };
    assert_eq!(router.session(patiently()).run(&stale).await, Err(Failure::Rejected(1)));
}

#[tokio::test]
async fn stamps_rise_when_clocks_go_back_and_ignore_a_primary_far_ahead() {
    let partition = Partition::volatile().await;
    let [primary, ..] = partition.roles().await;
    let router = &partition[primary].router;
    let first = increment(router).await.stamp.micros();

    let day = 86_400_000_000;
    partition.clocks[primary].store(first + 365 * day, Ordering::Relaxed);
    let second = increment(router).await.stamp.micros();
    assert!((first + 1..first + day).contains(&second));

    partition.clocks.iter().for_each(|clock| clock.store(1, Ordering::Relaxed));
    partition[primary].node.hand_over(None).await;
    assert!(increment(router).await.stamp.micros() > second);
}

#[tokio::test]
async fn a_keyspace_is_not_dropped_under_a_writer_and_its_id_is_not_used_again() {
    let engine = Engine::found_alone(trestle_replication::Config::standalone()).await.unwrap();
    let term = engine.node().leader().await.term;
    let begin = async |deadline| engine.begin(term, until_then(deadline)).await.unwrap();
    let create = async || {
        let mut transaction = begin(patiently()).await;
        let keyspace = transaction
            .create_keyspace(b"name", trestle_store::Features::PLAIN, "".into())
            .await
            .unwrap();
        transaction.commit(Ticket::default(), "".into()).await.unwrap();
        keyspace
    };
    let first = create().await;

    let mut writer = begin(patiently()).await;
    writer.keyspace(b"name", LockMode::Shared).await.unwrap();
    writer.put(&first, b"key", "value".into()).await.unwrap();
    let too_soon = begin(briefly()).await.drop_keyspace(b"name", &first).await;
    assert!(matches!(too_soon, Err(Error::LockTimeout(_))));
    writer.commit(Ticket::default(), "".into()).await.unwrap();

    let mut dropper = begin(patiently()).await;
    dropper.drop_keyspace(b"name", &first).await.unwrap();
    dropper.commit(Ticket::default(), "".into()).await.unwrap();
    assert_eq!(engine.node().view().get(create().await.id, b"key").unwrap(), None);
}

#[tokio::test]
async fn a_full_volatile_store_refuses_growth_until_rows_are_deleted() {
    let partition = Partition::founded(Persistence::Volatile, |budget| {
        budget.max_data_bytes = Some(100_000);
        budget.store.flush_interval = Duration::from_millis(10);
    })
    .await;
    let [primary, secondary, _] = partition.roles().await;
    let router = &partition[secondary].router;
    let set = async |key, size| router.session(patiently()).run(&Set { key, size }).await.map(drop);

    set(1, Some(100_000)).await.unwrap();
    until("it is full", || !partition[primary].node.has_room_for(0)).await;
    assert_eq!(set(2, Some(1)).await, Err(Error::StoreFull.into()));
    assert_eq!(rows(router).await.len(), 1);

    set(1, None).await.unwrap();
    until("it has room", || partition[primary].node.has_room_for(0)).await;
    assert_eq!(set(2, Some(1)).await, Ok(()));
}
