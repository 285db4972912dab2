//! The loop: watches the cluster, and runs a pass over each resource that may have changed.

mod application;
mod credentials;
mod drift;
mod elections;
mod error;
mod keys;
mod owned;
mod pass;
mod pod_state;
mod pods;
mod reconcile;
mod stateful_set;
mod steps;
mod tables;
mod volumes;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{FutureExt, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, controller, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::elections::Elections;
use self::error::Error;
use crate::Settings;
use crate::crd::{Kind, ReliableService, TableAccount};
use crate::metrics::{KindMetrics, Metrics};
use crate::owner::{KIND_LABEL, NAME_LABEL, OPERATOR};

/// Bounds the load on the API server when every resource is due at once, as at the start.
const CONCURRENT_PASSES: u16 = 16;
/// How long running passes get to end at a stop. To cut one short is safe, but may lose its event.
const LAST_PASSES: Duration = Duration::from_secs(3);
const FORGET_EVERY: Duration = Duration::from_secs(2);

/// Only metadata is watched, and each pass reads afresh. So no pass acts on a stale copy, and one
/// resource that cannot be parsed does not stop the watch of the others.
type Watched<K> = PartialObjectMeta<K>;

struct Context {
    client: Client,
    settings: Settings,
    recorder: Recorder,
    /// The only one to watch, if not all.
    namespace: Option<String>,
    metrics: Arc<Metrics>,
}

/// Looks after the resources of one namespace, or of all, until `stop` is cancelled.
pub async fn run(
    client: Client,
    settings: Settings,
    namespace: Option<String>,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
) {
    metrics.began_to_lead();
    let recorder = Recorder::new(client.clone(), OPERATOR.into());
    let context = Arc::new(Context { client, settings, recorder, namespace, metrics });
    let accounts = control::<TableAccount>(context.clone(), &stop);
    let services = control::<ReliableService>(context, &stop);
    tokio::select! {
        _ = join(accounts, services) => {}
        () = stop.cancelled().then(|()| sleep(LAST_PASSES)) => {}
    }
}

async fn control<K: Kind>(context: Arc<Context>, stop: &CancellationToken) {
    let (image, namespace) = (&context.settings.image, context.namespace.as_deref());
    let place = namespace.unwrap_or("every namespace");
    tracing::info!(image, "watching {} in {place}", K::plural(&()));
    let (elections, deposed) = Elections::<K>::new();
    let resources = Controller::new(context.watched(), watcher::Config::default())
        .with_config(controller::Config::default().concurrency(CONCURRENT_PASSES))
        .graceful_shutdown_on(stop.clone().cancelled_owned())
        .reconcile_on(deposed);
    // Secrets and ConfigMaps are left to the timer: to watch them is to be allowed to list them.
    let resources = watch::<K, StatefulSet>(resources, &context);
    let resources = watch::<K, Pod>(resources, &context);
    let resources = watch::<K, Service>(resources, &context);
    let resources = watch::<K, PodDisruptionBudget>(resources, &context);

    let (metrics, known) = (context.metrics.of_kind(&K::kind(&())), resources.store());
    let pass =
        |watched, context| measured_pass(watched, context, elections.clone(), metrics.clone());
    let passes = resources.run(pass, reconcile::retry, context.clone());
    let report_failed_watch = async |outcome| {
        if let Err(controller::Error::QueueError(error)) = outcome {
            metrics.watch_failed();
            tracing::warn!("a watch failed and will start again: {error}");
        }
    };
    tokio::select! {
        () = passes.for_each(report_failed_watch) => {}
        () = forget_deleted(&known, &context.metrics) => {}
    }
}

async fn measured_pass<K: Kind>(
    watched: Arc<Watched<K>>,
    context: Arc<Context>,
    elections: Arc<Elections<K>>,
    metrics: KindMetrics,
) -> Result<Action, Error> {
    let began = Instant::now();
    let outcome = Box::pin(reconcile::reconcile(watched, context, elections)).await;
    metrics.passed(began.elapsed(), !matches!(outcome, Ok(_) | Err(Error::Raced)));
    outcome
}

/// A deleted resource gets no last pass in which to end its series.
async fn forget_deleted<K: Kind>(known: &Store<Watched<K>>, metrics: &Metrics) {
    loop {
        sleep(FORGET_EVERY).await;
        metrics.resources.retain(&K::kind(&()), |namespace, name| {
            known.get(&ObjectRef::new(name).within(namespace)).is_some()
        });
    }
}

/// Makes a change to an object of kind `O` start a pass over the resource in its labels.
fn watch<K: Kind, O>(resources: Controller<Watched<K>>, context: &Context) -> Controller<Watched<K>>
where
    O: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
{
    let selector = format!("{KIND_LABEL}={}", K::kind(&()));
    let objects = context.watched::<O>();
    resources.watches(objects, watcher::Config::default().labels(&selector), |object| {
        Some(ObjectRef::new(object.labels().get(NAME_LABEL)?).within(&object.namespace()?))
    })
}

impl Context {
    fn watched<O>(&self) -> Api<Watched<O>>
    where
        O: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}
