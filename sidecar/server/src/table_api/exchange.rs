//! One request and its reply, and what every reply has in common.

use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use trestle_odata::json::{self, Presenter};
use trestle_odata::model::DateTime;
use trestle_odata::query::Select;
use trestle_odata::request::{Head, is_version};
use trestle_odata::{Error, ErrorCode, Result, limits, xml};
use trestle_tables::Tables;
use uuid::Uuid;

use super::reply::{CLIENT_REQUEST_ID, ERROR_CODE, PREFERENCE_APPLIED, REQUEST_ID, Reply, VERSION};
use crate::account::Account;
use crate::listener::Connection;

/// The one that today's SDKs send.
const USUAL_VERSION: &str = "2019-02-02";

pub struct Exchange<'a> {
    pub id: Uuid,
    pub request: &'a http::request::Parts,
    pub head: &'a Head<'a>,
    pub connection: Connection<'a>,
    pub account: &'a Account,
    /// Outside any transaction that the request joins.
    pub tables: Tables<'a>,
}

impl Exchange<'_> {
    pub fn now(&self) -> DateTime {
        self.tables.0.router.node().clock().now().into()
    }

    /// The endpoint as the client addressed it, ending in a slash.
    pub fn base(&self) -> String {
        let scheme = if self.connection.tls { "https://" } else { "http://" };
        [
            scheme,
            self.head.headers.host.unwrap_or("localhost"),
            self.head.address.account_prefix,
            "/",
        ]
        .concat()
    }

    /// `head` is the request's own, or that of a part of its batch.
    pub fn presenter(&self, head: &Head<'_>, select: Option<Select>) -> Result<Presenter> {
        Ok(Presenter {
            metadata: head.metadata()?,
            base: self.base(),
            account: self.account.name.clone(),
            select,
        })
    }

    /// The reply to the request as a whole.
    pub fn finish(&self, answer: Result<Reply>) -> Reply {
        let code = answer.as_ref().err().map(|error| error.code);
        let mut reply = self.finish_part(self.head, answer);
        reply.set_text(REQUEST_ID, self.id.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        match self.version() {
            USUAL_VERSION => reply.set_static(VERSION, USUAL_VERSION),
            version => reply.set_text(VERSION, version),
        }
        let client_request_id = self.head.headers.client_request_id;
        if let Some(id) = client_request_id.filter(|id| id.len() <= limits::CLIENT_REQUEST_ID_BYTES)
        {
            reply.set_text(CLIENT_REQUEST_ID, id);
        }
        if let Some(code) = code {
            reply.set_static(ERROR_CODE, code.as_str());
        }
        reply
    }

    /// The reply to `head`, with the headers that it has inside a batch too.
    pub fn finish_part(&self, head: &Head<'_>, answer: Result<Reply>) -> Reply {
        let mut reply = answer.unwrap_or_else(|error| self.error_reply(head, &error));
        if !head.speaks_xml() {
            reply.set_static(X_CONTENT_TYPE_OPTIONS, "nosniff");
            reply.set_static(CACHE_CONTROL, "no-cache");
            if let Some(preference) = head.applied_preference() {
                reply.set_static(PREFERENCE_APPLIED, preference.as_str());
            }
        }
        reply
    }

    fn error_reply(&self, head: &Head<'_>, error: &Error) -> Reply {
        let message = format!("{error}\nRequestId:{}\nTime:{}", self.id, self.now());
        let reply = Reply::new(error.code.status());
        if head.speaks_xml() {
            return reply.with_body(xml::CONTENT_TYPE, xml::error_body(error.code, &message));
        }
        let content_type = match error.code {
            // Azure says this before it has looked at `Accept`.
            ErrorCode::AuthenticationFailed => "application/json",
            _ => head.metadata().unwrap_or_default().content_type(),
        };
        reply.with_body(content_type, json::error_body(error.code, &message))
    }

    fn version(&self) -> &str {
        let Head { headers, options, .. } = self.head;
        let signed = options.sas.as_ref().map(|sas| &*sas.version);
        let asked = headers.version.or(options.api_version.as_deref()).or(signed);
        asked
            .filter(|version| *version == USUAL_VERSION || is_version(version))
            .unwrap_or(USUAL_VERSION)
    }
}
