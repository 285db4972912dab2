//! Crashes, damage, and the space that a file takes.

use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use futures_util::FutureExt;
use trestle_store::{Change, Error, Medium, RowKey, ScrubCursor, Store};

use crate::{MANUAL, commit, count, fill, keyspace};

fn open(folder: &Path) -> Result<Store, Error> {
    Store::open(Medium::Disk(folder.into()), MANUAL)
}

fn damage_the_word_precious(folder: &Path) {
    let path = folder.join(Medium::STATE_FILE);
    let at = std::fs::read(&path).unwrap().windows(8).position(|it| it == b"precious").unwrap();
    std::fs::File::options().write(true).open(path).unwrap().write_all_at(b"q", at as u64).unwrap();
}

fn scrub_all(store: &Store) -> Result<usize, Error> {
    let mut cursor = ScrubCursor::default();
    let mut bytes = store.scrub(&mut cursor)?;
    while !cursor.is_at_start() {
        bytes += store.scrub(&mut cursor)?;
    }
    Ok(bytes)
}

#[test]
fn after_a_crash_the_bookmark_matches_the_rows() {
    let (folder, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open(folder.path()).unwrap();
    fill(&store, keyspace(0), 10, b"flushed");
    store.flush().unwrap();
    fill(&store, keyspace(0), 20, b"applied");
    let [from, to] = [&folder, &crashed].map(|folder| folder.path().join(Medium::STATE_FILE));
    std::fs::copy(from, to).unwrap();
    drop(store);

    for (folder, bookmark, rows) in [(crashed, "1", 10), (folder, "2", 20)] {
        let store = open(folder.path()).unwrap();
        assert_eq!(store.flushed_bookmark(), bookmark);
        assert_eq!(count(&store.view(), keyspace(0)), rows);
    }
}

#[test]
fn a_flipped_bit_on_disk_keeps_the_store_from_opening() {
    let folder = tempfile::tempdir().unwrap();
    let medium = Medium::Disk(folder.path().into());
    fill(&Store::open(medium.clone(), MANUAL).unwrap(), keyspace(0), 1, b"precious");

    damage_the_word_precious(folder.path());
    assert!(matches!(Store::open(medium, MANUAL), Err(Error::Damaged(_))));
}

#[test]
fn a_key_damaged_while_the_store_is_open_fails_the_store_and_is_not_taken_for_absent() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let key = RowKey::new(keyspace(0), b"precious");
    commit(&store, |draft| draft.push(Change::Put(key.clone(), Bytes::new().into())));
    fill(&store, keyspace(0), 5000, &[0; 1000]);
    fill(&store, keyspace(1), 5000, &[0; 1000]);
    store.flush().unwrap();
    // Pushes the page out of the cache.
    assert_eq!(count(&store.view(), keyspace(1)), 5000);
    assert!(store.failed().now_or_never().is_none());

    damage_the_word_precious(folder.path());
    assert!(store.view().row(&key).is_err());
    assert!(store.failed().now_or_never().is_some() && store.flush().is_err());
}

#[test]
fn a_closed_store_opens_unread_and_still_notices_a_damaged_key() {
    let folder = tempfile::tempdir().unwrap();
    let (store, key) = (open(folder.path()).unwrap(), RowKey::new(keyspace(1), b"precious"));
    commit(&store, |draft| draft.push(Change::Put(key.clone(), Bytes::new().into())));
    fill(&store, keyspace(0), 1000, &[0; 1000]);
    fill(&store, keyspace(2), 1000, &[0; 1000]);
    store.close().unwrap();
    drop(store);

    damage_the_word_precious(folder.path());
    let store = open(folder.path()).unwrap();
    assert!(store.view().get(keyspace(0), &7_u32.to_be_bytes()).unwrap().is_some());
    assert!(matches!(store.view().row(&key), Err(Error::Damaged(_))));
    drop(store);
    assert!(matches!(open(folder.path()), Err(Error::Damaged(_))));
}

#[test]
fn checksums_of_an_earlier_closing_are_not_believed() {
    let folder = tempfile::tempdir().unwrap();
    let (seal, mut seals) = (folder.path().join("state.checksums"), Vec::new());
    for value in [1, 2, 3, 4] {
        let store = open(folder.path()).unwrap();
        fill(&store, keyspace(0), 1000, &[value; 100]);
        store.close().unwrap();
        seals.push(std::fs::read(&seal).unwrap());
    }
    std::fs::write(&seal, &seals[1]).unwrap();
    let store = open(folder.path()).unwrap();
    assert_eq!(count(&store.view(), keyspace(0)), 1000);
    scrub_all(&store).unwrap();
}

#[test]
fn a_scrub_finds_damage_under_a_cached_page_and_none_in_a_sound_file() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    fill(&store, keyspace(0), 3000, &[0; 1000]);
    fill(&store, keyspace(1), 1, b"precious");
    store.flush().unwrap();
    assert!(scrub_all(&store).unwrap() > 3_000_000);

    assert_eq!(count(&store.view(), keyspace(1)), 1);
    damage_the_word_precious(folder.path());
    assert!(matches!(scrub_all(&store), Err(Error::Damaged(_))));
    assert!(store.failure().is_some());
}

#[test]
fn compacting_gives_space_back_and_keeps_flushed_and_unflushed_rows() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    fill(&store, keyspace(0), 6000, &[0; 1000]);
    fill(&store, keyspace(1), 10, b"flushed");
    store.flush().unwrap();
    commit(&store, |draft| draft.push(Change::drop_rows(keyspace(0))));
    store.flush().unwrap();
    fill(&store, keyspace(2), 20, b"applied");

    assert!(store.file_bytes().unwrap() > 6_000_000);
    store.compact().unwrap();
    assert!(store.file_bytes().unwrap() < 1_000_000);
    let counts = |store: &Store| [0, 1, 2].map(|number| count(&store.view(), keyspace(number)));
    assert_eq!(counts(&store), [0, 10, 20]);
    drop(store);
    assert_eq!(counts(&open(folder.path()).unwrap()), [0, 10, 20]);
}
