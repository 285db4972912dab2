//! One pass over one resource: apply its objects, ask its replicas, and take at most one step.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;
use kube::api::DeleteParams;
use kube::runtime::events::Event;
use serde_json::Value;

use super::Context;
use super::credentials::{Credentials, IfMissing};
use super::elections::Incumbent;
use super::error::Error;
use super::owned::OwnedObjects;
use super::pods::Pods;
use super::steps::Observed;
use crate::crd::{Status, TableAccountSpec};
use crate::notice::Notice;
use crate::owner::PartitionName;
use crate::partition::{Application, Health, Loss, Partition, Record};
use crate::{objects, quantity};

/// The API server refuses an event with a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub struct Pass<'a> {
    pub context: &'a Context,
    pub objects: OwnedObjects<'a>,
    pub reference: ObjectReference,
    pub spec: &'a TableAccountSpec,
    pub template: Option<&'a Value>,
    /// What the last pass reported.
    pub status: &'a Status,
    /// The loss that a person has agreed to, by an annotation.
    pub accepted_loss: Option<Loss>,
    pub now: Timestamp,
}

pub struct Outcome {
    /// As it was before the step.
    pub partition: Partition,
    pub image: Option<String>,
    /// Why a part of the spec is not in force.
    pub rejection: Option<Notice>,
    /// The primary, if a Service has to follow it.
    pub incumbent: Option<Incumbent>,
}

/// A pass that ended early.
pub struct Stopped {
    pub error: Error,
    /// The budget is then as the planner wants it.
    pub is_in_step: bool,
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self { error, is_in_step: false }
    }
}

impl Pass<'_> {
    pub async fn run(&self, name: PartitionName<'_>) -> Result<Outcome, Stopped> {
        let (owner, spec, settings) = (self.objects.owner, self.spec, &self.context.settings);
        // First, so that no obstacle or pause leaves data to be deleted that is now to be kept.
        let mut claims = self.claims(name).await?;
        self.follow_deletion_policy(&mut claims).await?;
        if spec.paused {
            return Err(Error::Paused.into());
        }

        let entrances = self.entrances().await?;
        for service in &objects::services(owner, spec) {
            self.objects.apply(service).await?;
        }
        let budget = self.objects.get::<PodDisruptionBudget>(&name.stateful_set()).await?;
        self.apply_network_policy(name).await?;

        let existing = self.objects.get::<StatefulSet>(&name.stateful_set()).await?;
        let has_run = existing.is_some() || self.status.image.is_some();
        let if_missing = if has_run { IfMissing::Stop } else { IfMissing::Generate };
        let keys = self.keys(if_missing).await?;
        let key = keys.ring.carried(&spec.keys, keys.held, self.now);
        let Credentials { server_ca, peers, rejection: unfit } =
            self.credentials(if_missing, keys.connection.as_ref().and_then(objects::ca_in)).await?;
        // A pod that is marked with a key must not start before the connection Secret has that one.
        let key_of_pods = keys.held.or(existing.as_ref().and_then(objects::key_of)).unwrap_or(key);
        let running_mark = existing.as_ref().and_then(objects::key_mark_of);
        let key_mark = keys.mark_of_pods(running_mark, key);
        let applied = self.apply_set(name, existing.as_ref(), &key_mark).await;
        let (set, mut rejection) = match (applied, existing) {
            // A slip in a template must not stop the care of the pods that run.
            (Err(error @ (Error::Template(_) | Error::Refused(_))), Some(running)) => {
                (running, error.obstacle())
            }
            (applied, _) => (applied?, None),
        };
        let is_set_current = rejection.is_none();
        rejection = rejection.or(unfit);
        let is_small = |size| quantity::is_less(size, &spec.storage.size);

        let stored = self.objects.get::<ConfigMap>(&name.founding_record()).await?;
        let record = stored.as_ref().map(|stored| read_record(name, stored)).transpose()?;
        let pods = Pods::list(self.objects.api(), name, &set, &peers).await?;
        let is_established = matches!(record, Some(Record::Established { .. }));
        let partition = Partition {
            persistence: spec.persistence,
            wanted_replicas: spec.replicas,
            is_hibernated: spec.hibernated,
            record,
            reported_epoch: self.status.data_loss_epoch,
            replicas: pods.ask_all(is_established, self.now).await,
            accepted_loss: self.accepted_loss,
            application: (owner.has_application())
                .then(|| Application { readiness_lag: objects::readiness_lag(&set) }),
            claims: claims.keys().copied().collect(),
            last_volume: super::volumes::last_bound(&claims),
            makes_small_claims: is_set_current
                && objects::claim_size_of(&set).is_some_and(is_small),
            is_budget_closed: budget.as_ref().is_some_and(objects::is_closed),
            tenure: self.status.tenure.clone(),
            now: self.now,
        };

        // No sooner, so that no application writes under a founding that may yet be given up.
        if is_established {
            // Before the Secret, so that an application's first write is already versioned.
            let pending = self.declare_tables(&partition, &pods).await;
            rejection = rejection.or(pending.filter(|_| partition.health() == Health::Ready));
            let secret =
                objects::connection_secret(owner, spec, settings, keys.ring.key(key), &server_ca);
            self.objects.apply_over(keys.connection.as_ref(), &secret).await?;
            let is_other_key = keys.ring.key(key_of_pods) != keys.ring.key(key);
            if owner.has_application() && (is_other_key || keys.is_held_key_dead()) {
                // Only a pass that finds the key in the Secret gives it to the pods.
                return Err(Error::Raced.into());
            }
            let is_rolled_out = is_set_current && partition.are_all_current();
            let pending = self.retire_key(&keys, owner.has_application() && !is_rolled_out).await?;
            rejection = rejection.or(pending).or(self.grow_claims(&claims).await?);
        }
        // After the Secret: a new label makes the kubelet try again to start the application.
        if let Some(entrances) = entrances {
            self.route(entrances, name, &set, &partition, &pods).await?;
        }
        // Last before the step, so that no obstacle has it closed and reopened by every pass.
        let wanted = objects::disruption_budget(name, partition.needs_closed_budget());
        self.objects.apply_over(budget.as_ref(), &wanted).await?;
        if let Some(step) = partition.next_step() {
            let (set, record, claims, pods) = (&set, stored.as_ref(), &claims, &pods);
            match self.take(step, Observed { name, set, record, claims, pods }).await {
                Err(refusal @ Error::NotEvicted { .. }) => rejection = refusal.obstacle(),
                outcome => outcome.map_err(|error| Stopped { error, is_in_step: true })?,
            }
        }

        let followed = partition.primary().filter(|_| owner.has_application());
        let incumbent = followed.and_then(|primary| {
            let (address, term) = (pods.address(primary.ordinal)?, primary.status()?.term);
            Some(Incumbent { peers: peers.clone(), address, term })
        });
        let image = objects::image_of(&set).map(Into::into);
        Ok(Outcome { partition, image, rejection, incumbent })
    }

    /// For a pass that stopped before its step: a closed budget would hold up every drain until the
    /// obstacle is gone, and a missing one would hold up none.
    pub async fn reopen_budget(&self, name: PartitionName<'_>) -> Result<(), Error> {
        let budget = self.objects.get::<PodDisruptionBudget>(&name.stateful_set()).await?;
        let has_run = self.status.image.is_some();
        if budget.as_ref().is_some_and(objects::allows_none) || (has_run && !self.spec.paused) {
            let open = objects::disruption_budget(name, false);
            self.objects.apply_over(budget.as_ref(), &open).await?;
        }
        Ok(())
    }

    async fn apply_network_policy(&self, name: PartitionName<'_>) -> Result<(), Error> {
        let options = &self.spec.network_policy;
        if options.enabled {
            return self.objects.apply(&objects::network_policy(name, options)).await.map(drop);
        }
        match self.objects.get::<NetworkPolicy>(&name.stateful_set()).await {
            Ok(Some(ours)) => self.objects.delete(&ours, DeleteParams::default()).await,
            Ok(None) | Err(Error::Foreign { .. } | Error::Leaving { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Logs a notice and raises it as an event. Work does not wait on an event that fails.
    pub async fn announce(&self, notice: Notice) {
        self.announce_about(None, notice).await;
    }

    /// Events with one reason are merged under the first message, unless their pods differ.
    pub(super) async fn announce_about(&self, pod: Option<ObjectReference>, notice: Notice) {
        let Notice { severity, reason, mut message } = notice;
        tracing::info!("{reason}: {message}");
        message.truncate(message.floor_char_boundary(MAX_NOTE_BYTES));
        let event = Event {
            type_: severity,
            reason: reason.into(),
            note: Some(message),
            action: "Reconcile".into(),
            secondary: pod,
        };
        if let Err(error) = self.context.recorder.publish(&event, &self.reference).await {
            tracing::warn!("cannot raise the event {reason}: {error}");
        }
    }
}

fn read_record(name: PartitionName, stored: &ConfigMap) -> Result<Record, Error> {
    objects::record_in(stored).ok_or_else(|| Error::Unreadable {
        kind: "ConfigMap",
        name: name.founding_record(),
        expected: "a founding record",
    })
}
