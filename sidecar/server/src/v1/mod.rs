//! Trestle's own API, beside the Table API on the client port.
//!
//! A request is authenticated, read whole, and relayed if its transaction lives elsewhere. Its
//! handler then gets it as a `call`. The handlers' comments are the text of the API description.

mod bearer;
mod call;
mod collections;
mod dictionaries;
mod entities;
mod history;
mod openapi;
mod queues;
mod replica;
mod streams;
mod subject;
mod transactions;

use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::response::{IntoResponse, Response};
use axum::routing;
use bytes::Bytes;
use http::Request;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use trestle_api::transactions::TransactionId;
use trestle_api::{ErrorCode, Problem, limits};
use trestle_routing::{Effect, Error, Priority, Router};
use utoipa_axum::router::OpenApiRouter;

use self::call::{App, WholeBody};
use self::streams::Streams;
use crate::account::Account;
use crate::answer::{accounted, watched};
use crate::body::{BodyError, RequestBody};
use crate::listener::{Connection, Handler};
use crate::{headers, relay};

pub(crate) const PREFIX: &str = "/v1/";
const OPENAPI_PATH: &str = "/v1/openapi.json";

pub(crate) struct V1 {
    handlers: axum::Router,
    app: Arc<App>,
    account: Arc<Account>,
}

impl V1 {
    /// Streams end when `closing` is cancelled.
    pub fn new(router: Router, account: Arc<Account>, closing: CancellationToken) -> Self {
        let (handlers, document) = OpenApiRouter::new()
            .merge(replica::routes())
            .merge(collections::routes())
            .merge(dictionaries::routes())
            .merge(history::routes())
            .merge(queues::routes())
            .merge(transactions::routes())
            .split_for_parts();
        // Anyone may ask for it, so they all share one copy.
        let document = serde_json::to_vec(&openapi::completed(document)).unwrap_or_default();
        let document = ([(CONTENT_TYPE, "application/json")], Bytes::from(document));
        let not_found = async || {
            Problem::new(
                ErrorCode::NotFound,
                format!("there is no such call; {OPENAPI_PATH} lists them"),
            )
        };
        let streams = Streams::new(router.node().budget().event_bytes, closing);
        let app = Arc::new(App { router, streams });
        let handlers = handlers
            .route(OPENAPI_PATH, routing::get(async move || document))
            .fallback(not_found)
            .method_not_allowed_fallback(not_found)
            .with_state(app.clone());
        Self { handlers, app, account }
    }

    /// Whether large answers or events are kept waiting by those that have yet to be read.
    pub fn are_answers_stuck(&self) -> bool {
        self.app.router.admission().is_full_of_answers() || self.app.streams.is_full()
    }

    pub async fn handle(
        &self,
        request: Request<Body>,
        connection: Connection<'_>,
        began: Instant,
    ) -> Response {
        let (request, body) = request.into_parts();
        let mut body = RequestBody::new(body, &request, began, limits::REQUEST_TIME);
        let response = match bearer::check(&self.account, connection, &request.headers) {
            Err(why) if request.uri.path() != OPENAPI_PATH => {
                ([(WWW_AUTHENTICATE, "Bearer")], Problem::new(ErrorCode::Unauthorized, why))
                    .into_response()
            }
            Err(_) => {
                self.handlers.handle(Request::from_parts(request, Body::empty()), connection).await
            }
            Ok(()) => self.admitted(request, &mut body, connection).await.into_response(),
        };
        body.discard().await;
        response
    }

    async fn admitted<'a>(
        &'a self,
        request: Parts,
        body: &mut RequestBody<'a>,
        connection: Connection<'a>,
    ) -> Result<Response, Problem> {
        let admission = self.app.router.admission();
        body.admit(admission, connection, priority(&request))?;
        let effect = if request.method.is_safe() { Effect::None } else { Effect::Done };
        let body = body.read(limits::REQUEST_BYTES).await.map_err(unreadable)?;
        let response = self.answer(request, body, connection).await?;
        match response.body().size_hint().exact() {
            None => Ok(response.map(|events| watched(events, connection))),
            Some(length) if length <= limits::SMALL_BYTES as u64 => Ok(response),
            Some(_) => {
                let (head, body) = response.into_parts();
                let body = Box::pin(to_bytes(body, usize::MAX)).await;
                let body = body.map_err(|error| Error::Internal(error.to_string()))?;
                let body = accounted(body, effect, admission, connection)?;
                Ok(Response::from_parts(head, body.into()))
            }
        }
    }

    async fn answer(
        &self,
        mut request: Parts,
        body: Bytes,
        connection: Connection<'_>,
    ) -> Result<Response, Problem> {
        let router = &self.app.router;
        if let Some(id) = transaction_of(&request).filter(|id| router.is_elsewhere(*id)) {
            // The home keeps to the request's own time limits. This is for a home that is silent.
            let waits = if request.uri.path().starts_with(transactions::PREFIX) { 0 } else { 2 };
            let deadline = Instant::now() + limits::REQUEST_TIME + waits * limits::WAIT;
            let relayed = relay::send(router, id, (&request, &body, connection), deadline);
            if let Some(response) = Box::pin(relayed).await? {
                return Ok(response.map(Body::from));
            }
        }
        request.extensions.insert(WholeBody(body));
        Ok(self.handlers.handle(Request::from_parts(request, Body::empty()), connection).await)
    }
}

fn priority(request: &Parts) -> Priority {
    let mut segments = request.uri.path().split('/').skip(2);
    match (segments.next(), segments.next()) {
        (Some("transactions"), Some(_)) | (Some("replica" | "role"), _) => Priority::High,
        _ => Priority::Ordinary,
    }
}

/// The transaction that a request joins or ends. One that is unreadable is left to its handler.
fn transaction_of(request: &Parts) -> Option<TransactionId> {
    let mut segments = request.uri.path().strip_prefix(PREFIX)?.split('/');
    match segments.next()? {
        "transactions" => segments.next()?.parse().ok(),
        "replica" | "role" => None,
        _ => headers::transaction(&request.headers).ok()?,
    }
}

fn unreadable(error: BodyError) -> Problem {
    match error {
        BodyError::NoRoom => Error::Overloaded.into(),
        BodyError::TooLarge => {
            let detail = format!("a request's body has at most {} bytes", limits::REQUEST_BYTES);
            Problem::new(ErrorCode::RequestTooLarge, detail)
        }
        BodyError::TimedOut | BodyError::CutOff => {
            Problem::new(ErrorCode::InvalidRequest, "the request's body did not arrive whole")
        }
    }
}
