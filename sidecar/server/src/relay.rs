//! Takes a call of an open transaction to the replica where that lives, as the HTTP it came in.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures_util::FutureExt;
use http::request::Parts;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use trestle_api::transactions::TransactionId;
use trestle_replication::ForwardHandler;
use trestle_routing::{Error, Router};

use crate::listener::{Connection, Handler};

#[derive(Serialize, Deserialize)]
struct Message<'a, Start> {
    start: Start,
    #[serde(borrow)]
    headers: Vec<(&'a str, &'a serde_bytes::Bytes)>,
    body: &'a serde_bytes::Bytes,
}

/// The home authenticates the request again, so it must know how it arrived.
#[derive(Serialize, Deserialize)]
struct RequestLine<'a> {
    method: &'a str,
    target: &'a str,
    remote: SocketAddr,
    tls: bool,
}

fn encode(start: impl Serialize, headers: &HeaderMap, body: &[u8]) -> Option<Vec<u8>> {
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes().into()));
    postcard::to_stdvec(&Message { start, headers: headers.collect(), body: body.into() }).ok()
}

/// The home's response, or nothing if the transaction's term is over.
pub(crate) async fn send(
    router: &Router,
    id: TransactionId,
    (request, body, connection): (&Parts, &[u8], Connection<'_>),
    deadline: Instant,
) -> Result<Option<Response<Bytes>>, Error> {
    let (method, Connection { remote, tls, .. }) = (request.method.as_str(), connection);
    let target = request.uri.path_and_query().map_or("/", |target| target.as_str());
    let message = encode(RequestLine { method, target, remote, tls }, &request.headers, body);
    let Some(reply) = router.relay(id, &message.ok_or(Error::Unavailable)?, deadline).await? else {
        return Ok(None);
    };
    let response = || {
        let Message::<u16> { start, headers, body } = postcard::from_bytes(&reply).ok()?;
        let head = Response::builder().status(start);
        let head =
            headers.into_iter().fold(head, |head, (name, value)| head.header(name, &value[..]));
        head.body(reply.slice_ref(body)).ok()
    };
    response().map(Some).ok_or(Error::OutcomeUnknown)
}

pub(crate) fn receiver(port: Arc<impl Handler>) -> ForwardHandler {
    Arc::new(move |message| {
        let port = port.clone();
        async move { answer(&*port, &message).await.unwrap_or_default().into() }.boxed()
    })
}

async fn answer(port: &impl Handler, message: &Bytes) -> Option<Vec<u8>> {
    let Message { start, headers, body } = postcard::from_bytes(message).ok()?;
    let RequestLine { method, target, remote, tls } = start;
    let head = Request::builder().method(method).uri(target);
    let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, &value[..]));
    let request = head.body(Body::from(message.slice_ref(body))).ok()?;
    let connection = Connection { remote, tls, seat: None };
    let (response, body) = port.handle(request, connection).await.into_parts();
    let body = body.collect().await.ok()?.to_bytes();
    encode(response.status.as_u16(), &response.headers, &body)
}
