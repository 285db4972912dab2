//! Many calls at once over one connection. Those that are ready together leave in one write.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use futures_util::stream::poll_fn;
use futures_util::{StreamExt, TryStreamExt, future};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use trestle_api::Ordinal;

use super::wire::{Answer, Call, Channel, Vitals};
use super::{Request, Response};

pub(super) const MAX_QUEUED_MESSAGES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("the peer cannot be reached")]
    NotSent,
    #[error("the peer did not answer, but may have acted")]
    Unanswered,
}

type Queued = (Call, Option<oneshot::Sender<Response>>);

#[derive(Clone)]
pub(super) struct Link {
    queue: mpsc::Sender<Queued>,
    serials: Arc<AtomicU64>,
}

/// Frees the peer of a forward whose caller has hung up, and which may be waiting for a lock.
struct CancelOnDrop<'l>(&'l Link, Option<u64>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(serial) = self.1 {
            let _ = self.0.queue.try_send((Call { serial, request: Request::Cancel }, None));
        }
    }
}

impl Link {
    /// The connection closes when it breaks, or when the last clone of the link is dropped.
    pub fn spawn(
        channel: Channel<Call, Answer>,
        peer: Ordinal,
        heard: impl Fn(Vitals) + Send + Sync + 'static,
    ) -> Self {
        let (sender, queue) = mpsc::channel(MAX_QUEUED_MESSAGES);
        tokio::spawn(async move {
            if let Err(error) = carry(channel, queue, heard).await {
                tracing::debug!("the link to replica {peer} broke: {error}");
            }
        });
        Self { queue: sender, serials: Arc::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.queue.is_closed()
    }

    pub async fn call(&self, request: Request) -> Result<Response, CallError> {
        let (sender, response) = oneshot::channel();
        let serial = self.serials.fetch_add(1, Ordering::Relaxed);
        let mut cancel =
            CancelOnDrop(self, matches!(request, Request::Forward(_)).then_some(serial));
        let queued = (Call { serial, request }, Some(sender));
        self.queue.send(queued).await.map_err(|_| CallError::NotSent)?;
        let response = response.await;
        cancel.1 = None;
        response.map_err(|_| CallError::Unanswered)
    }
}

async fn carry(
    channel: Channel<Call, Answer>,
    mut queue: mpsc::Receiver<Queued>,
    heard: impl Fn(Vitals),
) -> io::Result<()> {
    let callers = Mutex::new(HashMap::default());
    let (outgoing, incoming) = channel.split();

    let queued = poll_fn(|context| queue.poll_recv(context));
    let calls = queued.map(|(call, caller)| {
        match caller {
            Some(caller) => callers.lock().insert(call.serial, caller),
            None => callers.lock().remove(&call.serial),
        };
        Ok(call)
    });
    let answers = incoming.try_for_each(|answer| {
        heard(answer.vitals);
        if let Some(caller) = callers.lock().remove(&answer.serial) {
            let _ = caller.send(answer.response);
        }
        future::ok(())
    });
    future::select(pin!(calls.forward(outgoing)), pin!(answers)).await.factor_first().0
}
