//! The Kubernetes operator of Trestle: it turns a `TableAccount` or a `ReliableService` into
//! running replicas. The second is the first with an application in every pod.
//!
//! Only `controller` acts on resources. It reads the cluster, asks the other modules what should be, and
//! writes the difference:
//!
//! - [`crd`]: what users write, and the status that they read.
//! - `template`: an application's pod template, checked.
//! - `objects`: each Kubernetes object, built from the spec.
//! - `keys`: the two account keys, and their rotation.
//! - `pki`: certificate authorities and the leaves that they sign; `trust`: the move to another.
//! - `partition`: from what the replicas say, the next step and the partition's health.
//! - `notice` and `report`: that health as events and conditions.
//!
//! Around it, `leadership` picks the process that works, and [`probes`] serves its `metrics`.
//!
//! The operator remembers nothing between two passes, so it may die after any write. Replicas
//! need it once, to be founded; elections and replacements go on without it.

mod controller;
pub mod crd;
#[cfg(test)]
mod fixtures;
mod keys;
mod leadership;
mod metrics;
mod notice;
mod objects;
mod owner;
mod partition;
mod pki;
pub mod probes;
mod quantity;
mod report;
mod template;
mod trust;

use k8s_openapi::jiff::SignedDuration;

pub use controller::run;
pub use leadership::{Candidate, Deposed};
pub use metrics::Metrics;

/// How long a change to a Secret takes to reach every replica. Kubelets refresh a mounted one within
/// 90 s, and replicas read it every 5 s.
const TIME_TO_SPREAD: SignedDuration = SignedDuration::from_mins(2);

/// What is the same for every resource of one installation.
pub struct Settings {
    /// The image of a new resource whose spec names none.
    pub image: String,
    pub image_pull_policy: String,
    /// The end of every Service's full name.
    pub cluster_domain: String,
    /// The public CA roots, in PEM.
    pub public_roots: String,
}
