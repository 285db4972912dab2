//! Bounds the connections of a port, by the memory and the files that they take.
//!
//! A connection is a *stranger* until a request on it is authenticated, and *known* from then on.
//! Each kind has its own room. While that is short, strangers that dawdle make way, so those that
//! never show a key keep nobody out. While the known take too much, each is closed after its next
//! answer, and the idle ones sooner.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use trestle_api::limits::IDLE_UNDER_PRESSURE;

/// A connection with TLS, and with its buffers as they start.
const SEAT_BYTES: usize = 32 << 10;
/// The steps of a handshake and a first request, and the time for each when the room is short.
const STRANGER_STEPS: usize = 4;
const STRANGER_STEP_TIME: Duration = Duration::from_millis(500);
/// More reads than any handshake and head take.
const MAX_STRANGER_READS: usize = 16;
const VACANCY_PAUSE: Duration = Duration::from_millis(5);
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Seats {
    strangers: Room,
    known: Room,
    /// The known ones.
    by_serial: Mutex<BTreeMap<u64, Weak<Seat>>>,
    serials: AtomicU64,
    /// Counts sweeps, which is time enough for a seat, and cheaper to read.
    clock: AtomicU64,
}

struct Room {
    used_bytes: AtomicUsize,
    limit_bytes: usize,
}

impl Room {
    fn new(limit_bytes: usize) -> Self {
        Self { used_bytes: 0.into(), limit_bytes }
    }

    fn bytes_past(&self, percent: usize) -> usize {
        self.used_bytes.load(Relaxed).saturating_sub(self.limit_bytes / 100 * percent)
    }

    fn is_past(&self, percent: usize) -> bool {
        self.bytes_past(percent) > 0
    }
}

#[derive(Default)]
struct Activity {
    under_way: AtomicUsize,
    /// By the clock of the seats.
    last_change: AtomicU64,
}

pub struct Seat {
    seats: Arc<Seats>,
    serial: u64,
    bytes: Mutex<usize>,
    /// Changes only under that lock.
    is_known: AtomicBool,
    stranger_reads: AtomicUsize,
    /// Whether a stranger may have sent more than has been read.
    is_ahead: AtomicBool,
    /// Requests that were admitted, and streams.
    requests: Activity,
    /// Large answers that its reader has yet to take.
    answers: Activity,
    /// Bytes that were read since the last request began.
    pub unanswered_bytes: AtomicUsize,
    /// Ends the connection after the requests under way.
    pub closing: CancellationToken,
    /// Ends it at once.
    pub cut: CancellationToken,
}

impl Seats {
    /// `are_answers_stuck` says whether slow readers keep others from being answered.
    pub fn new(
        memory_bytes: usize,
        files: usize,
        are_answers_stuck: impl Fn() -> bool + Send + 'static,
    ) -> Arc<Self> {
        // Of the files, the known can have twice their part for a while, and each stranger can
        // become one of them.
        let part_bytes = (memory_bytes / 3).min((files / 5).saturating_mul(SEAT_BYTES));
        let (strangers, known) = (Room::new(part_bytes), Room::new(2 * part_bytes));
        let (by_serial, serials, clock) = Default::default();
        let seats = Arc::new(Self { strangers, known, by_serial, serials, clock });
        let swept = Arc::downgrade(&seats);
        tokio::spawn(async move {
            while let Some(()) = swept.upgrade().map(|seats| seats.sweep(are_answers_stuck())) {
                sleep(SWEEP_INTERVAL).await;
            }
        });
        seats
    }

    /// Waits until one more connection fits. Meanwhile, those after it wait in the kernel.
    pub async fn take(self: &Arc<Self>, closing: CancellationToken) -> Arc<Seat> {
        while self.strangers.is_past(100) || self.known.is_past(200) {
            sleep(VACANCY_PAUSE).await;
        }
        self.strangers.used_bytes.fetch_add(SEAT_BYTES, Relaxed);
        Arc::new(Seat {
            seats: self.clone(),
            serial: self.serials.fetch_add(1, Relaxed),
            bytes: SEAT_BYTES.into(),
            is_known: false.into(),
            stranger_reads: 0.into(),
            is_ahead: false.into(),
            requests: Activity::default(),
            answers: Activity::default(),
            unanswered_bytes: 0.into(),
            closing,
            cut: CancellationToken::new(),
        })
    }

    fn sweep(&self, are_answers_stuck: bool) {
        let now = self.clock.fetch_add(1, Relaxed) + 1;
        let mut excess_bytes = self.known.bytes_past(90);
        if excess_bytes == 0 && !are_answers_stuck {
            return;
        }
        // How much is under way, if that has not changed for long.
        let standing = |activity: &Activity| {
            let sweeps = now.saturating_sub(activity.last_change.load(Relaxed));
            let time = SWEEP_INTERVAL * u32::try_from(sweeps).unwrap_or(u32::MAX);
            (time > IDLE_UNDER_PRESSURE).then(|| activity.under_way.load(Relaxed))
        };
        let mut known: Vec<_> = self.by_serial.lock().values().filter_map(Weak::upgrade).collect();
        known.sort_by_cached_key(|seat| seat.requests.last_change.load(Relaxed));
        for seat in known {
            let is_stuck = matches!(standing(&seat.answers), Some(1..));
            let is_idle = standing(&seat.requests) == Some(0);
            if (is_stuck && are_answers_stuck) || (is_idle && excess_bytes > 0) {
                seat.cut.cancel();
                excess_bytes = excess_bytes.saturating_sub(*seat.bytes.lock());
            }
        }
    }
}

impl Seat {
    pub fn is_known(&self) -> bool {
        self.is_known.load(Relaxed)
    }

    /// Whether the connection should end after this answer.
    pub fn is_wanted_back(&self) -> bool {
        self.seats.known.is_past(100)
    }

    pub fn note_stranger_read(&self) {
        self.stranger_reads.fetch_add(1, Relaxed);
        self.note_unread_bytes(true);
    }

    pub fn note_unread_bytes(&self, may_have_any: bool) {
        self.is_ahead.store(may_have_any, Relaxed);
    }

    /// Ends if this is a stranger that has to make way. Poll the connection first, or one that has
    /// only been kept waiting would be taken for one that dawdles.
    pub async fn dawdled(&self) {
        let steps = || self.stranger_reads.load(Relaxed).min(STRANGER_STEPS);
        while !self.is_known() {
            let before = steps();
            sleep(STRANGER_STEP_TIME).await;
            let waits_for_us = self.is_ahead.swap(false, Relaxed)
                && self.stranger_reads.load(Relaxed) < MAX_STRANGER_READS;
            let has_moved = self.is_known() || waits_for_us || steps() > before;
            if !has_moved && self.seats.strangers.is_past(50) {
                return;
            }
        }
        std::future::pending::<()>().await;
    }

    /// Its caller has shown a key or a certificate.
    pub fn vouch(self: &Arc<Self>) {
        self.touch(&self.requests);
        if self.is_known() {
            return;
        }
        let bytes = self.bytes.lock();
        self.room().used_bytes.fetch_sub(*bytes, Relaxed);
        self.is_known.store(true, Relaxed);
        self.room().used_bytes.fetch_add(*bytes, Relaxed);
        self.seats.by_serial.lock().insert(self.serial, Arc::downgrade(self));
    }

    /// Counts more memory for this connection. A stranger for which there is none is cut.
    pub fn grow(&self, more_bytes: usize) {
        let mut bytes = self.bytes.lock();
        *bytes += more_bytes;
        self.room().used_bytes.fetch_add(more_bytes, Relaxed);
        if !self.is_known() && *bytes > 2 * SEAT_BYTES && self.room().is_past(150) {
            self.cut.cancel();
        }
    }

    fn shrink(&self, less_bytes: usize) {
        let mut bytes = self.bytes.lock();
        *bytes -= less_bytes;
        self.room().used_bytes.fetch_sub(less_bytes, Relaxed);
    }

    fn room(&self) -> &Room {
        if self.is_known() { &self.seats.known } else { &self.seats.strangers }
    }

    fn touch(&self, activity: &Activity) {
        activity.last_change.store(self.seats.clock.load(Relaxed), Relaxed);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.room().used_bytes.fetch_sub(*self.bytes.lock(), Relaxed);
        self.seats.by_serial.lock().remove(&self.serial);
    }
}

/// While this lives, the connection is not idle.
pub struct Busy<S: AsRef<Seat>>(S);

impl<S: AsRef<Seat>> Busy<S> {
    pub fn new(seat: S) -> Self {
        seat.as_ref().requests.under_way.fetch_add(1, Relaxed);
        Self(seat)
    }

    pub fn seat(&self) -> &S {
        &self.0
    }
}

impl<S: AsRef<Seat>> Drop for Busy<S> {
    fn drop(&mut self) {
        let seat = self.0.as_ref();
        seat.touch(&seat.requests);
        seat.requests.under_way.fetch_sub(1, Relaxed);
    }
}

/// Memory that a connection takes for as long as this lives.
pub struct Weight(Arc<Seat>, usize);

impl Weight {
    pub fn new(seat: &Arc<Seat>, bytes: usize) -> Self {
        seat.grow(bytes);
        Self(seat.clone(), bytes)
    }
}

impl Drop for Weight {
    fn drop(&mut self) {
        self.0.shrink(self.1);
    }
}

/// Lives until the connection has sent a large answer.
pub struct Unsent(Arc<Seat>);

impl Unsent {
    pub fn new(seat: Arc<Seat>) -> Self {
        if seat.answers.under_way.fetch_add(1, Relaxed) == 0 {
            seat.touch(&seat.answers);
        }
        Self(seat)
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.0.touch(&self.0.answers);
        self.0.answers.under_way.fetch_sub(1, Relaxed);
    }
}
