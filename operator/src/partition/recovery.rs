//! Going on after a majority of the stores is lost: from the best survivor, or else empty.
//!
//! A volatile partition does so by itself. A persisted one waits for a person, who may still be
//! able to bring a volume back.

use std::fmt;

use trestle_api::ClusterId;
use trestle_api::loss::is_majority_lost;
use trestle_api::peer::Recovery;

use super::{Partition, Record, Replica, Step, has_had_primary};
use crate::crd::Persistence;

/// One loss of data, by the epoch that it begins. Epochs alone would not do: they start again when a
/// resource is made anew, perhaps from a manifest that still accepts the loss of its predecessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub cluster: ClusterId,
    pub epoch: u32,
}

impl Loss {
    pub fn parse(text: &str) -> Option<Self> {
        let (cluster, epoch) = text.split_once('/')?;
        Some(Self { cluster: cluster.parse().ok()?, epoch: epoch.parse().ok()? })
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.epoch)
    }
}

impl Partition {
    pub(super) fn recover(&self) -> Option<Step> {
        let Some(Record::Established { cluster, epoch }) = self.record else { return None };
        if let Some(primary) = self.primary().and_then(Replica::status) {
            // Someone has run `trestle recover`.
            let later = Record::Established { cluster, epoch: primary.epoch };
            return (primary.epoch > epoch).then_some(Step::Adopt(later));
        }
        let (step, loss) = self.way_on()?;
        (self.persistence == Persistence::Volatile || self.accepted_loss == Some(loss))
            .then_some(step)
    }

    /// The step that gives lost data up, and the loss that it makes final.
    pub fn way_on(&self) -> Option<(Step, Loss)> {
        let cluster = self.cluster()?;
        if self.is_nothing_left() {
            let step = self.new_founding().map(Step::StartEmpty);
            let step = step.or_else(|| self.stranded().map(Step::Restart))?;
            return Some((step, Loss { cluster, epoch: self.epoch_of_new_founding() }));
        }
        let recovery = Recovery::proven_by(&self.statuses())
            .filter(|it| self.is_established() && it.cluster == cluster)?;
        let survivor = self.answers().find(|answer| answer.id == recovery.survivor)?;
        Some((Step::Recover(recovery, survivor.ordinal), Loss { cluster, epoch: recovery.epoch }))
    }

    /// The latest loss, if no person has yet taken note of it.
    pub fn unaccepted_loss(&self) -> Option<Loss> {
        let record = self.record.as_ref()?;
        let loss = Loss { cluster: record.cluster(), epoch: record.epoch() };
        let is_accepted = self.accepted_loss.is_some_and(|accepted| match self.persistence {
            Persistence::Volatile => accepted == loss,
            // Only a person begins its epochs, and an empty start gave it another cluster id.
            Persistence::Persisted => accepted.epoch == loss.epoch,
        });
        (loss.epoch > 1 && !is_accepted).then_some(loss)
    }

    pub(super) fn has_lost_data(&self) -> bool {
        // The planner clears a volatile founding that failed; nobody need be alarmed.
        let is_cleared = !self.is_established() && self.persistence == Persistence::Volatile;
        let is_lost = |best| !is_cleared && is_majority_lost(best, &self.statuses());
        self.is_nothing_left() || self.best_informed().is_some_and(is_lost)
    }

    fn is_nothing_left(&self) -> bool {
        self.is_established() && self.all_answer() && !self.answers().any(has_had_primary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{Seen, established, founding, partition};

    fn volatile(seen: &[Seen]) -> Partition {
        Partition { persistence: Persistence::Volatile, ..partition(Some(established()), seen) }
    }

    fn from_second_replica() -> Step {
        Step::Recover(Recovery { survivor: 1.into(), cluster: founding().cluster, epoch: 2 }, 1)
    }

    fn loss(epoch: u32) -> Option<Loss> {
        Loss::parse(&format!("00000000000000c1/{epoch}"))
    }

    fn of_another_cluster() -> Option<Loss> {
        Loss::parse("00000000000000c2/2")
    }

    fn in_epoch(epoch: u32) -> Record {
        Record::Established { cluster: founding().cluster, epoch }
    }

    #[test]
    fn a_volatile_partition_goes_on_from_its_survivor_even_after_a_step_cut_short() {
        let mut lost = volatile(&[Replaced, Secondary, Replaced]);
        assert_eq!(lost.next_step(), Some(from_second_replica()));
        lost.record = Some(in_epoch(2));
        assert_eq!(lost.next_step(), Some(from_second_replica()));
    }

    #[test]
    fn it_starts_empty_only_when_no_replica_can_hold_anything() {
        let Some(Step::StartEmpty(new)) = volatile(&[Replaced; 3]).next_step() else { panic!() };
        assert!(new.epoch == 2 && new.cluster != founding().cluster);
        assert_eq!(volatile(&[Replaced, Silent, Replaced]).next_step(), None);
        assert_eq!(volatile(&[Replaced, Stranger, Replaced]).next_step(), None);
        assert_eq!(volatile(&[Replaced, Sworn, Replaced]).next_step(), Some(Step::Restart(1)));
    }

    #[test]
    fn silence_is_no_ground_for_it() {
        assert_eq!(volatile(&[Replaced, Secondary, Silent]).next_step(), None);
    }

    #[test]
    fn a_persisted_one_waits_until_a_person_accepts_that_very_loss() {
        let step = |seen: [Seen; 3], accepted_loss| {
            Partition { accepted_loss, ..partition(Some(established()), &seen) }.next_step()
        };
        let one_left = [Replaced, Secondary, Replaced];
        for accepted in [None, loss(1), loss(3), of_another_cluster(), Loss::parse("2")] {
            assert_eq!((step(one_left, accepted), step([Replaced; 3], accepted)), (None, None));
        }
        assert_eq!(step(one_left, loss(2)), Some(from_second_replica()));
        assert!(matches!(step([Replaced; 3], loss(2)), Some(Step::StartEmpty(_))));
        assert_eq!(step([Primary, Secondary, Replaced], loss(2)), None);
    }

    #[test]
    fn a_recovery_by_hand_is_recorded_and_a_loss_is_shown_until_it_is_accepted() {
        let mut partition = volatile(&[Primary, Secondary, Secondary]);
        partition.replicas.iter_mut().for_each(|it| it.answer.as_mut().unwrap().epoch = 2);
        assert_eq!(partition.unaccepted_loss(), None);
        assert_eq!(partition.next_step(), Some(Step::Adopt(in_epoch(2))));
        partition.record = Some(in_epoch(2));
        assert_eq!((partition.next_step(), partition.unaccepted_loss()), (None, loss(2)));
        partition.accepted_loss = of_another_cluster();
        assert_eq!(partition.unaccepted_loss(), loss(2));
        partition.accepted_loss = loss(2);
        assert_eq!(partition.unaccepted_loss(), None);
    }
}
