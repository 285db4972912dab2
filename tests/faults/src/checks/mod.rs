//! What must be true of a history. Each check gives its violations, led by its own name.

mod bank;
mod linearizability;
mod queues;
mod stamps;

use std::mem::discriminant;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::clients::Contents;
use crate::history::Event;

/// Of each kind of call. A seed that gets fewer done has shown too little.
const FEWEST_DONE: usize = 10;
const FEWEST_DONE_IN_ALL: usize = 300;
const KINDS_OF_CALL: usize = 6;

/// Without `contents` the run broke off, and writes that were under way are not in the history.
pub fn run(history: &[Event], contents: Option<&Contents>, folder: &Path) -> Vec<String> {
    let mut violations = [stamps::check(history), bank::check_audits(history)].concat();
    if let Some(contents) = contents {
        let balances: Vec<_> = contents.accounts.iter().map(|it| it.value.balance).collect();
        violations.extend(bank::check_balances(history, &balances));
        violations.extend(linearizability::check(history, contents, folder));
        for (queue, left) in &contents.queues {
            violations.extend(queues::check(history, *queue, left));
        }
        violations.extend(enough_done(history));
    }
    violations
}

/// Gives the contents that all replicas have.
pub fn agreement(mut copies: Vec<Contents>) -> Result<Contents> {
    let last = copies.pop().context("no replica")?;
    for (ordinal, copy) in copies.iter().enumerate() {
        let other = copies.len();
        ensure!(*copy == last, "agreement: replica {ordinal} has {copy:?}, and {other} {last:?}");
    }
    Ok(last)
}

fn enough_done(history: &[Event]) -> Option<String> {
    let mut by_kind = std::collections::HashMap::<_, usize>::new();
    for event in history.iter().filter(|event| event.is_done()) {
        *by_kind.entry(discriminant(&event.call)).or_default() += 1;
    }
    let is_enough = by_kind.values().filter(|done| **done >= FEWEST_DONE).count() == KINDS_OF_CALL
        && by_kind.values().sum::<usize>() >= FEWEST_DONE_IN_ALL;
    (!is_enough).then(|| format!("too little done: {:?} by kind of call", by_kind.values()))
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::history::{Api, Call, Group, Outcome, Queue, Time};

    pub const DONE: Outcome = Outcome::Done(None);
    pub const GROUP: Group = Group { api: Api::Table, number: 0 };

    pub fn event(time: Range<Time>, call: Call, outcome: Outcome) -> Event {
        Event { name: String::new(), host: 0, start: time.start, end: time.end, call, outcome }
    }

    #[test]
    fn replicas_that_differ_do_not_agree() {
        let holding =
            |item| Contents { queues: [(Queue::Strict, vec![item])].into(), ..Contents::default() };
        assert_eq!(agreement(vec![holding(1), holding(1)]).unwrap(), holding(1));
        assert!(agreement(vec![holding(1), holding(2), holding(1)]).is_err());
    }

    #[test]
    fn every_kind_of_call_must_have_succeeded_often() {
        let calls = [
            Call::Read { group: GROUP, rows: vec![] },
            Call::Write { group: GROUP, id: 0, changes: vec![] },
            Call::Transfer { from: 0, to: 1, amount: 1 },
            Call::Audit { balances: vec![] },
            Call::Enqueue { queue: Queue::Strict, item: 0 },
            Call::Dequeue { queue: Queue::Strict, items: vec![] },
        ];
        let events = calls.map(|call| event(0..1, call, DONE));
        let mut history: Vec<_> = events.iter().cycle().take(600).cloned().collect();
        assert_eq!(enough_done(&history), None);
        assert!(enough_done(&history[..120]).is_some());
        history.iter_mut().step_by(6).for_each(|read| read.outcome = Outcome::Refused);
        assert!(enough_done(&history).is_some());
    }
}
