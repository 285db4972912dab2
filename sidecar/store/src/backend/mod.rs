//! Where redb keeps its pages: the one seam between the store and the disk.

mod checked;
mod file;
mod memory;
pub(crate) mod seal;

pub(crate) use checked::{CheckedFile, FileBackend};
pub(crate) use file::DiskFile;
pub(crate) use memory::MemoryBackend;

/// redb's.
pub(crate) const PAGE_BYTES: usize = 4096;
