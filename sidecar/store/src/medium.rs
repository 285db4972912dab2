//! Where a store keeps its rows.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Medium {
    /// In this folder, which must exist.
    Disk(PathBuf),
    Memory,
}

impl Medium {
    /// The file that holds the rows of a store on disk.
    pub const STATE_FILE: &str = "state.redb";
    const STAGING_FILE: &str = "incoming.redb";

    fn folder(&self) -> Option<&Path> {
        match self {
            Self::Disk(folder) => Some(folder),
            Self::Memory => None,
        }
    }

    pub(crate) fn state_file(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.join(Self::STATE_FILE))
    }

    pub(crate) fn staging_file(&self) -> Option<PathBuf> {
        self.folder().map(|folder| folder.join(Self::STAGING_FILE))
    }

    pub(crate) fn sync_folder(&self) -> io::Result<()> {
        self.folder().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }

    pub(crate) fn discard_staging_file(&self) -> io::Result<()> {
        match self.staging_file() {
            Some(path) if path.try_exists()? => fs::remove_file(path),
            _ => Ok(()),
        }
    }

    pub(crate) fn promote_staging_file(&self) -> io::Result<()> {
        if let Some((staging, state)) = self.staging_file().zip(self.state_file()) {
            fs::rename(staging, state)?;
        }
        self.sync_folder()
    }
}
