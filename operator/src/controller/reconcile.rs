//! Runs a pass, reports how it went, and says when the next one is due.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::elections::Elections;
use super::error::Error;
use super::owned::OwnedObjects;
use super::pass::{Outcome, Pass, Stopped};
use super::{Context, Watched};
use crate::crd::{ACCEPT_DATA_LOSS, Kind, Status};
use crate::owner::{OPERATOR, Owner};
use crate::partition::{Health, Loss, Partition, Step};
use crate::report::Report;

// Elections and the passing of time show in no watch, so passes also run on a timer.
const AFTER_A_STEP: Duration = Duration::from_millis(200);
const WHILE_CHANGING: Duration = Duration::from_secs(2);
const WHILE_STUCK: Duration = Duration::from_secs(5);
const WHILE_READY: Duration = Duration::from_secs(30);

pub async fn reconcile<K: Kind>(
    watched: Arc<Watched<K>>,
    context: Arc<Context>,
    elections: Arc<Elections<K>>,
) -> Result<Action, Error> {
    let namespace = watched.namespace().unwrap_or_default();
    let resources = Api::<K>::namespaced(context.client.clone(), &namespace);
    let resource = resources.get_opt(&watched.name_any()).await?;
    let live = resource.filter(|resource| resource.meta().deletion_timestamp.is_none());
    let Some((owner, resource)) = live.as_ref().and_then(Owner::of).zip(live) else {
        // Owner references clean up after it, so there is no finalizer to strand a namespace.
        return Ok(Action::await_change());
    };

    let previous = resource.status().cloned().unwrap_or_default();
    let pass = Pass {
        context: &context,
        objects: OwnedObjects { client: &context.client, owner: &owner },
        reference: resource.object_ref(&()),
        spec: resource.account(),
        template: resource.template(),
        status: &previous,
        accepted_loss: resource.annotations().get(ACCEPT_DATA_LOSS).and_then(|it| Loss::parse(it)),
        now: Timestamp::now(),
    };
    let name = owner.partition(0);
    let report = Report::new(&previous, resource.meta().generation, pass.now);
    let (report, pause) = match Box::pin(pass.run(name)).await {
        Ok(Outcome { partition, image, rejection, incumbent }) => {
            elections.watch(ObjectRef::from_obj(&*watched), incumbent);
            let longest = if rejection.is_some() { WHILE_STUCK } else { WHILE_READY };
            (
                report.observed(name, &partition, rejection.as_ref()).with_image(image),
                pause_after(&partition).min(longest),
            )
        }
        Err(Stopped { error, is_in_step }) => {
            let obstacle = error.obstacle().ok_or(error)?;
            if !is_in_step && let Err(error) = pass.reopen_budget(name).await {
                tracing::warn!("cannot reopen the disruption budget: {error}");
            }
            (report.stopped(&obstacle), WHILE_STUCK)
        }
    };

    pass.measure_certificates().await;
    context.metrics.resources.set_conditions(&owner, &report.status.conditions);
    // The event comes first: if the operator dies in between, it is repeated and not lost.
    if let Some(news) = report.news {
        pass.announce(news).await;
    }
    if report.status != previous {
        write_status(&resources, &resource, &report.status).await?;
    }
    Ok(Action::requeue(pause))
}

#[expect(clippy::needless_pass_by_value, reason = "the controller sets the signature")]
pub fn retry<K: Kind>(watched: Arc<Watched<K>>, error: &Error, _: Arc<Context>) -> Action {
    if matches!(error, Error::Raced) {
        return Action::requeue(AFTER_A_STEP);
    }
    let (namespace, name) = (watched.namespace(), watched.name_any());
    tracing::warn!(namespace, name, "will try again: {error}");
    Action::requeue(WHILE_STUCK)
}

fn pause_after(partition: &Partition) -> Duration {
    match partition.health() {
        // Whatever keeps refusing an eviction must not be asked five times a second.
        _ if partition.next_step().is_some_and(|it| !matches!(it, Step::Evict(_))) => AFTER_A_STEP,
        Health::Starting
        | Health::NoQuorum
        | Health::Scaling
        | Health::RollingOut
        | Health::Degraded => WHILE_CHANGING,
        Health::DataLost | Health::ForeignData(_) | Health::ApplicationNotReady => WHILE_STUCK,
        Health::Ready | Health::Hibernated => WHILE_READY,
    }
}

async fn write_status<K: Kind>(
    resources: &Api<K>,
    resource: &K,
    status: &Status,
) -> Result<(), Error> {
    let patch = json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"uid": resource.uid()},
        "status": status,
    });
    let params = PatchParams::apply(OPERATOR).force();
    resources.patch_status(&resource.name_any(), &params, &Patch::Apply(patch)).await?;
    Ok(())
}
