//! What a handler is given: one authenticated request, and ways to read its parts.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use trestle_api::collections::{Action, Operation, Outcome, Results, Version};
use trestle_api::{Blob, ErrorCode, Problem, limits};
use trestle_routing::{Router, Session};
use utoipa::{IntoParams, ToSchema};

use super::streams::Streams;
use crate::aside::aside;
use crate::headers::{self, InvalidHeader};

pub type Routes = utoipa_axum::router::OpenApiRouter<Arc<App>>;

pub struct App {
    pub router: Router,
    pub streams: Streams,
}

#[derive(Clone, Default)]
pub struct WholeBody(pub Bytes);

pub struct Call {
    pub app: Arc<App>,
    pub headers: HeaderMap,
    uri: Uri,
    body: Bytes,
}

impl FromRequest<Arc<App>> for Call {
    type Rejection = Infallible;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Infallible> {
        let (mut request, _) = request.into_parts();
        let WholeBody(body) = request.extensions.remove().unwrap_or_default();
        Ok(Self { app: app.clone(), headers: request.headers, uri: request.uri, body })
    }
}

pub fn invalid(detail: impl Into<String>) -> Problem {
    Problem::new(ErrorCode::InvalidRequest, detail)
}

impl From<InvalidHeader> for Problem {
    fn from(error: InvalidHeader) -> Self {
        invalid(error.to_string())
    }
}

/// The time that a parameter gives, if it is no more than `limit`.
pub fn at_most(limit: Duration, parameter: &str, millis: u64) -> Result<Duration, Problem> {
    Some(Duration::from_millis(millis)).filter(|time| *time <= limit).ok_or_else(|| {
        let detail = format!("`{parameter}` is at most {}", limit.as_millis());
        Problem::new(ErrorCode::TimeoutTooLong, detail)
    })
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Timeout {
    /// How long to wait for locks: 4,000 by default, and at most 60,000.
    pub timeout_ms: Option<u64>,
}

/// A key in a query: any bytes, percent-encoded.
#[derive(Deserialize, ToSchema)]
#[serde(from = "String")]
#[schema(value_type = String)]
pub struct QueryKey(pub Bytes);

impl From<String> for QueryKey {
    fn from(latin1: String) -> Self {
        Self(latin1.chars().filter_map(|byte| u8::try_from(byte).ok()).collect())
    }
}

/// Each byte of a value becomes one character, so that a [`QueryKey`] need not be text.
pub fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T, Problem> {
    let latin1 = |text: &str| percent_decode_str(&text.replace('+', " ")).map(char::from).collect();
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (latin1(name), latin1(value))
    });
    let query = serde_urlencoded::to_string(pairs.collect::<Vec<(String, String)>>());
    serde_urlencoded::from_str(&query.unwrap_or_default())
        .map_err(|error| invalid(format!("in the query: {error}")))
}

/// Any bytes, as the whole body.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Value(pub Blob);

impl IntoResponse for Value {
    fn into_response(self) -> Response {
        let headers =
            [(CONTENT_TYPE, "application/octet-stream"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        (headers, self.0.0).into_response()
    }
}

/// The values within arrays and objects, each of which ends at a comma or a closing bracket.
fn count_values(mut json: &[u8]) -> usize {
    let mut count = 0;
    while let Some((byte, rest)) = json.split_first() {
        count += usize::from(matches!(byte, b',' | b']' | b'}'));
        json = if *byte == b'"' { after_string(rest) } else { rest };
    }
    count
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text[at] == b'"' {
            return &text[at + 1..];
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}

pub fn etag(version: Option<Version>) -> Option<[(http::HeaderName, String); 1]> {
    version.map(|Version(version)| [(ETAG, format!("\"{version}\""))])
}

impl Call {
    /// The part of the path after the `index`th slash, decoded. axum's own would insist on text.
    pub fn segment(&self, index: usize) -> Vec<u8> {
        percent_decode_str(self.uri.path().split('/').nth(index).unwrap_or_default()).collect()
    }

    /// The collection or the transaction that the path names.
    pub fn name(&self) -> Result<String, Problem> {
        String::from_utf8(self.segment(3)).map_err(|_| invalid("a name must be UTF-8"))
    }

    pub fn query_text(&self) -> &str {
        self.uri.query().unwrap_or_default()
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        parse_query(self.query_text())
    }

    pub fn has_body(&self) -> bool {
        !self.body.is_empty()
    }

    pub async fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        aside(self.body.len(), || self.parse_json()).await
    }

    fn parse_json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        // Some editors start a file with a byte order mark.
        let text = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        // Each becomes an allocation, before anything counts the operations.
        if text.len() > limits::JSON_VALUES && count_values(text) > limits::JSON_VALUES {
            let detail = format!("a body holds at most {} JSON values", limits::JSON_VALUES);
            return Err(Problem::new(ErrorCode::TooManyOperations, detail));
        }
        serde_json::from_slice(text).map_err(|error| invalid(format!("in the JSON body: {error}")))
    }

    /// A copy, or a small value would keep the connection's whole buffer alive in the store.
    pub fn value(&self) -> Blob {
        Bytes::copy_from_slice(&self.body).into()
    }

    pub fn session(&self, timeout_ms: Option<u64>) -> Result<Session<'_>, Problem> {
        let asked =
            timeout_ms.map(|millis| at_most(limits::WAIT, "timeoutMs", millis)).transpose()?;
        Ok(Session {
            router: &self.app.router,
            deadline: Instant::now() + limits::REQUEST_TIME + asked.unwrap_or_default(),
            lock_timeout: asked.unwrap_or(limits::DEFAULT_LOCK_TIMEOUT),
            consistency: headers::consistency(&self.headers)?,
            transaction: headers::transaction(&self.headers)?,
            fence: headers::fence(&self.headers)?,
            idempotency_key: headers::idempotency_key(&self.headers)?,
        })
    }

    pub async fn execute(
        &self,
        operations: Vec<Operation>,
        timeout_ms: Option<u64>,
    ) -> Result<Results, Problem> {
        let time_to_live = headers::time_to_live(&self.headers)?;
        trestle_collections::execute(self.session(timeout_ms)?, operations, time_to_live).await
    }

    /// Does one thing to the collection that the path names.
    pub async fn perform(
        &self,
        action: Action,
        timeout_ms: Option<u64>,
    ) -> Result<(Outcome, Option<Version>), Problem> {
        let operations = vec![Operation { collection: self.name()?, action }];
        let results = self.execute(operations, timeout_ms).await;
        let mut results = results.map_err(|problem| Problem { operation: None, ..problem })?;
        Ok((results.results.pop().unwrap_or(Outcome::Absent), results.version))
    }
}
