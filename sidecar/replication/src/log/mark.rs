//! How far the log is known to be synced, in a file of its own: `offset (8) | CRC-32 (4)`.
//!
//! This is what tells a torn write from lost data. Damage past the mark was never acknowledged,
//! or was so only in the last moments before a power loss; damage before it was.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) const FILE_NAME: &str = "synced";

pub(super) struct Mark {
    file: File,
    offset: AtomicU64,
    unsynced: AtomicBool,
}

impl Mark {
    pub fn create(folder: &Path) -> io::Result<()> {
        let file = File::create(folder.join(FILE_NAME))?;
        file.write_all_at(&encode(0), 0)?;
        file.sync_all()
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "the log's mark is unreadable");
        let file = File::options().read(true).write(true).open(folder.join(FILE_NAME));
        let file =
            file.map_err(|e| if e.kind() == io::ErrorKind::NotFound { damaged() } else { e })?;
        let mut stored = encode(0);
        file.read_exact_at(&mut stored, 0).map_err(|_| damaged())?;
        let offset = u64::from_be_bytes(*stored.first_chunk().ok_or_else(damaged)?);
        if stored != encode(offset) {
            return Err(damaged());
        }
        Ok(Self { file, offset: offset.into(), unsynced: false.into() })
    }

    pub fn get(&self) -> u64 {
        self.offset.load(Ordering::Acquire)
    }

    /// Survives the process at once, and the machine after the next [`Self::sync`].
    pub fn set(&self, offset: u64) -> io::Result<()> {
        self.file.write_all_at(&encode(offset), 0)?;
        self.offset.store(offset, Ordering::Release);
        self.unsynced.store(true, Ordering::Release);
        Ok(())
    }

    pub fn is_unsynced(&self) -> bool {
        self.unsynced.load(Ordering::Acquire)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.unsynced.store(false, Ordering::Release);
        self.file.sync_data()
    }
}

fn encode(offset: u64) -> [u8; 12] {
    let (offset, mut stored) = (offset.to_be_bytes(), [0; 12]);
    stored[..8].copy_from_slice(&offset);
    stored[8..].copy_from_slice(&crc32fast::hash(&offset).to_be_bytes());
    stored
}
