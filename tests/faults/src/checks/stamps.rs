//! No two commits share a stamp, and one that began after another had ended has the later one.

use crate::history::{Event, Outcome};

pub fn check(history: &[Event]) -> Vec<String> {
    let stamped = history.iter().filter_map(|event| match event.outcome {
        Outcome::Done(stamp) => Some((stamp?, event)),
        _ => None,
    });
    let mut commits: Vec<_> = stamped.collect();
    commits.sort_by_key(|(stamp, _)| *stamp);

    let twins = commits.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    let mut violations: Vec<_> = twins
        .map(|pair| format!("stamps: {:?} shares one with {:?}", pair[0].1, pair[1].1))
        .collect();
    let mut last_begun = None::<&Event>;
    for (_, event) in commits {
        match last_begun {
            Some(earlier) if event.end < earlier.start => {
                violations.push(format!("stamps: they fall from {event:?} to {earlier:?}"));
                break;
            }
            Some(earlier) if event.start < earlier.start => {}
            _ => last_begun = Some(event),
        }
    }
    violations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::tests::event;
    use crate::history::Call;

    #[test]
    fn only_commits_that_overlap_may_have_their_stamps_in_any_order() {
        let violations = |commits: [_; 3]| {
            let call = Call::Transfer { from: 0, to: 1, amount: 1 };
            check(&commits.map(|(time, it)| event(time, call.clone(), Outcome::Done(Some(it)))))
                .len()
        };
        assert_eq!(violations([(0..5, 2), (1..2, 1), (6..7, 3)]), 0);
        assert_eq!(violations([(0..1, 3), (0..9, 2), (6..7, 1)]), 1);
        assert_eq!(violations([(0..5, 1), (1..2, 1), (6..7, 3)]), 1);
    }
}
