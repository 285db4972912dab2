//! No snapshot shows half a transfer, and exactly the committed transfers are in the end result.

use crate::clients::{ACCOUNTS, OPENING_BALANCE};
use crate::history::{Call, Event};

const OPENING: [i64; ACCOUNTS] = [OPENING_BALANCE; ACCOUNTS];

pub fn check_audits(history: &[Event]) -> Vec<String> {
    let total: i64 = OPENING.iter().sum();
    let is_wrong = |event: &&Event| match &event.call {
        Call::Audit { balances } => event.is_done() && balances.iter().sum::<i64>() != total,
        _ => false,
    };
    let first = history.iter().find(is_wrong);
    Vec::from_iter(first.map(|audit| format!("bank: the total is not {total} in {audit:?}")))
}

/// Clients ask until they know how a transfer ended, so none is in doubt.
pub fn check_balances(history: &[Event], balances: &[i64]) -> Option<String> {
    let mut expected = OPENING;
    for event in history.iter().filter(|event| event.is_done()) {
        if let Call::Transfer { from, to, amount } = event.call {
            expected[from] -= amount;
            expected[to] += amount;
        }
    }
    (balances != expected)
        .then(|| format!("bank: the transfers come to {expected:?}, but it holds {balances:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::tests::{DONE, event};
    use crate::history::Outcome;

    fn moved(out: i64, into: i64) -> Vec<i64> {
        let mut balances = OPENING.to_vec();
        balances[0] -= out;
        balances[1] += into;
        balances
    }

    #[test]
    fn an_audit_may_not_see_half_a_transfer() {
        let audit = |balances| check_audits(&[event(0..1, Call::Audit { balances }, DONE)]).len();
        assert_eq!((audit(moved(5, 5)), audit(moved(5, 0))), (0, 1));
    }

    #[test]
    fn a_transfer_that_is_lost_doubled_or_aborted_shows_although_the_total_is_right() {
        let transfer =
            |outcome| [event(0..1, Call::Transfer { from: 0, to: 1, amount: 5 }, outcome)];
        assert_eq!(check_balances(&transfer(DONE), &moved(5, 5)), None);
        assert!(check_balances(&transfer(DONE), &moved(0, 0)).is_some());
        assert!(check_balances(&transfer(DONE), &moved(10, 10)).is_some());
        assert!(check_balances(&transfer(Outcome::Refused), &moved(5, 5)).is_some());
    }
}
