//! What Prometheus scrapes. `docs/monitoring.md` says what to make of each.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::{Method, StatusCode};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use trestle_api::Role;
use trestle_routing::Router;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(crate) struct CallKind {
    api: &'static str,
    access: &'static str,
}

impl CallKind {
    pub fn new(is_v1: bool, method: &Method) -> Self {
        let api = if is_v1 { "v1" } else { "table" };
        Self { api, access: if method.is_safe() { "read" } else { "write" } }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    #[prometheus(flatten)]
    kind: CallKind,
    status: u16,
}

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Answered, Counter>,
    durations: Family<CallKind, Histogram>,
}

impl Metrics {
    pub fn new(router: Router) -> Self {
        let requests = Family::default();
        // From a quarter of a millisecond to half a minute.
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_25, 2.0, 18)));
        let mut registry = Registry::with_prefix("trestle");
        registry.register("requests", "Requests of clients that were answered", requests.clone());
        registry.register(
            "request_duration_seconds",
            "Time to the start of the answer",
            durations.clone(),
        );
        registry.register_collector(Box::new(State(router)));
        Self { registry, requests, durations }
    }

    pub fn answered(&self, kind: CallKind, status: StatusCode, took: Duration) {
        self.durations.get_or_create(&kind).observe(took.as_secs_f64());
        self.requests.get_or_create(&Answered { kind, status: status.as_u16() }).inc();
    }

    /// Blocks.
    pub fn text(&self) -> Result<String, fmt::Error> {
        let mut out = String::new();
        text::encode(&mut out, &self.registry).map(|()| out)
    }
}

/// What is read off the replica at each scrape.
struct State(Router);

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("State")
    }
}

impl Collector for State {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (node, activity) = (self.0.node(), self.0.activity());
        let (status, usage) = (node.status(), node.usage());
        let voters = status.members.iter().filter(|member| member.voter).count();
        let gauges = [
            ("ready", "1 on a voter that has caught up", Some(status.ready.into())),
            (
                "is_primary",
                "1 if it takes itself for the primary",
                Some((status.role == Role::Primary).into()),
            ),
            ("term", "The Raft term, which rises with each change of primary", Some(status.term)),
            (
                "data_loss_epoch",
                "Rises each time the partition goes on after a loss",
                Some(status.epoch.into()),
            ),
            ("voters", "The voters that it knows of", Some(voters as u64)),
            (
                "applied_index",
                "The last entry of the log that it has applied",
                status.applied_index,
            ),
            ("store_bytes", "Keys and rows that have been flushed", Some(usage.store_bytes)),
            (
                "store_limit_bytes",
                "Where a volatile store refuses growth",
                node.budget().max_data_bytes,
            ),
            ("log_bytes", "The entries that its log keeps", Some(usage.log_bytes)),
            (
                "disk_bytes",
                "The size of a persisted store's file system",
                usage.disk.map(|it| it.total_bytes),
            ),
            ("disk_free_bytes", "What is left of that", usage.disk.map(|it| it.free_bytes)),
            (
                "refusing_growth",
                "1 while it has no room for more data",
                Some((!node.has_room_for(0)).into()),
            ),
            (
                "damaged_stores",
                "Stores that it keeps aside as damaged",
                usage.damaged_stores.map(|it| it as u64),
            ),
            (
                "open_transactions",
                "Transactions that live on it",
                Some(activity.transactions.len() as u64),
            ),
            ("locks", "Keys that are locked", Some(activity.locks as u64)),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                ConstGauge::new(value).encode(encoder.encode_descriptor(
                    name,
                    help,
                    None,
                    MetricType::Gauge,
                )?)?;
            }
        }
        let findings = node.findings();
        let counters = [
            (
                "snapshots_installed",
                "Times that it has caught up by a copy of the whole store",
                status.snapshots_installed,
            ),
            (
                "scrubbed_bytes",
                "What it has read back from its disk and found sound",
                findings.scrubbed_bytes.load(Relaxed),
            ),
            (
                "digest_comparisons",
                "Slices that it has compared among the voters",
                findings.comparisons.load(Relaxed),
            ),
            (
                "digest_mismatches",
                "Those in which they differed",
                findings.mismatches.load(Relaxed),
            ),
        ];
        counters.into_iter().try_for_each(|(name, help, count)| {
            let descriptor = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            ConstCounter::new(count).encode(descriptor)
        })
    }
}
