//! Accounts for an answer until its reader has taken it.

use axum::body::Body;
use bytes::Bytes;
use http_body_util::BodyExt;
use trestle_routing::{Admission, Effect, Error, holding};

use crate::listener::Connection;
use crate::seats::{Busy, Unsent};

/// An event up to this size never waits for room, so readers that stand still cannot hold it up.
pub(crate) const SMALL_EVENT_BYTES: usize = 4 << 10;

/// The same body, if there is room for it.
pub(crate) fn accounted(
    body: Bytes,
    effect: Effect,
    admission: &Admission,
    connection: Connection<'_>,
) -> Result<Bytes, Error> {
    Ok(match admission.room_for_answer(body.len(), effect)? {
        Some(room) => holding(body, (room, connection.seat.cloned().map(Unsent::new))),
        None => body,
    })
}

/// Events have a room of their own, which a reader that stands still can fill all the same.
pub(crate) fn watched(events: Body, connection: Connection<'_>) -> Body {
    let Some(busy) = connection.seat.cloned().map(Busy::new) else { return events };
    Body::new(events.map_frame(move |frame| {
        frame.map_data(|event| match event.len() {
            ..=SMALL_EVENT_BYTES => event,
            _ => holding(event, Unsent::new(busy.seat().clone())),
        })
    }))
}
