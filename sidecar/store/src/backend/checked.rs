//! Notices a page that does not come back as it was written.
//!
//! redb can verify every page when it opens a file, and verifies none afterwards. A row's own checksum
//! cannot speak for a row that a damaged page hides, so the checksum of each page is kept in memory: one
//! mebibyte for each gibibyte of the file.

use std::io;
use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};
use redb::{BackendError, StorageBackend};

use super::{DiskFile, PAGE_BYTES};

/// Nothing for a page that has not been read or written whole.
pub(crate) type Checksum = Option<NonZero<u32>>;

#[derive(Debug)]
pub(crate) struct CheckedFile {
    pub file: DiskFile,
    checksums: RwLock<Vec<Checksum>>,
    /// Held while the file and its checksums differ.
    writing: Mutex<Access>,
}

#[derive(Debug, PartialEq, Eq)]
enum Access {
    Writable,
    Frozen,
}

fn checksum(page: &[u8]) -> NonZero<u32> {
    NonZero::new(crc32fast::hash(page)).unwrap_or(NonZero::<u32>::MIN)
}

fn offset_of(page: usize) -> u64 {
    (page * PAGE_BYTES) as u64
}

/// The number of each page that `bytes` touch, with its checksum if they cover all of it.
fn pages(offset: u64, bytes: &[u8]) -> io::Result<impl Iterator<Item = (usize, Checksum)>> {
    let offset = usize::try_from(offset).map_err(io::Error::other)?;
    let (part, aligned) =
        bytes.split_at(bytes.len().min(offset.next_multiple_of(PAGE_BYTES) - offset));
    let pieces =
        [part].into_iter().filter(|part| !part.is_empty()).chain(aligned.chunks(PAGE_BYTES));
    Ok((offset / PAGE_BYTES..)
        .zip(pieces.map(|piece| (piece.len() == PAGE_BYTES).then(|| checksum(piece)))))
}

fn mismatch(page: usize) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("page {page} is not as it was written"))
}

impl CheckedFile {
    pub fn new(file: DiskFile, checksums: Vec<Checksum>) -> Self {
        Self { file, checksums: checksums.into(), writing: Access::Writable.into() }
    }

    /// Reads those of `range` back from the disk whose checksums are known. Says where it stopped.
    pub fn scrub(&self, range: Range<usize>) -> io::Result<usize> {
        let _writing = self.writing.lock();
        let checksums = self.checksums.read();
        let range = range.start.min(checksums.len())..range.end.min(checksums.len());
        let expected = checksums[range.clone()].to_vec();
        drop(checksums);

        let mut bytes = vec![0; range.len() * PAGE_BYTES];
        self.file.read_past_cache(offset_of(range.start), &mut bytes)?;
        for ((page, found), expected) in pages(offset_of(range.start), &bytes)?.zip(expected) {
            if expected.is_some() && expected != found {
                return Err(mismatch(page));
            }
        }
        Ok(range.end)
    }

    /// Fails all later writes, so that the checksums that this gives stay true of the disk.
    pub fn freeze(&self) -> io::Result<Vec<Checksum>> {
        *self.writing.lock() = Access::Frozen;
        self.file.sync()?;
        Ok(self.checksums.read().clone())
    }

    fn begin_writing(&self) -> io::Result<MutexGuard<'_, Access>> {
        let access = Some(self.writing.lock()).filter(|access| **access == Access::Writable);
        access.ok_or_else(|| io::Error::other("the store is closed"))
    }

    fn record(&self, page: usize, checksum: Checksum) {
        let mut checksums = self.checksums.write();
        if checksums.len() <= page {
            checksums.resize(page + 1, None);
        }
        checksums[page] = checksum;
    }
}

/// redb's handle on the file.
#[derive(Debug)]
pub(crate) struct FileBackend(pub Arc<CheckedFile>);

impl StorageBackend for FileBackend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.file.len()?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.file.read(offset, out)?;
        for (page, found) in pages(offset, out)?.filter(|(_, found)| found.is_some()) {
            let expected = self.0.checksums.read().get(page).copied().flatten();
            if expected.is_none() {
                self.0.record(page, found);
            } else if expected != found {
                return Err(mismatch(page).into());
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let _writing = self.0.begin_writing()?;
        self.0.checksums.write().truncate(usize::try_from(len).unwrap_or(usize::MAX) / PAGE_BYTES);
        Ok(self.0.file.set_len(len)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.file.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let _writing = self.0.begin_writing()?;
        let written = self.0.file.write(offset, data);
        for (page, checksum) in pages(offset, data)? {
            self.0.record(page, checksum.filter(|_| written.is_ok()));
        }
        Ok(written?)
    }
}
