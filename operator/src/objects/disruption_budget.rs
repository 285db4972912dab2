//! Keeps a drain from taking a second replica while the first is still away.

use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::pod::pods_of;
use crate::owner::PartitionName;

/// One that is closed allows no eviction at all.
pub fn disruption_budget(partition: PartitionName, is_closed: bool) -> PodDisruptionBudget {
    PodDisruptionBudget {
        metadata: partition.owned(partition.stateful_set()),
        spec: Some(PodDisruptionBudgetSpec {
            selector: Some(pods_of(partition)),
            max_unavailable: Some(IntOrString::Int((!is_closed).into())),
            min_available: None,
            // An unready volatile replica may hold the last copy.
            unhealthy_pod_eviction_policy: Some("IfHealthyBudget".into()),
        }),
        status: None,
    }
}

/// By its spec, which Kubernetes may not have seen yet.
pub fn allows_none(budget: &PodDisruptionBudget) -> bool {
    budget.spec.as_ref().is_some_and(|spec| spec.max_unavailable == Some(IntOrString::Int(0)))
}

/// By its status, which is what an eviction is judged by.
pub fn is_closed(budget: &PodDisruptionBudget) -> bool {
    allows_none(budget)
        && budget
            .status
            .as_ref()
            .is_some_and(|it| it.observed_generation == budget.metadata.generation)
}
