//! The next step: first towards an established partition, and then towards its spec.
//!
//! A founding is recorded before any replica hears of it, so whoever takes the next step hands out
//! the same one. It is given up only when it provably can never elect a primary.

use trestle_api::peer::{Founding, Recovery};
use trestle_api::{Ordinal, Role};

use super::{Partition, Record, Voters, has_had_primary};
use crate::crd::Persistence;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Record this founding: every replica is blank.
    Found(Founding),
    /// Record this founding in place of one whose founders were lost.
    FoundAgain(Founding),
    /// Send the recorded founding to these founders, which have not heard of it.
    Deliver(Founding, Vec<Ordinal>),
    /// Record that the founding took hold.
    Establish(Record),
    /// Record the Raft group that the replicas already belong to.
    Adopt(Record),
    /// Delete the pod of a volatile replica that holds no data, and waits for others that are lost.
    Restart(Ordinal),
    /// Move the role from a pod whose application is not ready.
    Rescue { from: Ordinal, to: Ordinal },
    /// Move the role from an outdated pod.
    HandOver { from: Ordinal, to: Ordinal },
    /// Ask the disruption budget to let an outdated pod go.
    Evict(Ordinal),
    /// Have the budget allow no eviction, so that a pod can be deleted past it.
    CloseBudget,
    /// Delete an outdated pod past the closed budget.
    Replace(Ordinal),
    /// Record the new epoch, and have the survivor at this ordinal go on alone in it.
    Recover(Recovery, Ordinal),
    /// Record this founding in place of a partition of which nothing is left.
    StartEmpty(Founding),
    /// Tell the primary how many replicas there are to be.
    Resize { primary: Ordinal, replicas: Ordinal },
    /// Set the StatefulSet's count.
    Scale(Ordinal),
    /// Delete the volume of a replica that has been removed.
    DeleteClaim(Ordinal),
    /// Delete the StatefulSet and not its pods, since its claim template cannot be edited.
    RemakeSet,
}

impl Step {
    /// The pod that loses something by it.
    pub fn pod(&self) -> Option<Ordinal> {
        match *self {
            Self::Restart(pod)
            | Self::Evict(pod)
            | Self::Replace(pod)
            | Self::Recover(_, pod)
            | Self::Rescue { from: pod, .. }
            | Self::HandOver { from: pod, .. } => Some(pod),
            _ => None,
        }
    }
}

impl Partition {
    /// `None` if there is nothing to do but wait, for the replicas or for a person.
    pub fn next_step(&self) -> Option<Step> {
        if self.is_hibernated {
            return (!self.replicas.is_empty()).then_some(Step::Scale(0));
        }
        let by_record = || match &self.record {
            None => self.lower_unfounded().or_else(|| self.begin()),
            Some(Record::Founding(founding)) => self.go_on_with(founding),
            Some(Record::Established { .. }) => (self.recover())
                .or_else(|| self.rescue_role())
                .or_else(|| self.shrink())
                .or_else(|| self.roll_out())
                .or_else(|| self.remake_set()),
        };
        self.grow().or_else(|| self.replace_stopped_pod()).or_else(by_record)
    }

    fn remake_set(&self) -> Option<Step> {
        (self.makes_small_claims && !self.is_scaling()).then_some(Step::RemakeSet)
    }

    fn begin(&self) -> Option<Step> {
        let Some(member) = self.best_informed() else {
            return self.new_founding().map(Step::Found);
        };
        // A member with no log knows neither the founders nor whether there is data.
        if member.last_index.is_none() || self.strangers().next().is_some() {
            return None;
        }
        let (cluster, epoch) = (member.cluster?, member.epoch);
        Some(Step::Adopt(if self.members().any(has_had_primary) {
            Record::Established { cluster, epoch }
        } else {
            let Voters(founders) = Voters::known_to(member);
            Record::Founding(Founding { cluster, epoch, founders })
        }))
    }

    fn go_on_with(&self, founding: &Founding) -> Option<Step> {
        let Founding { cluster, epoch, ref founders } = *founding;
        let voters = Voters(founders.clone());
        let is_hopeless = self.has_lost_most(&voters);
        let untold: Vec<_> = (self.answers())
            .filter(|answer| voters.include(answer) && answer.last_index.is_none())
            .filter(|answer| answer.cluster.is_none_or(|joined| joined == cluster))
            .map(|answer| answer.ordinal)
            .collect();

        if !is_hopeless && !untold.is_empty() {
            Some(Step::Deliver(founding.clone(), untold))
        } else if self.members().any(has_had_primary) {
            Some(Step::Establish(Record::Established { cluster, epoch }))
        } else if is_hopeless {
            self.new_founding().map(Step::FoundAgain).or_else(|| self.stranded().map(Step::Restart))
        } else {
            None
        }
    }

    /// Whether other stores answer in the place of so many founders that the rest can never be a
    /// majority. Unlike a member's proof of loss, this holds before any has heard of the founding.
    fn has_lost_most(&self, founders: &Voters) -> bool {
        let ordinals = founders.ordinals();
        let answers = ordinals.iter().filter_map(|&ordinal| self.answer_at(ordinal));
        let lost = answers.filter(|answer| !founders.include(answer)).count();
        lost > 0 && 2 * lost >= ordinals.len()
    }

    pub(super) fn new_founding(&self) -> Option<Founding> {
        let first = self.all_answer().then(|| Founding::of_blank(&self.statuses()))??;
        Some(Founding { epoch: self.epoch_of_new_founding(), ..first })
    }

    /// Past every one that was used, so that no epoch or transaction id from before a loss is ever
    /// valid again.
    pub(super) fn epoch_of_new_founding(&self) -> u32 {
        let least = match &self.record {
            None => 1,
            Some(Record::Founding(unused)) => unused.epoch,
            Some(Record::Established { epoch, .. }) => epoch.saturating_add(1),
        };
        least.max(self.reported_epoch.map_or(1, |lost| lost.saturating_add(1)))
    }

    /// A replica that a restart makes blank, once it is certain that none holds any data.
    pub(super) fn stranded(&self) -> Option<Ordinal> {
        let is_safe = self.persistence == Persistence::Volatile
            && self.all_answer()
            && !self.answers().any(has_had_primary);
        let founded = self.answers().find(|answer| answer.role != Role::Blank)?;
        is_safe.then_some(founded.ordinal)
    }
}

#[cfg(test)]
mod tests {
    use trestle_api::NodeId;

    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{Seen, established, founding, partition};

    fn unrecorded(seen: &[Seen]) -> Option<Step> {
        partition(None, seen).next_step()
    }

    fn while_founding(seen: &[Seen]) -> Option<Step> {
        partition(Some(Record::Founding(founding())), seen).next_step()
    }

    #[test]
    fn founds_when_every_ordinal_answers_blank() {
        let Some(Step::Found(new)) = unrecorded(&[Blank, Blank, Blank]) else { panic!() };
        assert_eq!(new.founders, founding().founders);
    }

    #[test]
    fn a_founding_after_a_loss_has_a_later_epoch() {
        let after_loss = Partition { reported_epoch: Some(4), ..partition(None, &[Blank; 3]) };
        let Some(Step::Found(new)) = after_loss.next_step() else { panic!() };
        assert_eq!(new.epoch, 5);
    }

    #[test]
    fn does_not_found_while_a_silent_replica_may_hold_data() {
        assert_eq!(unrecorded(&[Blank, Blank, Silent]), None);
    }

    #[test]
    fn adopts_the_group_that_one_member_reports() {
        assert_eq!(unrecorded(&[Blank, Silent, Secondary]), Some(Step::Adopt(established())));
    }

    #[test]
    fn adopts_a_founding_that_was_delivered_in_part() {
        let record = Record::Founding(founding());
        assert_eq!(unrecorded(&[Founded, Blank, Blank]), Some(Step::Adopt(record)));
    }

    #[test]
    fn neither_founds_nor_adopts_on_the_word_of_a_member_without_a_log() {
        assert_eq!(unrecorded(&[Sworn, Blank, Blank]), None);
    }

    #[test]
    fn does_not_choose_between_two_groups() {
        assert_eq!(unrecorded(&[Stranger, Secondary, Primary]), None);
    }

    #[test]
    fn delivers_to_whichever_founders_have_not_heard() {
        let deliver = |ordinals: &[Ordinal]| Some(Step::Deliver(founding(), ordinals.into()));
        assert_eq!(while_founding(&[Blank, Blank, Blank]), deliver(&[0, 1, 2]));
        assert_eq!(while_founding(&[Founded, Silent, Blank]), deliver(&[2]));
        assert_eq!(while_founding(&[Sworn, Founded, Stranger]), deliver(&[0]));
        assert_eq!(while_founding(&[Primary, Secondary, Blank]), deliver(&[2]));
    }

    #[test]
    fn is_established_by_the_first_election() {
        assert_eq!(while_founding(&[Founded, Founded, Founded]), None);
        assert_eq!(
            while_founding(&[Primary, Founded, Silent]),
            Some(Step::Establish(established()))
        );
    }

    #[test]
    fn keeps_a_founding_that_a_majority_can_still_carry_out() {
        let step = while_founding(&[Blank, Replaced, Blank]);
        assert_eq!(step, Some(Step::Deliver(founding(), vec![0, 2])));
        assert_eq!(while_founding(&[Founded, Replaced, Silent]), None);
    }

    #[test]
    fn founds_again_when_most_founders_were_lost_before_any_election() {
        let step = while_founding(&[Blank, Replaced, Replaced]);
        let Some(Step::FoundAgain(new)) = step else { panic!("{step:?}") };
        assert_ne!(new.cluster, founding().cluster);
        let ids: Vec<_> = new.founders.iter().map(|founder| founder.id).collect();
        assert_eq!(ids, [0, 101, 102].map(NodeId::from));
        assert_eq!(while_founding(&[Silent, Replaced, Replaced]), None);
    }

    #[test]
    fn restarts_a_stranded_founder_only_if_that_clears_it_and_loses_nothing() {
        let volatile = |seen| {
            let partition = partition(Some(Record::Founding(founding())), seen);
            Partition { persistence: Persistence::Volatile, ..partition }.next_step()
        };
        assert_eq!(volatile(&[Replaced, Founded, Replaced]), Some(Step::Restart(1)));
        assert_eq!(volatile(&[Replaced, Founded, Replaced, Silent]), None);
        assert_eq!(volatile(&[Replaced, Stranger, Replaced]), None);
        assert_eq!(
            volatile(&[Replaced, Secondary, Replaced]),
            Some(Step::Establish(established()))
        );
        assert_eq!(while_founding(&[Replaced, Founded, Replaced]), None);
    }

    #[test]
    fn never_founds_a_persisted_partition_again_unasked() {
        assert_eq!(partition(Some(established()), &[Replaced; 3]).next_step(), None);
    }
}
