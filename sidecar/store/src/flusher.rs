//! Moves the overlay into redb, off the apply path, and removes the rows of dropped keyspaces.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::PAGE_BYTES;
use crate::overlay::Overlay;
use crate::store::Shared;
use crate::view::Layers;
use crate::{Error, Medium};

/// Dropped rows go in steps of this size and at this pace, which leaves the disk to live writes.
const REMOVAL_STEP_BYTES: u64 = 8 << 20;
const REMOVAL_INTERVAL: Duration = Duration::from_millis(100);

/// How many bytes of a file a lease may hold in place of one byte of memory.
const DISK_DISCOUNT: u64 = 8;

/// What is left to do after a flush.
pub(crate) enum Backlog {
    Nothing,
    DroppedRows,
}

pub(crate) fn run(shared: &Shared) {
    let mut pause = shared.settings.flush_interval;
    loop {
        let mut state = shared.state.lock();
        if !state.closing && !state.is_due_to_flush() {
            shared.flush_wanted.wait_for(&mut state, pause);
        }
        let closing = state.closing;
        drop(state);

        pause = match flush(shared) {
            Ok(_) if closing => return,
            Ok(Backlog::Nothing) => shared.settings.flush_interval,
            Ok(Backlog::DroppedRows) => REMOVAL_INTERVAL,
            Err(_) => return,
        };
    }
}

/// Flushes the active overlay.
pub(crate) fn flush(shared: &Shared) -> Result<Backlog, Error> {
    let _writing = shared.writing.lock();
    shared.alarm.check()?;
    shared
        .alarm
        .watch(|| freeze_and_write(shared))
        .inspect_err(|_| shared.room_made.notify_waiters())
}

fn freeze_and_write(shared: &Shared) -> Result<Backlog, Error> {
    let base = shared.base();
    let has_dropped_rows = base.has_dropped_rows()?;

    let mut state = shared.state.lock();
    if state.active_bytes == 0 && state.bookmark == base.checkpoint.bookmark && !has_dropped_rows {
        return Ok(Backlog::Nothing);
    }
    let (active, frozen) = (Arc::<Overlay>::default(), state.layers.active.clone());
    state.layers = Layers {
        active: active.clone(),
        frozen: Some(frozen.clone()),
        base: base.clone(),
        alarm: shared.alarm.clone(),
    }
    .into();
    let overlay_bytes = std::mem::take(&mut state.active_bytes) as u64;
    let (stamp, bookmark, limits) = (state.stamp, state.bookmark.clone(), state.limits);
    drop(state);
    shared.room_made.notify_waiters();

    let flushed = base.advance(stamp, bookmark, |editor| {
        frozen.with_newest(|versions| editor.write(versions))?;
        editor.remove_dropped_rows(REMOVAL_STEP_BYTES)
    })?;
    let backlog = if flushed.has_dropped_rows()? { Backlog::DroppedRows } else { Backlog::Nothing };
    shared.state.lock().layers =
        Layers { active, frozen: None, base: flushed.into(), alarm: shared.alarm.clone() }.into();

    // Each key rewrites at most about one page, and no flush rewrites more pages than there are.
    let rewritten = ((frozen.key_count() * PAGE_BYTES) as u64).min(2 * base.checkpoint.size_bytes);
    let rewritten = match shared.medium {
        Medium::Disk(_) => rewritten / DISK_DISCOUNT,
        Medium::Memory => rewritten,
    };
    let lease_bytes = shared.settings.lease_bytes.min(limits.spare_disk_bytes / DISK_DISCOUNT);
    shared.leases.churned(overlay_bytes + rewritten, lease_bytes);
    Ok(backlog)
}
