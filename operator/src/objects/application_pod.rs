//! The pod of a `ReliableService`: the user's template, with the replica as a native sidecar.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{
    Container, EnvVar, EnvVarSource, ExecAction, KeyToPath, Lifecycle, LifecycleHandler,
    PodTemplateSpec, Probe, SecretKeySelector, SecretVolumeSource, SecurityContext, Volume,
    VolumeMount,
};
use k8s_openapi::jiff::SignedDuration;

use super::connection::ACCOUNT_KEY;
use super::pod::{
    CLIENT_PORT, CONTAINER, Image, PEER_PORT, PEER_TLS_DIR, PROBE_PORT, container_security, mount,
    placed, pod_security, replica,
};
use super::secrets::CA_CERTIFICATE;
use super::stateful_set::containers_of;
use crate::Settings;
use crate::crd::{KeyName, TableAccountSpec};
use crate::owner::{Owner, PartitionName, SERVING_LABEL};
use crate::template::Template;

/// Plain HTTP, on loopback only.
const LOCAL_PORT: u16 = 10003;
pub const SIDECAR_PORTS: [u16; 4] =
    [CLIENT_PORT.number, LOCAL_PORT, PEER_PORT.number, PROBE_PORT.number];

const URL: &str = "TRESTLE_URL";
const KEY: &str = "TRESTLE_ACCOUNT_KEY";
const CONNECTION_STRING: &str = "TRESTLE_CONNECTION_STRING";
const TLS_CONNECTION_STRING: &str = "TRESTLE_TLS_CONNECTION_STRING";
const CA_FILE: &str = "TRESTLE_CA_FILE";
pub const APPLICATION_VARIABLES: [&str; 5] =
    [URL, KEY, CONNECTION_STRING, TLS_CONNECTION_STRING, CA_FILE];

const KEY_ANNOTATION: &str = "trestle.dev/key";
const CA_VOLUME: &str = "ca";
const CA_DIR: &str = "/etc/trestle/ca";

pub fn application_pod(
    partition: PartitionName,
    account: &TableAccountSpec,
    settings: &Settings,
    image: Image,
    template: &Template,
    key_mark: &str,
) -> PodTemplateSpec {
    let Template { mut metadata, mut spec } = placed(partition, template);
    let (replica, mut volumes) = replica(partition, account, settings, image);

    for container in spec.init_containers.iter_mut().flatten().chain(&mut spec.containers) {
        connect(container, partition.owner, account);
    }
    volumes.extend(account.tls.enabled.then(|| ca_volume(partition.owner)));
    spec.volumes.get_or_insert_default().extend(volumes);
    // First, so that no init container that fails can keep the replica from starting.
    spec.init_containers.get_or_insert_default().insert(0, as_sidecar(replica));

    // The replica reaches its volumes through this group, whichever it is.
    let (security, usual) = (spec.security_context.get_or_insert_default(), pod_security());
    security.fs_group = security.fs_group.or(usual.fs_group);
    security.fs_group_change_policy =
        security.fs_group_change_policy.take().or(usual.fs_group_change_policy);

    // True from the start, so that pods made while the operator is away take requests too.
    metadata.labels.get_or_insert_default().insert(SERVING_LABEL.into(), true.to_string());
    // A variable is read once, so only new pods bring the application to another key.
    metadata.annotations.get_or_insert_default().insert(KEY_ANNOTATION.into(), key_mark.into());
    PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) }
}

/// The mark of the key that the applications in the current pods of `set` have.
pub fn key_mark_of(set: &StatefulSet) -> Option<&str> {
    let annotations = set.spec.as_ref()?.template.metadata.as_ref()?.annotations.as_ref()?;
    annotations.get(KEY_ANNOTATION).map(String::as_str)
}

/// The name of that key.
pub fn key_of(set: &StatefulSet) -> Option<KeyName> {
    let named = key_mark_of(set)?.split('@').next()?;
    KeyName::BOTH.into_iter().find(|key| key.as_str() == named)
}

/// How long the kubelet can take to notice that the application has become ready, or unready.
pub fn readiness_lag(set: &StatefulSet) -> SignedDuration {
    // The defaults are those of Kubernetes.
    let seconds = |probe: &Probe| {
        let tries = probe.failure_threshold.unwrap_or(3).max(probe.success_threshold.unwrap_or(1));
        let period = probe.period_seconds.unwrap_or(10);
        tries.saturating_mul(period).saturating_add(probe.timeout_seconds.unwrap_or(1))
    };
    let application = containers_of(set).filter(|container| container.name != CONTAINER);
    let probes = application.filter_map(|container| container.readiness_probe.as_ref());
    SignedDuration::from_secs(probes.map(seconds).max().unwrap_or(0).into())
}

fn as_sidecar(mut replica: Container) -> Container {
    replica.args.get_or_insert_default().push(format!("--local-port={LOCAL_PORT}"));
    // SIGTERM comes only once the application has ended. This hook runs as it is told to end.
    let hand_over = vec![
        "trestle".into(),
        "hand-over".into(),
        format!("--peer=127.0.0.1:{}", PEER_PORT.number),
        format!("--peer-tls-dir={PEER_TLS_DIR}"),
    ];
    let pre_stop = LifecycleHandler {
        exec: Some(ExecAction { command: Some(hand_over) }),
        ..LifecycleHandler::default()
    };
    // Set on the pod, these would bind the application too.
    let pod = pod_security();
    let security = SecurityContext {
        run_as_non_root: pod.run_as_non_root,
        run_as_user: pod.run_as_user,
        run_as_group: pod.run_as_group,
        seccomp_profile: pod.seccomp_profile,
        ..container_security()
    };
    Container {
        restart_policy: Some("Always".into()),
        lifecycle: Some(Lifecycle { pre_stop: Some(pre_stop), ..Lifecycle::default() }),
        security_context: Some(security),
        ..replica
    }
}

fn connect(container: &mut Container, owner: &Owner, account: &TableAccountSpec) {
    // Ours come first, so that the container's own can refer to them.
    container.env.get_or_insert_default().splice(..0, environment(owner, account));
    if account.tls.enabled {
        let ca = VolumeMount { read_only: Some(true), ..mount(&owner.volume(CA_VOLUME), CA_DIR) };
        container.volume_mounts.get_or_insert_default().push(ca);
    }
}

fn environment(owner: &Owner, account: &TableAccountSpec) -> Vec<EnvVar> {
    // This Secret appears with the founding, so no application starts beside a blank replica.
    let secret = SecretKeySelector {
        name: owner.connection_secret(),
        key: ACCOUNT_KEY.into(),
        optional: None,
    };
    let source = EnvVarSource { secret_key_ref: Some(secret), ..EnvVarSource::default() };
    let key = EnvVar { name: KEY.into(), value: None, value_from: Some(source) };
    let text = |name: &str, text| EnvVar { name: name.into(), value: Some(text), value_from: None };
    // The kubelet puts the key in. On loopback, the .NET SDK looks for the account in the path.
    let connection_string = |scheme: &str, host: &str, port: u16| {
        let name = &account.account_name;
        format!(
            "DefaultEndpointsProtocol={scheme};AccountName={name};AccountKey=$({KEY});\
             TableEndpoint={scheme}://{host}:{port}/{name}"
        )
    };
    // The SDKs take `localhost` for the Cosmos DB emulator on any port but the client port.
    let mut variables = vec![
        key,
        text(URL, format!("http://127.0.0.1:{LOCAL_PORT}")),
        text(CONNECTION_STRING, connection_string("http", "127.0.0.1", LOCAL_PORT)),
    ];
    if account.tls.enabled {
        let over_tls = connection_string("https", "localhost", CLIENT_PORT.number);
        variables.push(text(TLS_CONNECTION_STRING, over_tls));
        variables.push(text(CA_FILE, format!("{CA_DIR}/{CA_CERTIFICATE}")));
    }
    variables
}

/// Not from the connection Secret: a missing volume would keep the replica from starting too.
fn ca_volume(owner: &Owner) -> Volume {
    let only_the_ca =
        KeyToPath { key: CA_CERTIFICATE.into(), path: CA_CERTIFICATE.into(), mode: None };
    let source = SecretVolumeSource {
        secret_name: Some(owner.server_tls_secret()),
        items: Some(vec![only_the_ca]),
        ..SecretVolumeSource::default()
    };
    Volume { name: owner.volume(CA_VOLUME), secret: Some(source), ..Volume::default() }
}
