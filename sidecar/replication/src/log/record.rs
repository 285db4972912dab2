//! What the log's files hold: records of `length (4) | CRC-32 (4) | format (1) | postcard`.
//!
//! The CRC covers the record's offset in the log too, so a good record in the wrong place is no record.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::raft::{Entry, LogId, Vote};

const FORMAT: u8 = 1;
const HEAD_BYTES: usize = 8;

/// Stored by position: add variants at the end only.
#[derive(Serialize, Deserialize)]
pub(super) enum Record {
    /// Opens each segment, so that those before it can go.
    Summary(Summary),
    Entry(Entry),
    Vote(Vote),
    TruncateAfter(Option<LogId>),
    PurgeUpTo(LogId),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
    pub last: Option<LogId>,
}

fn checksum(offset: u64, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&offset.to_be_bytes());
    hasher.update(body);
    hasher.finalize().to_be_bytes()
}

impl Record {
    /// Adds it to `out`, which will lie at `out_offset`, and says where it will then be.
    pub fn encode(&self, out: &mut Vec<u8>, out_offset: u64) -> io::Result<Range<u64>> {
        let (start, offset) = (out.len(), out_offset + out.len() as u64);
        out.extend([0; HEAD_BYTES]);
        postcard::to_io(&(FORMAT, self), &mut *out).map_err(io::Error::other)?;
        let (head, body) = out[start..].split_at_mut(HEAD_BYTES);
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        head.copy_from_slice([length.to_be_bytes(), checksum(offset, body)].as_flattened());
        Ok(offset..out_offset + out.len() as u64)
    }

    pub fn decode(body: &[u8]) -> Option<Self> {
        postcard::from_bytes(body.strip_prefix(&[FORMAT])?).ok()
    }
}

/// The place and the body of each record in `bytes`, which lay at `offset`, up to the first bad one.
pub(super) fn frames(
    mut bytes: &[u8],
    mut offset: u64,
) -> impl Iterator<Item = (Range<u64>, &[u8])> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (stated, rest) = rest.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let place = offset..offset + (HEAD_BYTES + body.len()) as u64;
        let is_good = !body.is_empty() && checksum(offset, body) == *stated;
        (bytes, offset) = (rest, place.end);
        is_good.then_some((place, body))
    })
}
