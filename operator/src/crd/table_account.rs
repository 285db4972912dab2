//! What a user writes to get an account.

#![allow(clippy::duplicated_attributes, reason = "several printer columns have the same type")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use trestle_api::{MAX_REPLICAS, Ordinal};

use super::rules::{OBJECT_NAME, immutable, rule};
use super::{ConnectionSecret, Keys, NetworkPolicyOptions, PodOptions, Status, Table};

/// The replicas of an account, and how applications reach them.
#[derive(Clone, Debug, CustomResource, JsonSchema, Serialize, Deserialize)]
#[kube(
    group = "trestle.dev",
    version = "v1",
    kind = "TableAccount",
    namespaced,
    status = "Status",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    category = "trestle",
    doc = "A replicated storage account that speaks the Azure Table REST API.",
    // Deleting a definition deletes every account, so `helm uninstall` must not.
    annotation("helm.sh/resource-policy", "keep"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].reason"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Primary", type_ = "string", json_path = ".status.primary"),
    printcolumn(name = "Persistence", type_ = "string", json_path = ".spec.persistence"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
pub struct TableAccountSpec {
    /// How many copies of the data to keep. A majority of them must be up.
    #[schemars(with = "i32", range(max = MAX_REPLICAS))]
    #[schemars(transform = rule("self >= 3", "at least 3 replicas are needed to survive losing one"))]
    pub replicas: Ordinal,

    /// Persisted keeps the data on a volume for each replica. Volatile keeps it in memory only,
    /// and loses it if a majority of the replicas restart together. Cannot be changed.
    #[schemars(transform = immutable("persistence"))]
    pub persistence: Persistence,

    /// The account name that clients sign with. Cannot be changed.
    #[schemars(length(max = 24), pattern(r"^[a-z0-9]{3,24}$"))]
    #[schemars(transform = immutable("accountName"))]
    pub account_name: String,

    /// The volume of each replica, when persisted.
    #[schemars(transform = rule(
        "has(self.storageClassName) ? has(oldSelf.storageClassName) \
         && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)",
        "storage.storageClassName cannot be changed"
    ))]
    pub storage: Storage,

    /// The Service that has this resource's name.
    pub service: ServiceOptions,

    /// TLS between applications and replicas. Between replicas it is always on.
    pub tls: Tls,

    /// The CPU and memory of each replica.
    pub resources: Resources,

    /// Tables to create and to keep as they are given here. Taking one out leaves it as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(transform = rule(
        "self.all(a, self.exists_one(b, a.name.lowerAscii() == b.name.lowerAscii()))",
        "a table can be listed once, and names that differ only in case are one table"
    ))]
    pub tables: Vec<Table>,

    /// The replicas' image. By default they keep the one that they have, and a new account gets
    /// the operator's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,

    /// Where the pods run, and their labels and annotations. A change replaces them one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodOptions>,

    /// The two account keys, and their rotation.
    #[schemars(transform = rule(
        "self.active == oldSelf.active || self.retirements <= oldSelf.retirements",
        "retirements can be raised only after applications have moved to the active key"
    ))]
    pub keys: Keys,

    /// Additions to the Secret `NAME-connection`.
    pub connection_secret: ConnectionSecret,

    /// Who may connect to the replicas.
    pub network_policy: NetworkPolicyOptions,

    /// While true, the operator follows only `deletionPolicy`, and the replicas go on as they are.
    pub paused: bool,

    /// While true, there are no pods, and the volumes are kept. Only when persisted.
    pub hibernated: bool,

    /// Whether the volumes, keys and CA are kept when this resource is deleted, or deleted with it.
    pub deletion_policy: DeletionPolicy,
}

impl Default for TableAccountSpec {
    fn default() -> Self {
        Self {
            replicas: 3,
            persistence: Persistence::Persisted,
            account_name: "trestle".into(),
            storage: Storage::default(),
            service: ServiceOptions::default(),
            tls: Tls::default(),
            resources: Resources::default(),
            tables: Vec::new(),
            image: None,
            pod: None,
            keys: Keys::default(),
            connection_secret: ConnectionSecret::default(),
            network_policy: NetworkPolicyOptions::default(),
            paused: false,
            hibernated: false,
            deletion_policy: DeletionPolicy::Retain,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema, Serialize, Deserialize)]
pub enum Persistence {
    Persisted,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema, Serialize, Deserialize)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

#[derive(Clone, Debug, JsonSchema, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// The size of each volume. Can only be raised.
    #[schemars(length(max = 32))]
    #[schemars(transform = rule(
        "isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))",
        "size must be a quantity such as 10Gi"
    ))]
    #[schemars(transform = rule(
        "!isQuantity(self) || !quantity(self).isLessThan(quantity(oldSelf))",
        "volumes cannot shrink"
    ))]
    pub size: String,

    /// The class of each volume; by default the cluster's default class. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into(), storage_class_name: None }
    }
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize, Deserialize)]
#[serde(default)]
pub struct ServiceOptions {
    /// The Service's type. To reach storage from outside the cluster, also set `tls.extraNames`.
    pub r#type: ServiceType,
}

#[derive(Clone, Copy, Debug, Default, JsonSchema, Serialize, Deserialize)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

impl ServiceType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterIP => "ClusterIP",
            Self::NodePort => "NodePort",
            Self::LoadBalancer => "LoadBalancer",
        }
    }
}

#[derive(Clone, Debug, JsonSchema, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    /// If false, applications connect over plain HTTP. Cannot be changed.
    #[schemars(transform = immutable("tls.enabled"))]
    pub enabled: bool,

    /// DNS names and IP addresses for the certificate, besides those of the Services.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253), pattern(r"^(\*\.)?[-.:0-9A-Za-z]+$")))]
    pub extra_names: Vec<String>,

    /// A Secret of yours with `tls.crt`, `tls.key` and perhaps `ca.crt`, to serve in place of the
    /// operator's certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub secret_name: Option<String>,
}

impl Default for Tls {
    fn default() -> Self {
        Self { enabled: true, extra_names: Vec::new(), secret_name: None }
    }
}

#[derive(Clone, Debug, Default, JsonSchema, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// As in a container. CPU defaults to its limit, or else to 100m; memory to its limit.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub requests: BTreeMap<String, Quantity>,

    /// As in a container. A replica sizes its caches by the memory limit, which defaults to the
    /// memory request, or else to 512Mi.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub limits: BTreeMap<String, Quantity>,
}

/// Unlike the schema that comes with `Quantity`, this one refuses what is not a quantity.
fn quantities(_: &mut SchemaGenerator) -> Schema {
    let pattern = r"^([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$";
    let quantity = json_schema!({"x-kubernetes-int-or-string": true, "pattern": pattern});
    json_schema!({"type": "object", "additionalProperties": quantity})
}
