//! The Raft log: its newest entries in memory and, if persisted, all of them on disk.
//!
//! A volatile log is the same code without the disk, so its tail is the whole log. On `disk`, a `journal`
//! appends `record`s to `segment`s and moves the `mark`, by which the `guard` judges them after a crash.

mod contents;
mod disk;
mod extent;
mod guard;
mod journal;
mod mark;
mod record;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::path::Path;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

use self::disk::Disk;
pub(crate) use self::extent::Extent;
use self::record::{Record, Summary};
use crate::MAX_BATCH_BYTES;
use crate::raft::{Entry, LogId, Types, Vote};

/// A persisted log keeps this much in memory: enough for replicas that keep up.
const TAIL_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct Log {
    state: Arc<Mutex<State>>,
    disk: Option<Arc<Disk>>,
}

#[derive(Default)]
struct State {
    summary: Summary,
    extent: Extent,
    /// The last entries of the extent.
    tail: VecDeque<Entry>,
}

impl State {
    fn tail_start(&self) -> u64 {
        self.extent.indexes().end - self.tail.len() as u64
    }

    fn forget_tail_before(&mut self, index: u64) {
        while self.tail.pop_front_if(|entry| entry.log_id.index < index).is_some() {}
    }
}

impl Log {
    pub fn volatile() -> Self {
        Self { state: Arc::default(), disk: None }
    }

    /// Starts an empty log in `folder`, in place of whatever is there. Blocks.
    pub fn create(folder: &Path) -> io::Result<Self> {
        Disk::create(folder)?;
        Self::open(folder)
    }

    /// Damage to anything that was synced is an error of kind `InvalidData`. Blocks.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (disk, state) = Disk::open(folder)?;
        Ok(Self { state: Arc::new(state.into()), disk: Some(disk.into()) })
    }

    pub fn last(&self) -> Option<LogId> {
        self.state.lock().summary.last
    }

    pub fn purged(&self) -> Option<LogId> {
        self.state.lock().summary.purged
    }

    pub fn measure<T>(&self, measure: impl FnOnce(&Extent) -> T) -> T {
        measure(&self.state.lock().extent)
    }

    /// Makes the record of how far the log is synced durable itself. Call it a few times a second.
    pub async fn sync_mark(&self) -> io::Result<()> {
        match &self.disk {
            Some(disk) => disk.sync_mark().await,
            None => Ok(()),
        }
    }

    /// Reads a few mebibytes back from the disk, and gives the `cursor` for the next call. It starts at 0.
    /// Damage is an error of kind `InvalidData`. Blocks.
    pub fn scrub(&self, cursor: u64) -> io::Result<u64> {
        self.disk.as_ref().map_or(Ok(0), |disk| disk.scrub(cursor))
    }

    async fn read(&self, wanted: Range<u64>) -> io::Result<Vec<Entry>> {
        let (disk, range) = {
            let state = self.state.lock();
            let (range, tail_start) = (state.extent.clip(wanted), state.tail_start());
            match &self.disk {
                _ if range.is_empty() => return Ok(Vec::new()),
                Some(disk) if range.start < tail_start => (disk, range),
                _ => {
                    let position = |index| extent::distance(tail_start, index);
                    let positions = position(range.start)..position(range.end);
                    return Ok(state.tail.range(positions).cloned().collect());
                }
            }
        };
        disk.read(range).await
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index.saturating_add(1),
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let range = self.measure(|extent| extent.limit(start..end, MAX_BATCH_BYTES as u64));
        self.read(range).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.state.lock().summary.vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let state = self.state.lock();
        Ok(LogState { last_purged_log_id: state.summary.purged, last_log_id: state.summary.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        if let Some(disk) = &self.disk {
            disk.write_durably(Record::Vote(*vote)).await?;
        }
        self.state.lock().summary.vote = Some(*vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        {
            let mut state = self.state.lock();
            for entry in &entries {
                state.extent.push(entry.log_id.index, extent::weight(&entry.payload))?;
                state.tail.push_back(entry.clone());
                state.summary.last = Some(entry.log_id);
            }
        }
        let Some(disk) = &self.disk else {
            flushed.io_completed(Ok(()));
            return Ok(());
        };
        let records = entries.into_iter().map(Record::Entry).collect();
        disk.write(records, |result| flushed.io_completed(result)).await?;
        let mut state = self.state.lock();
        let keep_from = state.extent.start_of_last(TAIL_BYTES);
        state.forget_tail_before(keep_from);
        Ok(())
    }

    async fn truncate_after(&mut self, keep: Option<LogId>) -> io::Result<()> {
        let end = keep.next_index();
        {
            let mut state = self.state.lock();
            if end >= state.extent.indexes().end {
                return Ok(());
            }
            while state.tail.pop_back_if(|entry| entry.log_id.index >= end).is_some() {}
            state.extent.truncate(end);
            state.summary.last = keep.max(state.summary.purged);
        }
        // Durable at once: the store may be flushed with entries that replace these before the log
        // is, and after a crash the two would contradict each other.
        match &self.disk {
            Some(disk) => disk.write_durably(Record::TruncateAfter(keep)).await,
            None => Ok(()),
        }
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        {
            let mut state = self.state.lock();
            state.forget_tail_before(upto.index + 1);
            state.extent.purge(upto.index + 1);
            state.summary.purged = state.summary.purged.max(Some(upto));
            state.summary.last = state.summary.last.max(state.summary.purged);
        }
        match &self.disk {
            Some(disk) => disk.write_durably(Record::PurgeUpTo(upto)).await,
            None => Ok(()),
        }
    }
}
