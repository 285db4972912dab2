//! The custom resources. Their doc comments are what `kubectl explain` shows.

mod access;
mod pod_options;
mod reliable_service;
mod rules;
mod status;
mod table_account;
mod tables;

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON,
};
use kube::core::object::HasStatus;
use kube::{CustomResourceExt, Resource};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use access::{ConnectionSecret, KeyName, Keys, NetworkPolicyOptions};
pub use pod_options::PodOptions;
pub use reliable_service::{ReliableService, ReliableServiceSpec};
pub use status::{Binding, MemberStatus, Status, Tenure};
pub use table_account::{
    DeletionPolicy, Persistence, Resources, ServiceOptions, ServiceType, Storage, TableAccount,
    TableAccountSpec, Tls,
};
pub use tables::{Table, Versioning};

/// The annotation by which a person accepts one loss of data, given as `CLUSTER/EPOCH`.
pub const ACCEPT_DATA_LOSS: &str = "trestle.dev/accept-data-loss";

/// What the reconciler needs of a resource.
pub trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + HasStatus<Status = Status>
    + DeserializeOwned
    + Clone
    + Debug
    + Send
    + Sync
    + 'static
{
    fn account(&self) -> &TableAccountSpec;

    /// The pod template of the application that runs beside each replica, if one does.
    fn template(&self) -> Option<&Value>;
}

impl Kind for TableAccount {
    fn account(&self) -> &TableAccountSpec {
        &self.spec
    }

    fn template(&self) -> Option<&Value> {
        None
    }
}

impl Kind for ReliableService {
    fn account(&self) -> &TableAccountSpec {
        &self.spec.account
    }

    fn template(&self) -> Option<&Value> {
        Some(&self.spec.template)
    }
}

/// The definitions that `crds/` and the chart hold.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    [TableAccount::crd(), ReliableService::crd()].map(completed).into()
}

/// Adds what the derive has no way to say: the rules for names and whole specs, that a template
/// takes the place of `pod`, and that a `spec` with no required field may be left out.
fn completed(mut definition: CustomResourceDefinition) -> CustomResourceDefinition {
    let roots = (definition.spec.versions.iter_mut())
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    for root in roots {
        root.x_kubernetes_validations = Some(rules::names());
        let spec = root.properties.as_mut().and_then(|fields| fields.get_mut("spec"));
        let Some(spec) = spec else { continue };
        spec.x_kubernetes_validations = Some(rules::spec());
        if let Some(fields) = spec.properties.as_mut().filter(|it| it.contains_key("template")) {
            fields.remove("pod");
        }
        if spec.required.is_none() {
            spec.default = Some(JSON(serde_json::json!({})));
            root.required = None;
        }
    }
    definition
}
