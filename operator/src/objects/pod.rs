//! The pod of a replica. A change of the template has every pod replaced, so nothing that varies in
//! normal life, such as the replica count or a certificate, is in it. A setting that it follows must
//! also be in [`super::pod_settings`].

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction,
    ObjectFieldSelector, PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec,
    PodTemplateSpec, Probe, ResourceFieldSelector, ResourceRequirements, SeccompProfile,
    SecretVolumeSource, SecurityContext, Volume, VolumeMount, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::Settings;
use crate::crd::{KeyName, Persistence, Resources, TableAccountSpec};
use crate::owner::{Owner, PartitionName};
use crate::template::Template;

#[derive(Clone, Copy)]
pub struct Port {
    pub name: &'static str,
    pub number: u16,
}

pub const CLIENT_PORT: Port = Port { name: "client", number: 10002 };
pub const PEER_PORT: Port = Port { name: "peer", number: 7002 };
pub const PROBE_PORT: Port = Port { name: "metrics", number: 9002 };

pub const CONTAINER: &str = "trestle";
pub const DATA_VOLUME: &str = "data";
const DATA_DIR: &str = "/var/lib/trestle";
const KEYS_DIR: &str = "/etc/trestle/keys";
const SERVER_TLS_DIR: &str = "/etc/trestle/server-tls";
pub const PEER_TLS_DIR: &str = "/etc/trestle/peer-tls";

/// The image's user and group.
const USER: i64 = 65532;
/// Long enough for every node to stop sending new connections to a pod that is ending.
const DRAIN_SECONDS: u32 = 5;
const DEFAULT_MEMORY: &str = "512Mi";
const DEFAULT_CPU: &str = "100m";

#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub name: &'a str,
    pub pull_policy: &'a str,
}

pub fn pod_template(
    partition: PartitionName,
    spec: &TableAccountSpec,
    settings: &Settings,
    image: Image,
    options: &Template,
) -> PodTemplateSpec {
    let (container, volumes) = replica(partition, spec, settings, image);
    let Template { metadata, spec } = placed(partition, options);
    let spec = PodSpec {
        containers: vec![container],
        volumes: Some(volumes),
        security_context: Some(pod_security()),
        automount_service_account_token: Some(false),
        ..spec
    };
    PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) }
}

/// Adds the partition's labels, and the defaults that the user has not overruled.
pub fn placed(partition: PartitionName, template: &Template) -> Template {
    let Template { mut metadata, mut spec } = template.clone();
    let affinity = spec.affinity.get_or_insert_default();
    affinity.pod_anti_affinity.get_or_insert_with(|| spread(partition));
    // A Service named "trestle" would otherwise set variables that look like options.
    spec.enable_service_links.get_or_insert(false);
    let mut labels = partition.labels();
    labels.extend(metadata.labels.unwrap_or_default());
    labels.extend(partition.selector());
    metadata.labels = Some(labels);
    Template { metadata, spec }
}

/// The replica's container, and the volumes that its pod must have.
pub fn replica(
    partition: PartitionName,
    spec: &TableAccountSpec,
    settings: &Settings,
    image: Image,
) -> (Container, Vec<Volume>) {
    let (volumes, mut mounts): (Vec<_>, Vec<_>) = secret_volumes(partition.owner, spec).unzip();
    if spec.persistence == Persistence::Persisted {
        mounts.push(mount(&partition.owner.volume(DATA_VOLUME), DATA_DIR));
    }
    let container = Container {
        name: CONTAINER.into(),
        image: Some(image.name.into()),
        image_pull_policy: Some(image.pull_policy.into()),
        command: Some(vec!["trestle".into(), "serve".into()]),
        args: Some(arguments(partition, spec, &settings.cluster_domain)),
        env: Some(environment()),
        ports: Some([CLIENT_PORT, PEER_PORT, PROBE_PORT].map(container_port).into()),
        resources: Some(resources(spec)),
        volume_mounts: Some(mounts),
        // Half an hour, for checking a large store after a crash.
        startup_probe: Some(probe("/livez", 1, 1800)),
        // Patient, since a restart costs a volatile replica its copy.
        liveness_probe: Some(probe("/livez", 10, 6)),
        readiness_probe: Some(probe("/readyz", 1, 3)),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(container_security()),
        ..Container::default()
    };
    (container, volumes)
}

pub fn pods_of(partition: PartitionName) -> LabelSelector {
    LabelSelector { match_labels: Some(partition.selector()), match_expressions: None }
}

fn arguments(partition: PartitionName, spec: &TableAccountSpec, domain: &str) -> Vec<String> {
    let peers = partition.owner.host(&partition.owner.peer_service(), domain);
    let mut arguments = vec![
        format!("--peers={}-{{ordinal}}.{peers}:{}", partition.stateful_set(), PEER_PORT.number),
        format!("--listen=0.0.0.0:{}", CLIENT_PORT.number),
        format!("--peer-listen=0.0.0.0:{}", PEER_PORT.number),
        format!("--probe-listen=0.0.0.0:{}", PROBE_PORT.number),
        format!("--drain-seconds={DRAIN_SECONDS}"),
        match spec.persistence {
            // Not the volume's root, which is not ours alone: it may hold lost+found.
            Persistence::Persisted => format!("--data-dir={DATA_DIR}/store"),
            Persistence::Volatile => "--volatile".into(),
        },
        if spec.tls.enabled {
            format!("--tls-dir={SERVER_TLS_DIR}")
        } else {
            "--allow-plain-http".into()
        },
        format!("--peer-tls-dir={PEER_TLS_DIR}"),
        format!("--account-name={}", spec.account_name),
    ];
    arguments
        .extend(KeyName::BOTH.map(|key| format!("--account-key-file={KEYS_DIR}/{}", key.as_str())));
    arguments
}

fn environment() -> Vec<EnvVar> {
    let ordinal = EnvVarSource {
        field_ref: Some(ObjectFieldSelector {
            api_version: Some("v1".into()),
            field_path: "metadata.labels['apps.kubernetes.io/pod-index']".into(),
        }),
        ..EnvVarSource::default()
    };
    let memory_limit = EnvVarSource {
        resource_field_ref: Some(ResourceFieldSelector {
            resource: "limits.memory".into(),
            ..ResourceFieldSelector::default()
        }),
        ..EnvVarSource::default()
    };
    let from = |name: &str, it| EnvVar { name: name.into(), value: None, value_from: Some(it) };
    vec![
        from("TRESTLE_ORDINAL", ordinal),
        from("TRESTLE_MEMORY_LIMIT", memory_limit),
        EnvVar { name: "TRESTLE_LOG_FORMAT".into(), value: Some("json".into()), value_from: None },
    ]
}

/// Always has a memory limit: without one, a replica would be told that the node's is its own.
/// Kubernetes makes a missing request equal to its limit.
fn resources(spec: &TableAccountSpec) -> ResourceRequirements {
    let Resources { mut requests, mut limits } = spec.resources.clone();
    let memory = requests.get("memory").cloned().unwrap_or(Quantity(DEFAULT_MEMORY.into()));
    limits.entry("memory".into()).or_insert(memory);
    let cpu = limits.get("cpu").cloned().unwrap_or(Quantity(DEFAULT_CPU.into()));
    requests.entry("cpu".into()).or_insert(cpu);
    ResourceRequirements { requests: Some(requests), limits: Some(limits), claims: None }
}

/// Whole Secrets are mounted as folders, since only those follow a renewal.
fn secret_volumes(
    owner: &Owner,
    spec: &TableAccountSpec,
) -> impl Iterator<Item = (Volume, VolumeMount)> {
    let secrets = [
        Some(("keys", owner.keys_secret(), KEYS_DIR)),
        Some(("peer-tls", owner.peer_tls_secret(), PEER_TLS_DIR)),
        spec.tls.enabled.then(|| ("server-tls", owner.server_tls_secret(), SERVER_TLS_DIR)),
    ];
    secrets.into_iter().flatten().map(|(purpose, secret, path)| {
        let name = owner.volume(purpose);
        let source = SecretVolumeSource {
            secret_name: Some(secret),
            default_mode: Some(0o440),
            ..SecretVolumeSource::default()
        };
        let volume = Volume { name: name.clone(), secret: Some(source), ..Volume::default() };
        (volume, VolumeMount { read_only: Some(true), ..mount(&name, path) })
    })
}

pub fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

fn container_port(port: Port) -> ContainerPort {
    ContainerPort {
        name: Some(port.name.into()),
        container_port: port.number.into(),
        protocol: Some("TCP".into()),
        ..ContainerPort::default()
    }
}

fn probe(path: &str, period_seconds: i32, failure_threshold: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::String(PROBE_PORT.name.into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        failure_threshold: Some(failure_threshold),
        ..Probe::default()
    }
}

/// A preference, so that a cluster of one node can still run every replica.
fn spread(partition: PartitionName) -> PodAntiAffinity {
    let apart = |(topology, weight): (&str, i32)| WeightedPodAffinityTerm {
        weight,
        pod_affinity_term: PodAffinityTerm {
            label_selector: Some(pods_of(partition)),
            topology_key: topology.into(),
            ..PodAffinityTerm::default()
        },
    };
    let topologies = [("kubernetes.io/hostname", 100), ("topology.kubernetes.io/zone", 50)];
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(topologies.map(apart).into()),
        required_during_scheduling_ignored_during_execution: None,
    }
}

pub fn pod_security() -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        fs_group_change_policy: Some("OnRootMismatch".into()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..PodSecurityContext::default()
    }
}

pub fn container_security() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        read_only_root_filesystem: Some(true),
        ..SecurityContext::default()
    }
}
