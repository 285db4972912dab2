//! Replacing pods after a change: one at a time, and the primary's last.
//!
//! The replicas decide when a pod can be spared, so a broken application never holds up its own
//! fix. Readiness only protects what works: a ready pod is not given up for a template that has
//! yet to make one.

use super::application::STEADY;
use super::role::Office;
use super::{Life, Partition, Replica, Step, Voters};

impl Partition {
    /// Needs no majority: a template that no node can run must be mendable before the founding.
    pub(super) fn replace_stopped_pod(&self) -> Option<Step> {
        // While a new pod does not run, an old one that is only restarting must not be made like it.
        let is_stuck = |it: &Replica| is_current(it) && it.life == Life::Stopped;
        if self.is_established() && self.replicas.iter().any(is_stuck) {
            return None;
        }
        self.outdated().find(|it| it.life == Life::Stopped).map(|it| self.removal_of(it))
    }

    pub(super) fn roll_out(&self) -> Option<Step> {
        let office = self.office().filter(|_| !self.is_shrinking())?;
        let secondaries = self.outdated().filter(|it| it.ordinal != office.primary.ordinal);
        let least_missed =
            |it: &&Replica| (!self.is_ready(it), !it.instance.is_ready(), it.ordinal);
        match secondaries.max_by_key(least_missed) {
            Some(next) => {
                let may_work = next.instance.is_ready() || self.way_back().is_some();
                let is_wanted = may_work && self.unproven().is_some();
                (self.can_spare(next) && !is_wanted).then(|| self.removal_of(next))
            }
            None if office.primary.is_outdated? => self.relieve(&office),
            None => None,
        }
    }

    /// The last pod of the old template, if that runs. An application that listens only while primary
    /// looks the same whether its new template works or not, until it has had the role.
    pub(super) fn way_back(&self) -> Option<&Replica> {
        let is_last = self.application.is_some() && self.outdated().count() == 1;
        self.outdated().find(|it| is_last && it.instance.is_steadily_running())
    }

    /// A new pod whose application is not ready, unless the primary shows that the template works.
    pub fn unproven(&self) -> Option<&Replica> {
        let is_proof = |it: &Replica| is_current(it) && it.instance.is_steadily_ready();
        let unready = self.replicas.iter().find(|it| is_current(it) && !is_proof(it));
        unready.filter(|_| !self.primary().is_some_and(is_proof))
    }

    /// Takes the role from the last outdated pod, which is then a secondary like the others were.
    fn relieve(&self, &Office { primary, held_for, wait, moves }: &Office) -> Option<Step> {
        let fitness = |it: &&Replica| (it.instance.ready_for, it.instance.running_for);
        let successor = self.followers().max_by_key(fitness)?;
        let is_no_loss = successor.instance.is_steadily_ready() || !primary.instance.is_ready();
        // It may be one that gets ready only as primary. If not, the role is moved back.
        let is_untried = moves == 0 || successor.instance.running_for < Some(held_for);
        let is_worth_trying =
            successor.instance.is_steadily_running() && held_for >= wait && is_untried;
        (self.can_spare(primary) && held_for >= STEADY && (is_no_loss || is_worth_trying))
            .then_some(Step::HandOver { from: primary.ordinal, to: successor.ordinal })
    }

    /// Whether every other pod and every other voter is the primary or follows it.
    fn can_spare(&self, leaving: &Replica) -> bool {
        let Some(primary) = self.primary().and_then(Replica::status) else { return false };
        let voters = Voters::known_to(primary).ordinals();
        let mut everyone = self.replicas.iter().map(|it| it.ordinal).chain(voters);
        everyone.all(|ordinal| ordinal == leaving.ordinal || self.is_sound(ordinal))
    }

    pub fn are_all_current(&self) -> bool {
        self.replicas.iter().all(is_current)
    }

    fn outdated(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|it| it.is_outdated == Some(true) && it.life != Life::Deleted)
    }
}

fn is_current(replica: &Replica) -> bool {
    replica.is_outdated == Some(false)
}

#[cfg(test)]
mod tests {
    use trestle_api::{Member, Ordinal};

    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{NOW, Seen, crashed, ready, service, unready};
    use crate::partition::Instance;

    const UP: Instance = ready(3600);
    /// Runs, and does not listen.
    const STANDBY: Instance = unready(3600);

    fn rolling(pods: [(Seen, Instance); 3], outdated: &[Ordinal]) -> Partition {
        let mut partition = service(pods);
        for replica in &mut partition.replicas {
            replica.is_outdated = Some(outdated.contains(&replica.ordinal));
        }
        partition
    }

    /// The step when pod 0 is the primary and every replica is sound.
    fn step([first, second, third]: [Instance; 3], outdated: &[Ordinal]) -> Option<Step> {
        rolling([(Primary, first), (Secondary, second), (Secondary, third)], outdated).next_step()
    }

    #[test]
    fn secondaries_go_first_and_the_primary_after_a_hand_over() {
        assert_eq!(step([UP; 3], &[0, 1, 2]), Some(Step::Evict(2)));
        assert_eq!(step([UP; 3], &[0, 1]), Some(Step::Evict(1)));
        assert_eq!(step([UP, ready(9), UP], &[0]), Some(Step::HandOver { from: 0, to: 2 }));
        let handed_over = [(Secondary, UP), (Secondary, UP), (Primary, UP)];
        assert_eq!(rolling(handed_over, &[0]).next_step(), Some(Step::Evict(0)));
        assert_eq!(step([UP; 3], &[]), None);
    }

    #[test]
    fn nothing_goes_while_another_replica_is_away_or_being_rebuilt() {
        for third in [Silent, Replaced, Stranger] {
            let pods = [(Primary, UP), (Secondary, UP), (third, UP)];
            assert_eq!(rolling(pods, &[0, 1]).next_step(), None);
            assert_eq!(rolling(pods, &[0]).next_step(), None);
        }
        assert_eq!(rolling([(Secondary, UP); 3], &[0, 1, 2]).next_step(), None);
    }

    #[test]
    fn a_pod_that_is_ending_is_waited_for_and_not_deleted_again() {
        for outdated in [&[2][..], &[0, 2], &[0, 1, 2]] {
            let mut partition = rolling([(Primary, UP), (Secondary, UP), (Silent, UP)], outdated);
            partition.replicas[2].life = Life::Deleted;
            assert_eq!(partition.next_step(), None);
        }
    }

    #[test]
    fn nothing_goes_while_a_voter_has_no_pod_or_is_in_an_earlier_term() {
        let whole = || rolling([(Primary, UP), (Secondary, UP), (Secondary, UP)], &[0, 1, 2]);
        let mut larger = whole();
        let absent = Member { id: 9.into(), ordinal: 3, voter: true };
        larger.replicas[0].answer.as_mut().unwrap().members.push(absent);
        assert_eq!(larger.roll_out(), None);
        assert_eq!(larger.next_step(), Some(Step::Resize { primary: 0, replicas: 3 }));

        let mut cut_off = whole();
        cut_off.replicas[1].answer.as_mut().unwrap().term -= 1;
        assert_eq!(cut_off.next_step(), None);
    }

    #[test]
    fn the_pod_that_does_least_goes_first() {
        let pods = [(Primary, UP), (Silent, UP), (Secondary, crashed())];
        assert_eq!(rolling(pods, &[0, 1, 2]).next_step(), Some(Step::Replace(1)));
        assert_eq!(step([UP, crashed(), UP], &[0, 1, 2]), Some(Step::Evict(1)));
    }

    #[test]
    fn a_change_rolls_over_an_application_that_crashes_everywhere() {
        assert_eq!(step([crashed(); 3], &[0, 1, 2]), Some(Step::Replace(2)));
        assert_eq!(step([crashed(); 3], &[0, 1]), Some(Step::Replace(1)));
        assert!(matches!(step([crashed(); 3], &[0]), Some(Step::HandOver { from: 0, .. })));
    }

    #[test]
    fn a_broken_template_costs_one_ready_pod_and_its_fix_starts_there() {
        assert_eq!(step([UP, UP, crashed()], &[0, 1]), None);
        assert_eq!(step([UP, UP, ready(1)], &[0, 1]), None);
        assert_eq!(step([UP, UP, crashed()], &[0, 1, 2]), Some(Step::Evict(2)));
    }

    #[test]
    fn an_application_that_listens_only_while_primary_rolls_out() {
        assert_eq!(step([UP, STANDBY, STANDBY], &[0, 1]), Some(Step::Replace(1)));
        assert_eq!(step([UP, STANDBY, unready(1)], &[0]), Some(Step::HandOver { from: 0, to: 1 }));
        // Even if the deposed one goes on listening.
        let handed_over = [(Secondary, UP), (Primary, ready(5)), (Secondary, STANDBY)];
        assert_eq!(rolling(handed_over, &[0]).next_step(), Some(Step::Replace(0)));
    }

    #[test]
    fn a_working_primary_is_not_given_up_for_an_application_that_does_not_run() {
        assert_eq!(step([UP, crashed(), unready(1)], &[0]), None);
    }

    #[test]
    fn a_primary_that_has_just_taken_office_is_not_asked_to_hand_over() {
        let mut partition = rolling([(Primary, UP), (Secondary, UP), (Secondary, UP)], &[0]);
        partition.tenure.as_mut().unwrap().since.0 = NOW;
        assert_eq!(partition.next_step(), None);
    }

    #[test]
    fn pods_whose_replicas_do_not_run_are_replaced_without_a_majority() {
        let mut unplaced = rolling([(Silent, crashed()); 3], &[1, 2]);
        unplaced.record = None;
        assert_eq!(unplaced.next_step(), None, "a silent one may hold the last copy");
        unplaced.replicas.iter_mut().for_each(|replica| replica.life = Life::Stopped);
        assert_eq!(unplaced.next_step(), Some(Step::Replace(1)));
    }

    #[test]
    fn an_old_pod_that_restarts_is_not_given_a_template_that_does_not_run() {
        let mut halted =
            rolling([(Secondary, UP), (Silent, crashed()), (Silent, crashed())], &[0, 1]);
        (halted.replicas[1].life, halted.replicas[2].life) = (Life::Stopped, Life::Stopped);
        assert_eq!(halted.next_step(), None);
    }

    #[test]
    fn the_role_goes_back_to_the_last_old_pod_if_a_new_one_does_not_get_ready_with_it() {
        let tried = |primary| {
            rolling([(Secondary, STANDBY), (Primary, primary), (Secondary, STANDBY)], &[0])
        };
        assert_eq!(tried(UP).next_step(), Some(Step::Replace(0)));
        assert_eq!(tried(STANDBY).next_step(), Some(Step::Rescue { from: 1, to: 0 }));

        let back_with = |new| {
            let mut back = rolling([(Primary, UP), (Secondary, new), (Secondary, new)], &[0]);
            let tenure = back.tenure.as_mut().unwrap();
            (tenure.moves, tenure.since.0) =
                (1, NOW - k8s_openapi::jiff::SignedDuration::from_mins(2));
            back.next_step()
        };
        assert_eq!(back_with(STANDBY), None);
        assert_eq!(back_with(unready(10)), Some(Step::HandOver { from: 0, to: 2 }));
    }

    #[test]
    fn a_table_account_is_rolled_in_the_same_way() {
        let step = |third, outdated| {
            let pods = [(Primary, UP), (Secondary, UP), third];
            Partition { application: None, ..rolling(pods, outdated) }.next_step()
        };
        assert_eq!(step((Secondary, UP), &[0, 1, 2]), Some(Step::Evict(2)));
        assert_eq!(step((Replaced, unready(1)), &[0, 1]), None);
        assert_eq!(step((Secondary, ready(5)), &[0]), Some(Step::HandOver { from: 0, to: 1 }));
    }
}
