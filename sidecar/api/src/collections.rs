//! Dictionaries and queues: what can be done to them, and what comes back.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Blob;
use crate::history::Revision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Dictionary,
    /// Strictly first in, first out: one transaction at a time works at each end.
    Queue,
    /// Roughly first in, first out: any number of transactions work at once.
    ConcurrentQueue,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Dictionary, Self::Queue, Self::ConcurrentQueue];

    /// As JSON has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dictionary => "dictionary",
            Self::Queue => "queue",
            Self::ConcurrentQueue => "concurrentQueue",
        }
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str().as_bytes() == name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// There is no mode to choose: every collection is persisted or volatile with its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCollection {
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Collection {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CollectionList {
    pub collections: Vec<Collection>,
}

/// The commit that last wrote a key: its time in microseconds since 1970. Later commits have
/// greater versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Version(pub u64);

impl From<Version> for SystemTime {
    fn from(Version(micros): Version) -> Self {
        Self::UNIX_EPOCH + Duration::from_micros(micros)
    }
}

/// The lock that a read takes, and that its transaction then keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Lock {
    Shared,
    /// For a read that a write may follow: two such readers queue, where shared ones deadlock.
    Update,
}

/// What must be true of a key, or else the whole request changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    Absent,
    Present,
    Version(Version),
    Value(Blob),
}

/// Runs in order, and takes effect as a whole or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Operations {
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub collection: String,
    #[serde(flatten)]
    pub action: Action,
}

// Replicas send these to each other by position: add variants at the end only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Action {
    /// `created`, or `done` if it was there.
    Create {
        kind: Kind,
    },
    /// Removes the collection and all that it holds.
    Drop {},
    Clear {},
    /// `count`.
    Count {},

    /// `found` or `absent`.
    Get {
        key: Blob,
        lock: Option<Lock>,
    },
    /// `found` without the value, or `absent`.
    Contains {
        key: Blob,
        lock: Option<Lock>,
    },
    /// Writes nothing, but holds a shared lock on the key.
    Check {
        key: Blob,
        #[serde(rename = "if")]
        condition: Condition,
    },
    Set {
        key: Blob,
        value: Blob,
        #[serde(rename = "if")]
        condition: Option<Condition>,
    },
    /// `found`, or `created` if it stored `value`.
    GetOrAdd {
        key: Blob,
        value: Blob,
    },
    /// `done` or `absent`.
    Remove {
        key: Blob,
        #[serde(rename = "if")]
        condition: Option<Condition>,
    },
    /// Removes the key, and gives what it held: `found` or `absent`.
    Take {
        key: Blob,
    },

    Enqueue {
        values: Vec<Blob>,
    },
    /// `items`: up to `max` (1 by default), after waiting up to `waitMs` for the first.
    Dequeue {
        max: Option<u32>,
        #[serde(rename = "waitMs")]
        wait_ms: Option<u32>,
    },
    /// `found` or `absent`. Not for a concurrent queue.
    Peek {
        lock: Option<Lock>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Results {
    /// One for each operation.
    pub results: Vec<Outcome>,
    /// Of what was written. Null if nothing was, and inside a transaction.
    pub version: Option<Version>,
}

// Replicas send these to each other by position: add variants at the end only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    Created,
    Absent,
    /// The version is null for a transaction's own write.
    Found {
        value: Option<Blob>,
        version: Option<Version>,
        /// When it will be gone, in microseconds since 1970.
        expires: Option<Version>,
    },
    Count(u64),
    Items(Vec<Blob>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: u64,
}

/// A dictionary's entry, or a queue's item under a key that gives its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub key: Blob,
    /// Absent if only keys were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Blob>,
    /// Null for a transaction's own write.
    pub version: Option<Version>,
    /// When it will be gone, in microseconds since 1970. Absent if it does not expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// Repeat the call with this as `cursor` for the next page. Null on the last.
    pub cursor: Option<String>,
}

/// The data of one server-sent event. Its `id`, if it has one, is the position to resume from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Notification<E = Entry, C = KeyChange> {
    /// Forget all that came before. `entries` follow, and then `rebuilt`.
    Rebuild,
    Entries {
        entries: Vec<E>,
    },
    Rebuilt,
    /// One transaction's changes, in the order of its calls. With versioning on, what they came to,
    /// in the order of the keys.
    Commit {
        version: Version,
        changes: Vec<C>,
    },
    /// Nothing has changed up to this event's position.
    Progress,
    /// The collection is gone, and the stream ends.
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum KeyChange {
    Add {
        key: Blob,
        value: Blob,
    },
    Update {
        key: Blob,
        value: Blob,
        /// With versioning on, unless it has been purged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        old: Option<Revision>,
    },
    Remove {
        key: Blob,
        /// With versioning on, unless it has been purged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        old: Option<Revision>,
    },
    Clear,
}

impl KeyChange {
    /// Of its key and values.
    pub fn size_bytes(&self) -> usize {
        let of_old = |old: &Option<Revision>| old.as_ref().map_or(0, |it| it.value.len());
        match self {
            Self::Add { key, value } => key.len() + value.len(),
            Self::Update { key, value, old } => key.len() + value.len() + of_old(old),
            Self::Remove { key, old } => key.len() + of_old(old),
            Self::Clear => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_misplaced_or_misspelled_condition_is_refused_rather_than_ignored() {
        let set = |inside: &str, beside: &str| {
            let mut operation = json!({"collection": "c", "set": {"key": "", "value": "AA=="}});
            operation["set"][inside] = json!("absent");
            operation[beside] = json!("c");
            from_value::<Operation>(operation).map(|operation| operation.action)
        };
        let (key, value) = (Blob::default(), vec![0].into());
        let condition = Some(Condition::Absent);
        assert_eq!(set("if", "collection").unwrap(), Action::Set { key, value, condition });
        assert!(set("iff", "collection").is_err());
        assert!(set("if", "if").is_err());
        assert!(set("if", "clear").is_err());
    }
}
