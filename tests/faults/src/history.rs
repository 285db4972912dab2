//! What the clients asked, when, and what they were told.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// Microseconds since the seed began, on the clients' monotonic clock.
pub type Time = i64;
/// The stamp of a commit, as a version or an ETag gives it.
pub type Stamp = u64;
/// Tells one write, or one item, from all others.
pub type Id = u32;

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub name: String,
    pub host: usize,
    pub start: Time,
    pub end: Time,
    pub call: Call,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outcome {
    /// With its stamp, if it wrote and the answer tells.
    Done(Option<Stamp>),
    /// A condition did not hold.
    Rejected,
    /// It did nothing, and says nothing about the data.
    Refused,
    /// It may take effect at any later time, or never.
    InDoubt,
}

#[derive(Clone, Debug, Serialize)]
pub enum Call {
    Read { group: Group, rows: Vec<(Slot, Option<Versioned<Row>>)> },
    Write { group: Group, id: Id, changes: Vec<Change> },
    Transfer { from: usize, to: usize, amount: i64 },
    Audit { balances: Vec<i64> },
    Enqueue { queue: Queue, item: Id },
    Dequeue { queue: Queue, items: Vec<Id> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Api {
    Table,
    Dictionary,
}

/// Rows that one call can read or write together: they share a PartitionKey, or a prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Group {
    pub api: Api,
    pub number: i64,
}

/// A row's place in its group.
pub type Slot = usize;
pub const SLOTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Row {
    /// The last write.
    pub by: Id,
    /// The last write that replaced the row. A merge keeps it.
    pub base: Option<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Versioned<T> {
    pub value: T,
    pub stamp: Stamp,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub slot: Slot,
    pub effect: Effect,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Effect {
    Replace,
    Merge,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Condition {
    Always,
    Absent,
    Present,
    /// Still as that write left it. The server is sent the stamp, and the model goes by the id.
    Unchanged(Id, Stamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Queue {
    Strict,
    Concurrent,
}

impl Event {
    pub fn is_done(&self) -> bool {
        matches!(self.outcome, Outcome::Done(_))
    }
}

pub fn save(history: &[Event], path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for event in history {
        serde_json::to_writer(&mut file, event)?;
        writeln!(file)?;
    }
    Ok(file.flush()?)
}
