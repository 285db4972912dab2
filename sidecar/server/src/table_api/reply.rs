//! An HTTP response under construction.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use trestle_odata::json::Presenter;
use trestle_odata::model::{DateTime, etag};
use trestle_odata::request::{Head, Preference};
use trestle_odata::{Result, xml};

pub const CLIENT_REQUEST_ID: HeaderName = HeaderName::from_static("x-ms-client-request-id");
pub const CONTENT_ID: HeaderName = HeaderName::from_static("content-id");
pub const DATA_SERVICE_ID: HeaderName = HeaderName::from_static("dataserviceid");
pub const DATA_SERVICE_VERSION: HeaderName = HeaderName::from_static("dataserviceversion");
pub const ERROR_CODE: HeaderName = HeaderName::from_static("x-ms-error-code");
pub const NEXT_PARTITION_KEY: HeaderName =
    HeaderName::from_static("x-ms-continuation-nextpartitionkey");
pub const NEXT_ROW_KEY: HeaderName = HeaderName::from_static("x-ms-continuation-nextrowkey");
pub const NEXT_TABLE_NAME: HeaderName = HeaderName::from_static("x-ms-continuation-nexttablename");
pub const PREFERENCE_APPLIED: HeaderName = HeaderName::from_static("preference-applied");
pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-ms-request-id");
pub const VERSION: HeaderName = HeaderName::from_static("x-ms-version");

/// Enough for the usual replies, so that the map never grows.
const USUAL_HEADERS: usize = 12;

pub struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl From<Response<Bytes>> for Reply {
    fn from(response: Response<Bytes>) -> Self {
        let (head, body) = response.into_parts();
        Self { status: head.status, headers: head.headers, body }
    }
}

impl Reply {
    pub fn new(status: StatusCode) -> Self {
        Self { status, headers: HeaderMap::with_capacity(USUAL_HEADERS), body: Bytes::new() }
    }

    pub fn json(presenter: &Presenter, body: Vec<u8>) -> Self {
        Self::new(StatusCode::OK).with_body(presenter.metadata.content_type(), body)
    }

    pub fn xml(body: Vec<u8>) -> Self {
        Self::new(StatusCode::OK).with_body(xml::CONTENT_TYPE, body)
    }

    /// Says where something new is, and shows it unless the client prefers not to see it.
    pub fn created(
        head: &Head<'_>,
        location: &str,
        show: impl FnOnce() -> Result<Self>,
    ) -> Result<Self> {
        let mut reply = if head.applied_preference() == Some(Preference::NoContent) {
            let mut reply = Self::new(StatusCode::NO_CONTENT);
            reply.set_text(DATA_SERVICE_ID, location);
            reply
        } else {
            Self { status: StatusCode::CREATED, ..show()? }
        };
        reply.set_text(LOCATION, location);
        Ok(reply)
    }

    pub fn with_body(mut self, content_type: &'static str, body: Vec<u8>) -> Self {
        self.set_static(CONTENT_TYPE, content_type);
        self.with_untyped_body(body)
    }

    pub fn with_untyped_body(self, body: Vec<u8>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn try_map_body<E>(self, map: impl FnOnce(Bytes) -> Result<Bytes, E>) -> Result<Self, E> {
        Ok(Self { body: map(self.body)?, ..self })
    }

    pub fn with_etag(mut self, timestamp: DateTime) -> Self {
        self.set_bytes(ETAG, &etag::format(timestamp));
        self
    }

    pub fn set_static(&mut self, name: HeaderName, value: &'static str) {
        self.headers.insert(name, HeaderValue::from_static(value));
    }

    pub fn set_text(&mut self, name: HeaderName, value: &str) {
        self.set_bytes(name, value.as_bytes());
    }

    /// A value that a header cannot carry is left out.
    fn set_bytes(&mut self, name: HeaderName, value: &[u8]) {
        if let Ok(value) = HeaderValue::from_bytes(value) {
            self.headers.insert(name, value);
        }
    }

    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        self.headers.keys().map(HeaderName::as_str)
    }

    pub fn into_response(self) -> Response<Bytes> {
        let mut response = Response::new(self.body);
        (*response.status_mut(), *response.headers_mut()) = (self.status, self.headers);
        response
    }
}
