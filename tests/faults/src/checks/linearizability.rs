//! The calls on each group of rows can be put into one order, which agrees with their times, their
//! answers and their stamps. Porcupine searches for it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation};

use crate::clients::Contents;
use crate::history::{
    Call, Change, Condition, Effect, Event, Group, Id, Outcome, Row, SLOTS, Stamp, Time, Versioned,
};

const TIMEOUT: Duration = Duration::from_mins(1);

pub fn check(history: &[Event], contents: &Contents, folder: &Path) -> Vec<String> {
    let mut groups = BTreeMap::<Group, Vec<_>>::new();
    for event in history.iter().filter(|event| event.outcome != Outcome::Refused) {
        if let Call::Read { group, .. } | Call::Write { group, .. } = event.call {
            groups.entry(group).or_default().push(operation(event));
        }
    }
    let end = history.iter().map(|event| event.end).max().unwrap_or(0);
    let check_group = |(group, mut operations): (Group, Vec<_>)| {
        let stored = |slot| contents.registers.get(&group.api)?.get(&(group.number, slot)).copied();
        let rows = (0..SLOTS).map(|slot| (slot, stored(slot))).collect();
        let op = (Call::Read { group, rows }, Outcome::Done(None));
        let (call_time, return_time) = (end + 1, end + 2);
        operations.push(Operation { client_id: None, call_time, return_time, op, metadata: None });

        let verdict = verdict(&operations, TIMEOUT)?;
        let (_, search) = porcupine_rs::check_operations_info_timeout(&operations, TIMEOUT);
        let picture = format!("{:?}-{}.html", group.api, group.number);
        let _ = porcupine_rs::visualize_path(&search, &folder.join(&picture));
        Some(format!("linearizability: {verdict} for {group:?}; {picture} shows how far it gets"))
    };
    groups.into_iter().filter_map(check_group).take(3).collect()
}

/// What is wrong, if anything.
fn verdict(operations: &[Operation<Rows>], timeout: Duration) -> Option<&'static str> {
    match porcupine_rs::check_operations_timeout(operations, timeout) {
        CheckResult::Ok => None,
        CheckResult::Illegal => Some("there is no order"),
        CheckResult::Unknown => Some("the checker ran out of time"),
    }
}

fn operation(event: &Event) -> Operation<Rows> {
    // One that never took effect can then go after all others.
    let return_time = if event.outcome == Outcome::InDoubt { Time::MAX } else { event.end };
    let (client_id, op) = (u32::try_from(event.host).ok(), (event.call.clone(), event.outcome));
    Operation { client_id, call_time: event.start, return_time, op, metadata: None }
}

/// One group. A write in doubt leaves no stamp to compare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Rows {
    rows: [Option<(Row, Option<Stamp>)>; SLOTS],
    last_stamp: Option<Stamp>,
}

impl Rows {
    fn shows(&self, slot: usize, seen: Option<Versioned<Row>>) -> bool {
        match (self.rows[slot], seen) {
            (Some((row, stamp)), Some(seen)) => {
                row == seen.value && stamp.is_none_or(|stamp| stamp == seen.stamp)
            }
            (stored, seen) => stored.is_none() && seen.is_none(),
        }
    }

    fn allows(&self, change: &Change) -> bool {
        let row = self.rows[change.slot].map(|(row, _)| row);
        match change.condition {
            Condition::Always => true,
            Condition::Absent => row.is_none(),
            Condition::Present => row.is_some(),
            Condition::Unchanged(by, _) => row.is_some_and(|row| row.by == by),
        }
    }

    fn after(mut self, by: Id, changes: &[Change], stamp: Option<Stamp>) -> Self {
        for change in changes {
            let row = &mut self.rows[change.slot];
            *row = match change.effect {
                Effect::Replace => Some((Row { by, base: Some(by) }, stamp)),
                Effect::Merge => Some((Row { by, base: row.and_then(|(old, _)| old.base) }, stamp)),
                Effect::Delete => None,
            };
        }
        Self { last_stamp: stamp.or(self.last_stamp), ..self }
    }
}

impl Model for Rows {
    type State = Self;
    type Op = (Call, Outcome);
    type Metadata = ();

    fn init() -> Self {
        Self::default()
    }

    fn step(state: &Self, (call, outcome): &Self::Op) -> (bool, Self) {
        let (id, changes) = match call {
            Call::Write { id, changes, .. } => (*id, changes),
            Call::Read { rows, .. } => {
                return (rows.iter().all(|(slot, seen)| state.shows(*slot, *seen)), *state);
            }
            _ => return (false, *state),
        };
        let is_allowed = changes.iter().all(|change| state.allows(change));
        match *outcome {
            Outcome::Done(stamp) => {
                let rises = stamp.is_none() || stamp > state.last_stamp;
                (is_allowed && rises, state.after(id, changes, stamp))
            }
            Outcome::Rejected => (!is_allowed, *state),
            Outcome::InDoubt if is_allowed => (true, state.after(id, changes, None)),
            Outcome::InDoubt | Outcome::Refused => (true, *state),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::checks::tests::{DONE, GROUP, event};

    fn write(
        time: Range<Time>,
        id: Id,
        slots: &[usize],
        condition: Condition,
        outcome: Outcome,
    ) -> Event {
        let change = |&slot| Change { slot, effect: Effect::Replace, condition };
        event(
            time,
            Call::Write { group: GROUP, id, changes: slots.iter().map(change).collect() },
            outcome,
        )
    }

    /// A write's stamp is its id.
    fn put(time: Range<Time>, id: Id) -> Event {
        write(time, id, &[0], Condition::Always, Outcome::Done(Some(id.into())))
    }

    fn read(time: Range<Time>, ids: &[Option<Id>]) -> Event {
        let seen = |by: Id| Versioned { value: Row { by, base: Some(by) }, stamp: by.into() };
        let rows = ids.iter().map(|id| id.map(seen)).enumerate().collect();
        event(time, Call::Read { group: GROUP, rows }, DONE)
    }

    fn is_linearizable(history: &[Event]) -> bool {
        verdict(&history.iter().map(operation).collect::<Vec<_>>(), TIMEOUT).is_none()
    }

    #[test]
    fn a_read_may_be_old_only_while_the_write_is_under_way() {
        assert!(is_linearizable(&[put(0..1, 1), put(2..5, 2), read(3..4, &[Some(1)])]));
        assert!(!is_linearizable(&[put(0..1, 1), put(2..3, 2), read(4..5, &[Some(1)])]));
    }

    #[test]
    fn a_write_in_doubt_takes_effect_late_or_never_but_not_twice() {
        let doubt = || write(0..1, 9, &[0], Condition::Always, Outcome::InDoubt);
        assert!(is_linearizable(&[doubt(), read(2..3, &[None])]));
        assert!(is_linearizable(&[doubt(), put(2..3, 1), read(4..5, &[Some(9)])]));
        let (first, again) = (read(2..3, &[Some(9)]), read(6..7, &[Some(9)]));
        assert!(!is_linearizable(&[doubt(), first, put(4..5, 10), again]));
    }

    #[test]
    fn of_two_writes_on_one_version_exactly_one_wins() {
        let swap = |id, outcome| write(2..3, id, &[0], Condition::Unchanged(1, 1), outcome);
        let race = |one, other| is_linearizable(&[put(0..1, 1), swap(2, one), swap(3, other)]);
        assert!(race(DONE, Outcome::Rejected));
        assert!(!race(DONE, DONE));
        assert!(!race(Outcome::Rejected, Outcome::Rejected));
    }

    #[test]
    fn a_batch_is_never_seen_in_part() {
        let batch = || write(0..9, 1, &[0, 1], Condition::Always, DONE);
        assert!(is_linearizable(&[batch(), read(1..2, &[Some(1), Some(1)])]));
        assert!(!is_linearizable(&[batch(), read(1..2, &[Some(1), None])]));
    }

    #[test]
    fn the_last_write_is_the_one_with_the_latest_stamp() {
        assert!(!is_linearizable(&[put(0..3, 1), put(0..3, 2), read(4..5, &[Some(1)])]));
    }

    #[test]
    fn a_write_that_is_missing_in_the_end_is_lost() {
        let nowhere = Path::new("/dev/null");
        assert_eq!(check(&[put(0..1, 1)], &Contents::default(), nowhere).len(), 1);
    }

    #[test]
    fn running_out_of_time_is_no_pass() {
        let doubts = (1..60).map(|id| write(0..1, id, &[0], Condition::Always, Outcome::InDoubt));
        let history: Vec<_> =
            doubts.chain([read(2..3, &[Some(99)])]).map(|it| operation(&it)).collect();
        assert_eq!(
            verdict(&history, Duration::from_millis(20)),
            Some("the checker ran out of time")
        );
    }
}
