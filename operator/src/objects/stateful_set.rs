//! The StatefulSet of a partition. Little besides its template and size can ever be changed.

use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy, StatefulSetSpec,
    StatefulSetUpdateStrategy,
};
use k8s_openapi::api::core::v1::{
    Container, PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use trestle_api::Ordinal;

use super::application_pod::application_pod;
use super::pod::{CONTAINER, DATA_VOLUME, Image, pod_template, pods_of};
use crate::Settings;
use crate::crd::{Persistence, Storage, TableAccountSpec};
use crate::owner::{Owner, PartitionName};
use crate::quantity;
use crate::template::Template;

pub fn stateful_set(
    partition: PartitionName,
    spec: &TableAccountSpec,
    template: &Template,
    key_mark: &str,
    settings: &Settings,
    existing: Option<&StatefulSet>,
) -> StatefulSet {
    // Only the planner changes the count: it knows which replicas still vote.
    let replicas = existing.map_or(spec.replicas, replicas_of);
    // Upgrading the operator does not upgrade or restart the replicas.
    let pull_policy = existing.and_then(|set| replica_of(set)?.image_pull_policy.as_deref());
    let image = Image {
        name: spec.image.as_deref().or(existing.and_then(image_of)).unwrap_or(&settings.image),
        pull_policy: pull_policy.unwrap_or(&settings.image_pull_policy),
    };
    let mut storage = spec.storage.clone();
    let smaller =
        existing.and_then(claim_size_of).filter(|it| quantity::is_less(it, &storage.size));
    storage.size = smaller.map_or(storage.size, Into::into);
    StatefulSet {
        metadata: partition.owned(partition.stateful_set()),
        spec: Some(StatefulSetSpec {
            replicas: Some(replicas.into()),
            selector: pods_of(partition),
            service_name: Some(partition.owner.peer_service()),
            // In order, the first pod would wait for a majority and the others for the first pod.
            pod_management_policy: Some("Parallel".into()),
            // The built-in rollout knows nothing of majorities.
            update_strategy: Some(StatefulSetUpdateStrategy {
                type_: Some("OnDelete".into()),
                rolling_update: None,
            }),
            template: if partition.owner.has_application() {
                application_pod(partition, spec, settings, image, template, key_mark)
            } else {
                pod_template(partition, spec, settings, image, template)
            },
            volume_claim_templates: (spec.persistence == Persistence::Persisted)
                .then(|| vec![claim_template(partition.owner, &storage)]),
            persistent_volume_claim_retention_policy: Some(
                StatefulSetPersistentVolumeClaimRetentionPolicy {
                    when_deleted: Some("Retain".into()),
                    when_scaled: Some("Retain".into()),
                },
            ),
            ..StatefulSetSpec::default()
        }),
        status: None,
    }
}

pub fn replicas_of(set: &StatefulSet) -> Ordinal {
    let replicas = set.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(0);
    replicas.try_into().unwrap_or(Ordinal::MAX)
}

/// The name that Kubernetes gives to a replica's claim.
pub fn volume_claim(partition: PartitionName, ordinal: Ordinal) -> String {
    format!("{}-{}", partition.owner.volume(DATA_VOLUME), partition.pod(ordinal))
}

pub fn containers_of(set: &StatefulSet) -> impl Iterator<Item = &Container> {
    let pod = set.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.into_iter().flat_map(|pod| pod.init_containers.iter().flatten().chain(&pod.containers))
}

pub fn image_of(set: &StatefulSet) -> Option<&str> {
    replica_of(set)?.image.as_deref()
}

/// The size of the claims that `set` makes.
pub fn claim_size_of(set: &StatefulSet) -> Option<&str> {
    size_of_claim(set.spec.as_ref()?.volume_claim_templates.as_ref()?.first()?)
}

pub fn size_of_claim(claim: &PersistentVolumeClaim) -> Option<&str> {
    Some(&claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}

fn replica_of(set: &StatefulSet) -> Option<&Container> {
    containers_of(set).find(|container| container.name == CONTAINER)
}

/// Kubernetes labels each claim with the StatefulSet's selector.
fn claim_template(owner: &Owner, storage: &Storage) -> PersistentVolumeClaim {
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(owner.volume(DATA_VOLUME)), ..ObjectMeta::default() },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), Quantity(storage.size.clone()))].into()),
                limits: None,
            }),
            ..PersistentVolumeClaimSpec::default()
        }),
        status: None,
    }
}
