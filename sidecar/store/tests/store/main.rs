//! The store through its public surface, against a plain map.
#![cfg(test)]

mod disk;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trestle_store::{
    Change, Draft, Error, Features, Keyspace, KeyspaceId, Medium, Order, RowKey, Settings, Stamp,
    Store, View,
};

/// Flushes only when a test asks for it.
const MANUAL: Settings = Settings {
    overlay_bytes: usize::MAX,
    flush_interval: Duration::from_hours(1),
    cache_bytes: 1 << 20,
    lease_bytes: u64::MAX,
};

fn keyspace(number: u8) -> KeyspaceId {
    KeyspaceId::from_stamp(Stamp::from_micros(1000 + u64::from(number)))
}

fn commit(store: &Store, edit: impl FnOnce(&mut Draft)) -> Stamp {
    let mut writes = Draft::default();
    edit(&mut writes);
    let stamp = Stamp::from_micros(store.view().stamp().micros() + 1);
    let bookmark = stamp.micros().to_string().into();
    store.apply([(stamp, &writes.seal(stamp))].into_iter(), bookmark).unwrap();
    stamp
}

fn fill(store: &Store, id: KeyspaceId, rows: u32, value: &[u8]) {
    commit(store, |writes| {
        for number in 0..rows {
            let key = RowKey::new(id, &number.to_be_bytes());
            writes.push(Change::Put(key, value.to_vec().into()));
        }
    });
}

fn count(view: &View, id: KeyspaceId) -> usize {
    view.scan(id, ..).unwrap().map(Result::unwrap).count()
}

type Model = BTreeMap<(u8, Vec<u8>), (Stamp, u8)>;
type Range = (Bound<Vec<u8>>, Bound<Vec<u8>>);

#[derive(Clone, Debug)]
enum Step {
    Commit(Vec<(u8, Vec<u8>, Option<u8>)>),
    Flush,
    KeepView,
}

fn key() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(vec![0, 1, 255]), 0..4)
}

fn step() -> impl Strategy<Value = Step> {
    let change = (0..2u8, key(), prop::option::weighted(0.7, any::<u8>()));
    prop_oneof![
        4 => prop::collection::vec(change, 1..12).prop_map(Step::Commit),
        1 => Just(Step::Flush),
        2 => Just(Step::KeepView),
    ]
}

fn bound() -> impl Strategy<Value = Bound<Vec<u8>>> {
    prop_oneof![
        Just(Bound::Unbounded),
        key().prop_map(Bound::Included),
        key().prop_map(Bound::Excluded)
    ]
}

fn write(draft: &mut Draft, model: &mut Model, space: u8, key: Vec<u8>, value: Option<u8>) {
    let row_key = RowKey::new(keyspace(space), &key);
    let old = match value {
        Some(value) => model.insert((space, key), (Stamp::PENDING, value)),
        None => model.remove(&(space, key)),
    };
    draft.push(match (old, value) {
        (None, Some(value)) => Change::Insert(row_key, vec![value].into()),
        (Some(_), Some(value)) => Change::Put(row_key, vec![value].into()),
        (Some(_), None) => Change::Remove(row_key),
        (None, None) => Change::Delete(row_key),
    });
}

fn assert_shows(view: &View, model: &Model, range: &Range) {
    use std::ops::RangeBounds;
    for space in 0..2 {
        let expected: Vec<_> = (model.iter())
            .filter(|((of, key), _)| *of == space && range.contains(key))
            .map(|((_, key), row)| (key.clone(), *row))
            .collect();
        let bounds = (range.0.as_ref().map(Vec::as_slice), range.1.as_ref().map(Vec::as_slice));
        let scan = |order| {
            (view.scan_in(order, keyspace(space), bounds).unwrap().map(Result::unwrap))
                .map(|(key, row)| (key.to_vec(), (row.stamp(), row.value()[0])))
        };
        assert_eq!(scan(Order::Ascending).collect::<Vec<_>>(), expected);
        assert!(scan(Order::Descending).eq(expected.into_iter().rev()));
        let count = model.keys().filter(|(of, _)| *of == space).count();
        assert_eq!(view.count(keyspace(space)).unwrap(), count as u64);

        for bound in [&range.0, &range.1] {
            if let Bound::Included(key) | Bound::Excluded(key) = bound {
                let row = view.get(keyspace(space), key).unwrap();
                let row = row.map(|row| (row.stamp(), row.value()[0]));
                assert_eq!(row.as_ref(), model.get(&(space, key.clone())));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The small overlay keeps the flusher at work, so views also catch it halfway.
    #[test]
    fn a_view_shows_its_own_moment_whatever_is_applied_or_flushed_later(
        steps in prop::collection::vec(step(), 1..60),
        ranges in prop::collection::vec((bound(), bound()), 6),
        overlay_bytes in prop::sample::select(vec![2000, usize::MAX]),
    ) {
        let store = Store::open(Medium::Memory, Settings { overlay_bytes, ..MANUAL }).unwrap();
        let (mut model, mut kept) = (Model::new(), Vec::new());
        for step in steps {
            match step {
                Step::Flush => store.flush().unwrap(),
                Step::KeepView => kept.push((store.view(), model.clone())),
                Step::Commit(changes) => {
                    let stamp = commit(&store, |draft| {
                        for (space, key, value) in changes {
                            write(draft, &mut model, space, key, value);
                        }
                        assert_shows(&draft.over(store.view()), &model, &ranges[0]);
                    });
                    for (written, _) in model.values_mut().filter(|row| row.0 == Stamp::PENDING) {
                        *written = stamp;
                    }
                }
            }
        }
        kept.push((store.view(), model));
        for (view, model) in &kept {
            assert_shows(view, model, &(Bound::Unbounded, Bound::Unbounded));
            for range in &ranges {
                assert_shows(view, model, range);
            }
        }
    }
}

#[test]
fn a_dropped_keyspace_is_gone_at_once_and_gives_its_space_back_in_steps() {
    let store = Store::open(Medium::Memory, MANUAL).unwrap();
    fill(&store, keyspace(1), 100, b"stays");
    store.flush().unwrap();
    let size_before = store.size_bytes();

    let huge =
        Keyspace { id: keyspace(0), features: Features::COUNTED, settings: "settings".into() };
    commit(&store, |writes| writes.push(Change::name_keyspace(b"huge", &huge)));
    fill(&store, huge.id, 3000, &[7; 4000]);
    assert_eq!(store.view().keyspace(b"huge").unwrap(), Some(huge.clone()));
    commit(&store, |writes| {
        writes.append(huge.id, "counted".into());
        writes.push(Change::free_name(b"huge"));
        writes.push(Change::drop_rows(huge.id));
    });
    assert_eq!(store.view().keyspaces(..).unwrap().count(), 0);

    store.flush().unwrap();
    assert!((1..3000).contains(&count(&store.view(), huge.id)));
    store.flush().unwrap();
    assert_eq!(store.size_bytes(), size_before);
    assert_eq!(count(&store.view(), keyspace(1)), 100);
}

#[test]
fn a_snapshot_replaces_everything_but_leaves_older_views_whole() {
    let source = Store::open(Medium::Memory, MANUAL).unwrap();
    fill(&source, keyspace(0), 2000, &[1; 500]);
    source.flush().unwrap();
    fill(&source, keyspace(0), 3000, &[2; 500]);
    let (view, bookmark) = source.bookmarked_view();
    assert!(view.chunks().unwrap().count() > 4);

    let folder = tempfile::tempdir().unwrap();
    let target = Store::open(Medium::Disk(folder.path().into()), MANUAL).unwrap();
    fill(&target, keyspace(1), 5000, b"old");
    target.flush().unwrap();
    let older = target.view();

    let broken = view.chunks().unwrap().take(2).chain([Err(Error::Damaged("cut".into()))]);
    assert!(target.stage().unwrap().load(view.stamp(), bookmark.clone(), broken).is_err());
    let staged = target.stage().unwrap().load(view.stamp(), bookmark, view.chunks().unwrap());
    target.install(staged.unwrap()).unwrap();
    assert_eq!(count(&older, keyspace(1)), 5000);
    drop((older, target));

    let target = Store::open(Medium::Disk(folder.path().into()), MANUAL).unwrap();
    let rows =
        |view: &View| view.scan(keyspace(0), ..).unwrap().map(Result::unwrap).collect::<Vec<_>>();
    assert_eq!(rows(&target.view()), rows(&view));
    assert_eq!((count(&target.view(), keyspace(1)), target.flushed_bookmark()), (0, "2".into()));
}

#[test]
fn appended_rows_sort_by_commit_and_then_by_call() {
    let store = Store::open(Medium::Memory, MANUAL).unwrap();
    let values = |view: &View| {
        let rows = view.scan(keyspace(0), ..).unwrap().map(Result::unwrap);
        rows.flat_map(|(_, row)| row.value().clone()).collect::<Vec<_>>()
    };
    commit(&store, |draft| {
        draft.append(keyspace(0), "b".into());
        draft.append(keyspace(0), "a".into());
    });
    commit(&store, |draft| {
        draft.append(keyspace(0), "d".into());
        draft.append(keyspace(0), "x".into());
        assert_eq!(values(&draft.over(store.view())), b"badx");
        draft.truncate(1);
        draft.append(keyspace(0), "c".into());
        assert_eq!(values(&draft.over(store.view())), b"badc");
    });
    assert_eq!(values(&store.view()), b"badc");
    assert_eq!(store.view().count(keyspace(0)).unwrap(), 4);
}

#[test]
fn a_lease_ends_once_it_holds_too_much_and_no_sooner() {
    let store = Store::open(Medium::Memory, Settings { lease_bytes: 1 << 20, ..MANUAL }).unwrap();
    let rewrite = |rows| {
        fill(&store, keyspace(0), rows, &[0; 1000]);
        store.flush().unwrap();
    };
    rewrite(1);
    let (older, returned) = (store.lease(), store.lease());
    rewrite(500);
    assert_eq!(count(&older.view().unwrap(), keyspace(0)), 1);
    drop(returned);

    let newer = store.lease();
    assert_eq!(store.lease_count(), 2);
    rewrite(100);
    assert!(older.view().is_none() && newer.view().is_some());
    assert_eq!(store.lease_count(), 1);
}

#[tokio::test]
async fn a_full_overlay_makes_the_caller_wait_until_it_is_being_flushed() {
    let store = Store::open(Medium::Memory, Settings { overlay_bytes: 10_000, ..MANUAL }).unwrap();
    assert!(store.room().now_or_never().is_some());
    for _ in 0..50 {
        store.room().await.unwrap();
        fill(&store, keyspace(0), 100, &[0; 100]);
        let flushed =
            String::from_utf8(store.flushed_bookmark().into()).unwrap().parse().unwrap_or(0);
        assert!(store.view().stamp().micros() - flushed <= 2, "more than two overlays are held");
    }
}

#[test]
fn digests_agree_whenever_each_store_flushes_and_differ_by_one_row() {
    let stores = [(); 3].map(|()| Store::open(Medium::Memory, MANUAL).unwrap());
    for (number, store) in stores.iter().enumerate() {
        let flush_if = |wanted: bool| wanted.then(|| store.flush().unwrap());
        fill(store, keyspace(0), 3000, &[0; 4000]);
        fill(store, keyspace(1), 1500, &[1; 4000]);
        flush_if(number > 0);
        commit(store, |draft| draft.push(Change::drop_rows(keyspace(0))));
        flush_if(number > 0);
        fill(store, keyspace(2), 1, if number < 2 { b"same" } else { b"Same" });
    }
    let at = stores[0].view().stamp();
    fill(&stores[1], keyspace(1), 10, b"later");

    let [first, second, third] = stores.each_ref().map(|store| {
        let view = store.view_at(at).unwrap();
        let start = view.digest(&RowKey::default()).unwrap();
        (view.digest(&start.next).unwrap(), start)
    });
    assert_eq!(first, second);
    assert_eq!((&first.0.next, &first.1), (&RowKey::default(), &third.1));
    assert_ne!(first.0, third.0);

    stores[1].flush().unwrap();
    assert!(stores[1].view_at(at).is_none() && stores[0].view_at(at.next()).is_none());
}
