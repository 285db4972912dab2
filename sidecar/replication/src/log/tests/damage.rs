//! What a power loss or a bad disk leaves of the log's files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use openraft::RaftLogReader;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::entry;
use crate::log::{Log, extent, mark, record};
use crate::raft::{Entry, Vote, log_id};

const SECTOR_BYTES: usize = 512;

/// The mark and the segments, by name.
type Image = BTreeMap<OsString, Vec<u8>>;

fn image_of(folder: &Path) -> Image {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
}

/// Without the zeros that a segment is padded with.
fn records_in(folder: &Path) -> Image {
    let mut image = image_of(folder);
    for (name, bytes) in &mut image {
        if let Some(start) = name.to_str().unwrap().strip_suffix(".wal") {
            let start = start.parse().unwrap();
            let end = record::frames(bytes, start).last().unwrap().0.end;
            bytes.truncate(extent::distance(start, end));
        }
    }
    image
}

/// The entries that a log opened from `image` holds. It must take more, and open again.
async fn recover(image: &Image) -> io::Result<Vec<Entry>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in image {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut log = Log::open(folder.path()).inspect_err(|_| {
        assert_eq!(&image_of(folder.path()), image, "a log that was refused has been changed");
    })?;
    assert_eq!(log.read_vote().await.unwrap(), Some(vote()));
    let entries = log.try_get_log_entries(..).await.unwrap();
    let next = entries.last().unwrap().log_id.index + 1;
    log.blocking_append([entry(9, next, vec![])]).await.unwrap();
    drop(log);
    let reopened = Log::open(folder.path()).unwrap().try_get_log_entries(..).await.unwrap();
    assert_eq!(reopened[..reopened.len() - 1], entries);
    Ok(entries)
}

fn vote() -> Vote {
    Vote::new(2, 7.into())
}

async fn append(log: &mut Log, term: u64, indexes: std::ops::Range<u64>) {
    for index in indexes {
        log.blocking_append([entry(term, index, vec![0xAB; 900])]).await.unwrap();
    }
}

/// A log of several segments, with a vote and a truncation behind it, that ends at entry 79.
async fn written(folder: &Path) -> Log {
    let mut log = Log::create(folder).unwrap();
    append(&mut log, 1, 0..50).await;
    log.save_vote(&vote()).await.unwrap();
    log.truncate_after(Some(log_id(1, 29))).await.unwrap();
    append(&mut log, 2, 30..80).await;
    log
}

#[tokio::test]
async fn whatever_becomes_of_unsynced_sectors_every_synced_entry_survives() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = written(folder.path()).await;
    let synced = records_in(folder.path());
    append(&mut log, 2, 80..110).await;
    let (entries, written) = (log.try_get_log_entries(..).await.unwrap(), image_of(folder.path()));
    let old_sectors: Vec<_> =
        synced.values().flat_map(|file| file.chunks_exact(SECTOR_BYTES)).collect();

    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut image = written.clone();
        for (name, bytes) in &mut image {
            let safe = synced.get(name).map_or(0, Vec::len);
            if random.random_bool(0.3) {
                bytes.truncate(random.random_range(safe..=bytes.len()));
            }
            for sector in bytes[safe..].chunks_mut(SECTOR_BYTES) {
                let stale = old_sectors[random.random_range(..old_sectors.len())];
                match random.random_range(0..40) {
                    0 => sector.fill(0),
                    1 => sector.copy_from_slice(&stale[..sector.len()]),
                    _ => {}
                }
            }
        }
        image.insert(mark::FILE_NAME.into(), synced[&OsString::from(mark::FILE_NAME)].clone());

        let recovered =
            recover(&image).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(recovered.len() >= 80, "seed {seed}");
        assert_eq!(recovered, entries[..recovered.len()], "seed {seed}");
    }
}

#[tokio::test]
async fn any_damage_to_what_was_synced_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    drop(written(folder.path()).await);
    let sound = records_in(folder.path());
    assert_eq!(recover(&sound).await.unwrap().len(), 80);

    for seed in 0..300 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut image = sound.clone();
        let name = sound.keys().nth(random.random_range(..sound.len())).unwrap();
        let bytes = image.get_mut(name).unwrap();
        let at = random.random_range(..bytes.len());
        match seed % 10 {
            0 => drop(image.remove(name)),
            1 => bytes.truncate(at),
            _ => bytes[at] ^= 1 << random.random_range(0..8),
        }
        let kind = recover(&image).await.map(|entries| entries.len()).map_err(|error| error.kind());
        assert_eq!(kind, Err(io::ErrorKind::InvalidData), "seed {seed}");
    }
}

#[tokio::test]
async fn any_of_the_segments_that_a_purge_removed_may_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = written(folder.path()).await;
    let before = image_of(folder.path());
    log.purge(log_id(2, 69)).await.unwrap();
    drop(log);
    let after = image_of(folder.path());
    let removed: Vec<_> =
        before.into_iter().filter(|(name, _)| !after.contains_key(name)).collect();
    assert!(removed.len() >= 3);

    for subset in 0..1 << removed.len() {
        let back = (0..).zip(&removed).filter(|(bit, _)| subset >> bit & 1 == 1);
        let image = back.map(|(_, file)| file.clone()).chain(after.clone()).collect();
        let entries = recover(&image).await.unwrap();
        let indexes: Vec<_> = entries.iter().map(|entry| entry.log_id.index).collect();
        assert_eq!(indexes, (70..80).collect::<Vec<_>>(), "subset {subset:b}");
    }
}

#[tokio::test]
async fn a_scrub_goes_round_a_sound_log_and_stops_at_a_flipped_bit_in_any_segment() {
    let folder = tempfile::tempdir().unwrap();
    let log = written(folder.path()).await;
    let scrub_all = || {
        let mut cursor = log.scrub(0)?;
        while cursor != 0 {
            cursor = log.scrub(cursor)?;
        }
        io::Result::Ok(())
    };
    for (name, mut bytes) in records_in(folder.path()) {
        scrub_all().unwrap();
        let (path, middle) = (folder.path().join(&name), bytes.len() / 2);
        for is_damaged in [true, false] {
            bytes[middle] ^= 1;
            fs::write(&path, &bytes).unwrap();
            assert_eq!(scrub_all().is_err(), is_damaged && name != mark::FILE_NAME, "{name:?}");
        }
    }
}
