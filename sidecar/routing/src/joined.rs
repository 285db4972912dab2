//! Calls that join an open transaction, at its home.

use trestle_api::transactions::{AbortReason, Mode, TransactionId};
use trestle_store::{Keyspace, Row, View};
use trestle_transactions::{Call, Error, LockMode};

use crate::command::{answer_in, decode, encode, receipt_for};
use crate::{Command, Effect, Failure, Session};

impl<'a> Session<'a> {
    /// The keyspace `name`, if there is one, with its row under `key`. A transaction locks the row.
    pub async fn row(
        &self,
        name: &[u8],
        key: &[u8],
        mode: LockMode,
    ) -> Result<Option<(Keyspace, Option<Row>)>, Error> {
        let Some(id) = self.transaction.filter(|_| self.locks_reads()) else {
            let view = self.view().await?;
            let Some(keyspace) = view.keyspace(name)? else { return Ok(None) };
            let row = view.get(keyspace.id, key)?;
            return Ok(Some((keyspace, row)));
        };
        let locked = async {
            let mut call = self.join(id).await?;
            let (aborted, transaction) = (call.aborted(), call.transaction());
            let read = async {
                let found = match transaction.keyspace(name, LockMode::Shared).await? {
                    Some(keyspace) => {
                        let row = transaction.get(&keyspace, key, mode).await?;
                        Some((keyspace, row))
                    }
                    None => None,
                };
                transaction.confirm().await.map(|()| found)
            };
            let outcome = unless(aborted, read).await;
            self.settle(id, call, outcome).await.map(|(found, _)| found)
        };
        Box::pin(locked).await
    }

    pub(crate) async fn view_in(&self, id: TransactionId) -> Result<View, Error> {
        if id.mode() == Mode::Snapshot {
            return self.router.engine.snapshot(id, self.deadline).await;
        }
        let mut call = self.join(id).await?;
        let outcome = unless(call.aborted(), call.transaction().snapshot()).await;
        self.settle(id, call, outcome).await.map(|(view, _)| view)
    }

    pub(crate) async fn run_in<C: Command>(
        &self,
        id: TransactionId,
        command: &C,
    ) -> Result<C::Output, Failure<C::Rejection>> {
        let mut call = self.join(id).await?;
        if let Some(key) = self.idempotency_key
            && let Some(receipt) = call.recall(key)?
        {
            return Ok(decode(&answer_in(&receipt, command)?)?);
        }
        let aborted = call.aborted();
        let decide = async {
            let decision = match command.decide(call.transaction()).await {
                Ok(output) if self.idempotency_key.is_some() => {
                    let receipt = receipt_for(command, &encode(&output)?)?;
                    call.make_room_for(&receipt)?;
                    Ok((output, Some(receipt)))
                }
                Ok(output) => Ok((output, None)),
                Err(Failure::Rejected(rejection)) => Err(rejection),
                Err(Failure::Engine(error)) => return Err(error),
            };
            let size_bytes = decision.as_ref().map_or(0, |(output, _)| C::size_bytes(output));
            let _room = self.router.admission().room_for_answer(size_bytes, Effect::None)?;
            if decision.is_err() {
                call.undo();
            }
            if decision.is_err() || !command.only_writes() {
                call.transaction().confirm().await?;
            }
            Ok(decision)
        };
        let outcome = unless(aborted, decide).await;
        let (decision, mut call) = self.settle(id, call, outcome).await?;
        let (output, receipt) = decision.map_err(Failure::Rejected)?;
        if let Some((key, receipt)) = self.idempotency_key.zip(receipt) {
            call.remember(key, receipt);
        }
        Ok(output)
    }

    async fn join(&self, id: TransactionId) -> Result<Call<'a>, Error> {
        self.check_fence_of(id)?;
        self.router.engine.join(id, self.patience()).await
    }

    /// Keeps what a call did if it went well. Otherwise the transaction is as before, or over.
    async fn settle<T>(
        &self,
        id: TransactionId,
        mut call: Call<'a>,
        outcome: Option<Result<T, Error>>,
    ) -> Result<(T, Call<'a>), Error> {
        match outcome {
            Some(Ok(output)) => {
                call.keep();
                return Ok((output, call));
            }
            // Its partner goes on at once, whatever the victim's client does.
            Some(Err(deadlock @ Error::Deadlock(_))) => {
                call.abort(AbortReason::Deadlock);
                return Err(deadlock);
            }
            Some(Err(error)) if self.router.node().leads(id.term) => return Err(error),
            Some(Err(_)) => call.abort(AbortReason::PrimaryChanged),
            None => drop(call),
        }
        Err(self.why_ended(id).await)
    }

    /// The error for a call of a transaction that is over.
    pub async fn why_ended(&self, id: TransactionId) -> Error {
        self.router.engine.ending(id, self.deadline).await.map_or_else(|error| error, Error::Ended)
    }
}

async fn unless<T>(aborted: impl Future, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = aborted => None,
        output = work => Some(output),
    }
}
