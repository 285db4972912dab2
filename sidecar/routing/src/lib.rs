//! Lets any replica take any request.
//!
//! A read is served where it arrives. A write is a [`Command`]: a value that is decided on the
//! primary, and is forwarded there if it arrives elsewhere. Its [`Session`] holds it through an
//! election, and tries again only when the log shows that the last attempt was lost. A call of an
//! open transaction is relayed whole to the replica where that lives.
//!
//! Requests also get their memory here, by `admission`, and their share of the runtime, by `pacing`.

mod admission;
mod command;
mod forward;
mod joined;
mod pacing;
pub mod refusal;
mod router;
mod session;
mod size;
mod time;

pub use admission::{Admission, Effect, Place, Priority, holding};
pub use command::{Command, Committed, Failure};
pub use forward::Commands;
pub use pacing::Pacer;
pub use router::Router;
pub use session::Session;
pub use trestle_transactions::{Consistency, Ending, Error, LockMode, Transaction, off_runtime};
