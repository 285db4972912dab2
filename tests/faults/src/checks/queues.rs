//! Each item comes out exactly once and, from a strict queue, in its turn.

use std::collections::BTreeMap;

use crate::history::{Call, Event, Id, Outcome, Queue, Time};

/// When an item came out: during a call, and at a place in its answer. What is left in the queue
/// comes out at the end of time.
#[derive(Clone, Copy)]
struct Exit {
    start: Time,
    end: Time,
    place: usize,
}

impl Exit {
    fn is_before(self, other: Self) -> bool {
        let is_same_call = (self.start, self.end) == (other.start, other.end);
        self.end < other.start || (is_same_call && self.place < other.place)
    }
}

pub fn check(history: &[Event], queue: Queue, left: &[Id]) -> Vec<String> {
    let (mut entries, mut exits) = (BTreeMap::new(), BTreeMap::<Id, Vec<Exit>>::new());
    let mut found_empty = Vec::new();
    let mut note_exits = |items: &[Id], start, end| {
        for (place, item) in items.iter().enumerate() {
            exits.entry(*item).or_default().push(Exit { start, end, place });
        }
    };
    note_exits(left, Time::MAX, Time::MAX);
    for event in history {
        match &event.call {
            Call::Enqueue { queue: it, item } if *it == queue => _ = entries.insert(*item, event),
            Call::Dequeue { queue: it, items } if *it == queue && event.is_done() => {
                note_exits(items, event.start, event.end);
                found_empty.extend(items.is_empty().then_some(event));
            }
            _ => {}
        }
    }

    let strangers = exits.keys().filter(|item| !entries.contains_key(item));
    let mut violations: Vec<_> =
        strangers.map(|item| format!("exactly once: nobody enqueued {item}")).collect();
    for (item, entry) in &entries {
        let times = exits.get(item).map_or(0, Vec::len);
        let allowed = match entry.outcome {
            Outcome::Done(_) => 1..=1,
            Outcome::InDoubt => 0..=1,
            Outcome::Rejected | Outcome::Refused => 0..=0,
        };
        if !allowed.contains(&times) {
            violations.push(format!("exactly once: {entry:?} came out {times} times"));
        }
    }
    if queue == Queue::Strict {
        let passage =
            |(item, entry): (&Id, &&Event)| Some(((*entry).clone(), *exits.get(item)?.first()?));
        let passages: Vec<_> = entries.iter().filter_map(passage).collect();
        violations.extend(out_of_turn(&passages, &found_empty));
    }
    violations
}

fn out_of_turn(passages: &[(Event, Exit)], found_empty: &[&Event]) -> Option<String> {
    passages.iter().filter(|(entry, _)| entry.is_done()).find_map(|(entry, exit)| {
        let overtakes = |(other, its_exit): &&(Event, Exit)| {
            entry.end < other.start && its_exit.is_before(*exit)
        };
        let overlooks = |empty: &&&Event| entry.end < empty.start && empty.end < exit.start;
        let later = passages.iter().find(overtakes).map(|(other, _)| other);
        let culprit = later.or(found_empty.iter().find(overlooks).copied())?;
        Some(format!("queue order: {entry:?} was passed over by {culprit:?}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::tests::{DONE, event};

    const QUEUE: Queue = Queue::Strict;

    /// After the items 1 and 2 were enqueued in turn, the second with this outcome.
    fn violations(second: Outcome, dequeues: &[&[Id]], left: &[Id]) -> usize {
        let enqueues = [(1, DONE), (2, second)]
            .map(|(item, outcome)| (Call::Enqueue { queue: QUEUE, item }, outcome));
        let dequeues =
            dequeues.iter().map(|it| (Call::Dequeue { queue: QUEUE, items: it.to_vec() }, DONE));
        let calls = (0..).step_by(2).zip(enqueues.into_iter().chain(dequeues));
        let history: Vec<_> = calls.map(|(at, (call, it))| event(at..at + 1, call, it)).collect();
        check(&history, QUEUE, left).len()
    }

    #[test]
    fn an_item_may_not_be_lost_doubled_or_made_up() {
        assert_eq!(violations(DONE, &[&[1]], &[2]), 0);
        assert_eq!(violations(DONE, &[&[1]], &[]), 1);
        assert_eq!(violations(DONE, &[&[1]], &[1, 2]), 1);
        assert_eq!(violations(DONE, &[&[1]], &[2, 3]), 1);
        assert_eq!(violations(Outcome::Refused, &[&[1]], &[2]), 1);
    }

    #[test]
    fn an_item_in_doubt_comes_out_at_most_once() {
        let seen = [&[][..], &[2], &[2, 2]].map(|left| violations(Outcome::InDoubt, &[&[1]], left));
        assert_eq!(seen, [0, 0, 1]);
    }

    #[test]
    fn a_strict_queue_keeps_its_order_and_is_empty_only_when_it_is() {
        assert_eq!(violations(DONE, &[&[1, 2], &[]], &[]), 0);
        assert_eq!(violations(DONE, &[&[2], &[1]], &[]), 1);
        assert_eq!(violations(DONE, &[&[2, 1]], &[]), 1);
        assert_eq!(violations(DONE, &[], &[2, 1]), 1);
        assert_eq!(violations(DONE, &[&[1], &[]], &[2]), 1);
    }
}
