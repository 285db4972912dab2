use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trestle_replication::Ticket;
use trestle_store::Stamp;
use trestle_transactions::{Error, Patience, Transaction};

use crate::{Effect, Router};

/// A write, or a read under locks, that is parsed and validated but not yet decided.
pub trait Command: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Tells this command from all others between replicas, also across releases.
    const KIND: u8;
    /// What the reply needs besides the request and the stamp. It goes into the log: keep it small.
    type Output: Serialize + DeserializeOwned + Send;
    /// Why the command, given the state that it found, writes nothing.
    type Rejection: Serialize + DeserializeOwned + Send;

    /// Runs on the primary. It runs again after a failover, so it must have no other effect.
    fn decide(
        &self,
        transaction: &mut Transaction,
    ) -> impl Future<Output = Result<Self::Output, Failure<Self::Rejection>>> + Send;

    /// Whether it only writes. In an open transaction, its success then needs no round of
    /// confirmation: the commit is that.
    fn only_writes(&self) -> bool {
        false
    }

    /// Whether it waits for the write of another request.
    fn waits(&self) -> bool {
        false
    }

    /// The memory that an output takes, where that can be much.
    fn size_bytes(_: &Self::Output) -> usize {
        0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed<T> {
    pub output: T,
    /// [`Stamp::PENDING`] if nothing was written, and inside an open transaction.
    pub stamp: Stamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure<R> {
    /// The command's own answer, from a state that is confirmed to be current.
    Rejected(R),
    Engine(Error),
}

impl<R> From<Error> for Failure<R> {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl<R> From<trestle_store::Error> for Failure<R> {
    fn from(error: trestle_store::Error) -> Self {
        Self::Engine(error.into())
    }
}

/// One try at a command, good in one term only.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub term: u64,
    pub ticket: Ticket,
    pub patience: Patience,
    pub idempotency_key: Option<&'a [u8]>,
    /// It comes from a deposed primary, which may still learn what an earlier try did.
    pub is_fenced_off: bool,
}

/// How an attempt ended, with the command's own types encoded.
pub(crate) type Verdict = Result<(Stamp, Bytes), Failure<Bytes>>;

/// Decides and commits `command` on this replica, if it is the primary of the attempt's term.
pub(crate) async fn execute<C: Command>(
    router: &Router,
    command: &C,
    attempt: Attempt<'_>,
) -> Verdict {
    let mut transaction = router.engine.begin(attempt.term, attempt.patience).await?;
    if let Some(key) = attempt.idempotency_key
        && let Some(receipt) = transaction.recall(key).await?
    {
        return Ok((receipt.stamp(), answer_in(receipt.value(), command)?));
    }
    if attempt.is_fenced_off {
        return Err(Error::StaleEpoch.into());
    }
    let start = transaction.savepoint();
    loop {
        match command.decide(&mut transaction).await {
            Ok(output) => {
                let _room =
                    router.admission().room_for_answer(C::size_bytes(&output), Effect::None)?;
                let answer = encode(&output)?;
                drop(output);
                if let Some(key) = attempt.idempotency_key {
                    transaction.remember(key, receipt_for(command, &answer)?);
                }
                return Ok((transaction.commit(attempt.ticket, answer.clone()).await?, answer));
            }
            Err(Failure::Rejected(rejection)) => {
                transaction.end_unwritten().await?;
                return Err(Failure::Rejected(encode(&rejection)?));
            }
            // Nobody has seen any of it, so it can make way and start over.
            Err(Failure::Engine(Error::Deadlock(_) | Error::SnapshotExpired)) => {
                transaction.start_over(start);
                tokio::task::yield_now().await;
            }
            Err(Failure::Engine(error)) => return Err(error.into()),
        }
    }
}

/// What is kept under an idempotency key: the answer, behind a checksum of the question.
pub(crate) fn receipt_for<C: Command>(command: &C, answer: &[u8]) -> Result<Bytes, Error> {
    Ok([&fingerprint(command)?[..], answer].concat().into())
}

pub(crate) fn answer_in<C: Command>(receipt: &Bytes, command: &C) -> Result<Bytes, Error> {
    let answer = receipt.strip_prefix(&fingerprint(command)?).ok_or(Error::IdempotencyKeyReused)?;
    Ok(receipt.slice_ref(answer))
}

fn fingerprint<C: Command>(command: &C) -> Result<[u8; 4], Error> {
    Ok(crc32fast::hash(&encode(&(C::KIND, command))?).to_be_bytes())
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes, Error> {
    postcard::to_stdvec(value).map(Bytes::from).map_err(|error| Error::Internal(error.to_string()))
}

/// What cannot be read may still have been done.
pub(crate) fn decode<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(encoded).map_err(|_| Error::OutcomeUnknown)
}
