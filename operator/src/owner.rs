//! The resource that objects are made for: their names, their labels, and how to know them again.
//!
//! Names and selectors end up in immutable fields and in the names of volumes. They never change.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use kube::api::ObjectMeta;
use trestle_api::Ordinal;

use crate::crd::{DeletionPolicy, ReliableService};

pub const KIND_LABEL: &str = "trestle.dev/kind";
pub const NAME_LABEL: &str = "trestle.dev/name";
const PARTITION_LABEL: &str = "trestle.dev/partition";
/// `true` on the pods of a `ReliableService` to which its storage Services send requests.
pub const SERVING_LABEL: &str = "trestle.dev/serving";

pub const VOLUME_PREFIX: &str = "trestle-";

/// The operator's name as a field manager, in labels and in events.
pub const OPERATOR: &str = "trestle-operator";

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    api_version: String,
    uid: String,
}

/// Whose an existing object is.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Ours,
    /// Left by a deleted resource of the same name, or being deleted itself.
    Leaving,
    Foreign,
}

impl Owner {
    /// `None` for a resource that the API server has not stored.
    pub fn of<K: Resource<DynamicType = ()>>(resource: &K) -> Option<Self> {
        let meta = resource.meta();
        Some(Self {
            kind: K::kind(&()).into(),
            name: meta.name.clone()?,
            namespace: meta.namespace.clone()?,
            api_version: K::api_version(&()).into(),
            uid: meta.uid.clone()?,
        })
    }

    pub fn has_application(&self) -> bool {
        self.kind == ReliableService::kind(&())
    }

    pub fn application_service(&self) -> String {
        self.name.clone()
    }

    pub fn primary_service(&self) -> String {
        self.named("primary")
    }

    pub fn store_service(&self) -> String {
        if self.has_application() { self.named("store") } else { self.name.clone() }
    }

    /// Azure's SDKs derive this name from the other, for reads that may be stale.
    pub fn secondary_service(&self) -> String {
        format!("{}-secondary", self.store_service())
    }

    pub fn peer_service(&self) -> String {
        self.named("peers")
    }

    pub fn connection_secret(&self) -> String {
        self.named("connection")
    }

    pub fn keys_secret(&self) -> String {
        self.named("keys")
    }

    pub fn server_ca_secret(&self) -> String {
        self.named("server-ca")
    }

    pub fn server_tls_secret(&self) -> String {
        self.named("server-tls")
    }

    pub fn peer_ca_secret(&self) -> String {
        self.named("peer-ca")
    }

    pub fn peer_tls_secret(&self) -> String {
        self.named("peer-tls")
    }

    /// Beside an application's volumes, the replica's have names that a template may not use.
    pub fn volume(&self, purpose: &str) -> String {
        if self.has_application() { format!("{VOLUME_PREFIX}{purpose}") } else { purpose.into() }
    }

    fn named(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// A Service's full name.
    pub fn host(&self, service: &str, cluster_domain: &str) -> String {
        format!("{service}.{}.svc.{cluster_domain}", self.namespace)
    }

    pub fn partition(&self, index: u32) -> PartitionName<'_> {
        PartitionName { owner: self, index }
    }

    pub fn selector(&self) -> Labels {
        [(KIND_LABEL.into(), self.kind.clone()), (NAME_LABEL.into(), self.name.clone())].into()
    }

    /// For an object that outlives the resource.
    pub fn kept(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(described(self.selector())),
            ..ObjectMeta::default()
        }
    }

    /// For an object that is deleted with the resource.
    pub fn owned(&self, name: String) -> ObjectMeta {
        let reference = OwnerReference {
            controller: Some(true),
            // A deletion in the foreground then ends only once the pods are gone.
            block_owner_deletion: Some(true),
            ..self.reference()
        };
        ObjectMeta { owner_references: Some(vec![reference]), ..self.kept(name) }
    }

    /// The owners that a kept object should have under `policy`, if it has others now.
    pub fn owners_under(
        &self,
        policy: DeletionPolicy,
        kept: &ObjectMeta,
    ) -> Option<Vec<OwnerReference>> {
        let (ours, mut owners): (Vec<_>, Vec<_>) =
            kept.owner_references.iter().flatten().cloned().partition(|it| it.uid == self.uid);
        let is_deleted_too = policy == DeletionPolicy::Delete;
        // Not as the controller: a StatefulSet would take that for a quarrel over its claim.
        owners.extend(is_deleted_too.then(|| self.reference()));
        (ours.is_empty() == is_deleted_too).then_some(owners)
    }

    fn reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            ..OwnerReference::default()
        }
    }

    /// Labels decide, since what is kept has no owner reference.
    pub fn claim(&self, object: &ObjectMeta) -> Claim {
        let label = |key: &str| object.labels.as_ref()?.get(key);
        if label(KIND_LABEL) != Some(&self.kind) || label(NAME_LABEL) != Some(&self.name) {
            return Claim::Foreign;
        }
        let is_namesake = |it: &OwnerReference| it.kind == self.kind && it.name == self.name;
        let mut owners = object.owner_references.iter().flatten();
        match controller_of(object) {
            Some(other) if !is_namesake(other) => Claim::Foreign,
            _ if owners.any(|it| is_namesake(it) && it.uid != self.uid) => Claim::Leaving,
            _ if object.deletion_timestamp.is_some() => Claim::Leaving,
            _ => Claim::Ours,
        }
    }
}

/// The names and labels of one partition's objects.
#[derive(Clone, Copy)]
pub struct PartitionName<'a> {
    pub owner: &'a Owner,
    index: u32,
}

impl PartitionName<'_> {
    /// Also the name of its PodDisruptionBudget and its network policy.
    pub fn stateful_set(self) -> String {
        self.owner.named(&format!("p{}", self.index))
    }

    pub fn pod(self, ordinal: Ordinal) -> String {
        format!("{}-{ordinal}", self.stateful_set())
    }

    pub fn founding_record(self) -> String {
        format!("{}-founding", self.stateful_set())
    }

    pub fn template_record(self) -> String {
        format!("{}-template", self.stateful_set())
    }

    pub fn selector(self) -> Labels {
        let mut selector = self.owner.selector();
        selector.insert(PARTITION_LABEL.into(), self.index.to_string());
        selector
    }

    pub fn labels(self) -> Labels {
        described(self.selector())
    }

    pub fn owned(self, name: String) -> ObjectMeta {
        ObjectMeta { labels: Some(self.labels()), ..self.owner.owned(name) }
    }
}

pub fn controller_of(object: &ObjectMeta) -> Option<&OwnerReference> {
    object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

/// Leaves out `app.kubernetes.io/instance`, by which Argo CD would claim and prune the object.
fn described(mut labels: Labels) -> Labels {
    labels.insert("app.kubernetes.io/name".into(), "trestle".into());
    labels.insert("app.kubernetes.io/managed-by".into(), OPERATOR.into());
    labels
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::fixtures::{NOW, owner};

    fn claim_on_object_of(other: &Owner) -> Claim {
        owner().claim(&other.owned("object".into()))
    }

    #[test]
    fn what_it_made_is_its_own() {
        assert_eq!(claim_on_object_of(&owner()), Claim::Ours);
    }

    #[test]
    fn a_resource_made_again_finds_what_was_kept_and_waits_for_the_rest_to_go() {
        let earlier = Owner { uid: "earlier".into(), ..owner() };
        assert_eq!(owner().claim(&earlier.kept("object".into())), Claim::Ours);
        assert_eq!(claim_on_object_of(&earlier), Claim::Leaving);
    }

    #[test]
    fn what_is_kept_has_an_owner_only_while_the_policy_is_to_delete_it() {
        let mut kept = owner().kept("object".into());
        assert_eq!(owner().owners_under(DeletionPolicy::Retain, &kept), None);
        kept.owner_references = owner().owners_under(DeletionPolicy::Delete, &kept);
        assert_eq!(kept.owner_references, Some(vec![owner().reference()]));
        assert_eq!(owner().owners_under(DeletionPolicy::Delete, &kept), None);
        assert_eq!(owner().owners_under(DeletionPolicy::Retain, &kept), Some(vec![]));
        assert_eq!(Owner { uid: "later".into(), ..owner() }.claim(&kept), Claim::Leaving);
    }

    #[test]
    fn an_object_being_deleted_is_not_used() {
        let kept = owner().kept("object".into());
        let deleted = ObjectMeta { deletion_timestamp: Some(Time(NOW)), ..kept };
        assert_eq!(owner().claim(&deleted), Claim::Leaving);
    }

    #[test]
    fn anything_else_is_foreign() {
        assert_eq!(owner().claim(&ObjectMeta::default()), Claim::Foreign);
        assert_eq!(claim_on_object_of(&Owner { name: "other".into(), ..owner() }), Claim::Foreign);

        let other_kind = Owner { kind: "Other".into(), ..owner() }.owned("object".into());
        assert_eq!(owner().claim(&other_kind), Claim::Foreign);
        let with_our_labels = ObjectMeta { labels: Some(owner().selector()), ..other_kind };
        assert_eq!(owner().claim(&with_our_labels), Claim::Foreign);
    }
}
