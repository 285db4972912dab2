//! The committed changes of one table or dictionary, or of the list of collections.
//!
//! A follower reads the replica's feed at its own pace, or history if it is behind. One that has no
//! place in either is rebuilt: it is sent the entries a page at a time, each page from the state of
//! its own moment, with the commits in between that touch what it has been sent so far. So a rebuild
//! pins no snapshot, and finishes however large the keyspace is.

mod edits;
mod position;
mod turn;

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, timeout};
use trestle_api::collections::{Entry, KeyChange, Notification, Version};
use trestle_api::limits;
use trestle_routing::refusal::Decision;
use trestle_routing::{Error, Failure, Router, Session, off_runtime};
use trestle_store::{Keys, Keyspace, KeyspaceId, Order, RowKey, Stamp, View, WriteSet};

use self::edits::Backlog;
pub use self::position::{Position, Start};
use self::turn::Turn;
use crate::past::{check, reach};
use crate::time::floor;
use crate::{Subject, entries};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
/// Small, since every reader holds one of its own for as long as it likes.
const PAGE_BYTES: usize = 64 << 10;

pub struct Follower {
    router: Router,
    /// Nothing for the list of collections, as a dictionary from each name to its kind.
    subject: Option<Subject>,
    keyspace: Keyspace,
    at: Stamp,
    phase: Phase,
    turn: Turn,
}

enum Phase {
    Lost,
    /// The reader has the keys up to `sent`, as of `at`.
    Rebuilding {
        sent: Option<Bytes>,
        next: Option<ReadPage>,
    },
    /// Will say `Rebuilt` or `Progress`, and then follow.
    Announcing(Notification),
    /// Reads history, until that has brought it up to the present.
    Replaying(Backlog),
    Following,
    /// Will say so, and end.
    Dropped,
    Ended,
}

/// Waits to be sent until the commits up to its stamp have been.
struct ReadPage {
    stamp: Stamp,
    entries: Vec<Entry>,
    last_key: Option<Bytes>,
}

fn keyspace_of(subject: Option<&Subject>, view: &View) -> Decision<Keyspace> {
    subject.map_or(Ok(Keyspace::COLLECTIONS), |subject| subject.in_view(view))
}

impl Follower {
    pub async fn start(
        session: Session<'_>,
        subject: Option<Subject>,
        start: Start,
    ) -> Decision<Self> {
        let router = session.router.clone();
        if let (Start::At(time), Some(of)) = (start, &subject) {
            let (at, phase) = (floor(time), Phase::Replaying(Backlog::new()));
            let (view, keyspace) = reach(session, of, at).await?;
            check(of, &keyspace, &(at..=view.stamp()), view.stamp())?;
            return Ok(Self { router, subject, keyspace, at, phase, turn: Turn::default() });
        }
        let view = session.view().await?;
        let (keyspace, now) = (keyspace_of(subject.as_ref(), &view)?, view.stamp());
        let history = &keyspace.features.history;
        let (at, phase) = match start {
            Start::Now => (now, Phase::Announcing(Notification::Progress)),
            Start::After(then @ Position { stamp, .. })
                if then == Position::new(&router, keyspace.id, stamp)
                    && (history.horizon(now)..=now).contains(&stamp) =>
            {
                // Where there is history it goes first: the feed may hold values that have been purged.
                let has_history = history.spells(now).any(|spell| spell.end > stamp);
                (
                    stamp,
                    if has_history { Phase::Replaying(Backlog::new()) } else { Phase::Following },
                )
            }
            _ => (now, Phase::Lost),
        };
        Ok(Self { router, subject, keyspace, at, phase, turn: Turn::default() })
    }

    /// Where to resume after the last notification. There is no such place inside a rebuild.
    pub fn position(&self) -> Option<Position> {
        matches!(self.phase, Phase::Following | Phase::Replaying(_))
            .then(|| Position::new(&self.router, self.keyspace.id, self.at))
    }

    /// Nothing once the subject is gone.
    pub async fn next(&mut self) -> Decision<Option<Notification>> {
        while !matches!(self.phase, Phase::Ended) {
            if let Some(notification) = self.step().await? {
                return Ok(Some(notification));
            }
        }
        Ok(None)
    }

    /// Call this once the last notification has found room. It lets another follower read, unless
    /// this one still holds much.
    pub fn give_way(&mut self) {
        let held_bytes = match &self.phase {
            Phase::Rebuilding { next: Some(page), .. } => {
                page.entries.iter().filter_map(|it| Some(it.value.as_ref()?.len())).sum()
            }
            // All commits but the last fit in a page.
            Phase::Replaying(backlog) => (backlog.back().iter())
                .flat_map(|(_, changes)| changes.iter().map(KeyChange::size_bytes))
                .sum(),
            _ => 0,
        };
        if held_bytes <= 2 * PAGE_BYTES {
            self.turn.give_back();
        }
    }

    async fn step(&mut self) -> Decision<Option<Notification>> {
        let (phase, notification) = match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Lost => return self.begin_rebuild(),
            Phase::Rebuilding { sent, next: None } => {
                self.turn.take().await;
                let next = self.read_page(self.router.node().view(), sent.as_deref()).await?;
                (Phase::Rebuilding { sent, next: Some(next) }, None)
            }
            Phase::Rebuilding { next: Some(page), .. } if page.stamp <= self.at => {
                let ReadPage { entries, last_key, .. } = page;
                let phase = match last_key {
                    Some(_) => Phase::Rebuilding { sent: last_key, next: None },
                    None => Phase::Announcing(Notification::Rebuilt),
                };
                (phase, (!entries.is_empty()).then_some(Notification::Entries { entries }))
            }
            phase @ (Phase::Rebuilding { .. } | Phase::Following) => {
                self.phase = phase;
                return self.follow().await;
            }
            Phase::Replaying(mut backlog) => match backlog.pop_front() {
                None => (self.read_history().await?, None),
                Some((stamp, changes)) => {
                    self.at = stamp;
                    let is_present = backlog.is_empty() && changes.is_empty();
                    let phase =
                        if is_present { Phase::Following } else { Phase::Replaying(backlog) };
                    (phase, commit(stamp, changes))
                }
            },
            Phase::Announcing(notification) => (Phase::Following, Some(notification)),
            Phase::Dropped => (Phase::Ended, Some(Notification::Dropped)),
            Phase::Ended => (Phase::Ended, None),
        };
        self.phase = phase;
        Ok(notification)
    }

    async fn read_history(&mut self) -> Decision<Phase> {
        self.turn.take().await;
        let (view, at) = (self.router.node().view(), self.at);
        let is_covered = |it: &Keyspace| {
            let times = at..=view.stamp();
            it.id == self.keyspace.id && it.features.history.check(&times, view.stamp()).is_ok()
        };
        let Some(keyspace) = keyspace_of(self.subject.as_ref(), &view).ok().filter(is_covered)
        else {
            return Ok(Phase::Lost);
        };
        let id = keyspace.id;
        self.keyspace = keyspace;
        off_runtime(move || Ok(Phase::Replaying(edits::in_history(&view, id, at)?))).await
    }

    fn begin_rebuild(&mut self) -> Decision<Option<Notification>> {
        let view = self.router.node().view();
        (self.keyspace, self.at) = match keyspace_of(self.subject.as_ref(), &view) {
            Ok(keyspace) => (keyspace, view.stamp()),
            Err(Failure::Rejected(_)) => return Ok(Some(Notification::Dropped)),
            Err(failure) => return Err(failure),
        };
        self.phase = Phase::Rebuilding { sent: None, next: None };
        Ok(Some(Notification::Rebuild))
    }

    async fn read_page(&self, view: View, after: Option<&[u8]>) -> Decision<ReadPage> {
        let (id, keys) = (self.keyspace.id, after.map_or(Keys::ALL, |key| Keys::ALL.after(key)));
        off_runtime(move || {
            let (entries, last_key) = entries(
                view.scan_in(Order::Ascending, id, keys.bounds())?,
                limits::PAGE_ITEMS,
                PAGE_BYTES,
            )?;
            Ok(ReadPage { stamp: view.stamp(), entries, last_key })
        })
        .await
    }

    async fn follow(&mut self) -> Decision<Option<Notification>> {
        if matches!(self.phase, Phase::Following) {
            self.turn.give_back();
        }
        if let Ok(notification) = timeout(PROGRESS_INTERVAL, self.next_commit()).await {
            return Ok(notification?);
        }
        // A replica that is cut off hears of no commits either. Its readers should go elsewhere.
        self.router.session(Instant::now() + limits::REQUEST_TIME).view().await?;
        Ok(Some(Notification::Progress))
    }

    /// Moves on to the next commit that concerns the reader. Gives nothing if the phase must change first.
    async fn next_commit(&mut self) -> Result<Option<Notification>, Error> {
        loop {
            tokio::task::coop::consume_budget().await;
            let Some(batch) = self.router.node().feed().after(self.at).await else {
                let has_place = matches!(self.phase, Phase::Following);
                self.phase = if has_place { Phase::Replaying(Backlog::new()) } else { Phase::Lost };
                return Ok(None);
            };
            let unseen = batch.commits.partition_point(|commit| commit.stamp <= self.at);
            for next in &batch.commits[unseen..] {
                self.at = next.stamp;
                if let Some(commit) = commit(next.stamp, self.changes_in(&next.writes)?) {
                    return Ok(Some(commit));
                }
                match &self.phase {
                    Phase::Following => {}
                    Phase::Rebuilding { next: Some(page), .. } if page.stamp > self.at => {}
                    _ => return Ok(None),
                }
            }
        }
    }

    fn changes_in(&mut self, writes: &WriteSet) -> Result<Vec<KeyChange>, Error> {
        let is_versioned = self.keyspace.features.history.was_on(self.at);
        let mut changes = Vec::new();
        if is_versioned {
            changes =
                edits::in_write_set(self.keyspace.id, self.at, writes, |key| self.reader_has(key))?;
        }
        for change in writes.changes() {
            let key = change.key();
            if key.keyspace() == self.keyspace.id && !is_versioned && self.reader_has(key.key()) {
                changes.push(edits::without_history(change));
            } else if self.is_catalog_entry(key) {
                match change.content().map(|it| Keyspace::decode(&it.value)).transpose()? {
                    Some(keyspace) if keyspace.id == self.keyspace.id => self.keyspace = keyspace,
                    Some(keyspace) if matches!(self.phase, Phase::Following) => {
                        self.keyspace = keyspace;
                        changes.push(KeyChange::Clear);
                    }
                    // The page that is waiting may be one of rows that are being removed.
                    Some(_) => {
                        self.phase = Phase::Lost;
                        return Ok(Vec::new());
                    }
                    None => {
                        self.phase = Phase::Dropped;
                        break;
                    }
                }
            }
        }
        Ok(changes)
    }

    fn reader_has(&self, key: &[u8]) -> bool {
        match &self.phase {
            Phase::Rebuilding { sent, .. } => sent.as_deref().is_some_and(|sent| key <= sent),
            _ => true,
        }
    }

    fn is_catalog_entry(&self, key: &RowKey) -> bool {
        key.keyspace() == KeyspaceId::CATALOG
            && self.subject.as_ref().is_some_and(|subject| key.key() == subject.catalog_name)
    }
}

fn commit(stamp: Stamp, changes: Vec<KeyChange>) -> Option<Notification> {
    let version = Version(stamp.micros());
    (!changes.is_empty()).then_some(Notification::Commit { version, changes })
}
