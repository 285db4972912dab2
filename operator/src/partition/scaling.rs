//! Getting to the number of replicas in the spec.
//!
//! The replicas change their own membership, up to the size that is in their store. So the size
//! moves first, and the pods follow. A pod goes only once its replica has been removed, since a
//! voter with no pod would count against the majority for good, and its volume goes last.

use trestle_api::{Ordinal, ReplicaStatus};

use super::{Partition, Replica, Step};

impl Partition {
    /// Needs no majority, which may be among the pods that are missing.
    pub(super) fn grow(&self) -> Option<Step> {
        let replicas = self.wanted_replicas;
        if let Some(primary) = self.primary_status()
            && primary.size.is_some_and(|size| size < replicas)
        {
            return Some(Step::Resize { primary: primary.ordinal, replicas });
        }
        // As when a resource is applied again with fewer replicas than its volumes remember.
        let is_stuck = self.is_established() && self.all_answer() && self.primary().is_none();
        let remembered = self.best_informed().filter(|_| is_stuck).map_or(0, extent);
        let needed = replicas.max(remembered).max(self.unread_volumes());
        (self.pod_count() < needed).then_some(Step::Scale(needed))
    }

    /// A founding needs every pod, so too many must be mendable before it. Their volumes stay.
    pub(super) fn lower_unfounded(&self) -> Option<Step> {
        let needed = self.wanted_replicas.max(self.unread_volumes());
        (self.pod_count() > needed && self.best_informed().is_none()).then_some(Step::Scale(needed))
    }

    /// How many pods it takes to read every volume, if those that run are all blank. Any other may
    /// hold the last copy, and would be deleted as surplus after an empty start.
    fn unread_volumes(&self) -> Ordinal {
        let is_suspect = self.best_informed().is_none()
            && (0..self.wanted_replicas).all(|at| self.answer_at(at).is_some());
        self.last_volume.filter(|_| is_suspect).map_or(0, |last| last.saturating_add(1))
    }

    /// Each step waits until every replica that stays is sound, so it never joins another upset.
    pub(super) fn shrink(&self) -> Option<Step> {
        let (primary, replicas) = (self.primary_status()?, self.wanted_replicas);
        if !self.is_scaling() || !(0..replicas).all(|ordinal| self.is_sound(ordinal)) {
            return None;
        }
        if primary.size != Some(replicas) {
            return Some(Step::Resize { primary: primary.ordinal, replicas });
        }
        // The primary's word alone could be of a removal that is not yet committed.
        let mut staying = self.answers().filter(|answer| answer.ordinal < replicas);
        if staying.any(|answer| extent(answer) > replicas) {
            None
        } else if self.pod_count() > replicas {
            Some(Step::Scale(replicas))
        } else {
            self.surplus_claim().map(Step::DeleteClaim)
        }
    }

    pub(super) fn is_scaling(&self) -> bool {
        let replicas = self.wanted_replicas;
        let disagrees =
            |it: &ReplicaStatus| extent(it) > replicas || it.size.is_some_and(|it| it != replicas);
        self.pod_count() != replicas
            || self.primary_status().is_some_and(disagrees)
            || self.surplus_claim().is_some()
    }

    /// Whether some pods have been told to leave.
    pub(super) fn is_shrinking(&self) -> bool {
        self.primary_status().and_then(|it| it.size).is_some_and(|size| size < self.pod_count())
    }

    pub fn pod_count(&self) -> Ordinal {
        self.replicas.last().map_or(0, |last| last.ordinal.saturating_add(1))
    }

    fn surplus_claim(&self) -> Option<Ordinal> {
        self.claims.iter().copied().find(|&ordinal| ordinal >= self.wanted_replicas)
    }

    fn primary_status(&self) -> Option<&ReplicaStatus> {
        self.primary().and_then(Replica::status)
    }
}

/// How many ordinals the membership spans, as this replica knows it.
fn extent(replica: &ReplicaStatus) -> Ordinal {
    replica.members.iter().map(|member| member.ordinal.saturating_add(1)).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use trestle_api::Member;

    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{Seen, established, partition};
    use crate::partition::{Health, Loss};

    const THREE: [Seen; 3] = [Primary, Secondary, Secondary];
    const FIVE: [Seen; 5] = [Primary, Secondary, Secondary, Secondary, Secondary];

    /// Every replica knows of `voters` and of `size`.
    fn scaled(seen: &[Seen], voters: Ordinal, size: Option<Ordinal>, wanted: Ordinal) -> Partition {
        let mut partition = partition(Some(established()), seen);
        let voter = |ordinal| Member { id: u64::from(ordinal).into(), ordinal, voter: true };
        for status in partition.replicas.iter_mut().filter_map(|it| it.answer.as_mut().ok()) {
            (status.members, status.size) = ((0..voters).map(voter).collect(), size);
            status.quorums = vec![status.members.iter().map(|member| member.id).collect()];
        }
        Partition { wanted_replicas: wanted, ..partition }
    }

    fn resize(replicas: Ordinal) -> Step {
        Step::Resize { primary: 0, replicas }
    }

    #[test]
    fn shrinking_removes_the_voters_then_the_pods_and_then_the_volumes() {
        let step = |seen: &[Seen], voters, size| {
            let partition = Partition { claims: (0..5).collect(), ..scaled(seen, voters, size, 3) };
            assert_eq!(partition.health(), Health::Scaling);
            partition.next_step()
        };
        assert_eq!(step(&FIVE, 5, None), Some(resize(3)));
        assert_eq!(step(&FIVE, 4, Some(3)), None);
        assert_eq!(step(&FIVE, 3, Some(3)), Some(Step::Scale(3)));
        assert_eq!(step(&THREE, 3, Some(3)), Some(Step::DeleteClaim(3)));
    }

    #[test]
    fn no_pod_goes_on_the_primarys_word_alone() {
        let mut partition = scaled(&FIVE, 4, Some(3), 3);
        partition.replicas[0].answer.as_mut().unwrap().members.truncate(3);
        assert_eq!(partition.next_step(), None);
    }

    #[test]
    fn shrinking_waits_for_the_replicas_that_stay_and_not_for_those_that_go() {
        let step = |seen: [Seen; 5]| scaled(&seen, 5, None, 3).next_step();
        assert_eq!(step([Primary, Silent, Secondary, Secondary, Secondary]), None);
        assert_eq!(step([Primary, Secondary, Secondary, Silent, Silent]), Some(resize(3)));
    }

    #[test]
    fn a_rollout_waits_while_replicas_are_leaving() {
        let mut partition = scaled(&FIVE, 5, Some(3), 3);
        partition.replicas[4].is_outdated = Some(true);
        assert_eq!(partition.next_step(), None);
    }

    #[test]
    fn growing_makes_room_before_it_makes_pods_and_can_call_a_shrinking_off() {
        assert_eq!(scaled(&THREE, 3, Some(3), 5).next_step(), Some(resize(5)));
        assert_eq!(scaled(&THREE, 3, Some(5), 5).next_step(), Some(Step::Scale(5)));
        assert_eq!(scaled(&THREE, 3, None, 5).next_step(), Some(Step::Scale(5)));
        assert_eq!(scaled(&FIVE, 4, Some(3), 5).next_step(), Some(resize(5)));
        assert_eq!(scaled(&FIVE, 5, Some(5), 5).next_step(), None);
    }

    #[test]
    fn voters_that_a_majority_needs_get_their_pods_back() {
        assert_eq!(scaled(&[Secondary; 3], 7, None, 3).next_step(), Some(Step::Scale(7)));
        assert_eq!(scaled(&THREE, 5, None, 3).next_step(), Some(resize(3)));
    }

    #[test]
    fn too_many_pods_can_be_taken_back_before_the_founding() {
        let unplaced = partition(None, &[Blank, Blank, Blank, Silent]);
        assert_eq!(Partition { wanted_replicas: 3, ..unplaced }.next_step(), Some(Step::Scale(3)));
    }

    #[test]
    fn nothing_starts_empty_while_a_volume_has_not_been_read() {
        for record in [None, Some(crate::fixtures::established())] {
            let with = |seen: &[_]| Partition {
                wanted_replicas: 3,
                last_volume: Some(4),
                accepted_loss: Loss::parse("c1/2"),
                ..partition(record.clone(), seen)
            };
            assert_eq!(with(&[Blank; 3]).next_step(), Some(Step::Scale(5)));
            assert_eq!(with(&[Blank, Blank, Blank, Silent, Silent]).next_step(), None);
        }
    }

    #[test]
    fn hibernation_takes_the_pods_and_nothing_else_and_is_no_loss() {
        let asleep = |seen| Partition {
            is_hibernated: true,
            claims: (0..5).collect(),
            ..scaled(seen, 3, None, 3)
        };
        assert_eq!(asleep(&THREE).next_step(), Some(Step::Scale(0)));
        assert_eq!((asleep(&[]).next_step(), asleep(&[]).health()), (None, Health::Hibernated));
        let waking = Partition { is_hibernated: false, ..asleep(&[]) };
        assert_eq!((waking.next_step(), waking.health()), (Some(Step::Scale(3)), Health::NoQuorum));
    }

    #[test]
    fn the_set_is_made_again_for_larger_volumes_only_at_its_final_size() {
        let step = |it| Partition { makes_small_claims: true, ..it }.next_step();
        assert_eq!(step(scaled(&THREE, 3, None, 3)), Some(Step::RemakeSet));
        assert_eq!(step(scaled(&FIVE, 5, Some(3), 3)), None);
    }
}
