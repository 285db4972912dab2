//! What one replica asks another to run. It goes one hop, and is refused in any other term.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use trestle_api::Ordinal;
use trestle_api::transactions::{TransactionId, TransactionOptions};
use trestle_replication::{CallError, ForwardHandler, Leader, Node, Ticket};
use trestle_transactions::{Error, Patience};

use crate::command::{Attempt, Verdict, decode, encode, execute};
use crate::size::Resize;
use crate::time::AdvanceTime;
use crate::{Command, Effect, Failure, Priority, Router};

/// Starts every message. Add variants at the end only.
#[derive(Serialize, Deserialize)]
enum Header<'a> {
    /// The command itself follows. The reply is a [`Verdict`].
    Command {
        kind: u8,
        term: u64,
        ticket: Ticket,
        time_left: Duration,
        lock_timeout: Duration,
        idempotency_key: Option<&'a [u8]>,
        is_fenced_off: bool,
    },
    Open {
        term: u64,
        options: TransactionOptions,
        time_left: Duration,
    },
    /// A client's whole request follows, and the reply is the whole response.
    Relay,
}

fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

pub(crate) async fn command<C: Command>(
    node: &Node,
    leader: Leader,
    command: &C,
    Attempt { term, ticket, patience, idempotency_key, is_fenced_off }: Attempt<'_>,
) -> Verdict {
    let (time_left, lock_timeout) =
        (time_left(patience.deadline), time_left(patience.lock_deadline));
    let header = Header::Command {
        kind: C::KIND,
        term,
        ticket,
        time_left,
        lock_timeout,
        idempotency_key,
        is_fenced_off,
    };
    decode(&send(node, leader.ordinal, encode(&(header, command))?).await?)?
}

pub(crate) async fn open(
    node: &Node,
    leader: Leader,
    options: TransactionOptions,
    deadline: Instant,
) -> Result<TransactionId, Error> {
    let header = Header::Open { term: leader.term, options, time_left: time_left(deadline) };
    decode(&send(node, leader.ordinal, encode(&header)?).await?)?
}

pub(crate) async fn relay(node: &Node, to: Ordinal, request: &[u8]) -> Result<Bytes, Error> {
    send(node, to, [&encode(&Header::Relay)?, request].concat().into()).await
}

async fn send(node: &Node, to: Ordinal, message: Bytes) -> Result<Bytes, Error> {
    node.forward(to, message).await.map_err(|error| match error {
        CallError::NotSent => Error::Unavailable,
        CallError::Unanswered => Error::OutcomeUnknown,
    })
}

type Runner = for<'a> fn(&'a Router, &'a [u8], Attempt<'a>) -> BoxFuture<'a, Verdict>;

/// The commands that this replica can decide for others.
pub struct Commands(BTreeMap<u8, Runner>);

impl Default for Commands {
    fn default() -> Self {
        Self(BTreeMap::new()).with::<AdvanceTime>().with::<Resize>()
    }
}

impl Commands {
    pub fn with<C: Command>(mut self) -> Self {
        let taken = self.0.insert(C::KIND, |router, encoded, attempt| {
            async move {
                let admission = router.admission();
                let mut place = admission.admit(Priority::Ordinary)?;
                place.carry(encoded.len()).await?;
                let command: C = postcard::from_bytes(encoded).map_err(|_| unreadable())?;
                let _waiter = command.waits().then(|| admission.admit_waiter()).transpose()?;
                execute(router, &command, attempt).await
            }
            .boxed()
        });
        assert!(taken.is_none(), "two commands are of kind {}", C::KIND);
        self
    }

    pub(crate) fn into_handler(self, router: Router, relayed: ForwardHandler) -> ForwardHandler {
        let recipient = Arc::new(Recipient { commands: self, router, relayed });
        Arc::new(move |message| {
            let recipient = recipient.clone();
            async move { recipient.router.pacer().run(pin!(recipient.reply(&message))).await }
                .boxed()
        })
    }
}

struct Recipient {
    commands: Commands,
    router: Router,
    relayed: ForwardHandler,
}

impl Recipient {
    /// An empty reply tells the sender that the outcome is unknown.
    async fn reply(&self, message: &Bytes) -> Bytes {
        let refusal = |error| encode(&Verdict::Err(Failure::Engine(error)));
        let reply = self.run(message).await.or_else(refusal);
        reply.and_then(|it| self.router.admission().unsent(it, Effect::Done)).unwrap_or_default()
    }

    async fn run(&self, message: &Bytes) -> Result<Bytes, Error> {
        let after = |time_left| Instant::now().checked_add(time_left).ok_or_else(unreadable);
        let (header, rest) = postcard::take_from_bytes(message).map_err(|_| unreadable())?;
        match header {
            Header::Command {
                kind,
                term,
                ticket,
                time_left,
                lock_timeout,
                idempotency_key,
                is_fenced_off,
            } => {
                let runner = self.commands.0.get(&kind).ok_or_else(unreadable)?;
                let patience =
                    Patience { deadline: after(time_left)?, lock_deadline: after(lock_timeout)? };
                let attempt = Attempt { term, ticket, patience, idempotency_key, is_fenced_off };
                encode(&runner(&self.router, rest, attempt).await)
            }
            Header::Open { term, options, time_left } => {
                encode(&self.router.engine.open(term, options, after(time_left)?).await)
            }
            Header::Relay => Ok((self.relayed)(message.slice_ref(rest)).await),
        }
    }
}

fn unreadable() -> Error {
    Error::Internal("the primary does not know this kind of write".into())
}
