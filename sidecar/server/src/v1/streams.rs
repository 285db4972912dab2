//! Responses that go on: server-sent events.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use trestle_api::collections::Notification;
use trestle_api::{ErrorCode, Problem, limits};
use trestle_routing::holding;
use trestle_routing::refusal::problem;
use trestle_temporal::follow::{Follower, Start};
use trestle_temporal::{Family, Subject};
use utoipa::IntoParams;

use super::call::{Call, QueryKey, invalid};
use super::entities;
use crate::answer::SMALL_EVENT_BYTES;
use crate::aside::aside;

/// What an entry or a change takes besides its key and values.
const ITEM_BYTES: usize = 100;

pub struct Streams {
    /// Each kind has its own places, or readers of changes could keep a primary from its work.
    change_places: Arc<Semaphore>,
    role_places: Arc<Semaphore>,
    /// For the bytes of large events that have yet to be sent.
    room: Arc<Semaphore>,
    room_bytes: u32,
    closing: CancellationToken,
}

impl Streams {
    pub fn new(room_bytes: u32, closing: CancellationToken) -> Self {
        let [change_places, role_places] = [(); 2].map(|()| Semaphore::new(limits::STREAMS).into());
        let room = Semaphore::new(room_bytes as usize).into();
        Self { change_places, role_places, room, room_bytes, closing }
    }

    /// Whether an event waits for room.
    pub fn is_full(&self) -> bool {
        self.room.available_permits() == 0
    }

    pub fn roles(
        &self,
        events: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Response, Problem> {
        self.respond(&self.role_places, events)
    }

    fn respond(
        &self,
        places: &Arc<Semaphore>,
        events: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Response, Problem> {
        let place = places.clone().try_acquire_owned().map_err(|_| {
            let detail = format!("a replica serves at most {} streams of a kind", limits::STREAMS);
            Problem::new(ErrorCode::Overloaded, detail)
        })?;
        let closing = self.closing.clone();
        let end = async move {
            closing.cancelled().await;
            drop(place);
        };
        let body = Body::from_stream(events.take_until(end).map(Ok::<_, Infallible>));
        Ok(([(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")], body)
            .into_response())
    }

    /// The room that the event takes comes back only once the connection has sent it.
    async fn encode(&self, id: String, of_rows: Notification, is_table: bool) -> Option<Bytes> {
        let size_bytes = size_bytes(&of_rows);
        let encode = move || {
            if is_table {
                event(Some(&id), &entities::notification(of_rows).ok()?)
            } else {
                event(Some(&id), &of_rows)
            }
        };
        if size_bytes <= SMALL_EVENT_BYTES {
            return encode().map(Bytes::from);
        }
        // Text takes more than the bytes that it stands for.
        let wanted = u32::try_from(2 * size_bytes).unwrap_or(u32::MAX).min(self.room_bytes);
        let room = self.room.clone().acquire_many_owned(wanted).await.ok()?;
        Some(holding(aside(size_bytes, encode).await?.into(), room))
    }
}

/// axum's own events cannot say when they have been sent. JSON has no line break to escape.
pub fn event(id: Option<&str>, data: &impl Serialize) -> Option<Vec<u8>> {
    let mut text = (id.map(|id| format!("id: {id}\n")).unwrap_or_default() + "data: ").into_bytes();
    serde_json::to_writer(&mut text, data).ok()?;
    text.extend_from_slice(b"\n\n");
    Some(text)
}

fn size_bytes(notification: &Notification) -> usize {
    match notification {
        Notification::Entries { entries } => (entries.iter())
            .map(|it| ITEM_BYTES + it.key.len() + it.value.as_ref().map_or(0, |value| value.len()))
            .sum(),
        Notification::Commit { changes, .. } => {
            changes.iter().map(|it| ITEM_BYTES + it.size_bytes()).sum()
        }
        _ => 0,
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StreamStart {
    /// The id of the last event seen, `now` or, with versioning on, a time. `Last-Event-ID` goes before
    /// it. With neither, the stream starts with a rebuild.
    #[param(value_type = Option<String>)]
    from: Option<QueryKey>,
}

/// Without a subject, of the list of collections.
pub async fn changes(call: &Call, subject: Option<Subject>) -> Result<Response, Problem> {
    let (session, StreamStart { from }) = (call.session(None)?, call.query()?);
    if session.transaction.is_some() {
        return Err(invalid("a stream cannot join a transaction"));
    }
    let resumed = call.headers.get("last-event-id").map(http::HeaderValue::as_bytes);
    let start =
        String::from_utf8_lossy(resumed.or(from.as_ref().map(|it| &it.0[..])).unwrap_or_default());
    let start = Start::parse(&start)
        .ok_or_else(|| invalid("a stream starts from an event's id, a time, or `now`"))?;
    let is_table = subject.as_ref().is_some_and(|subject| subject.family == Family::Table);
    let follower = Follower::start(session, subject, start).await.map_err(problem)?;
    let events =
        stream::unfold((call.app.clone(), follower), move |(app, mut follower)| async move {
            // A stream that ends is resumed by its reader, perhaps on a healthier replica.
            let notification = follower.next().await.ok()??;
            // An empty id makes the reader forget its old position.
            let id = follower.position().map(|position| position.to_string()).unwrap_or_default();
            let event = app.streams.encode(id, notification, is_table).await?;
            follower.give_way();
            Some((event, (app, follower)))
        });
    call.app.streams.respond(&call.app.streams.change_places, events)
}
