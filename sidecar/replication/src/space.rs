//! Keeps a persisted replica within its disk.
//!
//! A full disk would stop the log, and with it the deletes that could make room. So growth is refused
//! while a reserve is left, on the fullest voter's disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use trestle_api::NodeId;
use trestle_store::Store;

use crate::{DataFolder, DiskSpace, Node, Stopped};

const INTERVAL: Duration = Duration::from_millis(200);
/// A voter that is down does not hold the others up.
const REPORT_LIFETIME: Duration = Duration::from_secs(5);
const MIB: u64 = 1 << 20;
/// What a store's file takes even when there is next to nothing in it.
const FILE_OVERHEAD_BYTES: u64 = 4 * MIB;

/// How many bytes may still be written before the reserve is touched.
pub(crate) struct Headroom {
    own: AtomicU64,
    least_of_voters: AtomicU64,
    free_bytes: AtomicU64,
    reported: Mutex<BTreeMap<NodeId, (u64, Instant)>>,
}

impl Headroom {
    pub fn unlimited() -> Self {
        let [own, least_of_voters, free_bytes] = [u64::MAX; 3].map(AtomicU64::new);
        Self { own, least_of_voters, free_bytes, reported: Mutex::default() }
    }

    pub fn own(&self) -> u64 {
        self.own.load(Ordering::Relaxed)
    }

    pub fn of_partition(&self) -> u64 {
        self.own().min(self.least_of_voters.load(Ordering::Relaxed))
    }

    /// Of this replica's disk, the reserve included.
    pub fn free_bytes(&self) -> u64 {
        self.free_bytes.load(Ordering::Relaxed)
    }

    pub fn heard(&self, peer: NodeId, headroom: u64) {
        self.reported.lock().insert(peer, (headroom, Instant::now()));
    }

    /// Looks at the disk, and fits the store into it. Blocks.
    pub fn measure(&self, folder: &DataFolder, store: &Store) -> Result<(), trestle_store::Error> {
        let disk = folder.space()?;
        self.free_bytes.store(disk.free_bytes, Ordering::Relaxed);
        let reserve = reserve(disk, store.size_bytes(), store.file_bytes()?);
        let headroom = disk.free_bytes.saturating_sub(reserve);
        match (self.own.swap(headroom, Ordering::Relaxed), headroom) {
            (1.., 0) => tracing::warn!("the disk is nearly full, so growth is refused"),
            (0, 1..) => tracing::info!("the disk has room again"),
            _ => {}
        }
        store.fit_into(disk.free_bytes)
    }

    fn weigh_reports(&self, node: &Node) {
        let (voters, mut reported) = (node.voters(), self.reported.lock());
        reported.retain(|id, (_, at)| {
            at.elapsed() < REPORT_LIFETIME && voters.iter().any(|voter| voter.id == *id)
        });
        let least = reported.values().map(|(headroom, _)| *headroom).min();
        self.least_of_voters.store(least.unwrap_or(u64::MAX), Ordering::Relaxed);
    }
}

/// A fixed part is for the log. The rest is for flushes, and falls as rows are deleted: that is how
/// deleting makes room, though the file seldom shrinks by it.
fn reserve(disk: DiskSpace, store_bytes: u64, file_bytes: u64) -> u64 {
    // Pages in use are half full or more, on the whole, and a flush takes the others first.
    let unused_bytes = file_bytes.saturating_sub(2 * store_bytes);
    (disk.total_bytes / 16).clamp(32 * MIB, 256 * MIB)
        + (store_bytes / 4).saturating_sub(unused_bytes)
}

/// What a file takes that is written from start to end with rows of this size.
fn dense_bytes(store_bytes: u64) -> u64 {
    store_bytes + store_bytes / 4 + FILE_OVERHEAD_BYTES
}

pub(crate) async fn watch(node: &Node) -> Result<(), Stopped> {
    while node.inner.identity.folder.is_some() {
        sleep(INTERVAL).await;
        node.inner.headroom.weigh_reports(node);
        let node = node.clone();
        let measure = move || {
            let (inner, folder) = (&node.inner, node.inner.identity.folder.as_ref());
            folder.map_or(Ok(()), |folder| inner.headroom.measure(folder, &inner.machine.store))
        };
        spawn_blocking(measure).await.map_err(Stopped::failed)??;
    }
    Ok(())
}

/// Copies the store into a smaller file, whenever the disk is nearly full and much of the file empty.
pub(crate) async fn reclaim(node: &Node) -> Result<(), Stopped> {
    let mut fruitless_at = u64::MAX;
    while node.inner.identity.folder.is_some() {
        sleep(Duration::from_secs(1)).await;
        let (headroom, store) = (&node.inner.headroom, node.inner.machine.store.clone());
        let store_bytes = store.size_bytes();
        let copy_bytes = dense_bytes(store_bytes);
        let fits = copy_bytes + FILE_OVERHEAD_BYTES < headroom.free_bytes();
        if headroom.own() >= 32 * MIB || !fits || store_bytes > fruitless_at / 2 {
            continue;
        }
        let _staging = node.inner.staging.lock().await;
        let compact = move || {
            let is_wasteful = || store.file_bytes().map(|file_bytes| file_bytes > 2 * copy_bytes);
            Ok::<_, trestle_store::Error>(is_wasteful()? && store.compact().and(is_wasteful())?)
        };
        match spawn_blocking(compact).await.map_err(Stopped::failed)? {
            Ok(true) => fruitless_at = store_bytes,
            Ok(false) => {}
            Err(error) => tracing::warn!("the store could not be made smaller: {error}"),
        }
    }
    Ok(())
}

/// Makes sure that a snapshot of this size fits beside the store, at the cost of those kept aside as
/// damaged. If it fits only in the store's place, the replica stops to be rebuilt. Blocks.
pub(crate) fn make_room_for_snapshot(node: &Node, store_bytes: u64) -> io::Result<()> {
    let Some(folder) = &node.inner.identity.folder else { return Ok(()) };
    let needed = dense_bytes(store_bytes);
    if folder.space()?.free_bytes < needed {
        folder.remove_damaged_stores()?;
    }
    let free_bytes = folder.space()?.free_bytes;
    if free_bytes >= needed {
        return Ok(());
    }
    let lack = format!("the disk has {free_bytes} bytes free, and catching up takes {needed}");
    if free_bytes + node.inner.machine.store.file_bytes().map_err(io::Error::other)? >= needed {
        node.stop(Stopped::Unfit(lack.clone()));
    }
    Err(io::Error::new(io::ErrorKind::StorageFull, lack))
}
