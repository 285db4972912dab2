use std::collections::BTreeMap;

use insta::assert_snapshot;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;
use serde::Serialize;
use serde_json::{Value, json};

use super::*;
use crate::Settings;
use crate::fixtures::{NOW, established, founding, key_ring, owner, settings, spec};
use crate::keys::KeyRing;
use crate::partition::Record;
use crate::template::Template;

fn yaml(object: &impl Serialize) -> String {
    serde_yaml::to_string(object).unwrap()
}

/// As an application sees it, not in base64.
fn readable(mut secret: Secret) -> String {
    let entries = secret.data.take().unwrap().into_iter();
    let decoded = entries.map(|(key, value)| (key, String::from_utf8(value.0).unwrap()));
    secret.string_data = Some(decoded.collect::<BTreeMap<_, _>>());
    yaml(&secret)
}

fn set(fields: Value, existing: Option<&StatefulSet>) -> StatefulSet {
    let spec = spec(fields);
    let options = Template::of_options(&spec.pod.clone().unwrap_or_default()).unwrap();
    stateful_set(owner().partition(0), &spec, &options, "key1", &settings(), existing)
}

fn container(set: &StatefulSet) -> Value {
    json!(set)["spec"]["template"]["spec"]["containers"][0].take()
}

#[test]
fn persisted_stateful_set() {
    let storage = json!({"storage": {"size": "50Gi", "storageClassName": "fast"}});
    assert_snapshot!(yaml(&set(storage, None)));
}

#[test]
fn volatile_stateful_set_without_tls() {
    assert_snapshot!(yaml(&set(
        json!({"persistence": "Volatile", "tls": {"enabled": false}}),
        None
    )));
}

#[test]
fn services_with_a_load_balancer() {
    let spec = spec(json!({"service": {"type": "LoadBalancer"}}));
    assert_snapshot!(yaml(&services(&owner(), &spec)));
}

#[test]
fn budget() {
    assert_snapshot!(yaml(&disruption_budget(owner().partition(0), false)));
}

#[test]
fn connection() {
    let secret = connection_secret(&owner(), &spec(json!({})), &settings(), "S0VZ", "OUR CA\n");
    assert_snapshot!(readable(secret));
}

#[test]
fn keys() {
    assert_snapshot!(readable(keys_secret(&owner(), &key_ring(["T05F", "VFdP"]))));
}

#[test]
fn certificate_names() {
    let spec = spec(json!({"tls": {"extraNames": ["tables.example.com"]}}));
    assert_snapshot!(yaml(&server_names(&owner(), &spec.tls, "cluster.local")));
}

#[test]
fn founding_records() {
    let records = [Record::Founding(founding()), established()];
    let stored = records.each_ref().map(|record| founding_record(owner().partition(0), record));
    assert_snapshot!(yaml(&stored));
    assert_eq!(stored.each_ref().map(record_in), records.map(Some));
}

#[test]
fn neither_the_count_nor_the_claims_of_a_running_set_follow_the_spec() {
    let running = set(json!({"replicas": 4}), None);
    for changed in [json!({"replicas": 3}), json!({"replicas": 5, "storage": {"size": "1Ti"}})] {
        assert_eq!(set(changed, Some(&running)), running);
    }
}

#[test]
fn placement_passes_through_beside_the_spread_and_the_selector() {
    let given = json!({
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": "storage", "operator": "Exists"}],
        "priorityClassName": "high",
        "imagePullSecrets": [{"name": "registry"}],
        "topologySpreadConstraints":
            [{"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}],
    });
    let mut options = given.clone();
    options["affinity"] = json!({"nodeAffinity": {}});
    options["labels"] = json!({"team": "shop", "trestle.dev/name": "other"});
    options["annotations"] = json!({"a": "b"});
    let pod = json!(set(json!({"pod": options}), None))["spec"]["template"].take();
    for (field, value) in given.as_object().unwrap() {
        assert_eq!(pod["spec"][field], *value);
    }
    let (affinity, labels) = (&pod["spec"]["affinity"], &pod["metadata"]["labels"]);
    assert!(affinity["nodeAffinity"].is_object() && affinity["podAntiAffinity"].is_object());
    assert_eq!([&labels["team"], &labels["trestle.dev/name"]], ["shop", "orders"]);
    assert_eq!(pod["metadata"]["annotations"], json!({"a": "b"}));

    let misspelt = spec(json!({"pod": {"tolerations": [{"kee": "storage"}]}})).pod.unwrap();
    let mistake = Template::of_options(&misspelt).unwrap_err().to_string();
    assert!(mistake.starts_with("pod.tolerations[0].kee is not"), "{mistake}");
}

#[test]
fn default_network_policy() {
    assert_snapshot!(yaml(&network_policy(owner().partition(0), &spec(json!({})).network_policy)));
}

#[test]
fn only_the_spec_changes_the_image_of_running_replicas() {
    let running = set(json!({}), None);
    let upgraded =
        Settings { image: "new".into(), image_pull_policy: "Never".into(), ..settings() };
    let (spec, options) = (spec(json!({})), Template::default());
    let after =
        stateful_set(owner().partition(0), &spec, &options, "key1", &upgraded, Some(&running));
    assert_eq!(after, running);
    assert_eq!(container(&set(json!({"image": "chosen"}), Some(&running)))["image"], "chosen");
}

#[test]
fn default_resources_never_contradict_the_given_ones() {
    let resources = |given| container(&set(json!({"resources": given}), None))["resources"].take();
    assert_eq!(
        resources(json!({"requests": {"memory": "4Gi"}})),
        json!({"requests": {"memory": "4Gi", "cpu": "100m"}, "limits": {"memory": "4Gi"}})
    );
    assert_eq!(
        resources(json!({"limits": {"memory": "256Mi", "cpu": "50m"}})),
        json!({"requests": {"cpu": "50m"}, "limits": {"memory": "256Mi", "cpu": "50m"}})
    );
    assert_eq!(resources(json!({"requests": {"cpu": 2}}))["requests"]["cpu"], "2");
}

#[test]
fn keys_are_read_back_only_if_both_are_usable() {
    let stored = |ring: &KeyRing| key_ring_in(&keys_secret(&owner(), ring));
    let read = |keys| stored(&key_ring(keys)).map(|ring| ring.keys[0].clone());
    let (one, two) = (new_key(), new_key());
    assert_ne!(one, two);
    assert_eq!(read([&one, &two]), Some(one.clone()));
    assert_eq!(read(["T05F\n", &two]).as_deref(), Some("T05F"));
    assert_eq!(read(["not;base64", &two]), None);
    assert_eq!(read([&one, ""]), None);
    let ring =
        KeyRing { replaced: [None, Some(NOW)], retirements: Some(2), ..key_ring([&one, &two]) };
    let mut restored = keys_secret(&owner(), &ring);
    assert!(stored(&ring) == Some(ring));
    restored.metadata.annotations = None;
    assert_eq!(key_ring_in(&restored).unwrap().retirements, None);
}

#[test]
fn a_budget_is_closed_only_once_kubernetes_has_seen_that() {
    let seen = |closed, observed: i64| {
        let mut budget = json!(disruption_budget(owner().partition(0), closed));
        budget["metadata"]["generation"] = 2.into();
        budget["status"] = json!({"observedGeneration": observed});
        is_closed(&serde_json::from_value(budget).unwrap())
    };
    assert_eq!([seen(true, 2), seen(true, 1), seen(false, 2)], [true, false, false]);
}

fn settings_of(fields: &Value) -> String {
    pod_settings(&set(fields.clone(), None), &spec(fields.clone()), None, "key1", &settings())
}

#[test]
fn the_template_of_an_earlier_operator_stays_until_the_settings_change() {
    let mut earlier = json!(set(json!({}), None));
    earlier["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--as-it-once-was"]);
    let earlier: StatefulSet = serde_json::from_value(earlier).unwrap();
    let record = template_record(owner().partition(0), &earlier, &settings_of(&json!({})));
    let after = |fields: &Value| {
        let mut wanted = set(fields.clone(), Some(&earlier));
        keep_template(&mut wanted, Some(&record), &settings_of(fields));
        wanted
    };
    for same_pods in [
        json!({}),
        json!({"image": settings().image, "pod": {}}),
        json!({"replicas": 5, "keys": {"active": "key2"}, "tls": {"extraNames": ["a.example"]}}),
    ] {
        assert_eq!(after(&same_pods), earlier);
    }
    for changed in [
        json!({"image": "chosen"}),
        json!({"resources": {"limits": {"memory": "1Gi"}}}),
        json!({"pod": {"annotations": {"a": "b"}}}),
    ] {
        assert_eq!(after(&changed), set(changed.clone(), None));
    }
}

/// If this fails, an upgrade of the operator would replace every pod.
#[test]
fn the_digest_of_the_settings_never_changes() {
    let of_application = |key_mark| {
        let template = json!({"spec": {"containers": [{"name": "web"}]}});
        pod_settings(
            &set(json!({}), None),
            &spec(json!({})),
            Some(&template),
            key_mark,
            &settings(),
        )
    };
    assert_snapshot!(yaml(&[
        settings_of(&json!({})),
        settings_of(&json!({"resources": {"limits": {"cpu": 1}}, "pod": {"labels": {"a": "b"}}})),
        of_application("key1"),
        of_application("key2"),
    ]));
}
