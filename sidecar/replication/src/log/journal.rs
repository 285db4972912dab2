//! Writes records to the log's segments, and reads entries back. Everything here blocks.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::State;
use super::contents::Contents;
use super::extent::distance;
use super::guard::{self, Recovered};
use super::mark::Mark;
use super::record::{self, Record};
use super::segment::Segment;
use crate::raft::Entry;

const SEGMENT_BYTES: usize = if cfg!(test) { 16 << 10 } else { 4 << 20 };
/// A sync that makes a file longer must write its metadata too, and takes twice as long. So a small
/// write that passes the end fills the file with zeros this far ahead.
const PADDED_BYTES: usize = SEGMENT_BYTES / 16;

pub(super) struct Journal {
    folder: PathBuf,
    pub mark: Arc<Mark>,
    segments: VecDeque<Segment>,
    contents: Contents,
    /// The offset up to which all is synced, and at which `staged` will lie.
    end: u64,
    staged: Vec<u8>,
    /// Whether what is staged holds more than entries.
    is_momentous: bool,
}

impl Journal {
    pub fn open(folder: &Path) -> io::Result<(Self, State)> {
        let mark = Arc::new(Mark::open(folder)?);
        let Recovered { segments, contents, extent, end } = guard::recover(folder, mark.get())?;
        mark.set(end)?;
        mark.sync()?;
        let state = State { summary: contents.summary, extent, tail: VecDeque::new() };
        let (folder, staged) = (folder.to_owned(), Vec::new());
        Ok((Self { folder, mark, segments, contents, end, staged, is_momentous: false }, state))
    }

    pub fn is_due_to_commit(&self) -> bool {
        self.staged.len() >= SEGMENT_BYTES
    }

    pub fn stage(&mut self, record: &Record) -> io::Result<()> {
        let has_room = |open: &Segment| distance(open.start, self.end) < SEGMENT_BYTES;
        if !self.segments.back().is_some_and(has_room) {
            self.begin_segment()?;
        }
        let place = record.encode(&mut self.staged, self.end)?;
        self.contents.accept(record, place);
        self.is_momentous |= !matches!(record, Record::Entry(_));
        Ok(())
    }

    fn begin_segment(&mut self) -> io::Result<()> {
        self.segments.back_mut().map_or(Ok(()), |full| full.cut_off_at(self.end))?;
        self.segments.push_back(Segment::create(&self.folder, self.end)?);
        Record::Summary(self.contents.summary).encode(&mut self.staged, self.end).map(drop)
    }

    /// Syncs what is staged, and only then moves the mark.
    pub fn commit(&mut self) -> io::Result<()> {
        let Some(open) = self.segments.back_mut().filter(|_| !self.staged.is_empty()) else {
            return Ok(());
        };
        let end = self.end + self.staged.len() as u64;
        if end > open.end && self.staged.len() < PADDED_BYTES / 2 {
            self.staged.resize(self.staged.len() + PADDED_BYTES, 0);
        }
        open.write_and_sync(self.end, &self.staged)?;
        self.end = end;
        self.staged.clear();
        self.staged.shrink_to(SEGMENT_BYTES);

        self.mark.set(end)?;
        if std::mem::take(&mut self.is_momentous) {
            // Before any segment goes: the guard takes a gap past the mark for the end of the log.
            self.mark.sync()?;
            self.remove_purged_segments()?;
        }
        Ok(())
    }

    fn remove_purged_segments(&mut self) -> io::Result<()> {
        let needed = self.contents.places.front().map_or(self.end, |first| first.start);
        let count = self.segments.iter().skip(1).take_while(|next| next.start <= needed).count();
        self.segments.drain(..count).try_for_each(Segment::remove)
    }

    /// Those of `indexes` that it holds. Nothing may be staged.
    pub fn read(&self, indexes: Range<u64>) -> io::Result<Vec<Entry>> {
        let read = |place: &Range<u64>| {
            let holder = self.segments.partition_point(|segment| segment.start <= place.start) - 1;
            let bytes = self.segments[holder].read(place)?;
            match record::frames(&bytes, place.start)
                .next()
                .and_then(|(_, body)| Record::decode(body))
            {
                Some(Record::Entry(entry)) => Ok(entry),
                _ => Err(guard::damaged(format!("the log is damaged at byte {}", place.start))),
            }
        };
        self.contents.places_of(indexes).map(read).collect()
    }
}
