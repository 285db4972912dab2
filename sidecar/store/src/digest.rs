//! Sums up a slice of the store, so that replicas can tell whether they hold the same.

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::keyspace::Span;
use crate::{Error, KeyspaceId, Order, RowKey, View, row};

const SLICE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// Not a CRC, which would miss just what has slipped past the rows' own.
    hash: Vec<u8>,
    /// Where the next slice starts. After the last, that is the first again.
    pub next: RowKey,
}

impl View {
    /// Of a few mebibytes of rows, from the key `start` on. Blocks.
    pub fn digest(&self, start: &RowKey) -> Result<Digest, Error> {
        let Span { start: first, end } = Span::everything();
        let mut rows = self.merge(&Span::between(start.clone(), end.clone()), Order::Ascending)?;
        let (mut hasher, mut body, mut size_bytes) = (Context::new(&SHA256), Vec::new(), 0);
        let mut live_keyspace = None;
        while let Some((key, row)) = rows.next().transpose()? {
            let keyspace = key.keyspace();
            if live_keyspace != Some(keyspace) && self.is_refuse(keyspace)? {
                let rest = Span::between(Span::within(keyspace, &..).end, end.clone());
                rows = self.merge(&rest, Order::Ascending)?;
                continue;
            }
            live_keyspace = Some(keyspace);
            if size_bytes >= SLICE_BYTES {
                return Ok(Digest { hash: hasher.finish().as_ref().into(), next: key });
            }
            body.clear();
            body.extend_from_slice(key.as_bytes());
            row::write_body(row.stamp, &row.content, &mut body);
            hasher.update(&(body.len() as u64).to_be_bytes());
            hasher.update(&body);
            size_bytes += body.len();
        }
        Ok(Digest { hash: hasher.finish().as_ref().into(), next: first })
    }

    /// Whether its rows are ones that each replica removes at its own pace.
    fn is_refuse(&self, keyspace: KeyspaceId) -> Result<bool, Error> {
        Ok(keyspace == KeyspaceId::DROPPED
            || self.get(KeyspaceId::DROPPED, &keyspace.owner().to_bytes())?.is_some())
    }
}
