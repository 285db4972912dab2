//! Every Kubernetes object of a resource, as a function of its spec. The snapshots beside these
//! files show the results.

mod application_pod;
mod application_services;
#[cfg(test)]
mod application_tests;
mod connection;
mod disruption_budget;
mod founding_record;
mod network_policy;
mod pod;
mod secrets;
mod services;
mod stateful_set;
mod template_record;
#[cfg(test)]
mod tests;

pub use application_pod::{
    APPLICATION_VARIABLES, SIDECAR_PORTS, key_mark_of, key_of, readiness_lag,
};
pub use application_services::{application_service, primary_service};
pub use connection::{account_key_in, connection_secret};
pub use disruption_budget::{allows_none, disruption_budget, is_closed};
pub use founding_record::{founding_record, record_in};
pub use network_policy::network_policy;
pub use pod::{CONTAINER, PEER_PORT};
pub use secrets::{
    authority_secret, ca_in, identity_in, key_ring_in, keys_secret, leaf_secret, mounted_in,
    new_key,
};
pub use services::{server_names, services};
pub use stateful_set::{
    claim_size_of, image_of, replicas_of, size_of_claim, stateful_set, volume_claim,
};
pub use template_record::{keep_template, pod_settings, template_record};
