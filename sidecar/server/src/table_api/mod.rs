//! The Azure Table REST API: HTTP in, HTTP out.
//!
//! A request becomes an `exchange`, whose sender is authenticated once, into a `caller`, before its
//! body is read. The resulting `call` runs one operation, from `tables`, `entities`, `batch` or
//! `service`, and that builds a `reply`. What the bytes mean is left to `trestle_odata`.

mod batch;
mod call;
mod caller;
mod cors;
mod entities;
mod exchange;
mod joining;
mod reply;
mod service;
mod tables;

use std::sync::Arc;

use axum::body::Body;
use http::uri::PathAndQuery;
use http::{Method, Request, Response};
use tokio::time::Instant;
use trestle_odata::limits;
use trestle_odata::request::Head;
use trestle_routing::{Consistency, Effect, Router, Session};
use trestle_tables::{Tables, engine_error};

use self::call::Call;
use self::exchange::Exchange;
use crate::account::Account;
use crate::answer::accounted;
use crate::body::RequestBody;
use crate::listener::Connection;

pub(crate) struct TableApi {
    router: Router,
    account: Arc<Account>,
}

impl TableApi {
    pub fn new(router: Router, account: Arc<Account>) -> Self {
        Self { router, account }
    }

    pub async fn handle(
        &self,
        request: Request<Body>,
        connection: Connection<'_>,
        began: Instant,
    ) -> Response<Body> {
        let (request, body) = request.into_parts();
        let target = request.uri.path_and_query().map_or("/", PathAndQuery::as_str);
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let head =
            Head::new(&self.account.name, request.method.as_str(), target, headers.collect());

        let time = head.options.timeout().unwrap_or(limits::REQUEST_TIME);
        let consistency =
            if head.is_for_secondary() { Consistency::Stale } else { Consistency::Linearizable };
        let tables = Tables(Session { consistency, ..self.router.session(began + time) });
        let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        let exchange = Exchange {
            id,
            request: &request,
            head: &head,
            connection,
            account: &self.account,
            tables,
        };
        let mut body = RequestBody::new(body, &request, began, time);

        let is_preflight = request.method == Method::OPTIONS;
        let answer = if is_preflight {
            cors::preflight(&exchange, &request.headers).await
        } else {
            Call::answer(&exchange, &mut body).await
        };
        body.discard().await;

        let effect = if request.method.is_safe() { Effect::None } else { Effect::Done };
        let answer = answer.and_then(|reply| {
            reply
                .try_map_body(|body| accounted(body, effect, self.router.admission(), connection))
                .map_err(engine_error)
        });
        let mut reply = exchange.finish(answer);
        if let Some(origin) = head.headers.origin.filter(|_| !is_preflight) {
            cors::allow(&exchange, origin, &mut reply).await;
        }
        reply.into_response().map(Body::from)
    }
}
