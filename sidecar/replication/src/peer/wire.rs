//! What peers say to each other. Frames are `length (4) | postcard`.

use std::io;
use std::marker::PhantomData;

use bytes::{BufMut, Bytes, BytesMut};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{Decoder, Encoder, Framed, LengthDelimitedCodec};
use trestle_api::{NodeId, Ordinal, Persistence};
use trestle_store::{Chunk, Digest, RowKey, Stamp};

use crate::identity::Allegiance;
use crate::raft::{LogId, Types, Vote};
use crate::{MAX_BATCH_BYTES, MAX_WRITE_SET_BYTES};

pub(super) const CONNECT_PATH: &str = "/v1/connect";
/// The dialer lists every version that it speaks in its `Upgrade` header, and the answer picks one.
pub(super) const PROTOCOL: &str = "trestle-peer/1";
/// Holds a [`Hello`] as JSON.
pub(super) const HELLO_HEADER: &str = "trestle-hello";

/// The largest write set can end a batch that is almost full, in a message that is almost full.
const MAX_FRAME_BYTES: usize = MAX_WRITE_SET_BYTES + 4 * MAX_BATCH_BYTES;

/// Addresses a connection. A new store has the address of the one that it replaces, and must not
/// take that one's messages.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub partition: Allegiance,
    pub persistence: Persistence,
    pub from: Ordinal,
    pub to: NodeId,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Purpose {
    /// [`Call`] and [`Answer`].
    Link,
    /// [`Append`] and [`Appended`].
    Appends,
    /// [`SnapshotPart`], and at the end the receiver's vote.
    Snapshot,
}

pub(super) type Append = AppendEntriesRequest<Types>;

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub serial: u64,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub serial: u64,
    pub vitals: Vitals,
    pub response: Response,
}

/// What a replica says of itself with every answer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Vitals {
    pub clock: Stamp,
    pub headroom: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Heartbeat(Append),
    TransferLeader(TransferLeaderRequest<Types>),
    ReadIndex,
    Forward(Bytes),
    /// Nobody waits for the forward of this serial any more. It has no answer.
    Cancel,
    Digest {
        at: Stamp,
        start: RowKey,
    },
    /// The digests of a majority agree, and the recipient's does not.
    Outvoted,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Vote(VoteResponse<Types>),
    Heartbeat(Appended),
    TransferLeader(TransferLeaderResponse<Types>),
    ReadIndex(Option<LogId>),
    Forward(Bytes),
    Digest(Option<Digest>),
    Noted,
}

/// openraft's [`AppendResult`], which has no serialized form of its own.
#[derive(Serialize, Deserialize)]
pub(crate) enum Appended {
    UpTo(Option<LogId>),
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
}

impl From<AppendResult<Types>> for Appended {
    fn from(result: AppendResult<Types>) -> Self {
        match result {
            Ok(log_id) => Self::UpTo(log_id),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict(log_id, hint.map(|hint| hint.log_ids))
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }
}

impl From<Appended> for AppendResult<Types> {
    fn from(appended: Appended) -> Self {
        match appended {
            Appended::UpTo(log_id) => Ok(log_id),
            Appended::Conflict(log_id, hint) => {
                Err(AppendError::Conflict { log_id, hint: hint.map(ConflictHint::new) })
            }
            Appended::HigherVote(vote) => Err(AppendError::HigherVote(vote)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum SnapshotPart {
    Start { vote: Vote, stamp: Stamp, bookmark: Bytes, size_bytes: u64 },
    Rows(Chunk),
    End,
}

/// A connection that sends `Out` and receives `In`.
pub(super) type Channel<Out, In> = Framed<TokioIo<Upgraded>, Codec<Out, In>>;

pub(super) fn channel<Out, In>(connection: Upgraded) -> Channel<Out, In> {
    let frames = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec();
    Framed::with_capacity(TokioIo::new(connection), Codec(frames, PhantomData), 64 << 10)
}

pub(super) struct Codec<Out, In>(LengthDelimitedCodec, PhantomData<fn(Out) -> In>);

impl<Out: Serialize, In> Encoder<Out> for Codec<Out, In> {
    type Error = io::Error;

    fn encode(&mut self, message: Out, buffer: &mut BytesMut) -> io::Result<()> {
        // Serialized in place, behind room for its length.
        let header = buffer.len()..buffer.len() + size_of::<u32>();
        buffer.put_u32(0);
        postcard::to_io(&message, buffer.writer()).map_err(io::Error::other)?;
        let length = u32::try_from(buffer.len() - header.end).map_err(io::Error::other)?;
        buffer[header].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }
}

impl<Out, In: DeserializeOwned> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<In>> {
        let frame = self.0.decode(buffer)?;
        frame.map(|frame| postcard::from_bytes(&frame).map_err(io::Error::other)).transpose()
    }
}
