use insta::assert_snapshot;
use k8s_openapi::api::apps::v1::StatefulSet;
use serde_json::{Value, json};

use super::*;
use crate::Settings;
use crate::crd::KeyName;
use crate::fixtures::{NOW, key_ring, service_owner, settings, spec};
use crate::template::Template;

fn web() -> Value {
    json!({"spec": {"containers": [{
        "name": "web",
        "image": "voting",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "STORAGE", "value": "$(TRESTLE_CONNECTION_STRING)"}],
    }]}})
}

fn set_under(
    settings: &Settings,
    fields: Value,
    template: &Value,
    existing: Option<&StatefulSet>,
) -> StatefulSet {
    let owner = service_owner();
    let template = Template::read(template, &owner).unwrap();
    stateful_set(owner.partition(0), &spec(fields), &template, "key1", settings, existing)
}

fn set(template: &Value) -> StatefulSet {
    set_under(&settings(), json!({}), template, None)
}

fn pod(set: &StatefulSet) -> Value {
    json!(set)["spec"]["template"].take()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn whole_stateful_set() {
    assert_snapshot!(serde_yaml::to_string(&set(&web())).unwrap());
}

#[test]
fn all_services_with_a_load_balancer() {
    let (owner, set) = (service_owner(), set(&web()));
    let spec = spec(json!({"service": {"type": "LoadBalancer"}}));
    let mut all = Vec::from(services(&owner, &spec));
    all.extend(application_service(&owner, &spec, &set));
    all.extend(primary_service(owner.partition(0), &set, Some("voting-p0-2"), None));
    assert_snapshot!(serde_yaml::to_string(&all).unwrap());
}

#[test]
fn the_template_has_its_way_except_with_the_selector() {
    let mut template = web();
    let labels = json!({"app.kubernetes.io/name": "voting", "trestle.dev/name": "other"});
    template["metadata"] = json!({"labels": labels, "annotations": {"a": "b"}});
    template["spec"]["securityContext"] = json!({"fsGroup": 7, "runAsUser": 8});
    template["spec"]["affinity"] = json!({"podAntiAffinity": {}});
    template["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    template["spec"]["enableServiceLinks"] = true.into();

    let Value::Object(pod) = pod(&set(&template)) else { panic!() };
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    assert_eq!(metadata["labels"]["app.kubernetes.io/name"], "voting");
    assert_eq!(metadata["labels"]["trestle.dev/name"], "voting");
    assert_eq!(metadata["annotations"], json!({"a": "b", "trestle.dev/key": "key1"}));
    assert_eq!(spec["securityContext"]["fsGroup"], 7);
    assert_eq!(spec["initContainers"][0]["securityContext"]["runAsUser"], 65532);
    assert_eq!(spec["enableServiceLinks"], true);
    assert_eq!(spec["affinity"], json!({"podAntiAffinity": {}}));
    assert_eq!(spec["volumes"][0], json!({"name": "data", "emptyDir": {}}));
}

#[test]
fn init_containers_start_after_the_replica_and_can_use_it() {
    let mut template = web();
    template["spec"]["initContainers"] = json!([{"name": "migrate"}]);
    let containers = pod(&set(&template))["spec"]["initContainers"].take();
    assert_eq!(names(&containers), ["trestle", "migrate"]);
    assert_eq!(names(&containers[1]["env"]).len(), APPLICATION_VARIABLES.len());
    assert_eq!(names(&containers[1]["volumeMounts"]), ["trestle-ca"]);
}

#[test]
fn a_new_value_under_the_same_key_name_makes_new_pods() {
    let (owner, spec, web) = (service_owner(), spec(json!({})), web());
    let template = Template::read(&web, &owner).unwrap();
    let marked = |keys: [&str; 2]| {
        let mark = key_ring(["one", "two"]).holding(keys.map(Into::into), NOW).mark(KeyName::Key2);
        let set = stateful_set(owner.partition(0), &spec, &template, &mark, &settings(), None);
        assert_eq!((key_of(&set), key_mark_of(&set)), (Some(KeyName::Key2), Some(&*mark)));
        (pod(&set), pod_settings(&set, &spec, Some(&web), &mark, &settings()))
    };
    let (before, replaced) = (marked(["one", "two"]), marked(["one", "new"]));
    assert_eq!(marked(["new", "two"]), before);
    assert_ne!(replaced.0, before.0);
    assert_ne!(replaced.1, before.1);
}

#[test]
fn without_tls_nothing_speaks_of_it() {
    let pod = pod(&set_under(&settings(), json!({"tls": {"enabled": false}}), &web(), None));
    assert_eq!(names(&pod["spec"]["volumes"]), ["trestle-keys", "trestle-peer-tls"]);
    assert_eq!(
        names(&pod["spec"]["containers"][0]["env"]),
        ["TRESTLE_ACCOUNT_KEY", "TRESTLE_URL", "TRESTLE_CONNECTION_STRING", "STORAGE"]
    );
}

#[test]
fn an_operator_upgrade_leaves_the_sidecar_alone() {
    let running = set(&web());
    let upgraded = Settings { image: "localhost/trestle:new".into(), ..settings() };
    assert_eq!(set_under(&upgraded, json!({}), &web(), Some(&running)), running);
}

#[test]
fn every_declared_port_is_exposed_once_under_a_name_of_its_own() {
    let ports = |first: Value, second: Value| {
        let containers = json!([{"name": "a", "ports": first}, {"name": "b", "ports": second}]);
        let set = set(&json!({"spec": {"containers": containers}}));
        let service = application_service(&service_owner(), &spec(json!({})), &set);
        service.map(|service| json!(service)["spec"]["ports"].take())
    };
    let first = json!([{"name": "http", "containerPort": 80}, {"containerPort": 53}]);
    let second = json!([
        {"name": "http", "containerPort": 81},
        {"containerPort": 80},
        {"containerPort": 53, "protocol": "UDP"},
    ]);
    assert_eq!(names(&ports(first, second).unwrap()), ["http", "tcp-53", "tcp-81", "udp-53"]);
    assert_eq!(ports(json!([]), json!(null)), None);
}

#[test]
fn a_network_policy_leaves_the_applications_ports_open() {
    let options =
        spec(json!({"networkPolicy": {"clients": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}}));
    let policy = network_policy(service_owner().partition(0), &options.network_policy);
    assert_snapshot!(serde_yaml::to_string(&policy).unwrap());
}

#[test]
fn the_primarys_service_stays_put_through_an_election() {
    let (owner, set) = (service_owner(), set(&web()));
    let before = primary_service(owner.partition(0), &set, Some("voting-p0-2"), None);
    assert_eq!(primary_service(owner.partition(0), &set, None, before.as_ref()), before);
}

#[test]
fn the_lag_of_readiness_is_that_of_the_applications_slowest_probe() {
    let lag = |probe: Value| {
        let mut template = web();
        template["spec"]["containers"][0]["readinessProbe"] = probe;
        readiness_lag(&set(&template)).as_secs()
    };
    assert_eq!(lag(json!(null)), 0);
    assert_eq!(lag(json!({})), 31);
    assert_eq!(lag(json!({"periodSeconds": 2, "failureThreshold": 1, "successThreshold": 2})), 5);
}
