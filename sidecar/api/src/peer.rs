//! The peer port, which only holders of a partition's peer certificate can reach.

use serde::{Deserialize, Serialize};

use crate::history::{Expiry, SetVersioning};
use crate::{ClusterId, NodeId, Ordinal, ReplicaStatus, Role};

/// The one name in every peer certificate. Each resource has its own peer CA, so the CA says
/// who belongs, and a peer can be dialled by name or by address alike.
pub const TLS_NAME: &str = "trestle-peer";

/// `GET`: a [`ReplicaStatus`].
pub const STATUS_PATH: &str = "/v1/replica";
/// `POST` a [`Founding`]: a [`ReplicaStatus`]. Safe to repeat.
pub const FOUND_PATH: &str = "/v1/found";

/// `POST` a [`HandOver`] to the primary: its [`ReplicaStatus`] afterwards.
pub const HAND_OVER_PATH: &str = "/v1/hand-over";

/// `POST` a [`Resize`] to any member: its [`ReplicaStatus`]. Safe to repeat.
pub const RESIZE_PATH: &str = "/v1/resize";
/// `POST` a [`Recovery`] to its survivor: its [`ReplicaStatus`]. Safe to repeat.
pub const RECOVER_PATH: &str = "/v1/recover";

/// `POST` a list of [`DeclaredTable`] to any member: the names of those that had to change.
pub const TABLES_PATH: &str = "/v1/tables";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredTable {
    pub name: String,
    pub versioning: SetVersioning,
    pub expiry: Expiry,
}

/// The primary removes the replicas from this ordinal on, after some seconds in which they are not
/// ready, and admits none of them. Raise it before adding replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    pub replicas: Ordinal,
}

/// Has one store go on alone, in a new data-loss epoch. Blank stores then join it, and any other
/// survivors are set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    pub survivor: NodeId,
    pub cluster: ClusterId,
    pub epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandOver {
    /// Without one, the live voter that is furthest along.
    pub to: Option<Ordinal>,
}

/// The record that starts a partition. Every founder must be given the same one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Founding {
    pub cluster: ClusterId,
    pub epoch: u32,
    pub founders: Vec<Founder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Founder {
    pub id: NodeId,
    pub ordinal: Ordinal,
}

impl Founding {
    /// A new record from the answers of every ordinal, unless one of them is not blank.
    pub fn of_blank(replicas: &[ReplicaStatus]) -> Option<Self> {
        let are_blank = replicas.iter().all(|replica| replica.role == Role::Blank);
        are_blank.then(|| Self::new(ClusterId::random(), 1, replicas))
    }

    /// The record of a founding that was cut short before any replica had begun its log.
    pub fn unfinished(replicas: &[ReplicaStatus]) -> Option<Self> {
        let (cluster, epoch) = replicas.iter().find_map(|it| Some((it.cluster?, it.epoch)))?;
        let has_not_begun = |it: &ReplicaStatus| {
            it.term == 0 && it.last_index.is_none() && it.cluster.is_none_or(|it| it == cluster)
        };
        replicas.iter().all(has_not_begun).then(|| Self::new(cluster, epoch, replicas))
    }

    fn new(cluster: ClusterId, epoch: u32, replicas: &[ReplicaStatus]) -> Self {
        let founders = replicas.iter().map(|it| Founder { id: it.id, ordinal: it.ordinal });
        Self { cluster, epoch, founders: founders.collect() }
    }
}
