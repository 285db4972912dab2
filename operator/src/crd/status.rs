//! What the operator reports. Nothing here changes with ordinary traffic, so a settled resource is never
//! written to.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trestle_api::Ordinal;

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Ready`, `Available`, `DataLost`, `UpToDate`, `Spread` and `Drainable`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// How many pods there are meant to be at this stage of any scaling.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub replicas: Option<Ordinal>,

    /// The label selector of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The image that new pods get for their replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,

    /// How many replicas vote, have caught up and take requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub ready_replicas: Option<usize>,

    /// The pod of the primary, while a majority follows one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary: Option<String>,

    /// 1 at first, and one more each time that the replicas go on after losing their majority.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub data_loss_epoch: Option<u32>,

    /// The latest primary's time in office, which paces the moves of its role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenure: Option<Tenure>,

    /// The replicas, by ordinal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,

    /// The connection Secret, as servicebinding.io looks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<Binding>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Serialize, Deserialize)]
pub struct Tenure {
    /// The epoch that fences its work.
    #[schemars(with = "i64")]
    pub epoch: u64,
    /// When the operator first saw it in office, or last asked it to hand over.
    pub since: Time,
    /// How often the role has lately been moved from an application that was not ready.
    #[schemars(with = "i32")]
    pub moves: u8,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// The name of its pod.
    pub pod: String,
    /// `primary`, `secondary`, `candidate`, `learner`, `blank`, or `unknown` if it gave no answer.
    pub role: String,
    /// Whether it votes, has caught up and takes requests.
    pub ready: bool,
    /// How many log entries it is behind the primary: 0 for under 1000, and from there rounded
    /// down to a power of ten.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub lag: Option<u64>,
    /// For a `ReliableService`, whether the whole pod is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application_ready: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Serialize, Deserialize)]
pub struct Binding {
    /// The name of the Secret.
    pub name: String,
}
