//! What the latest pass found of each resource, as series that end when the resource does.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::owner::Owner;
use crate::pki::validity_of;

#[derive(Clone, Debug, Default)]
pub struct Resources(Arc<Mutex<BTreeMap<Key, Findings>>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    namespace: String,
    kind: String,
    name: String,
}

#[derive(Debug, Default)]
struct Findings {
    conditions: Vec<Condition>,
    /// In seconds since 1970, by the certificate's purpose.
    expiries: BTreeMap<&'static str, i64>,
}

impl Resources {
    pub fn set_conditions(&self, owner: &Owner, conditions: &[Condition]) {
        self.lock().entry(Key::of(owner)).or_default().conditions = conditions.into();
    }

    /// Of a chain, the first certificate counts.
    pub fn set_certificate(&self, owner: &Owner, purpose: &'static str, pem: &str) {
        let mut resources = self.lock();
        let expiries = &mut resources.entry(Key::of(owner)).or_default().expiries;
        match validity_of(pem) {
            Some(seconds) => expiries.insert(purpose, seconds.end),
            None => expiries.remove(purpose),
        };
    }

    /// Forgets each resource of this kind for whose namespace and name `exists` is false.
    pub fn retain(&self, kind: &str, exists: impl Fn(&str, &str) -> bool) {
        self.lock().retain(|key, _| key.kind != kind || exists(&key.namespace, &key.name));
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, Findings>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Key {
    fn of(owner: &Owner) -> Self {
        let Owner { namespace, kind, name, .. } = owner.clone();
        Self { namespace, kind, name }
    }

    fn labels<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let own = [("namespace", &*self.namespace), ("kind", &self.kind), ("name", &self.name)];
        [&own, more].concat()
    }
}

impl Collector for Resources {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let resources = self.lock();

        let help = "1 for each condition as it now is";
        let mut family = encoder.encode_descriptor("condition", help, None, MetricType::Gauge)?;
        for (key, findings) in resources.iter() {
            for Condition { type_, status, reason, .. } in &findings.conditions {
                let labels =
                    key.labels(&[("condition", type_), ("status", status), ("reason", reason)]);
                family.encode_family(&labels)?.encode_gauge(&1_i64)?;
            }
        }

        let (name, help) = ("certificate_expiry_timestamp_seconds", "When a certificate expires");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (key, findings) in resources.iter() {
            for (purpose, expiry) in &findings.expiries {
                let labels = key.labels(&[("certificate", purpose)]);
                family.encode_family(&labels)?.encode_gauge(expiry)?;
            }
        }
        Ok(())
    }
}
