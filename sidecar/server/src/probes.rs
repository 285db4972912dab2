//! What the kubelet and Prometheus ask. No answer needs a quorum at the moment of asking: a probe that did
//! would fail on every pod at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use trestle_replication::Node;

use crate::metrics::{self, Metrics};

/// Set once the replica has been told to stop.
#[derive(Clone, Default)]
pub(crate) struct Draining(Arc<AtomicBool>);

impl Draining {
    pub fn begin(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub(crate) fn routes(node: Node, draining: Draining, metrics: Arc<Metrics>) -> Router {
    let ready = async move || {
        if draining.has_begun() || node.is_leaving() {
            (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
        } else if node.status().ready {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not a voter that has caught up\n")
        }
    };
    // Anyone may ask, so all of them together get one thread.
    let metrics = Arc::new(Mutex::new(metrics));
    let scrape = async move || {
        let metrics = metrics.lock_owned().await;
        match spawn_blocking(move || metrics.text()).await {
            Ok(Ok(text)) => Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text)),
            _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
        }
    };
    Router::new()
        .route("/metrics", get(scrape))
        .route("/livez", get("alive\n"))
        .route("/readyz", get(ready))
}
