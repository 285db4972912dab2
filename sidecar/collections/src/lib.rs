//! Dictionaries and queues, on the engine. Knows nothing of HTTP, or of who is asking.
//!
//! A collection is a counted keyspace. A dictionary's entry is a row, and the row's stamp is its
//! version; a queue's item is a row under the stamp of the commit that enqueued it. Every call is a
//! list of operations, which [`execute`] runs on a view here or under locks on the primary.

mod catalog;
mod dictionary;
mod execute;
mod page;
mod queue;
mod validate;

pub use catalog::{describe, list, subject};
pub use execute::{execute, size_bytes};
pub use page::{PageQuery, Shape, page};
pub use validate::page_limit;

/// Adds the writes that other replicas may forward to this one.
pub fn with_commands(commands: trestle_routing::Commands) -> trestle_routing::Commands {
    commands.with::<execute::Execute>()
}
