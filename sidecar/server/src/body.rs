//! The body of a request: kept only if it is wanted, fits and finds room, and otherwise thrown away
//! as it comes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use http::header::EXPECT;
use http::request::Parts;
use http_body_util::{BodyExt, Limited};
use hyper::body::Body as _;
use tokio::time::{Instant, timeout_at};
use trestle_api::limits::{SLOWEST_BYTES_PER_SECOND, SLOWEST_START, SMALL_BYTES};
use trestle_routing::{Admission, Error, Place, Priority};

use crate::listener::Connection;
use crate::seats::{Busy, Seat};

/// How much of an unwanted body is read, so that its sender gets the answer and not a reset.
const DISCARDED_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug)]
pub enum BodyError {
    TooLarge,
    NoRoom,
    TimedOut,
    CutOff,
}

pub struct RequestBody<'a> {
    source: Body,
    /// With `Expect: 100-continue`, the client sends nothing until the first read.
    is_coming: bool,
    began: Instant,
    time: Duration,
    place: Option<(Place<'a>, Option<Busy<&'a Arc<Seat>>>)>,
}

impl<'a> RequestBody<'a> {
    /// It must arrive within `time` from when the request `began`.
    pub fn new(source: Body, request: &Parts, began: Instant, time: Duration) -> Self {
        let is_coming = !source.is_end_stream() && !request.headers.contains_key(EXPECT);
        Self { source, is_coming, began, time, place: None }
    }

    /// Finds a place for a request whose caller is authenticated. Without one, nothing is read.
    pub fn admit(
        &mut self,
        admission: &'a Admission,
        connection: Connection<'a>,
        priority: Priority,
    ) -> Result<(), Error> {
        connection.seat.inspect(|seat| seat.vouch());
        self.place = Some((admission.admit(priority)?, connection.seat.map(Busy::new)));
        Ok(())
    }

    pub async fn read(&mut self, limit_bytes: usize) -> Result<Bytes, BodyError> {
        let length = usize::try_from(self.source.size_hint().lower()).unwrap_or(usize::MAX);
        if length > limit_bytes {
            return Err(BodyError::TooLarge);
        }
        let (mut whole, mut room_bytes) = (BytesMut::new(), 0);
        while let Some(part) = self.next_part(whole.len()).await? {
            let received = whole.len() + part.len();
            if received > limit_bytes {
                return Err(BodyError::TooLarge);
            }
            if received > room_bytes {
                room_bytes = room_for(received, length).min(limit_bytes);
                let (place, _) = self.place.as_mut().ok_or(BodyError::NoRoom)?;
                place.carry(room_bytes).await.map_err(|_| BodyError::NoRoom)?;
                if part.len() == length && self.source.is_end_stream() {
                    self.is_coming = false;
                    return Ok(part);
                }
                whole.reserve(room_bytes - whole.len());
            }
            whole.extend_from_slice(&part);
        }
        Ok(whole.freeze())
    }

    async fn next_part(&mut self, received_bytes: usize) -> Result<Option<Bytes>, BodyError> {
        let earned = Duration::from_secs((received_bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let deadline = self.began + self.time.min(SLOWEST_START + earned);
        self.is_coming = false;
        let frame = timeout_at(deadline, self.source.frame()).await;
        let Some(frame) = frame.map_err(|_| BodyError::TimedOut)? else { return Ok(None) };
        let part = frame.map_err(|_| BodyError::CutOff)?.into_data().unwrap_or_default();
        self.is_coming = true;
        Ok(Some(part))
    }

    /// Gives up the request's place, and takes what is left. Closing on a client that is still
    /// sending would reset the connection, and it would never see the answer.
    pub async fn discard(mut self) {
        self.place = None;
        if !self.is_coming {
            return;
        }
        let mut rest = Limited::new(&mut self.source, DISCARDED_BYTES);
        let drain = async { while let Some(Ok(_)) = rest.frame().await {} };
        let _ = timeout_at(self.began + self.time, drain).await;
    }
}

/// How much room a body gets once `received` bytes of it are there. A sender that only announces a
/// `length` takes next to none.
fn room_for(received: usize, length: usize) -> usize {
    match received {
        _ if received == length => length,
        ..=SMALL_BYTES => SMALL_BYTES.min(2 * received),
        _ if received < length => length,
        _ => 2 * received,
    }
}
