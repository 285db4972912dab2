//! Bounds the memory of the requests under way on one replica, whether they came from a client or
//! from another replica. Small requests, large bodies and large answers each have their own room,
//! so that no flood of one kind keeps out the others.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use trestle_api::limits::{ROOM_WAIT, SMALL_BYTES};
use trestle_transactions::Error;

/// What any request takes: its future, its locks, its commit and a small answer.
const PLACE_BYTES: usize = 16 << 10;
/// A body is there as it came, as it was parsed, and as it is sent on.
const BODY_COPIES: usize = 3;

pub struct Admission {
    room_bytes: usize,
    places: Meter,
    waiting: Meter,
    /// In KiB, and in order of arrival, or the largest would never get in.
    large_bodies: Semaphore,
    large_bodies_kib: u32,
    answers: Arc<Meter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Ordinary,
    /// It frees what others wait for, or tells how the replica is, so some places are kept for it.
    High,
}

/// Whether a request can still be turned away once its answer is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Done,
}

/// One request's part of the room. Dropping it frees that.
pub struct Place<'a> {
    admission: &'a Admission,
    portion: Portion<&'a Meter>,
    limit_bytes: usize,
    large_body: Option<SemaphorePermit<'a>>,
}

impl Admission {
    pub(crate) fn new(room_bytes: usize) -> Self {
        let large_bodies_kib = kib(room_bytes / 2);
        Self {
            room_bytes,
            places: Meter::default(),
            waiting: Meter::default(),
            large_bodies: Semaphore::new(large_bodies_kib as usize),
            large_bodies_kib,
            answers: Arc::default(),
        }
    }

    pub fn admit(&self, priority: Priority) -> Result<Place<'_>, Error> {
        let kept_bytes = if priority == Priority::High { 0 } else { self.room_bytes / 8 };
        let limit_bytes = self.room_bytes - kept_bytes;
        let portion = Portion::take(&self.places, PLACE_BYTES, limit_bytes)?;
        Ok(Place { admission: self, portion, limit_bytes, large_body: None })
    }

    /// Consumers that wait for items get half of the places, so that producers still find one.
    pub(crate) fn admit_waiter(&self) -> Result<impl Sized + use<'_>, Error> {
        Portion::take(&self.waiting, PLACE_BYTES, self.room_bytes / 2)
    }

    /// Whether a large answer would now be refused, if it can be.
    pub fn is_full_of_answers(&self) -> bool {
        self.answers.0.load(Ordering::Relaxed) >= self.room_bytes
    }

    /// Room for an answer, until the result is dropped. The answer to what is done has as much
    /// room again, and past that is lost.
    pub fn room_for_answer(
        &self,
        bytes: usize,
        effect: Effect,
    ) -> Result<Option<impl Send + Sync + use<>>, Error> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        let (limit_bytes, refusal) = match effect {
            Effect::None => (self.room_bytes, Error::Overloaded),
            Effect::Done => (2 * self.room_bytes, Error::OutcomeUnknown),
        };
        Portion::take(self.answers.clone(), bytes, limit_bytes).map(Some).map_err(|_| refusal)
    }

    /// The same bytes, which take room until they have been sent.
    pub(crate) fn unsent(&self, answer: Bytes, effect: Effect) -> Result<Bytes, Error> {
        Ok(match self.room_for_answer(answer.len(), effect)? {
            Some(room) => holding(answer, room),
            None => answer,
        })
    }
}

impl Place<'_> {
    /// Takes room for a body of this size in all. A large one may wait a moment for it.
    pub async fn carry(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes <= SMALL_BYTES {
            return self.portion.grow_to(PLACE_BYTES + BODY_COPIES * bytes, self.limit_bytes);
        }
        let Admission { large_bodies, large_bodies_kib, .. } = self.admission;
        let wanted = kib(bytes).min(*large_bodies_kib);
        // Two that waited while they held a part could wait for each other.
        if let Some(held) = &mut self.large_body {
            let more = wanted.saturating_sub(kib(held.num_permits() << 10));
            held.merge(large_bodies.try_acquire_many(more).map_err(|_| Error::Overloaded)?);
        } else {
            let granted = Box::pin(timeout(ROOM_WAIT, large_bodies.acquire_many(wanted))).await;
            self.large_body = Some(granted.ok().and_then(Result::ok).ok_or(Error::Overloaded)?);
        }
        Ok(())
    }
}

fn kib(bytes: usize) -> u32 {
    u32::try_from(bytes >> 10).unwrap_or(u32::MAX)
}

/// The same bytes, which keep `guard` alive until the last of them is dropped.
pub fn holding(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Holding<G>(Bytes, G);

    impl<G> AsRef<[u8]> for Holding<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Holding(bytes, guard))
}

#[derive(Default)]
struct Meter(AtomicUsize);

struct Portion<M: Deref<Target = Meter>> {
    meter: M,
    bytes: usize,
}

impl<M: Deref<Target = Meter>> Portion<M> {
    fn take(meter: M, bytes: usize, limit_bytes: usize) -> Result<Self, Error> {
        let mut portion = Self { meter, bytes: 0 };
        portion.grow_to(bytes, limit_bytes).map(|()| portion)
    }

    /// The last one in may pass the limit, so nothing is too large for an empty room.
    fn grow_to(&mut self, bytes: usize, limit_bytes: usize) -> Result<(), Error> {
        let more = bytes.saturating_sub(self.bytes);
        self.bytes += more;
        let others = self.meter.0.fetch_add(more, Ordering::Relaxed) + more - self.bytes;
        if others < limit_bytes { Ok(()) } else { Err(Error::Overloaded) }
    }
}

impl<M: Deref<Target = Meter>> Drop for Portion<M> {
    fn drop(&mut self) {
        self.meter.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn an_eighth_of_the_places_is_kept_for_high_priority_and_half_from_waiters() {
        let admission = Admission::new(64 * PLACE_BYTES);
        let fill = |priority| from_fn(|| admission.admit(priority).ok()).collect::<Vec<_>>();
        let (ordinary, high) = (fill(Priority::Ordinary), fill(Priority::High));
        assert_eq!((ordinary.len(), high.len()), (56, 8));
        drop((ordinary, high));
        assert_eq!(fill(Priority::High).len(), 64);
        assert_eq!(from_fn(|| admission.admit_waiter().ok()).collect::<Vec<_>>().len(), 32);
    }

    #[tokio::test]
    async fn a_body_larger_than_the_room_gets_in_alone_and_keeps_out_no_small_one() {
        let admission = Admission::new(4 * MIB);
        let [mut huge, mut large, mut small] =
            [(); 3].map(|()| admission.admit(Priority::Ordinary).unwrap());
        assert_eq!(huge.carry(16 * MIB).await, Ok(()));
        assert_eq!(large.carry(SMALL_BYTES + 1).await, Err(Error::Overloaded));
        assert_eq!(small.carry(SMALL_BYTES).await, Ok(()));
        let (waited, ()) = tokio::join!(large.carry(MIB), async { drop(huge) });
        assert_eq!((waited, large.carry(2 * MIB).await), (Ok(()), Ok(())));
    }

    #[test]
    fn an_answer_takes_room_until_it_is_dropped_and_what_is_done_is_never_called_undone() {
        let admission = Admission::new(MIB);
        let unsent = |bytes, effect| admission.unsent(vec![0; bytes].into(), effect);
        let read = unsent(MIB, Effect::None).unwrap();
        assert_eq!(unsent(MIB, Effect::None), Err(Error::Overloaded));
        let written = unsent(MIB, Effect::Done).unwrap();
        assert_eq!(unsent(MIB, Effect::Done), Err(Error::OutcomeUnknown));
        assert!(unsent(SMALL_BYTES, Effect::None).is_ok());
        drop((read, written));
        assert!(!admission.is_full_of_answers());
    }
}
