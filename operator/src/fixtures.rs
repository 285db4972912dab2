//! Inputs that the unit tests share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;
use trestle_api::peer::{Founder, Founding};
use trestle_api::{ClusterId, Epoch, Member, Ordinal, ReplicaStatus, Role};

use crate::Settings;
use crate::crd::{
    Persistence, ReliableService, ReliableServiceSpec, TableAccount, TableAccountSpec, Tenure,
};
use crate::keys::KeyRing;
use crate::owner::Owner;
use crate::partition::{Application, Instance, Life, Partition, Record, Replica};
use crate::pki::Authority;

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn owner() -> Owner {
    let spec = TableAccountSpec::default();
    Owner::of(&TableAccount { metadata: stored("orders"), spec, status: None }).unwrap()
}

pub fn service_owner() -> Owner {
    let spec = ReliableServiceSpec { account: TableAccountSpec::default(), template: ().into() };
    Owner::of(&ReliableService { metadata: stored("voting"), spec, status: None }).unwrap()
}

fn stored(name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: Some("shop".into()),
        uid: Some(format!("uid-of-{name}")),
        ..ObjectMeta::default()
    }
}

pub fn spec(fields: serde_json::Value) -> TableAccountSpec {
    serde_json::from_value(fields).unwrap()
}

pub fn settings() -> Settings {
    Settings {
        image: "localhost/trestle:test".into(),
        image_pull_policy: "IfNotPresent".into(),
        cluster_domain: "cluster.local".into(),
        public_roots: "PUBLIC ROOTS\n".into(),
    }
}

pub fn key_ring(keys: [&str; 2]) -> KeyRing {
    KeyRing { keys: keys.map(Into::into), replaced: [None; 2], retirements: Some(0) }
}

pub fn authority() -> Authority {
    Authority::load(Authority::generate("test CA", NOW).unwrap()).unwrap()
}

/// Three founders, whose ids are their ordinals.
pub fn founding() -> Founding {
    let founders = (0..3).map(|ordinal| Founder { id: u64::from(ordinal).into(), ordinal });
    Founding { cluster: ClusterId::from(0xc1), epoch: 1, founders: founders.collect() }
}

pub fn established() -> Record {
    Record::Established { cluster: founding().cluster, epoch: 1 }
}

/// What is seen at one ordinal, relative to [`founding`].
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Silent,
    /// The store that the founding names, which has not heard of it.
    Blank,
    /// Another, blank store.
    Replaced,
    /// Belongs to the group, but has nothing in its log yet.
    Sworn,
    /// Has the founding, and has seen no election.
    Founded,
    Secondary,
    Primary,
    /// A secondary of another Raft group.
    Stranger,
}

pub fn partition(record: Option<Record>, seen: &[Seen]) -> Partition {
    let replica = |(ordinal, &seen)| Replica {
        ordinal,
        pod: owner().partition(0).pod(ordinal),
        node: Some(format!("node{ordinal}")),
        answer: answer(ordinal, seen).ok_or_else(|| "is not running: ImagePullBackOff".into()),
        is_in_service: seen != Seen::Silent,
        life: Life::Running,
        is_outdated: Some(false),
        instance: if seen == Seen::Silent { crashed() } else { ready(3600) },
    };
    Partition {
        persistence: Persistence::Persisted,
        wanted_replicas: seen.len().try_into().unwrap(),
        record,
        reported_epoch: None,
        replicas: (0..).zip(seen).map(replica).collect(),
        application: None,
        is_hibernated: false,
        accepted_loss: None,
        claims: Vec::new(),
        last_volume: None,
        makes_small_claims: false,
        is_budget_closed: true,
        tenure: None,
        now: NOW,
    }
}

/// A `ReliableService` with no readiness probe, whose primary has been in office for an hour.
pub fn service(pods: [(Seen, Instance); 3]) -> Partition {
    let mut partition = partition(Some(established()), &pods.map(|(seen, _)| seen));
    for (replica, (_, instance)) in partition.replicas.iter_mut().zip(pods) {
        replica.instance = instance;
    }
    let since = Time(NOW - SignedDuration::from_hours(1));
    let tenure = Some(Tenure { epoch: Epoch::new(1, 2).0, since, moves: 0 });
    let application = Application { readiness_lag: SignedDuration::ZERO };
    Partition { application: Some(application), tenure, ..partition }
}

/// An application that has run and been ready for this many seconds.
pub const fn ready(seconds: i64) -> Instance {
    let time = Some(SignedDuration::from_secs(seconds));
    Instance { running_for: time, ready_for: time, unready_for: None }
}

/// One that has run for this many seconds without being ready.
pub const fn unready(seconds: i64) -> Instance {
    let time = Some(SignedDuration::from_secs(seconds));
    Instance { running_for: time, ready_for: None, unready_for: time }
}

pub const fn crashed() -> Instance {
    Instance { running_for: None, ..unready(3600) }
}

pub fn answer(ordinal: Ordinal, seen: Seen) -> Option<ReplicaStatus> {
    let Founding { cluster, epoch, founders } = founding();
    let blank = ReplicaStatus {
        id: u64::from(ordinal).into(),
        ordinal,
        role: Role::Blank,
        persistence: trestle_api::Persistence::Persisted,
        cluster: None,
        epoch: 0,
        term: 0,
        primary: None,
        ready: false,
        last_index: None,
        applied_index: None,
        purged_index: None,
        snapshots_installed: 0,
        last_term: None,
        size: None,
        quorums: Vec::new(),
        members: Vec::new(),
    };
    let voter = |Founder { id, ordinal }| Member { id, ordinal, voter: true };
    let founded = ReplicaStatus {
        role: Role::Candidate,
        cluster: Some(cluster),
        epoch,
        last_index: Some(0),
        quorums: vec![founders.iter().map(|founder| founder.id).collect()],
        members: founders.into_iter().map(voter).collect(),
        ..blank.clone()
    };
    let secondary = ReplicaStatus {
        role: Role::Secondary,
        term: 2,
        ready: true,
        last_index: Some(9),
        applied_index: Some(9),
        ..founded.clone()
    };
    Some(match seen {
        Seen::Silent => return None,
        Seen::Blank => blank,
        Seen::Replaced => ReplicaStatus { id: u64::from(100 + ordinal).into(), ..blank },
        Seen::Sworn => {
            ReplicaStatus { role: Role::Learner, cluster: Some(cluster), epoch, ..blank }
        }
        Seen::Founded => founded,
        Seen::Secondary => secondary,
        Seen::Primary => ReplicaStatus { role: Role::Primary, ..secondary },
        Seen::Stranger => ReplicaStatus { cluster: Some(ClusterId::from(0xc2)), ..secondary },
    })
}
