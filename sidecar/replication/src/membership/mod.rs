//! Who belongs to the partition.
//!
//! Raft is safe only while a voter remembers its log and its vote, so a node id names one store.
//! A replica that lost its store comes back as a stranger: it asks to `join`, the `primary` makes
//! it a learner and, once it has caught up, gives it the vote of the old store of its ordinal.
//! No replica ever founds a partition of its own accord, or starts its `recovery`.

mod join;
mod primary;
mod recovery;
mod size;

use std::collections::BTreeMap;

use openraft::errors::{InitializeError, RaftError};
use serde::{Deserialize, Serialize};
use trestle_api::peer::{Founder, Founding};
use trestle_api::{ErrorCode, NodeId, Ordinal, Persistence, Problem};

pub(crate) use self::join::{Readiness, stay_joined};
pub(crate) use self::primary::{admit, confirm_primary, hand_over, promote_learners};
pub(crate) use self::recovery::{CONCEDE_PATH, concede, recover};
pub use self::size::Size;
pub(crate) use self::size::keep_to_size;
use crate::Node;
use crate::identity::Allegiance;
use crate::raft::Seat;

/// `POST` a [`JoinRequest`]: an [`Admission`]. Only the primary answers.
pub(crate) const JOIN_PATH: &str = "/v1/join";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JoinRequest {
    pub id: NodeId,
    pub ordinal: Ordinal,
    pub persistence: Persistence,
    /// Nothing from a blank store.
    pub partition: Option<Allegiance>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Admission {
    Member,
    /// The store once belonged, and its id can never be used again.
    Replaced,
    /// The partition has no place for that ordinal.
    Surplus,
}

fn unavailable(cause: impl std::fmt::Display) -> Problem {
    Problem::new(ErrorCode::Unavailable, cause.to_string())
}

/// Binds a blank store to `partition`, and refuses one that is bound to another.
pub(crate) async fn swear(node: &Node, partition: Allegiance) -> Result<(), Problem> {
    if node.inner.identity.join(partition).await.map_err(unavailable)? {
        Ok(())
    } else {
        Err(Problem::new(ErrorCode::WrongRecipient, "this store belongs to another partition"))
    }
}

pub(crate) async fn found(node: &Node, founding: &Founding) -> Result<(), Problem> {
    let identity = &node.inner.identity;
    if !founding.founders.contains(&Founder { id: identity.id, ordinal: identity.ordinal }) {
        let detail = format!("store {} is not among the founders", identity.id);
        return Err(Problem::new(ErrorCode::WrongRecipient, detail));
    }
    swear(node, Allegiance { cluster: founding.cluster, epoch: founding.epoch, survivor: None })
        .await?;

    let seats = founding.founders.iter().map(|f| (f.id, Seat { ordinal: f.ordinal }));
    match node.inner.raft.initialize(seats.collect::<BTreeMap<_, _>>()).await {
        // It has been founded before, by this call or by another founder.
        Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_))) => Ok(()),
        Err(error) => Err(unavailable(error)),
    }
}
