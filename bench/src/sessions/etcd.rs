//! etcd's key-value service, in gRPC. The messages have only the fields that are used here.

use std::io;

use bytes::BufMut;
use prost::Message;

use super::{Keys, Session};
use crate::connection::{Connection, Request};
use crate::data::{Key, PAGE, Prefix};
use crate::options::Options;

const RANGE: &str = "/etcdserverpb.KV/Range";
const PUT: &str = "/etcdserverpb.KV/Put";
const TXN: &str = "/etcdserverpb.KV/Txn";
/// A flag for compression, and the length.
const FRAME_HEAD_BYTES: usize = 5;

pub struct Etcd(Connection);

impl Session<'_> for Etcd {
    async fn connect(options: &Options) -> io::Result<Self> {
        Connection::open(options).await.map(Self)
    }

    fn share(&self) -> Option<Self> {
        self.0.share().map(Self)
    }

    /// There is one keyspace, which is always there.
    async fn create(&mut self) -> io::Result<()> {
        Ok(())
    }

    async fn count(&mut self) -> io::Result<usize> {
        let everything = RangeRequest { key: vec![0], range_end: vec![0], count_only: true };
        let RangeResponse { count } = RangeResponse::decode(self.call(RANGE, everything).await?)?;
        count.try_into().map_err(io::Error::other)
    }

    async fn write(&mut self, key: Key, value: &str) -> io::Result<()> {
        self.call(PUT, put(key, value)).await.map(drop)
    }

    async fn read(&mut self, key: Key, prefix: &Prefix) -> io::Result<usize> {
        Ok(prefix.count(self.call(RANGE, get(key)).await?))
    }

    async fn write_many(&mut self, keys: impl Keys, value: &str) -> io::Result<()> {
        let puts = keys.map(|key| RequestOp { range: None, put: Some(put(key, value)) });
        self.call(TXN, TxnRequest { success: puts.collect() }).await.map(drop)
    }

    async fn read_many(&mut self, keys: impl Keys, prefix: &Prefix) -> io::Result<usize> {
        let gets = keys.map(|key| RequestOp { range: Some(get(key)), put: None });
        Ok(prefix.count(self.call(TXN, TxnRequest { success: gets.collect() }).await?))
    }

    /// The range ends with the page, since with a limit etcd would count all keys beyond it.
    async fn page(&mut self, first: Key, prefix: &Prefix) -> io::Result<usize> {
        let page = RangeRequest { range_end: Key(first.0 + PAGE).bytes(), ..get(first) };
        Ok(prefix.count(self.call(RANGE, page).await?))
    }
}

impl Etcd {
    async fn call(&mut self, target: &str, message: impl Message) -> io::Result<&[u8]> {
        let length = message.encoded_len();
        let mut body = Vec::with_capacity(FRAME_HEAD_BYTES + length);
        body.put_u8(0);
        body.put_u32(length.try_into().map_err(io::Error::other)?);
        message.encode(&mut body)?;

        let headers = &[("content-type", "application/grpc"), ("te", "trailers")];
        let answer = self.0.call(Request { verb: "POST", target, headers, body: &body }).await?;
        match (answer.header("grpc-status"), answer.success()?.get(FRAME_HEAD_BYTES..)) {
            (Some("0"), Some(message)) => Ok(message),
            _ => Err(io::Error::other(answer.header("grpc-message").unwrap_or("no gRPC answer"))),
        }
    }
}

fn get(key: Key) -> RangeRequest {
    RangeRequest { key: key.bytes(), ..RangeRequest::default() }
}

fn put(key: Key, value: &str) -> PutRequest {
    PutRequest { key: key.bytes(), value: value.into() }
}

#[derive(Message)]
struct RangeRequest {
    #[prost(bytes, tag = 1)]
    key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    range_end: Vec<u8>,
    #[prost(bool, tag = 9)]
    count_only: bool,
}

#[derive(Message)]
struct RangeResponse {
    #[prost(int64, tag = 4)]
    count: i64,
}

#[derive(Message)]
struct PutRequest {
    #[prost(bytes, tag = 1)]
    key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    value: Vec<u8>,
}

/// With no conditions, it always succeeds.
#[derive(Message)]
struct TxnRequest {
    #[prost(message, repeated, tag = 2)]
    success: Vec<RequestOp>,
}

/// Has one of the two.
#[derive(Message)]
struct RequestOp {
    #[prost(message, optional, tag = 1)]
    range: Option<RangeRequest>,
    #[prost(message, optional, tag = 2)]
    put: Option<PutRequest>,
}
