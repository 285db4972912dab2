//! Keeping a rollout and a drain from each taking a replica, and what a drain or a lost node would do.
//!
//! The disruption budget counts ready pods. While it sees what the replicas see, a rollout asks it,
//! as a drain does. Where other pods are unready, such as applications beside sound replicas, it
//! could refuse for ever. The rollout then closes it to everyone first, and deletes the pod.

use super::{Partition, Replica, Step};

impl Partition {
    /// Whether the budget is to allow no eviction at all.
    pub fn needs_closed_budget(&self) -> bool {
        matches!(self.next_step(), Some(Step::CloseBudget | Step::Replace(_)))
    }

    /// How to be rid of a pod. One that has stopped is no exception: it may be back by then.
    pub(super) fn removal_of(&self, leaving: &Replica) -> Step {
        if self.unready_pods().all(|it| it.ordinal == leaving.ordinal) {
            Step::Evict(leaving.ordinal)
        } else if self.is_budget_closed {
            Step::Replace(leaving.ordinal)
        } else {
            Step::CloseBudget
        }
    }

    /// While there is one, the budget lets no other pod be evicted.
    pub fn unready_pods(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|it| !it.instance.is_ready())
    }

    /// The replicas of a node without which there would be no majority. Empty if there is no such
    /// node, and `None` while that depends on pods that have yet to be placed.
    pub fn crowd(&self) -> Option<Vec<&Replica>> {
        let placed = || self.replicas.iter().filter(|it| it.node.is_some());
        let with = |one: &Replica| placed().filter(|it| it.node == one.node).collect::<Vec<_>>();
        let crowd = placed().map(with).max_by_key(Vec::len)?;
        if 2 * crowd.len() >= self.replicas.len() {
            return Some(crowd);
        }
        (placed().count() == self.replicas.len()).then(Vec::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Seen::*;
    use crate::fixtures::{crashed, established, partition, ready, service};
    use crate::partition::{Instance, Life};

    fn outdated([first, second, third]: [Instance; 3]) -> Partition {
        let mut partition = service([(Primary, first), (Secondary, second), (Secondary, third)]);
        partition.replicas.iter_mut().for_each(|it| it.is_outdated = Some(true));
        Partition { is_budget_closed: false, ..partition }
    }

    #[test]
    fn a_rollout_asks_the_budget_while_every_other_pod_is_ready() {
        for last in [ready(60), crashed()] {
            let partition = outdated([ready(60), ready(60), last]);
            assert_eq!(partition.next_step(), Some(Step::Evict(2)));
            assert!(!partition.needs_closed_budget());
        }
    }

    #[test]
    fn otherwise_the_budget_is_closed_first_and_until_the_pod_has_gone() {
        let mut partition = outdated([ready(60), crashed(), crashed()]);
        assert_eq!(partition.next_step(), Some(Step::CloseBudget));
        assert!(partition.needs_closed_budget());
        partition.is_budget_closed = true;
        assert_eq!(partition.next_step(), Some(Step::Replace(2)));
        assert!(partition.needs_closed_budget());
        partition.replicas[2].life = Life::Deleted;
        partition.replicas[2].answer = Err("is being deleted".into());
        assert!(!partition.needs_closed_budget());
    }

    #[test]
    fn a_node_is_crowded_if_the_others_have_no_majority() {
        let crowd = |nodes: &str| {
            let mut partition = partition(Some(established()), &vec![Secondary; nodes.len()]);
            for (replica, node) in partition.replicas.iter_mut().zip(nodes.chars()) {
                replica.node = (node != '-').then(|| node.into());
            }
            Some(partition.crowd()?.iter().map(|it| it.ordinal).collect::<Vec<_>>())
        };
        assert_eq!([crowd("abc"), crowd("abcab")], [Some(vec![]), Some(vec![])]);
        assert_eq!([crowd("aba"), crowd("a-a")], [Some(vec![0, 2]), Some(vec![0, 2])]);
        assert_eq!(crowd("abcb"), Some(vec![1, 3]));
        assert_eq!([crowd("ab-"), crowd("---"), crowd("")], [None, None, None]);
    }
}
