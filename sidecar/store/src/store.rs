use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::alarm::Alarm;
use crate::base::Base;
use crate::lease::Leases;
use crate::view::Layers;
use crate::{
    Error, Lease, Medium, Staged, Staging, Stamp, View, WriteSet, counts, expiry, flusher,
};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// An overlay is flushed at this size. At most two exist: one filling, one being flushed.
    pub overlay_bytes: usize,
    /// A smaller overlay is flushed after this long.
    pub flush_interval: Duration,
    pub cache_bytes: usize,
    /// A [`Lease`] ends when it keeps about this much memory from being freed.
    pub lease_bytes: u64,
}

/// One replica's rows. Dropping it flushes the overlay, and so blocks.
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    flusher: Option<JoinHandle<()>>,
}

/// What the store and its flusher both reach.
pub(crate) struct Shared {
    pub medium: Medium,
    pub settings: Settings,
    pub alarm: Alarm,
    pub leases: Arc<Leases>,
    pub state: Mutex<State>,
    /// Held for a whole flush or install, so that neither replaces the base under the other.
    pub writing: Mutex<()>,
    pub flush_wanted: Condvar,
    pub room_made: Notify,
}

impl Shared {
    pub fn base(&self) -> Arc<Base> {
        self.state.lock().layers.base.clone()
    }
}

/// What the disk allows for now.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub overlay_bytes: usize,
    pub spare_disk_bytes: u64,
}

pub(crate) struct State {
    pub layers: Arc<Layers>,
    pub stamp: Stamp,
    pub bookmark: Bytes,
    pub active_bytes: usize,
    pub limits: Limits,
    pub closing: bool,
}

impl State {
    fn over(base: Base, alarm: Alarm, limits: Limits) -> Self {
        Self {
            stamp: base.checkpoint.stamp,
            bookmark: base.checkpoint.bookmark.clone(),
            layers: Layers::over(base.into(), alarm),
            limits,
            active_bytes: 0,
            closing: false,
        }
    }

    pub fn is_due_to_flush(&self) -> bool {
        self.active_bytes >= self.limits.overlay_bytes
    }

    fn view(&self) -> View {
        View { layers: self.layers.clone(), stamp: self.stamp, pending: None }
    }
}

impl Store {
    /// Opens or creates a store. Unless it was [closed](Self::close), that verifies every page. Blocks.
    pub fn open(medium: Medium, settings: Settings) -> Result<Self, Error> {
        medium.discard_staging_file()?;
        let (alarm, path) = (Alarm::default(), medium.state_file());
        let base = alarm.watch(|| Base::open(path.as_deref(), settings.cache_bytes))?;
        medium.sync_folder()?;
        let limits = Limits { overlay_bytes: settings.overlay_bytes, spare_disk_bytes: u64::MAX };
        let shared = Arc::new(Shared {
            medium,
            settings,
            leases: Arc::default(),
            state: State::over(base, alarm.clone(), limits).into(),
            alarm,
            writing: Mutex::new(()),
            flush_wanted: Condvar::new(),
            room_made: Notify::new(),
        });
        let flusher = thread::Builder::new().name("flusher".into()).spawn({
            let shared = shared.clone();
            move || flusher::run(&shared)
        })?;
        Ok(Self { shared, flusher: Some(flusher) })
    }

    pub fn view(&self) -> View {
        self.shared.state.lock().view()
    }

    /// The view that another replica has at `stamp`, if this one has applied that commit and has not
    /// flushed a later one.
    pub fn view_at(&self, stamp: Stamp) -> Option<View> {
        let view = self.view();
        (view.layers.base.checkpoint.stamp..=view.stamp)
            .contains(&stamp)
            .then_some(View { stamp, ..view })
    }

    /// A view that may be kept.
    pub fn lease(&self) -> Lease {
        self.shared.leases.lend(self.view())
    }

    pub fn lease_count(&self) -> usize {
        self.shared.leases.len()
    }

    /// A view, and the bookmark of the last [`Self::apply`] that it shows.
    pub fn bookmarked_view(&self) -> (View, Bytes) {
        let state = self.shared.state.lock();
        (state.view(), state.bookmark.clone())
    }

    /// The bookmark that the store would open with after a crash.
    pub fn flushed_bookmark(&self) -> Bytes {
        self.shared.state.lock().layers.base.checkpoint.bookmark.clone()
    }

    /// The flushed keys and rows, added up.
    pub fn size_bytes(&self) -> u64 {
        self.shared.state.lock().layers.base.checkpoint.size_bytes
    }

    /// Waits until a read or a write has failed. The store must not be used after that.
    pub async fn failed(&self) -> Error {
        self.shared.alarm.raised().await
    }

    pub fn failure(&self) -> Option<Error> {
        self.shared.alarm.check().err()
    }

    /// Waits until the overlay is below its bound. Call it before each [`Self::apply`].
    pub async fn room(&self) -> Result<(), Error> {
        loop {
            let room_made = self.shared.room_made.notified();
            self.shared.alarm.check()?;
            if !self.shared.state.lock().is_due_to_flush() {
                return Ok(());
            }
            room_made.await;
        }
    }

    /// Shows `commits`, whose stamps must rise, to all later views at once. `bookmark` is how the
    /// caller finds its place again: the store opens with one, and exactly the commits up to it.
    /// There must be one caller at a time.
    pub fn apply<'w>(
        &self,
        commits: impl Iterator<Item = (Stamp, &'w WriteSet)> + Clone,
        bookmark: Bytes,
    ) -> Result<(), Error> {
        let changes = commits.clone().flat_map(|(_, writes)| writes.changes());
        let counts = counts::derive(&self.view(), changes)?;
        let mut state = self.shared.state.lock();
        for (stamp, writes) in commits {
            assert!(stamp > state.stamp, "stamps must rise in log order");
            state.active_bytes += state.layers.active.insert(stamp, writes.changes());
            let deadlines = expiry::index(stamp, writes.changes());
            if !deadlines.is_empty() {
                state.active_bytes += state.layers.active.insert(stamp, &deadlines);
            }
            state.stamp = stamp;
        }
        state.active_bytes += state.layers.active.insert(state.stamp, &counts);
        state.bookmark = bookmark;
        if state.is_due_to_flush() {
            self.shared.flush_wanted.notify_one();
        }
        Ok(())
    }

    /// Flushes everything applied so far. Blocks.
    pub fn flush(&self) -> Result<(), Error> {
        flusher::flush(&self.shared).map(drop)
    }

    /// Starts an empty store beside this one, in place of any that was started before. Blocks.
    pub fn stage(&self) -> Result<Staging, Error> {
        self.discard_staged()?;
        let path = self.shared.medium.staging_file();
        let base = Base::open(path.as_deref(), self.shared.settings.cache_bytes)?;
        Ok(Staging { base, medium: self.shared.medium.clone() })
    }

    /// Gives the disk back a store that was staged and not installed. Blocks.
    pub fn discard_staged(&self) -> Result<(), Error> {
        Ok(self.shared.medium.discard_staging_file()?)
    }

    /// Durably replaces everything with the store last staged. Older views keep working. Blocks.
    pub fn install(&self, staged: Staged) -> Result<(), Error> {
        let _writing = self.shared.writing.lock();
        self.shared.medium.promote_staging_file()?;
        let mut state = self.shared.state.lock();
        let installed = State::over(staged.0, self.shared.alarm.clone(), state.limits);
        let replaced = std::mem::replace(&mut *state, installed);
        drop(state);
        self.shared.room_made.notify_waiters();
        // Closing the old database takes time, so it happens outside the lock.
        drop(replaced);
        // Each lease would keep the whole of it.
        self.shared.leases.recall_all();
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shared.state.lock().closing = true;
        self.shared.flush_wanted.notify_one();
        if let Some(flusher) = self.flusher.take() {
            // A flush that fails loses nothing: the caller's log still holds those commits.
            let _ = flusher.join();
        }
    }
}
