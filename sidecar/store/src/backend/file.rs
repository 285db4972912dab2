//! A file whose reads never stall the async runtime.
//!
//! Point reads run on the runtime's workers, since a hop to another thread costs more than the
//! read itself. That is sound while the page is in memory, so a read first asks the kernel for it
//! without waiting. Only a real trip to the disk hands the worker's other tasks to a new thread.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::unreadable_as_damage;

#[derive(Debug)]
pub(crate) struct DiskFile(File);

impl DiskFile {
    pub fn open_or_create(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).create(true).truncate(false).open(path).map(Self)
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    /// Less than its length, since redb makes the file longer well ahead of writing.
    pub fn used_bytes(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.blocks() * 512)
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let has_workers = |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
        if !Handle::try_current().is_ok_and(has_workers) {
            self.read_waiting(offset, out)
        } else if self.read_if_cached(offset, out) {
            Ok(())
        } else {
            tokio::task::block_in_place(|| self.read_waiting(offset, out))
        }
    }

    /// Reads what the disk holds, where the kernel can be made to forget its copy. Blocks.
    pub fn read_past_cache(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(len) = std::num::NonZero::new(out.len() as u64) {
            rustix::fs::fadvise(&self.0, offset, Some(len), rustix::fs::Advice::DontNeed)?;
        }
        self.read_waiting(offset, out)
    }

    fn read_waiting(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(out, offset).map_err(unreadable_as_damage)
    }

    #[cfg(target_os = "linux")]
    fn read_if_cached(&self, offset: u64, out: &mut [u8]) -> bool {
        use rustix::io::{ReadWriteFlags, preadv2};
        let wanted = out.len();
        let buffers = &mut [io::IoSliceMut::new(out)];
        preadv2(&self.0, buffers, offset, ReadWriteFlags::NOWAIT) == Ok(wanted)
    }

    #[cfg(not(target_os = "linux"))]
    fn read_if_cached(&self, _offset: u64, _out: &mut [u8]) -> bool {
        false
    }

    pub fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    pub fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.0.write_all_at(data, offset)
    }
}
