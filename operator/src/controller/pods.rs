//! Finds the pods of a partition, asks each replica how it is, and acts on them.

use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, EvictParams, ListParams, Patch, PatchParams, Preconditions};
use kube::core::Selector;
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::timeout;
use trestle_api::peer::{DeclaredTable, Founding, Recovery, TABLES_PATH};
use trestle_api::{Ordinal, ReplicaStatus};
use trestle_client::peer::{self, PeerClient};

use super::error::Error;
use super::pod_state::{self, address_of};
use crate::objects::replicas_of;
use crate::owner::{OPERATOR, PartitionName, SERVING_LABEL, controller_of};
use crate::partition::{Life, Replica};

/// The client repeats a refused eviction for minutes, long after the grounds for it were seen.
const EVICTION_PATIENCE: Duration = Duration::from_secs(2);

/// The pods of one StatefulSet, as they were when listed.
pub struct Pods<'a> {
    api: Api<Pod>,
    name: PartitionName<'a>,
    set: &'a StatefulSet,
    peers: &'a PeerClient,
    listed: Vec<Pod>,
}

impl<'a> Pods<'a> {
    pub async fn list(
        api: Api<Pod>,
        name: PartitionName<'a>,
        set: &'a StatefulSet,
        peers: &'a PeerClient,
    ) -> Result<Self, Error> {
        let selector = Selector::from_iter(name.selector());
        let mut listed = api.list(&ListParams::default().labels_from(&selector)).await?.items;
        // The pods of an earlier StatefulSet of this name may not be gone yet. Those that it left
        // as orphans are about to be adopted.
        let uid = set.uid().unwrap_or_default();
        listed.retain(|pod| controller_of(&pod.metadata).is_none_or(|set| set.uid == uid));
        Ok(Self { api, name, set, peers, listed })
    }

    pub async fn ask_all(&self, is_established: bool, now: Timestamp) -> Vec<Replica> {
        let ordinals = 0..replicas_of(self.set);
        join_all(ordinals.map(|ordinal| self.replica(ordinal, is_established, now))).await
    }

    pub async fn deliver(&self, founding: &Founding, ordinals: &[Ordinal]) -> Result<(), Error> {
        let deliver = async |&ordinal| {
            self.outcome(ordinal, self.peers.found(&self.reach(ordinal)?, founding).await)
        };
        join_all(ordinals.iter().map(deliver)).await.into_iter().collect()
    }

    pub async fn resize(&self, at: Ordinal, replicas: Ordinal) -> Result<(), Error> {
        self.outcome(at, self.peers.resize(&self.reach(at)?, replicas).await)
    }

    pub async fn recover(&self, at: Ordinal, recovery: &Recovery) -> Result<(), Error> {
        self.outcome(at, self.peers.recover(&self.reach(at)?, recovery).await)
    }

    fn reach(&self, ordinal: Ordinal) -> Result<String, Error> {
        self.address(ordinal).ok_or(Error::Raced)
    }

    fn outcome<T>(&self, at: Ordinal, answer: Result<T, peer::Error>) -> Result<(), Error> {
        answer.map(drop).map_err(|source| Error::Call { pod: self.name.pod(at), source })
    }

    pub async fn delete(&self, ordinal: Ordinal) -> Result<(), Error> {
        self.api.delete(&self.name.pod(ordinal), &self.only_as_listed(ordinal)?).await?;
        Ok(())
    }

    pub async fn evict(&self, ordinal: Ordinal) -> Result<(), Error> {
        let (pod, delete_options) = (self.name.pod(ordinal), Some(self.only_as_listed(ordinal)?));
        let params = EvictParams { delete_options, ..EvictParams::default() };
        let why = match timeout(EVICTION_PATIENCE, self.api.evict(&pod, &params)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {
                return Err(Error::Raced);
            }
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(other)) => return Err(other.into()),
            Err(_) => "its disruption budget does not allow that yet.".into(),
        };
        Err(Error::NotEvicted { pod, why })
    }

    /// Makes a deletion spare the successor of the pod that was listed.
    fn only_as_listed(&self, ordinal: Ordinal) -> Result<DeleteParams, Error> {
        let uid = self.at(ordinal).ok_or(Error::Raced)?.uid();
        Ok(DeleteParams::default().preconditions(Preconditions { uid, resource_version: None }))
    }

    /// A failure does not end the pass, whose status paces the next try.
    pub async fn hand_over(&self, from: Ordinal, to: Ordinal) -> Result<(), Error> {
        if let Err(error) = self.peers.hand_over(&self.reach(from)?, Some(to)).await {
            tracing::warn!("{} did not hand over: {error}", self.name.pod(from));
        }
        Ok(())
    }

    /// Gives the names of those that had to change.
    pub async fn declare_tables(
        &self,
        at: Ordinal,
        tables: &[DeclaredTable],
    ) -> Result<Vec<String>, peer::Error> {
        self.peers.post(&self.address(at).unwrap_or_default(), TABLES_PATH, &tables).await
    }

    /// Puts a replica's pod behind the storage Services, or takes it out.
    pub async fn label(&self, replica: &Replica) -> Result<(), Error> {
        let serving = replica.is_in_service.to_string();
        let is_wrong = |pod: &&Pod| pod.labels().get(SERVING_LABEL) != Some(&serving);
        let Some(pod) = self.at(replica.ordinal).filter(is_wrong) else { return Ok(()) };
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": pod.resource_version(),
            "labels": {SERVING_LABEL: serving},
        }}));
        let params = PatchParams { field_manager: Some(OPERATOR.into()), ..PatchParams::default() };
        match self.api.patch_metadata(&replica.pod, &params, &patch).await {
            // Whatever changed or removed the pod has also asked for another pass.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    pub fn address(&self, ordinal: Ordinal) -> Option<String> {
        address_of(self.at(ordinal)).ok()
    }

    pub fn at(&self, ordinal: Ordinal) -> Option<&Pod> {
        let name = self.name.pod(ordinal);
        self.listed.iter().find(|pod| pod.name_any() == name)
    }

    async fn replica(&self, ordinal: Ordinal, is_established: bool, now: Timestamp) -> Replica {
        let pod = self.at(ordinal);
        let revision = pod.and_then(|pod| pod.labels().get("controller-revision-hash"));
        // Just after a change, the status still gives the revision before it as the latest.
        let latest = (self.set.status.as_ref())
            .filter(|status| status.observed_generation == self.set.metadata.generation)
            .and_then(|status| status.update_revision.as_ref());
        let answer = self.ask(ordinal).await;
        let is_in_service = if self.name.owner.has_application() {
            pod.is_some_and(|pod| pod_state::can_serve(pod, is_established && answer.is_ok()))
        } else {
            pod.is_some_and(pod_state::is_ready)
        };
        Replica {
            ordinal,
            pod: self.name.pod(ordinal),
            node: pod.and_then(|pod| pod.spec.as_ref()?.node_name.clone()),
            answer,
            is_in_service,
            life: pod.map_or(Life::Deleted, pod_state::life_of),
            instance: pod.map(|pod| pod_state::instance_in(pod, now)).unwrap_or_default(),
            is_outdated: latest.map(|latest| revision.is_some_and(|revision| revision != latest)),
        }
    }

    async fn ask(&self, ordinal: Ordinal) -> Result<ReplicaStatus, String> {
        match self.peers.status(&address_of(self.at(ordinal))?).await {
            Ok(status) if status.ordinal == ordinal => Ok(status),
            Ok(_) => Err("has passed its address on to another pod".into()),
            Err(error) => Err(format!("does not answer on its peer port: {error}")),
        }
    }
}
