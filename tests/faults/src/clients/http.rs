//! Single attempts at a call. Nothing is repeated here, which would blur what became of it.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;
use trestle_api::transactions::{CONSISTENCY_HEADER, TRANSACTION_HEADER, TransactionId};
use trestle_api::{DEVELOPMENT_ACCOUNT as ACCOUNT, DEVELOPMENT_KEY as KEY};
use trestle_odata::auth::sign;

use super::{Office, pick};
use crate::lab::Host;

/// Enough to sit out an election.
const PATIENT: Duration = Duration::from_secs(3);
/// Keeps calls coming at a replica that is cut off.
const IMPATIENT: Duration = Duration::from_millis(400);
const HANG_UP_CHANCE: f64 = 0.04;

pub type Pool = legacy::Client<HttpConnector, Full<Bytes>>;

pub fn pool() -> Pool {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    legacy::Client::builder(TokioExecutor::new()).retry_canceled_requests(false).build(connector)
}

/// Why a call did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// A condition did not hold, or the row is not there.
    Rejected,
    /// Nothing was done.
    Refused,
    InDoubt,
    /// Its transaction has ended so.
    Aborted,
    Committed,
}

pub struct Request {
    pub verb: &'static str,
    pub target: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    /// When it is signed for. A call under `/v1` is not signed.
    pub date: Option<SystemTime>,
}

impl Request {
    pub fn v1(verb: &'static str, target: impl Display) -> Self {
        let target = format!("/v1/{target}");
        Self { verb, target, headers: Vec::new(), body: Bytes::new(), date: None }
    }

    pub fn table(verb: &'static str, target: impl Display) -> Self {
        let (target, date) = (format!("/{ACCOUNT}/{target}"), Some(SystemTime::now()));
        let headers = vec![("accept", "application/json;odata=nometadata".to_owned())];
        Self { verb, target, headers, body: Bytes::new(), date }
    }

    pub fn header(mut self, name: &'static str, value: impl Display) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    fn authorized(self) -> Self {
        let Some(date) = self.date.map(httpdate::fmt_http_date) else {
            return self.header("authorization", format!("Bearer {KEY}"));
        };
        let key =
            hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(KEY).unwrap_or_default());
        let path = self.target.split('?').next().unwrap_or_default();
        let signature = sign(&key, &format!("{date}\n/{ACCOUNT}{path}"));
        self.header("x-ms-version", "2019-02-02")
            .header("x-ms-date", date)
            .header("authorization", format!("SharedKeyLite {ACCOUNT}:{signature}"))
    }
}

/// One replica, and the terms on which it is called.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub(super) office: &'a Office,
    pub(super) host: Host,
    pub(super) transaction: Option<TransactionId>,
    pub(super) is_stale: bool,
    patience: Duration,
    hangs_up: bool,
}

impl<'a> Client<'a> {
    pub(super) fn new(office: &'a Office, host: Host) -> Self {
        Self {
            office,
            host,
            transaction: None,
            is_stale: false,
            patience: PATIENT,
            hangs_up: false,
        }
    }

    pub(super) fn impatient(self) -> Self {
        Self { patience: IMPATIENT, ..self }
    }

    pub(super) fn with_any_patience(self) -> Self {
        Self { patience: pick(&[PATIENT, IMPATIENT]), ..self }
    }

    /// Now and then, it closes the connection within the time that a commit takes.
    pub(super) fn fickle(self) -> Self {
        if !rand::random_bool(HANG_UP_CHANCE) {
            return self;
        }
        let patience = Duration::from_micros(rand::random_range(0..1500));
        Self { patience, hangs_up: true, ..self }
    }

    /// Gives any answer at all.
    pub(super) async fn exchange(self, mut request: Request) -> Result<Response<Bytes>, Miss> {
        request.headers.extend(self.transaction.map(|id| (TRANSACTION_HEADER, id.to_string())));
        request.headers.extend(self.is_stale.then(|| (CONSISTENCY_HEADER, "stale".to_owned())));
        let Request { verb, target, headers, body, .. } = request.authorized();
        let url = format!("http://{}{target}", self.host.client_address());
        let head = http::Request::builder().method(verb).uri(url);
        let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        let request = head.body(body.into()).map_err(|error| self.surprised_by(error))?;

        let exchange = async {
            let miss =
                |it: legacy::Error| if it.is_connect() { Miss::Refused } else { Miss::InDoubt };
            let (head, body) = self.office.pool.request(request).await.map_err(miss)?.into_parts();
            let body = body.collect().await.map_err(|_| Miss::InDoubt)?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        timeout(self.patience, Box::pin(exchange)).await.unwrap_or_else(|_| {
            self.office.hang_ups.update(|count| count + u64::from(self.hangs_up));
            Err(Miss::InDoubt)
        })
    }

    /// Gives a successful answer.
    pub(super) async fn send(self, request: Request) -> Result<Response<Bytes>, Miss> {
        let call = format!("{} {}", request.verb, request.target);
        let response = self.exchange(request).await?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.miss_in(&call, response.body()))
        }
    }

    pub(super) async fn fetch<T: DeserializeOwned>(self, request: Request) -> Result<T, Miss> {
        self.parse(self.send(request).await?.body())
    }

    pub(super) fn parse<T: DeserializeOwned>(self, json: &[u8]) -> Result<T, Miss> {
        let text = || String::from_utf8_lossy(json);
        serde_json::from_slice(json).map_err(|it| self.surprised_by(format!("{it} in {}", text())))
    }

    /// Reads an error of either API.
    pub(super) fn miss_in(self, call: &str, body: &[u8]) -> Miss {
        let error: Value = serde_json::from_slice(body).unwrap_or_default();
        match error.get("odata.error").unwrap_or(&error)["code"].as_str().unwrap_or_default() {
            "ConditionFailed" | "KeyNotFound" => Miss::Rejected,
            "UpdateConditionNotSatisfied" | "ResourceNotFound" | "EntityAlreadyExists" => {
                Miss::Rejected
            }
            "Unavailable" | "Overloaded" | "ServerBusy" | "LockTimeout" | "TransactionBusy" => {
                Miss::Refused
            }
            "OutcomeUnknown" | "OperationTimedOut" => Miss::InDoubt,
            "TransactionAborted" | "Deadlock" | "SnapshotExpired" => Miss::Aborted,
            "TransactionCommitted" => Miss::Committed,
            _ => self.surprised_by(format!("{call}: {}", String::from_utf8_lossy(body))),
        }
    }

    pub(super) fn surprised_by(self, what: impl Display) -> Miss {
        self.office.surprise(format!("answers: {} at {}: {what}", self.host, self.office.now()));
        Miss::InDoubt
    }
}
