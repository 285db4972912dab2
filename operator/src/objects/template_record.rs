//! The Secret that keeps a pod template for as long as the settings that it was built from.
//!
//! Another version of the operator may build another template from the same settings. To apply that
//! would replace the pods of every resource in the cluster at once.
//!
//! Whoever can write the record can add a container that mounts the keys, so it is guarded as they are.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::secrets::{entry, secret};
use super::stateful_set::image_of;
use crate::Settings;
use crate::crd::TableAccountSpec;
use crate::owner::PartitionName;

const SETTINGS: &str = "settings.sha256";
const TEMPLATE: &str = "template.json";

/// A digest of all that a person can change in the pods of `set`. It must be the same in every
/// version, so a new setting may enter it only where it is set.
pub fn pod_settings(
    set: &StatefulSet,
    spec: &TableAccountSpec,
    application: Option<&Value>,
    key_mark: &str,
    settings: &Settings,
) -> String {
    let mut chosen = json!({
        "application": application,
        "clusterDomain": settings.cluster_domain,
        "image": image_of(set),
        "key": application.map(|_| key_mark),
        "pod": spec.pod.clone().unwrap_or_default(),
        "resources": spec.resources,
    });
    chosen.sort_all_objects();
    BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, chosen.to_string().as_bytes()))
}

/// Gives `set` the recorded template, if that is for these settings. Says whether it was.
pub fn keep_template(set: &mut StatefulSet, record: Option<&Secret>, settings: &str) -> bool {
    let entry = |key| entry(record?, key);
    let recorded = (entry(TEMPLATE).filter(|_| entry(SETTINGS) == Some(settings)))
        .and_then(|text| serde_json::from_str(text).ok());
    set.spec.as_mut().zip(recorded).map(|(spec, recorded)| spec.template = recorded).is_some()
}

pub fn template_record(partition: PartitionName, set: &StatefulSet, settings: &str) -> Secret {
    let template = json!(set.spec.as_ref().map(|spec| &spec.template)).to_string();
    let metadata = partition.owned(partition.template_record());
    secret(metadata, "Opaque", [(SETTINGS, settings), (TEMPLATE, template.as_str())])
}
