//! A partition as the operator sees it in one pass, and what follows from that.

mod application;
mod disruption;
mod health;
mod plan;
mod recovery;
mod role;
mod rollout;
mod scaling;
#[cfg(test)]
mod simulation;

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trestle_api::loss::best_survivor;
use trestle_api::peer::{Founder, Founding};
use trestle_api::{ClusterId, Member, Ordinal, ReplicaStatus};

pub use application::{Application, Instance};
pub use health::Health;
pub use plan::Step;
pub use recovery::Loss;

use crate::crd::{Persistence, Tenure};

#[derive(Clone, Debug)]
pub struct Partition {
    pub persistence: Persistence,
    /// The count in the spec.
    pub wanted_replicas: Ordinal,
    pub is_hibernated: bool,
    /// Read before the replicas were asked, so that it is never newer than their answers.
    pub record: Option<Record>,
    /// The data-loss epoch in the status, which outlives a record that a person deletes.
    pub reported_epoch: Option<u32>,
    /// The loss that a person has agreed to.
    pub accepted_loss: Option<Loss>,
    /// One for each ordinal of the StatefulSet, in order.
    pub replicas: Vec<Replica>,
    /// Only a `ReliableService` has one.
    pub application: Option<Application>,
    /// The ordinals that have a volume claim, other than one that is being deleted.
    pub claims: Vec<Ordinal>,
    /// The last of those that has a volume, and so may hold data.
    pub last_volume: Option<Ordinal>,
    /// Whether the StatefulSet makes smaller claims than the spec asks for, and can be made again.
    pub makes_small_claims: bool,
    /// Whether the disruption budget allowed no eviction, already before the pods were listed.
    pub is_budget_closed: bool,
    /// What the last pass left in the status.
    pub tenure: Option<Tenure>,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Replica {
    pub ordinal: Ordinal,
    pub pod: String,
    pub node: Option<String>,
    /// What it says of itself, or why it says nothing.
    pub answer: Result<ReplicaStatus, String>,
    /// Whether the storage Services send it requests.
    pub is_in_service: bool,
    pub life: Life,
    /// Whether its pod was made from an earlier template. Unknown until Kubernetes has seen the
    /// latest one.
    pub is_outdated: Option<bool>,
    pub instance: Instance,
}

/// How far a replica's pod has got, by Kubernetes' account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// The pod is there but the replica's process is not, so deleting it costs nothing.
    Stopped,
    Running,
    /// The pod is gone, or on its way.
    Deleted,
}

/// All that the operator stores about a partition. It is written by compare-and-swap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "phase")]
pub enum Record {
    /// These founders were chosen, and none has been seen to elect a primary.
    Founding(Founding),
    /// The partition may hold data, so blank replicas now mean loss and not a beginning.
    Established { cluster: ClusterId, epoch: u32 },
}

impl Record {
    pub fn epoch(&self) -> u32 {
        match self {
            Self::Founding(Founding { epoch, .. }) | Self::Established { epoch, .. } => *epoch,
        }
    }

    fn cluster(&self) -> ClusterId {
        match self {
            Self::Founding(Founding { cluster, .. }) | Self::Established { cluster, .. } => {
                *cluster
            }
        }
    }
}

impl Replica {
    pub fn status(&self) -> Option<&ReplicaStatus> {
        self.answer.as_ref().ok()
    }
}

impl Partition {
    pub fn is_established(&self) -> bool {
        matches!(self.record, Some(Record::Established { .. }))
    }

    fn answers(&self) -> impl Iterator<Item = &ReplicaStatus> {
        self.replicas.iter().filter_map(Replica::status)
    }

    fn answer_at(&self, ordinal: Ordinal) -> Option<&ReplicaStatus> {
        self.replicas.get(usize::from(ordinal))?.status()
    }

    fn all_answer(&self) -> bool {
        !self.replicas.is_empty() && self.answers().count() == self.replicas.len()
    }

    /// As `trestle_api` takes them.
    fn statuses(&self) -> Vec<ReplicaStatus> {
        self.answers().cloned().collect()
    }

    /// The recorded Raft group, or without a record the first that a replica reports.
    fn cluster(&self) -> Option<ClusterId> {
        let reported = || self.answers().find_map(|answer| answer.cluster);
        self.record.as_ref().map(Record::cluster).or_else(reported)
    }

    /// The replicas that answer as part of that group.
    fn members(&self) -> impl Iterator<Item = &ReplicaStatus> {
        let cluster = self.cluster();
        self.answers().filter(move |answer| answer.cluster.is_some() && answer.cluster == cluster)
    }

    /// The replicas that answer as part of another.
    fn strangers(&self) -> impl Iterator<Item = &ReplicaStatus> {
        let cluster = self.cluster();
        self.answers().filter(move |answer| answer.cluster.is_some() && answer.cluster != cluster)
    }

    /// The member whose idea of the membership is the latest.
    fn best_informed(&self) -> Option<&ReplicaStatus> {
        let members: Vec<_> = self.members().cloned().collect();
        self.answer_at(best_survivor(&members)?.ordinal)
    }
}

/// The founding is entry 0 of the log. Only a primary can add to it.
fn has_had_primary(replica: &ReplicaStatus) -> bool {
    replica.last_index > Some(0)
}

/// The stores that vote, in somebody's view.
#[derive(Default)]
struct Voters(Vec<Founder>);

impl Voters {
    fn known_to(member: &ReplicaStatus) -> Self {
        let voters = member.members.iter().filter(|member| member.voter);
        Self(voters.map(|&Member { id, ordinal, .. }| Founder { id, ordinal }).collect())
    }

    fn include(&self, replica: &ReplicaStatus) -> bool {
        self.0.iter().any(|voter| voter.id == replica.id)
    }

    /// What a majority is counted of: in the middle of a replacement, an ordinal has two voters.
    fn ordinals(&self) -> BTreeSet<Ordinal> {
        self.0.iter().map(|voter| voter.ordinal).collect()
    }
}
