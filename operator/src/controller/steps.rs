//! Carries out the planner's step.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Resource;
use kube::api::DeleteParams;
use serde_json::json;

use super::error::Error;
use super::pass::Pass;
use super::pods::Pods;
use super::volumes::Claims;
use crate::notice::Notice;
use crate::objects;
use crate::owner::PartitionName;
use crate::partition::{Record, Step};

/// The objects from which a step was decided. It changes none that has been replaced since.
pub struct Observed<'a> {
    pub name: PartitionName<'a>,
    pub set: &'a StatefulSet,
    pub record: Option<&'a ConfigMap>,
    pub claims: &'a Claims,
    pub pods: &'a Pods<'a>,
}

impl Pass<'_> {
    pub(super) async fn take(&self, step: Step, observed: Observed<'_>) -> Result<(), Error> {
        let Observed { name, set, record, claims, pods } = observed;
        let notice = Notice::of_step(&step, name);
        let pod = step.pod().and_then(|ordinal| pods.at(ordinal)).map(|pod| pod.object_ref(&()));
        let write = |new| self.objects.swap(record, objects::founding_record(name, &new));
        match step {
            Step::Found(founding) | Step::FoundAgain(founding) | Step::StartEmpty(founding) => {
                write(Record::Founding(founding)).await?;
            }
            Step::Establish(record) | Step::Adopt(record) => {
                write(record).await?;
            }
            Step::Deliver(founding, ordinals) => pods.deliver(&founding, &ordinals).await?,
            // The pass has applied the budget that the planner asks for.
            Step::CloseBudget => {}
            Step::Evict(ordinal) => pods.evict(ordinal).await?,
            Step::Restart(ordinal) | Step::Replace(ordinal) => pods.delete(ordinal).await?,
            Step::Rescue { from, to } | Step::HandOver { from, to } => {
                pods.hand_over(from, to).await?;
            }
            Step::Recover(recovery, survivor) => {
                // The record comes first, so that no epoch is ever used without being reported.
                write(Record::Established { cluster: recovery.cluster, epoch: recovery.epoch })
                    .await?;
                pods.recover(survivor, &recovery).await?;
            }
            Step::Resize { primary, replicas } => pods.resize(primary, replicas).await?,
            Step::Scale(replicas) => {
                self.check_claims(name, objects::replicas_of(set)..replicas).await?;
                self.objects.amend(set, json!({"spec": {"replicas": replicas}})).await?;
            }
            Step::DeleteClaim(ordinal) => {
                let claim = claims.get(&ordinal).ok_or(Error::Raced)?;
                self.objects.delete(claim, DeleteParams::default()).await?;
            }
            Step::RemakeSet => self.objects.delete(set, DeleteParams::orphan()).await?,
        }
        if let Some(notice) = notice {
            self.announce_about(pod, notice).await;
        }
        Ok(())
    }
}
