//! Keeps the work of clients from starving Raft, with which it shares the runtime.
//!
//! The runtime takes its tasks in turn, so behind ten thousand busy connections a heartbeat would
//! wait for seconds. Paced tasks therefore share a slice of time. Once that is spent, each of them
//! that wakes stands in line, which soon leaves the runtime with nothing but its other tasks. A new
//! slice then begins, and the line moves.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;

/// For each worker of the runtime.
const SLICE: Duration = Duration::from_millis(10);
/// How many leave the line together.
const GROUP: usize = 64;

#[derive(Clone)]
pub struct Pacer(Arc<Shared>);

struct Shared {
    slice: Arc<Slice>,
    /// Holds each task at most once.
    arrivals: mpsc::UnboundedSender<Arrival>,
}

struct Slice {
    length_nanos: u64,
    spent_nanos: AtomicU64,
}

struct Arrival {
    call: oneshot::Sender<()>,
    /// Its turn had come, but those before it used up the slice.
    was_called: bool,
}

impl Slice {
    fn is_spent(&self) -> bool {
        self.spent_nanos.load(Ordering::Relaxed) >= self.length_nanos
    }
}

impl Pacer {
    pub fn start() -> Self {
        let length_nanos = nanos(SLICE) * Handle::current().metrics().num_workers() as u64;
        let slice = Arc::new(Slice { length_nanos, spent_nanos: 0.into() });
        let (arrivals, arrived) = mpsc::unbounded_channel();
        tokio::spawn(keep_line(slice.clone(), arrived));
        Self(Shared { slice, arrivals }.into())
    }

    /// Takes a pinned future, since any other would be stored twice.
    pub async fn run<F: Future + ?Sized>(&self, mut work: Pin<&mut F>) -> F::Output {
        let mut call = None;
        poll_fn(|context| {
            ready!(self.poll_turn(&mut call, context));
            let began = Instant::now();
            let polled = work.as_mut().poll(context);
            self.0.slice.spent_nanos.fetch_add(nanos(began.elapsed()), Ordering::Relaxed);
            polled
        })
        .await
    }

    fn poll_turn(
        &self,
        awaited: &mut Option<oneshot::Receiver<()>>,
        context: &mut Context<'_>,
    ) -> Poll<()> {
        loop {
            // Nobody keeps the line once the runtime is stopping.
            if let Some(call) = awaited
                && ready!(Pin::new(call).poll(context)).is_err()
            {
                *awaited = None;
                return Poll::Ready(());
            }
            let was_called = awaited.take().is_some();
            if !self.0.slice.is_spent() {
                return Poll::Ready(());
            }
            let (call, called) = oneshot::channel();
            let _ = self.0.arrivals.send(Arrival { call, was_called });
            *awaited = Some(called);
        }
    }
}

fn nanos(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

async fn keep_line(slice: Arc<Slice>, mut arrived: mpsc::UnboundedReceiver<Arrival>) {
    let (mut called_before, mut line) = (VecDeque::new(), VecDeque::new());
    loop {
        let mut next = arrived.try_recv().ok();
        if next.is_none() && called_before.is_empty() && line.is_empty() {
            let Some(first) = arrived.recv().await else { return };
            next = Some(first);
        }
        // Until the runtime has looked for I/O and timers, and gone round without one more arriving.
        while next.is_some() {
            while let Some(Arrival { call, was_called }) = next {
                if was_called { &mut called_before } else { &mut line }.push_back(call);
                next = arrived.try_recv().ok();
            }
            yield_now().await;
            next = arrived.try_recv().ok();
        }
        if slice.is_spent() {
            slice.spent_nanos.store(0, Ordering::Relaxed);
        }
        let in_order =
            std::iter::from_fn(|| called_before.pop_front().or_else(|| line.pop_front()));
        in_order.take(GROUP).for_each(|call| _ = call.send(()));
        yield_now().await;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use super::*;

    /// Counts steps instead of time. Each step of the work takes at least a tenth of a slice.
    #[tokio::test]
    async fn another_task_waits_for_a_slice_and_not_for_all_the_paced_ones() {
        const TASKS: u64 = 500;
        let (pacer, steps) = (Pacer::start(), Arc::new(AtomicU64::new(0)));
        for _ in 0..TASKS {
            let (pacer, steps) = (pacer.clone(), steps.clone());
            let work = async move {
                std::thread::sleep(SLICE / 10);
                steps.fetch_add(1, Ordering::Relaxed);
            };
            tokio::spawn(async move { pacer.run(pin!(work)).await });
        }
        let longest_wait = tokio::spawn(async move {
            let (mut seen, mut longest_wait) = (0, 0);
            while seen < TASKS {
                let now = steps.load(Ordering::Relaxed);
                (seen, longest_wait) = (now, longest_wait.max(now - seen));
                yield_now().await;
            }
            longest_wait
        });
        assert!(longest_wait.await.unwrap() <= 30);
    }
}
