//! Copying a whole store to another replica, a chunk at a time.

use std::iter;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::base::Base;
use crate::keyspace::Span;
use crate::{Error, Medium, Order, RowKey, Stamp, View, row};

const CHUNK_BYTES: usize = 256 << 10;

/// Consecutive rows in their stored form, so that their checksums travel with them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Chunk(Vec<(RowKey, Bytes)>);

impl View {
    /// The keys and rows added up, but for those that changed since the last flush.
    pub fn size_bytes(&self) -> u64 {
        self.layers.base.checkpoint.size_bytes
    }

    /// Every row of every keyspace. A damaged row is an error, and is never passed on. Blocks.
    pub fn chunks(&self) -> Result<impl Iterator<Item = Result<Chunk, Error>>, Error> {
        let mut rows = self.merge(&Span::everything(), Order::Ascending)?;
        let mut next_chunk = move || {
            let (mut chunk, mut size_bytes) = (Vec::new(), 0);
            while size_bytes < CHUNK_BYTES
                && let Some((key, row)) = rows.next().transpose()?
            {
                let mut stored = Vec::new();
                row::encode(key.as_bytes(), row.stamp, &row.content, &mut stored);
                size_bytes += key.as_bytes().len() + stored.len();
                chunk.push((key, stored.into()));
            }
            Ok((!chunk.is_empty()).then_some(Chunk(chunk)))
        };
        Ok(iter::from_fn(move || next_chunk().transpose()))
    }
}

/// An empty store that waits for a snapshot.
pub struct Staging {
    pub(crate) base: Base,
    pub(crate) medium: Medium,
}

/// A whole snapshot, ready for [`Store::install`](crate::Store::install).
pub struct Staged(pub(crate) Base);

impl Staging {
    /// Takes the chunks of a view with this stamp and bookmark. Blocks.
    pub fn load(
        self,
        stamp: Stamp,
        bookmark: Bytes,
        chunks: impl Iterator<Item = Result<Chunk, Error>>,
    ) -> Result<Staged, Error> {
        let loaded = self.base.advance(stamp, bookmark, |editor| {
            for chunk in chunks {
                let Chunk(rows) = chunk?;
                for (key, stored) in &rows {
                    row::verify(key.as_bytes(), stored)?;
                }
                editor.append(&rows)?;
            }
            Ok(())
        });
        if loaded.is_err() {
            self.medium.discard_staging_file()?;
        }
        loaded.map(Staged)
    }
}
