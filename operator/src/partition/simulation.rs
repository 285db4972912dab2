//! The planner against a model of Kubernetes and the replicas, from a founding through rollouts,
//! scaling, drains and perhaps a lost majority.
//!
//! The world moves on between a pass's look and its writes, and the operator dies before any write
//! with a chance of one in four. A seed decides everything but the ids of clusters.

use std::collections::BTreeMap;

use k8s_openapi::jiff::SignedDuration;
use rand::prelude::*;
use trestle_api::peer::Founding;
use trestle_api::{ClusterId, Member, NodeId, Ordinal, ReplicaStatus, Role};

use super::{Application, Instance, Life, Loss, Partition, Record, Replica, Step};
use crate::crd::{Persistence, Tenure};
use crate::fixtures::{self, NOW, Seen};

const SEEDS: u64 = 150;
const TROUBLED_SECONDS: i64 = 400;
/// Long enough for the longest waits between moves of the role.
const CALM_SECONDS: i64 = 3000;

#[test]
fn one_replica_at_most_is_ever_away_and_the_spec_is_reached_wherever_the_operator_dies() {
    for seed in 0..SEEDS {
        assert_eq!(World::new(seed).run(), Ok(()), "seed {seed}");
    }
}

#[test]
fn a_rollout_that_ignored_the_budget_would_be_caught() {
    let careless = |seed| World { heeds_budget: false, ..World::new(seed) }.run();
    assert!((0..SEEDS).any(|seed| careless(seed) == Err("two replicas are away")));
}

#[derive(Clone, Copy, PartialEq)]
enum ReadyWhen {
    Always,
    Primary,
    /// A fault, which a rollout may rightly stop at. It is mended as the troubles end.
    Secondary,
}

struct Pod {
    revision: u32,
    application: Option<ReadyWhen>,
    life: Life,
    started: i64,
    is_ready: bool,
    readiness_changed: i64,
}

/// Every member knows all of this at once.
struct Group {
    cluster: ClusterId,
    epoch: u32,
    /// 0 until the first election.
    term: u64,
    voters: BTreeMap<Ordinal, NodeId>,
    /// The voters that have a log.
    members: Vec<NodeId>,
    primary: Option<Ordinal>,
    size: Option<Ordinal>,
}

struct World {
    random: StdRng,
    second: i64,
    persistence: Persistence,
    application: Option<ReadyWhen>,
    heeds_budget: bool,

    wanted_replicas: Ordinal,
    revision: u32,
    accepted_loss: Option<Loss>,

    record: Option<Record>,
    tenure: Option<Tenure>,
    pod_count: Ordinal,
    is_budget_closed: bool,

    pods: BTreeMap<Ordinal, Pod>,
    stores: BTreeMap<Ordinal, NodeId>,
    group: Option<Group>,
    has_lost_majority: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let applications =
            [None, Some(ReadyWhen::Always), Some(ReadyWhen::Primary), Some(ReadyWhen::Secondary)];
        Self {
            persistence: if random.random() {
                Persistence::Volatile
            } else {
                Persistence::Persisted
            },
            application: applications[random.random_range(..applications.len())],
            random,
            second: 0,
            heeds_budget: true,
            wanted_replicas: 3,
            revision: 0,
            accepted_loss: None,
            record: None,
            tenure: None,
            pod_count: 3,
            is_budget_closed: false,
            pods: BTreeMap::new(),
            stores: BTreeMap::new(),
            group: None,
            has_lost_majority: false,
        }
    }

    fn run(mut self) -> Result<(), &'static str> {
        while self.second < TROUBLED_SECONDS + CALM_SECONDS {
            let seen = self.observe();
            if self.second > TROUBLED_SECONDS && self.is_settled(&seen) {
                let is_reported = seen.record.is_some_and(|record| record.epoch() > 1);
                return (is_reported == self.has_lost_majority)
                    .then_some(())
                    .ok_or("a wrong epoch");
            }
            self.tick(&seen);
            self.act_on(&seen);
            self.check()?;
        }
        Err("it does not settle")
    }

    fn check(&self) -> Result<(), &'static str> {
        let Some(group) = self.group.as_ref().filter(|group| group.term > 0) else { return Ok(()) };
        let away = group.voters.iter().filter(|&(&at, &id)| self.running_store(at) != Some(id));
        if away.count() > 1 && !self.has_lost_majority {
            return Err("two replicas are away");
        }
        let is_recorded = self.record.as_ref().is_some_and(|record| record.epoch() >= group.epoch);
        is_recorded.then_some(()).ok_or("an epoch is in use before it is recorded")
    }

    fn is_settled(&self, seen: &Partition) -> bool {
        let wanted = usize::from(self.wanted_replicas);
        seen.is_established()
            && seen.are_all_current()
            && !self.is_budget_closed
            && (0..self.wanted_replicas).all(|at| self.is_sound(at))
            && [self.pods.len(), self.stores.len()] == [wanted; 2]
            && self.group.as_ref().is_some_and(|group| group.voters.len() == wanted)
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.random.random_ratio(1, chances)
    }

    fn running_store(&self, at: Ordinal) -> Option<NodeId> {
        self.pods.get(&at).filter(|pod| pod.life == Life::Running)?;
        self.stores.get(&at).copied()
    }

    fn is_sound(&self, at: Ordinal) -> bool {
        let store = self.group.as_ref().zip(self.running_store(at));
        store.is_some_and(|(group, id)| group.term > 0 && group.members.contains(&id))
    }
}

/// The operator.
impl World {
    fn observe(&self) -> Partition {
        let has_volumes = self.persistence == Persistence::Persisted;
        let claims: Vec<_> = self.stores.keys().copied().filter(|_| has_volumes).collect();
        let application = Application { readiness_lag: SignedDuration::ZERO };
        Partition {
            persistence: self.persistence,
            wanted_replicas: self.wanted_replicas,
            accepted_loss: self.accepted_loss,
            replicas: (0..self.pod_count).map(|at| self.replica(at)).collect(),
            application: self.application.map(|_| application),
            last_volume: claims.last().copied(),
            claims,
            is_budget_closed: self.is_budget_closed,
            tenure: self.tenure.clone(),
            now: NOW + SignedDuration::from_secs(self.second),
            ..fixtures::partition(self.record.clone(), &[])
        }
    }

    fn replica(&self, ordinal: Ordinal) -> Replica {
        let pod = self.pods.get(&ordinal);
        let since = |second| Some(SignedDuration::from_secs(self.second - second));
        let instance = pod.map(|pod| Instance {
            running_for: since(pod.started).filter(|_| pod.life != Life::Stopped),
            ready_for: since(pod.readiness_changed).filter(|_| pod.is_ready),
            unready_for: since(pod.readiness_changed).filter(|_| !pod.is_ready),
        });
        Replica {
            ordinal,
            pod: String::new(),
            node: None,
            answer: self.status(ordinal).ok_or_else(String::new),
            is_in_service: self.is_sound(ordinal),
            life: pod.map_or(Life::Deleted, |pod| pod.life),
            is_outdated: Some(pod.is_some_and(|pod| pod.revision != self.revision)),
            instance: instance.unwrap_or_default(),
        }
    }

    fn status(&self, at: Ordinal) -> Option<ReplicaStatus> {
        let id = self.running_store(at)?;
        let Some(group) = self.group.as_ref().filter(|group| group.members.contains(&id)) else {
            return Some(ReplicaStatus { id, ..fixtures::answer(at, Seen::Blank)? });
        };
        let seen = if group.term == 0 { Seen::Founded } else { Seen::Secondary };
        let usual = fixtures::answer(at, seen)?;
        let voter = |(&ordinal, &id)| Member { id, ordinal, voter: true };
        Some(ReplicaStatus {
            id,
            role: if group.primary == Some(at) { Role::Primary } else { usual.role },
            cluster: Some(group.cluster),
            epoch: group.epoch,
            term: group.term,
            size: group.size,
            quorums: vec![group.voters.values().copied().collect()],
            members: group.voters.iter().map(voter).collect(),
            ..usual
        })
    }

    /// The writes of a pass, in their order. `None` if the operator died among them.
    fn act_on(&mut self, seen: &Partition) -> Option<()> {
        self.survive()?;
        self.is_budget_closed = seen.needs_closed_budget();
        if let Some(step) = seen.next_step() {
            self.survive()?;
            self.take(step)?;
        }
        self.survive()?;
        self.tenure = seen.next_tenure();
        Some(())
    }

    fn survive(&mut self) -> Option<()> {
        (!self.one_in(4)).then_some(())
    }

    fn take(&mut self, step: Step) -> Option<()> {
        match step {
            Step::Found(founding) | Step::FoundAgain(founding) | Step::StartEmpty(founding) => {
                self.record = Some(Record::Founding(founding));
            }
            Step::Establish(record) | Step::Adopt(record) => self.record = Some(record),
            Step::Deliver(founding, ordinals) => {
                for at in ordinals {
                    self.found(&founding, at);
                    self.survive()?;
                }
            }
            Step::Evict(at) if self.heeds_budget => self.evict(at),
            Step::Evict(at) | Step::Replace(at) | Step::Restart(at) => self.delete(at),
            Step::Rescue { from, to } | Step::HandOver { from, to } => {
                let is_sound = self.is_sound(to);
                let group =
                    self.group.as_mut().filter(|it| is_sound && it.primary == Some(from))?;
                (group.primary, group.term) = (Some(to), group.term + 1);
            }
            Step::Recover(recovery, at) => {
                let (cluster, epoch) = (recovery.cluster, recovery.epoch);
                self.record = Some(Record::Established { cluster, epoch });
                self.survive()?;
                let survivor = self.running_store(at).filter(|&id| id == recovery.survivor)?;
                let group = self.group.as_mut()?;
                group.epoch = epoch;
                (group.voters, group.members) = ([(at, survivor)].into(), vec![survivor]);
            }
            Step::Resize { replicas, .. } => {
                self.group.as_mut().filter(|it| it.primary.is_some())?.size = Some(replicas);
            }
            Step::Scale(replicas) => self.pod_count = replicas,
            // Kubernetes keeps a claim while a pod uses it.
            Step::DeleteClaim(at) if !self.pods.contains_key(&at) => drop(self.stores.remove(&at)),
            Step::DeleteClaim(_) | Step::CloseBudget | Step::RemakeSet => {}
        }
        Some(())
    }
}

/// Everything else.
impl World {
    fn tick(&mut self, seen: &Partition) {
        self.second += 1;
        for at in 0..5 {
            if self.one_in(2) {
                self.tend_pod(at);
            }
        }
        if self.one_in(2) {
            self.tend_group();
        }
        self.probe();
        if self.second < TROUBLED_SECONDS {
            self.make_trouble();
        } else if self.application == Some(ReadyWhen::Secondary) {
            (self.application, self.revision) = (Some(ReadyWhen::Always), self.revision + 1);
        }
        if self.one_in(10) {
            self.accepted_loss = seen.way_on().map(|(_, loss)| loss).or(self.accepted_loss);
        }
    }

    fn make_trouble(&mut self) {
        if self.one_in(60) {
            self.revision += 1;
        }
        if self.one_in(100) {
            self.wanted_replicas = self.random.random_range(3..=5);
        }
        if self.one_in(5) {
            let drained = self.random.random_range(..self.pod_count);
            self.evict(drained);
        }
        let is_serving = matches!(self.record, Some(Record::Established { .. }));
        if self.one_in(1000) && is_serving && !self.has_lost_majority {
            let survivor = self.random.random_range(..=self.pod_count);
            for (_, id) in self.stores.iter_mut().filter(|(at, _)| **at != survivor) {
                *id = self.random.next_u64().into();
            }
            self.has_lost_majority = true;
            self.depose(|_| true);
        }
    }

    /// As the API server does under `IfHealthyBudget`.
    fn evict(&mut self, at: Ordinal) {
        let is_healthy = |pod: &Pod| pod.is_ready && pod.life == Life::Running;
        let others = self.pods.iter().filter(|&(&other, pod)| other != at && is_healthy(pod));
        if others.count() + usize::from(!self.is_budget_closed) >= self.pod_count.into() {
            self.delete(at);
        }
    }

    fn delete(&mut self, at: Ordinal) {
        self.pods.entry(at).and_modify(|pod| pod.life = Life::Deleted);
        self.depose(|primary| primary == at);
    }

    fn depose(&mut self, is_meant: impl Fn(Ordinal) -> bool) {
        if let Some(group) = &mut self.group {
            group.primary.take_if(|primary| is_meant(*primary));
        }
    }

    fn tend_pod(&mut self, at: Ordinal) {
        let Self { second: now, revision, application, .. } = *self;
        match self.pods.get_mut(&at) {
            Some(pod) if pod.life == Life::Deleted => {
                self.pods.remove(&at);
                if self.persistence == Persistence::Volatile {
                    self.stores.remove(&at);
                }
            }
            _ if at >= self.pod_count => self.delete(at),
            None => {
                let life = Life::Stopped;
                let pod = Pod {
                    revision,
                    application,
                    life,
                    started: now,
                    is_ready: false,
                    readiness_changed: now,
                };
                self.pods.insert(at, pod);
            }
            Some(pod) if pod.life == Life::Stopped => {
                (pod.life, pod.started) = (Life::Running, now);
                self.stores.entry(at).or_insert_with(|| self.random.next_u64().into());
            }
            Some(_) => {}
        }
    }

    fn probe(&mut self) {
        for at in self.pods.keys().copied().collect::<Vec<_>>() {
            let is_primary = self.group.as_ref().is_some_and(|group| group.primary == Some(at));
            let unfit = if is_primary { ReadyWhen::Secondary } else { ReadyWhen::Primary };
            let is_ready = self.is_sound(at) && self.pods[&at].application != Some(unfit);
            if let Some(pod) = self.pods.get_mut(&at).filter(|pod| pod.is_ready != is_ready) {
                (pod.is_ready, pod.readiness_changed) = (is_ready, self.second);
            }
        }
    }

    fn found(&mut self, founding: &Founding, at: Ordinal) {
        let Founding { cluster, epoch, ref founders } = *founding;
        let store = self.running_store(at).filter(|&id| founders.iter().any(|it| it.id == id));
        self.group.take_if(|group| group.cluster != cluster);
        let group = self.group.get_or_insert_with(|| Group {
            cluster,
            epoch,
            term: 0,
            voters: founders.iter().map(|it| (it.ordinal, it.id)).collect(),
            members: Vec::new(),
            primary: None,
            size: None,
        });
        group.members.extend(store);
    }

    /// With a majority: an election, or else one change of membership.
    fn tend_group(&mut self) -> Option<()> {
        let running: BTreeMap<_, _> =
            self.pods.keys().filter_map(|&at| Some((at, self.running_store(at)?))).collect();
        let group = self.group.as_mut()?;
        let (up, blank): (Vec<_>, Vec<_>) =
            running.into_iter().partition(|(_, id)| group.members.contains(id));
        if 2 * up.len() <= group.voters.len() {
            group.primary = None;
            return None;
        }
        let stays = |at| group.size.is_none_or(|size| at < size);
        if group.primary.is_none() {
            (group.primary, group.term) = (Some(up.choose(&mut self.random)?.0), group.term + 1);
        } else if let Some(&(at, id)) = blank.iter().find(|(at, _)| stays(*at)) {
            group.voters.insert(at, id);
            group.members.push(id);
        } else if up.iter().filter(|(at, _)| stays(*at)).count() == usize::from(group.size?) {
            let (at, id) = group.voters.last_entry().filter(|it| !stays(*it.key()))?.remove_entry();
            group.members.retain(|&member| member != id);
            group.primary.take_if(|primary| *primary == at);
        }
        Some(())
    }
}
