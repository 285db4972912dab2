//! Makes the log's files fit to open, or finds that they are not.
//!
//! raft-log alone refuses most of what a power loss leaves behind, and takes some damage to synced
//! records for a torn write, which silently drops all that follows. So before it opens, every
//! record is checked here against the mark. Nothing is changed unless the log is sound.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use raft_log::codeq::Decode;
use raft_log::{RaftLogAction, RaftLogRecord, WALRecord};

use super::extent::{self, Extent};
use super::record::Records;

/// One file of the log, which is named after the offset of its first byte.
struct Chunk {
    path: PathBuf,
    start: u64,
    end: u64,
}

impl Chunk {
    /// Cuts the chunk off at `end`. What lies between `synced` and there may be in the page cache
    /// only, yet Raft will count on it. It is written again, since a sync that failed leaves its
    /// pages marked clean, and the next one would pass them over.
    fn make_durable(&self, synced: u64, end: u64) -> io::Result<()> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        let length = self.end.min(end) - self.start;
        file.set_len(length)?;
        let safe = synced.saturating_sub(self.start).min(length);
        let mut unsynced = vec![0; extent::distance(safe, length)];
        file.read_exact_at(&mut unsynced, safe)?;
        file.write_all_at(&unsynced, safe)?;
        file.sync_all()
    }
}

/// The entries of the log in `folder`, and the offset at which it now ends, all of it synced.
pub(super) fn recover(folder: &Path, synced: u64) -> io::Result<(Extent, u64)> {
    let chunks = list_chunks(folder)?;
    // A purge that was interrupted can leave old chunks behind, with a gap after them.
    let after_gap = |&i: &usize| chunks[i - 1].end != chunks[i].start && chunks[i].start <= synced;
    let (leftovers, live) = chunks.split_at((1..chunks.len()).rfind(after_gap).unwrap_or(0));

    let mut replay = Replay { end: live.first().map_or(0, |c| c.start), ..Replay::default() };
    for chunk in live {
        if chunk.start == replay.end {
            replay.read(&fs::read(&chunk.path)?);
        }
    }
    let Replay { extent, end, next_index, purged_end } = replay;
    if end < synced {
        return Err(damaged(format!("the log was synced to byte {synced}, but breaks at {end}")));
    }
    let first_index = if extent.indexes().is_empty() { next_index } else { extent.indexes().start };
    if first_index > purged_end || live.first().is_some_and(|c| c.start > 0 && c.start == end) {
        return Err(damaged(format!("the log has lost its start, at entry {purged_end}")));
    }

    for chunk in leftovers.iter().chain(live.iter().filter(|chunk| chunk.start >= end)) {
        fs::remove_file(&chunk.path)?;
    }
    for chunk in live.iter().filter(|chunk| chunk.start < end) {
        chunk.make_durable(synced, end)?;
    }
    File::open(folder)?.sync_all()?;
    Ok((extent, end))
}

fn damaged(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn list_chunks(folder: &Path) -> io::Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    for file in fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name();
        if let Ok(start) =
            raft_log::chunked_wal::Config::parse_chunk_file_name(&name.to_string_lossy())
        {
            chunks.push(Chunk { path: file.path(), start, end: start + file.metadata()?.len() });
        }
    }
    chunks.sort_by_key(|chunk| chunk.start);
    Ok(chunks)
}

/// The log as far as its records are whole and in order.
#[derive(Default)]
struct Replay {
    extent: Extent,
    /// The offset after the last good record.
    end: u64,
    next_index: u64,
    /// The first index that is not purged.
    purged_end: u64,
}

impl Replay {
    fn read(&mut self, mut bytes: &[u8]) {
        let chunk_end = self.end + bytes.len() as u64;
        while RaftLogRecord::<Records>::decode(&mut bytes).is_ok_and(|record| self.accept(&record))
        {
            self.end = chunk_end - bytes.len() as u64;
        }
    }

    fn accept(&mut self, record: &RaftLogRecord<Records>) -> bool {
        let after = |log_id: Option<&(u64, u64)>| log_id.map_or(0, |(_, index)| index + 1);
        match record {
            WALRecord::Checkpoint(state) => {
                self.next_index = after(state.last());
                self.purged_end = after(state.purged());
            }
            WALRecord::Action(RaftLogAction::Append((_, index), payload)) => {
                // A stale sector can hold a record whose checksum is good.
                if *index != self.next_index
                    || self.extent.push(*index, extent::weight(&payload.0)).is_err()
                {
                    return false;
                }
                self.next_index += 1;
            }
            WALRecord::Action(RaftLogAction::TruncateAfter(keep)) => {
                self.next_index = self.next_index.min(after(keep.as_ref()));
                self.extent.truncate(self.next_index);
            }
            WALRecord::Action(RaftLogAction::PurgeUpto(upto)) => {
                self.purged_end = self.purged_end.max(after(Some(upto)));
                self.next_index = self.next_index.max(self.purged_end);
                self.extent.purge(self.purged_end);
            }
            WALRecord::Action(RaftLogAction::SaveVote(_) | RaftLogAction::Commit(_)) => {}
        }
        true
    }
}
