//! What keeps a store's file sound, and within its disk. In memory there is nothing to do.

use crate::backend::{PAGE_BYTES, seal};
use crate::overlay::CHANGE_OVERHEAD_BYTES;
use crate::view::Layers;
use crate::{Error, Store, View};

const SCRUB_STEP_PAGES: usize = 256;
/// Smaller flushes would spend more on redb's own bookkeeping than they save.
const MIN_OVERLAY_BYTES: usize = 64 << 10;

/// How far a scrub has come. It goes round and round.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScrubCursor {
    page: usize,
}

impl ScrubCursor {
    pub fn is_at_start(self) -> bool {
        self.page == 0
    }
}

impl Store {
    /// Reads up to a mebibyte of the file back from the disk, and says how much. Blocks.
    pub fn scrub(&self, cursor: &mut ScrubCursor) -> Result<usize, Error> {
        let Some(file) = self.shared.base().file.clone() else { return Ok(0) };
        let wanted = cursor.page..cursor.page + SCRUB_STEP_PAGES;
        let reached = self.shared.alarm.watch(|| Ok(file.scrub(wanted.clone())?))?;
        cursor.page = if reached < wanted.end { 0 } else { reached };
        Ok(reached.saturating_sub(wanted.start) * PAGE_BYTES)
    }

    /// What the file takes on its disk. Blocks.
    pub fn file_bytes(&self) -> Result<u64, Error> {
        Ok(self.shared.base().file.as_ref().map_or(Ok(0), |it| it.file.used_bytes())?)
    }

    /// Keeps flushes and leases from using up the `free_bytes` of the disk. A flush writes each page
    /// anew before it frees the old one, and one small change can cost a page. Blocks.
    pub fn fit_into(&self, free_bytes: u64) -> Result<(), Error> {
        let spare_bytes = free_bytes / 4;
        let most_bytes = if self.file_bytes()? < spare_bytes {
            spare_bytes / 2
        } else {
            spare_bytes / (PAGE_BYTES / CHANGE_OVERHEAD_BYTES) as u64
        };
        let most_bytes = usize::try_from(most_bytes).unwrap_or(usize::MAX).max(MIN_OVERLAY_BYTES);
        let mut state = self.shared.state.lock();
        state.limits.overlay_bytes = most_bytes.min(self.shared.settings.overlay_bytes);
        state.limits.spare_disk_bytes = spare_bytes;
        if state.is_due_to_flush() {
            self.shared.flush_wanted.notify_one();
        } else {
            self.shared.room_made.notify_waiters();
        }
        Ok(())
    }

    /// Gives the disk back what deleted rows took, by copying the others into a new file. Flushes wait
    /// meanwhile, and no snapshot may be staged. Blocks.
    pub fn compact(&self) -> Result<(), Error> {
        let (shared, _writing) = (&self.shared, self.shared.writing.lock());
        shared.alarm.check()?;
        let base = shared.base();
        let (stamp, bookmark) = (base.checkpoint.stamp, base.checkpoint.bookmark.clone());
        let flushed =
            View { layers: Layers::over(base, shared.alarm.clone()), stamp, pending: None };
        let copy = self.stage()?.load(stamp, bookmark, flushed.chunks()?)?;
        shared.alarm.watch(|| Ok(shared.medium.promote_staging_file()?))?;

        let mut state = shared.state.lock();
        let (active, alarm) = (state.layers.active.clone(), shared.alarm.clone());
        state.layers = Layers { active, frozen: None, base: copy.0.into(), alarm }.into();
        drop(state);
        shared.leases.recall_all();
        Ok(())
    }

    /// Flushes, and leaves the file so that the next opening need not verify it first. Nothing can be
    /// flushed afterwards. Blocks.
    pub fn close(&self) -> Result<(), Error> {
        self.flush()?;
        let _writing = self.shared.writing.lock();
        let on_disk = self.shared.medium.state_file().zip(self.shared.base().file.clone());
        Ok(on_disk.map_or(Ok(()), |(path, file)| seal::make(&path, &file))?)
    }
}
