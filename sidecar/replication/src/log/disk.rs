//! The persisted log's own thread. Whatever gathers during one sync shares the next.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{io, iter};

use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

use super::journal::Journal;
use super::mark::Mark;
use super::record::Record;
use super::{State, guard};
use crate::raft::Entry;

/// Past this, Raft waits for the disk.
const MAX_QUEUED_TASKS: usize = 16;

type OnSync = Box<dyn FnOnce(io::Result<()>) + Send>;

enum Task {
    Write(Vec<Record>, OnSync),
    Read(Range<u64>, oneshot::Sender<io::Result<Vec<Entry>>>),
}

pub(super) struct Disk {
    folder: PathBuf,
    mark: Arc<Mark>,
    tasks: mpsc::Sender<Task>,
    /// After `tasks`, whose closing ends the thread.
    _thread: JoinOnDrop,
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

fn stopped(_: impl Sized) -> io::Error {
    io::Error::other("the log has failed before")
}

impl Disk {
    pub fn create(folder: &Path) -> io::Result<()> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir(folder)?;
        Mark::create(folder)?;
        folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    pub fn open(folder: &Path) -> io::Result<(Self, State)> {
        let (journal, state) = Journal::open(folder)?;
        let (mark, (tasks, queue)) = (journal.mark.clone(), mpsc::channel(MAX_QUEUED_TASKS));
        let thread = thread::Builder::new().name("log".into()).spawn(|| serve(journal, queue))?;
        let folder = folder.to_owned();
        Ok((Self { folder, mark, tasks, _thread: JoinOnDrop(Some(thread)) }, state))
    }

    pub async fn read(&self, indexes: Range<u64>) -> io::Result<Vec<Entry>> {
        let (reply, entries) = oneshot::channel();
        self.tasks.send(Task::Read(indexes, reply)).await.map_err(stopped)?;
        entries.await.map_err(stopped)?
    }

    /// Waits only for its turn. `on_sync` runs on the log's thread.
    pub async fn write(
        &self,
        records: Vec<Record>,
        on_sync: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        self.tasks.send(Task::Write(records, Box::new(on_sync))).await.map_err(stopped)
    }

    pub async fn write_durably(&self, record: Record) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.write(vec![record], |result| drop(done.send(result))).await?;
        synced.await.map_err(stopped)?
    }

    pub async fn sync_mark(&self) -> io::Result<()> {
        if !self.mark.is_unsynced() {
            return Ok(());
        }
        let mark = self.mark.clone();
        spawn_blocking(move || mark.sync()).await?
    }

    /// Blocks.
    pub fn scrub(&self, offset: u64) -> io::Result<u64> {
        guard::scrub(&self.folder, offset, self.mark.get())
    }
}

/// Ends at the first write that fails: nothing is known of the file after that.
fn serve(mut journal: Journal, mut queue: mpsc::Receiver<Task>) {
    let mut waiting = Vec::new();
    while let Some(first) = queue.blocking_recv() {
        let (mut staged, mut read) = (Ok(()), None);
        for task in iter::once(first).chain(iter::from_fn(|| queue.try_recv().ok())) {
            match task {
                Task::Write(records, on_sync) => {
                    waiting.push(on_sync);
                    staged = records.iter().try_for_each(|record| journal.stage(record));
                }
                Task::Read(indexes, reply) => read = Some((indexes, reply)),
            }
            if staged.is_err() || read.is_some() || journal.is_due_to_commit() {
                break;
            }
        }
        let outcome = staged.and_then(|()| journal.commit());
        let copy = |error: &io::Error| io::Error::new(error.kind(), error.to_string());
        waiting.drain(..).for_each(|on_sync| on_sync(outcome.as_ref().copied().map_err(copy)));
        if outcome.is_err() {
            return;
        }
        if let Some((indexes, reply)) = read {
            let _ = reply.send(journal.read(indexes));
        }
    }
}
