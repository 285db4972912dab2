//! Raft for one partition. It carries write sets, and does not know what they mean.
//!
//! A [`Node`] is one replica. Around openraft it keeps:
//!
//! - `log` and `state_machine`: what Raft stores, in a [`DataFolder`] or in memory;
//! - `peer`: the connections between replicas;
//! - `ledger`: what became of each commit, as told by the applied log;
//! - `feed`: the latest commits, for those who follow changes;
//! - `barrier`: ReadIndex, shared by all readers that wait at the same time;
//! - `membership`: founding, resizing, and going on after the loss of one store or of most;
//! - `succession`: a quick election once the primary's process has ended;
//! - `purge` and `space`: how much of the log to keep, and when the disk is too full for growth;
//! - `scrub` and `repair`: finding damage, and giving a damaged store up.

mod barrier;
mod batch;
mod clock;
mod config;
mod error;
mod feed;
mod folder;
mod identity;
mod leadership;
mod ledger;
mod log;
mod membership;
mod node;
mod peer;
mod purge;
mod raft;
mod repair;
mod scrub;
mod space;
mod state_machine;
mod storage;
mod succession;

pub use batch::{Batch, Commit, MAX_BATCH_BYTES, MAX_WRITE_SET_BYTES, Ticket};
pub use clock::Clock;
pub use config::{Budget, Config, PeerAddresses};
pub use error::{Error, Stopped};
pub use feed::Feed;
pub use folder::{DataFolder, DiskSpace};
pub use leadership::Leader;
pub use ledger::{Fate, Tracked};
pub use membership::Size;
pub use node::{Node, ProposalError, Usage};
pub use peer::{CallError, ForwardHandler, PeerIp};
pub use scrub::Findings;
