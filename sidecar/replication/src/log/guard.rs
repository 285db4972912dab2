//! Tells what a power loss leaves of the log's files from damage to them.
//!
//! Every record is checked against the mark. Nothing is changed unless the log is sound.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::Path;

use openraft::LogIdOptionExt;

use super::contents::Contents;
use super::extent::{self, Extent};
use super::record::{self, Record};
use super::segment::Segment;

/// The log as far as its records are whole.
#[derive(Default)]
pub(super) struct Recovered {
    pub segments: VecDeque<Segment>,
    pub contents: Contents,
    pub extent: Extent,
    /// The offset after the last good record.
    pub end: u64,
}

/// Cuts the log in `folder` off after its last good record, and syncs all that is left.
pub(super) fn recover(folder: &Path, synced: u64) -> io::Result<Recovered> {
    let open = |start| Segment::open(folder, start);
    let mut leftovers =
        Segment::starts(folder)?.into_iter().map(open).collect::<io::Result<Vec<_>>>()?;
    // A purge that was interrupted can leave old segments behind, with a gap after them.
    let after_gap =
        |&i: &usize| leftovers[i - 1].end < leftovers[i].start && leftovers[i].start <= synced;
    let live = leftovers.split_off((1..leftovers.len()).rfind(after_gap).unwrap_or(0));

    let start = live.first().map_or(0, |segment| segment.start);
    let mut log = Recovered { end: start, ..Recovered::default() };
    for segment in live {
        if segment.start == log.end {
            log.replay(&segment.read_all()?)?;
        }
        if segment.start < log.end {
            log.segments.push_back(segment);
        } else {
            leftovers.push(segment);
        }
    }
    if log.end < synced {
        return Err(broken(log.end, synced));
    }
    let purged_end = log.contents.summary.purged.next_index();
    if log.contents.first_index() > purged_end || (start > 0 && log.segments.is_empty()) {
        return Err(damaged(format!("the log has lost its start, at entry {purged_end}")));
    }

    leftovers.into_iter().try_for_each(Segment::remove)?;
    let mut end = log.end;
    for segment in log.segments.iter_mut().rev() {
        // What lies past the mark may be in the page cache only, yet Raft will count on it. It is written
        // again, since a sync that failed leaves its pages marked clean, and the next would pass them over.
        segment.cut_off_at(end)?;
        if synced < end || end == log.end {
            let unsynced = synced.max(segment.start)..end;
            segment.write_and_sync(unsynced.start, &segment.read(&unsynced)?)?;
        }
        end = segment.start;
    }
    File::open(folder)?.sync_all()?;
    Ok(log)
}

/// Reads the first segment from `offset` on back from the disk. Says where the next one starts, or 0.
pub(super) fn scrub(folder: &Path, offset: u64, synced: u64) -> io::Result<u64> {
    let mut starts = Segment::starts(folder)?.into_iter().filter(|start| *start >= offset);
    let (Some(start), next) = (starts.next(), starts.next()) else { return Ok(0) };
    let read = |segment: Segment| segment.forget_cached().and_then(|()| segment.read_all());
    match Segment::open(folder, start).and_then(read) {
        Ok(bytes) => {
            let end = record::frames(&bytes, start).last().map_or(start, |(place, _)| place.end);
            let wanted = next.unwrap_or(synced).min(synced);
            if end < wanted { Err(broken(end, synced)) } else { Ok(next.unwrap_or(0)) }
        }
        // It has been purged meanwhile.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(offset),
        Err(error) => Err(error),
    }
}

fn broken(end: u64, synced: u64) -> io::Error {
    damaged(format!("the log was synced to byte {synced}, but breaks at {end}"))
}

pub(super) fn damaged(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl Recovered {
    fn replay(&mut self, bytes: &[u8]) -> io::Result<()> {
        for (place, body) in record::frames(bytes, self.end) {
            let unreadable =
                || damaged(format!("the log's record at {} is unreadable", place.start));
            let record = Record::decode(body).ok_or_else(unreadable)?;
            match &record {
                Record::Entry(entry) => {
                    self.extent.push(entry.log_id.index, extent::weight(&entry.payload))?;
                }
                Record::TruncateAfter(keep) => self.extent.truncate(keep.next_index()),
                Record::PurgeUpTo(upto) => self.extent.purge(upto.index + 1),
                Record::Summary(_) | Record::Vote(_) => {}
            }
            self.end = place.end;
            self.contents.accept(&record, place);
        }
        Ok(())
    }
}
