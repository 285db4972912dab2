//! Runs a request's operations: on a view here if they only read, and otherwise on the primary.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trestle_api::collections::{Action, Kind, Operation, Outcome, Results};
use trestle_api::history::TimeToLive;
use trestle_api::{ErrorCode, Problem, limits};
use trestle_routing::refusal::{Decision, Refusal, blame, problem, refuse};
use trestle_routing::{Command, Consistency, Error, LockMode, Session, Transaction, off_runtime};
use trestle_store::View;
use trestle_temporal::version;

use crate::catalog::{self, Collection};
use crate::dictionary::{self, Dictionary, check, lock_mode, with_value, without_value};
use crate::{queue, validate};

/// So many reads of single rows take about as long as a trip to another thread.
const READS_ON_THE_RUNTIME: usize = 100;

/// `time_to_live` applies to every key that is written.
pub async fn execute(
    session: Session<'_>,
    operations: Vec<Operation>,
    time_to_live: Option<TimeToLive>,
) -> Result<Results, Problem> {
    let wait = validate::operations(&operations, time_to_live).map_err(problem)?;
    let session = Session { deadline: session.deadline + wait, ..session };
    let steps = operations.into_iter().map(|it| (it.collection, it.action));
    run(session, Execute(steps.collect(), time_to_live)).await.map_err(problem)
}

async fn run(session: Session<'_>, command: Execute) -> Decision<Results> {
    if !session.locks_reads() && command.actions().all(needs_no_lock) {
        let view = session.view().await?;
        let is_current =
            session.transaction.is_none() && session.consistency == Consistency::Linearizable;
        if !(is_current && command.counts_a_concurrent_queue(&view)) {
            let may_scan = command
                .actions()
                .any(|action| matches!(action, Action::Peek { .. } | Action::Count {}));
            let results = if may_scan || command.0.len() > READS_ON_THE_RUNTIME {
                off_runtime(move || command.read(&view)).await?
            } else {
                command.read(&view)?
            };
            return Ok(Results { results, version: None });
        }
    }
    // The primary cannot know that this replica has no room for what it would take out.
    if session.router.admission().is_full_of_answers() && command.actions().any(takes_a_value) {
        return Err(Error::Overloaded.into());
    }
    let committed = session.run(&command).await?;
    Ok(Results { results: committed.output, version: version(committed.stamp) })
}

fn takes_a_value(action: &Action) -> bool {
    matches!(action, Action::Dequeue { .. } | Action::Take { .. })
}

fn needs_no_lock(action: &Action) -> bool {
    match action {
        Action::Get { lock, .. } | Action::Contains { lock, .. } | Action::Peek { lock } => {
            lock.is_none()
        }
        Action::Check { .. } | Action::Count {} => true,
        _ => false,
    }
}

/// Each collection's name, with what to do to it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Execute(Vec<(String, Action)>, Option<TimeToLive>);

impl Execute {
    fn actions(&self) -> impl Iterator<Item = &Action> {
        self.0.iter().map(|(_, action)| action)
    }

    /// Only the primary knows of the dequeues that are not yet committed.
    fn counts_a_concurrent_queue(&self, view: &View) -> bool {
        let mut counted = self.0.iter().filter(|(_, action)| matches!(action, Action::Count {}));
        counted.any(|(name, _)| is_concurrent_queue(view, name))
    }

    fn read(&self, view: &View) -> Decision<Vec<Outcome>> {
        let mut outcomes = Outcomes::default();
        for (name, action) in &self.0 {
            outcomes.push(read(view, name, action))?;
        }
        Ok(outcomes.list)
    }
}

impl Command for Execute {
    const KIND: u8 = 32;
    type Output = Vec<Outcome>;
    type Rejection = Refusal;

    async fn decide(&self, transaction: &mut Transaction) -> Decision<Vec<Outcome>> {
        let mut outcomes = Outcomes::default();
        for (name, action) in &self.0 {
            outcomes.push(decide(transaction, name, action, self.1).await)?;
            tokio::task::coop::consume_budget().await;
        }
        Ok(outcomes.list)
    }

    fn only_writes(&self) -> bool {
        self.actions().all(|action| matches!(action, Action::Set { .. } | Action::Enqueue { .. }))
    }

    fn waits(&self) -> bool {
        self.actions().any(|action| matches!(action, Action::Dequeue { wait_ms: Some(1..), .. }))
    }

    fn size_bytes(outcomes: &Vec<Outcome>) -> usize {
        size_bytes(outcomes)
    }
}

fn is_concurrent_queue(view: &View, name: &str) -> bool {
    Collection::in_view(view, name).is_ok_and(|it| it.kind == Kind::ConcurrentQueue)
}

fn read(view: &View, name: &str, action: &Action) -> Decision<Outcome> {
    let row = |key| dictionary::row_in(view, name, key);
    match action {
        Action::Get { key, .. } => row(key).map(with_value),
        Action::Contains { key, .. } => row(key).map(without_value),
        Action::Check { key, condition } => check(condition, row(key)?.as_ref()),
        Action::Peek { .. } => queue::first_in(view, name).map(with_value),
        Action::Count {} => {
            Ok(Outcome::Count(view.count(Collection::in_view(view, name)?.keyspace.id)?))
        }
        _ => Err(Error::ReadOnly.into()),
    }
}

async fn decide(
    transaction: &mut Transaction,
    name: &str,
    action: &Action,
    time_to_live: Option<TimeToLive>,
) -> Decision<Outcome> {
    match action {
        Action::Create { kind } => catalog::create(transaction, name, *kind).await,
        Action::Drop {} => catalog::remove(transaction, name).await,
        Action::Clear {} => catalog::clear(transaction, name).await,
        Action::Count {} if is_concurrent_queue(&transaction.latest(), name) => {
            let queue = Collection::in_view(&transaction.latest(), name)?;
            Ok(Outcome::Count(transaction.untaken_count(&queue.keyspace).await?))
        }
        Action::Count {} => {
            let (view, name) = (transaction.snapshot().await?, name.to_owned());
            off_runtime(move || read(&view, &name, &Action::Count {})).await
        }

        Action::Get { key, lock } => {
            let mut dictionary = Dictionary::open(transaction, name).await?;
            dictionary.get(key, lock_mode(*lock)).await.map(with_value)
        }
        Action::Contains { key, lock } => {
            let mut dictionary = Dictionary::open(transaction, name).await?;
            dictionary.get(key, lock_mode(*lock)).await.map(without_value)
        }
        Action::Check { key, condition } => {
            let mut dictionary = Dictionary::open(transaction, name).await?;
            check(condition, dictionary.get(key, LockMode::Shared).await?.as_ref())
        }
        Action::Set { key, value, condition } => {
            let mut dictionary = Dictionary::open(transaction, name).await?;
            dictionary
                .set(key, value, condition.as_ref(), time_to_live)
                .await
                .map(|()| Outcome::Done)
        }
        Action::GetOrAdd { key, value } => {
            Dictionary::open(transaction, name).await?.get_or_add(key, value, time_to_live).await
        }
        Action::Remove { key, condition } => {
            let mut dictionary = Dictionary::open(transaction, name).await?;
            let removed = dictionary.remove(key, condition.as_ref()).await?;
            Ok(removed.map_or(Outcome::Absent, |_| Outcome::Done))
        }
        Action::Take { key } => {
            Dictionary::open(transaction, name).await?.remove(key, None).await.map(with_value)
        }

        Action::Enqueue { values } => {
            queue::enqueue(transaction, name, values).await.map(|()| Outcome::Done)
        }
        Action::Dequeue { max, wait_ms } => {
            let wait = Duration::from_millis(wait_ms.unwrap_or(0).into());
            queue::dequeue(transaction, name, max.unwrap_or(1) as usize, wait)
                .await
                .map(Outcome::Items)
        }
        Action::Peek { lock } => {
            queue::peek(transaction, name, lock_mode(*lock)).await.map(with_value)
        }
    }
}

/// The memory that these take.
pub fn size_bytes(outcomes: &[Outcome]) -> usize {
    size_of_val(outcomes) + outcomes.iter().map(value_bytes).sum::<usize>()
}

fn value_bytes(outcome: &Outcome) -> usize {
    match outcome {
        Outcome::Found { value: Some(value), .. } => value.len(),
        Outcome::Items(items) => items.iter().map(|item| item.len()).sum(),
        _ => 0,
    }
}

#[derive(Default)]
struct Outcomes {
    list: Vec<Outcome>,
    size_bytes: usize,
}

impl Outcomes {
    fn push(&mut self, outcome: Decision<Outcome>) -> Decision<()> {
        let outcome = outcome.map_err(|failure| blame(failure, self.list.len()))?;
        self.size_bytes += value_bytes(&outcome);
        if self.size_bytes > limits::RESULT_BYTES {
            let detail =
                format!("an answer holds at most {} bytes of values", limits::RESULT_BYTES);
            return Err(blame(refuse(ErrorCode::ResultTooLarge, detail), self.list.len()));
        }
        self.list.push(outcome);
        Ok(())
    }
}
