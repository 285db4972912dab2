//! Moving to a certificate of another authority, with no moment at which one end of a connection
//! refuses the other: first both authorities are trusted, then the leaf changes, and last the old
//! authority goes. Each stage lasts until every pod can have read it.

use k8s_openapi::jiff::Timestamp;

use crate::TIME_TO_SPREAD;
use crate::pki::{Identity, is_in_date};

const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";

/// What a Secret that replicas mount holds.
#[derive(Clone)]
pub struct Mounted {
    pub leaf: Identity,
    /// The certificates of the authorities to trust, in PEM.
    pub trusted: String,
    /// When this stage began, during a change of authority.
    pub changing_since: Option<Timestamp>,
}

impl Mounted {
    pub fn settled(leaf: Identity, trusted: String) -> Self {
        Self { leaf, trusted, changing_since: None }
    }

    /// A stage begins anew for as long as applications have been `handed_out` other authorities.
    pub fn waiting_for(self, handed_out: Option<&str>, now: Timestamp) -> Self {
        let is_behind = handed_out.is_some_and(|theirs| theirs != self.trusted);
        Self {
            changing_since: self.changing_since.map(|at| if is_behind { now } else { at }),
            ..self
        }
    }

    /// The stage on the way from this to `goal` that is due now.
    pub fn towards(self, goal: Self, now: Timestamp) -> Self {
        let stage = |leaf, trusted| Self { leaf, trusted, changing_since: Some(now) };
        let added = missing_from(&self.trusted, &goal.trusted);
        if !is_in_date(&self.leaf.certificate, now) {
            // Nothing that works is left to protect.
            goal
        } else if !added.is_empty() {
            stage(self.leaf, format!("{}\n{added}", self.trusted.trim_end()))
        } else if self.changing_since.is_some_and(|at| now.duration_since(at) < TIME_TO_SPREAD) {
            self
        } else if self.leaf.certificate == goal.leaf.certificate
            || missing_from(&goal.trusted, &self.trusted).is_empty()
        {
            goal
        } else {
            stage(goal.leaf, self.trusted)
        }
    }
}

/// Those of the certificates in `wanted` that `bundle` lacks.
fn missing_from(bundle: &str, wanted: &str) -> String {
    let certificates = wanted.split_inclusive(END_OF_CERTIFICATE).map(str::trim);
    certificates.filter(|it| !bundle.contains(it)).flat_map(|it| [it, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::SignedDuration;

    use super::*;
    use crate::fixtures::{NOW, authority};
    use crate::pki::{Authority, Subject};

    fn issued_by(authority: &Authority) -> Mounted {
        let leaf = authority.issue(&Subject::peer(), NOW).unwrap();
        Mounted::settled(leaf, authority.certificate().into())
    }

    fn is_same(one: &Mounted, other: &Mounted) -> bool {
        (&one.leaf.certificate, &one.trusted, one.changing_since)
            == (&other.leaf.certificate, &other.trusted, other.changing_since)
    }

    #[test]
    fn a_leaf_of_the_same_authority_is_taken_at_once() {
        let authority = authority();
        let goal = issued_by(&authority);
        assert!(is_same(&issued_by(&authority).towards(goal.clone(), NOW), &goal));
    }

    #[test]
    fn pods_that_are_two_minutes_apart_trust_each_other_throughout_a_change_of_authority() {
        let [old, goal] = [(); 2].map(|()| issued_by(&authority()));
        let mut by_minute = vec![old.clone()];
        for minute in 0..5 {
            let latest = by_minute.last().unwrap().clone();
            by_minute.push(latest.towards(goal.clone(), NOW + SignedDuration::from_mins(minute)));
        }
        let trusts = |one: &Mounted, other: &Mounted| {
            let issuer = if other.leaf.certificate == old.leaf.certificate { &old } else { &goal };
            one.trusted.contains(&issuer.trusted)
        };
        for at_once in by_minute.windows(3) {
            assert!(at_once.iter().all(|one| at_once.iter().all(|other| trusts(one, other))));
        }
        assert!(is_same(&by_minute[5], &goal));
    }

    #[test]
    fn the_overlap_counts_from_when_applications_get_the_new_authority() {
        let [old, goal] = [(); 2].map(|()| issued_by(&authority()));
        let both = old.clone().towards(goal.clone(), NOW);
        let pass = |from: &Mounted, handed_out: &Mounted, now| {
            from.clone().waiting_for(Some(&handed_out.trusted), now).towards(goal.clone(), now)
        };
        let late = NOW + SignedDuration::from_hours(1);
        let waiting = pass(&both, &old, late);
        assert_eq!(waiting.leaf.certificate, old.leaf.certificate);
        assert!(is_same(&pass(&waiting, &both, late + TIME_TO_SPREAD / 2), &waiting));
        let moved = pass(&waiting, &both, late + TIME_TO_SPREAD);
        assert_eq!(moved.leaf.certificate, goal.leaf.certificate);
        assert!(is_same(&pass(&goal, &old, late), &goal));
    }

    #[test]
    fn an_expired_leaf_is_not_kept_for_an_overlap() {
        let [old, goal] = [(); 2].map(|()| issued_by(&authority()));
        let late = NOW + SignedDuration::from_hours(24 * 91);
        assert!(is_same(&old.towards(goal.clone(), late), &goal));
    }
}
