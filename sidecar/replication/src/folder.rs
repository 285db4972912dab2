//! A persisted replica's data folder.
//!
//! ```text
//! store/identity.json   format, node id, ordinal and partition
//! store/log/            the Raft log
//! store/state.redb      the rows
//! store/outvoted        there if a majority has found those rows wrong
//! replaced-<node id>/   an earlier `store`, which its partition has replaced
//! damaged-<node id>/    the last `store` that was found damaged
//! ```

use std::fs::{self, DirEntry, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trestle_api::{NodeId, Ordinal};
use trestle_store::Medium;

use crate::Error;
use crate::identity::Allegiance;

/// Covers every file in `store/`.
const FORMAT: u32 = 1;
const IDENTITY_FILE: &str = "identity.json";
const OUTVOTED_FILE: &str = "outvoted";
const DAMAGED_PREFIX: &str = "damaged-";

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    id: NodeId,
    ordinal: Ordinal,
    /// Must be there, even if null: a store taken for blank is started over.
    #[serde(deserialize_with = "Option::deserialize")]
    partition: Option<Allegiance>,
    checksum: u32,
}

impl Record {
    fn new(id: NodeId, ordinal: Ordinal, partition: Option<Allegiance>) -> Self {
        let fields = postcard::to_stdvec(&(FORMAT, id, ordinal, partition));
        let checksum = crc32fast::hash(&fields.expect("numbers can always be encoded"));
        Self { format: FORMAT, id, ordinal, partition, checksum }
    }

    /// Whether this release's format, with these fields, has this checksum.
    fn is_ours(&self) -> bool {
        self.checksum == Self::new(self.id, self.ordinal, self.partition).checksum
    }
}

/// The one field that every format of the record must keep.
#[derive(Deserialize)]
struct Format {
    format: u32,
}

/// A folder that no other process can use while this value lives.
pub struct DataFolder {
    path: PathBuf,
    /// The lock is on the folder itself, so that taking it changes nothing inside.
    handle: File,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

impl DataFolder {
    /// Creates the folder if need be.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let folder = path.to_owned();
        let handle = match fs::create_dir_all(path).and_then(|()| File::open(path)) {
            Ok(handle) => handle,
            Err(source) => return Err(Error::Io { folder, source }),
        };
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: folder, handle }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(folder)),
            Err(TryLockError::Error(source)) => Err(Error::Io { folder, source }),
        }
    }

    /// Refuses a folder that holds a store, which a volatile replica would pass over in silence.
    pub fn refuse_if_persisted(path: &Path) -> Result<(), Error> {
        if store_in(path).exists() { Err(Error::OtherMode(path.to_owned())) } else { Ok(()) }
    }

    /// Says whether replica `ordinal` could use this folder, and changes nothing.
    pub fn check(&self, ordinal: Ordinal) -> Result<(), Error> {
        self.read(ordinal).map(drop)
    }

    /// Who the store in this folder is. Draws an id if there is no store yet.
    pub(crate) fn identify(&self, ordinal: Ordinal) -> Result<(NodeId, Option<Allegiance>), Error> {
        if let Some(record) = self.read(ordinal)? {
            return Ok((record.id, record.partition));
        }
        let id = NodeId::random();
        self.start_blank(id, ordinal).map_err(|source| self.failed(source))?;
        Ok((id, None))
    }

    fn read(&self, ordinal: Ordinal) -> Result<Option<Record>, Error> {
        let folder = self.path.clone();
        let parts = [self.log(), self.store().join(Medium::STATE_FILE)];
        let text = match fs::read(self.store().join(IDENTITY_FILE)) {
            Ok(text) => text,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(self.failed(error)),
            Err(_) if parts.iter().all(|part| !part.exists()) => return Ok(None),
            Err(_) => return Err(self.damaged(format!("{IDENTITY_FILE} is missing"))),
        };
        let unreadable = |error| self.damaged(format!("{IDENTITY_FILE}: {error}"));
        let Format { format } = serde_json::from_slice(&text).map_err(unreadable)?;
        let record = serde_json::from_slice(&text).ok().filter(Record::is_ours);
        if format > FORMAT && record.is_none() {
            return Err(Error::NewerFormat { folder, found: format });
        }
        let Some(record) = record.filter(|record| record.format == FORMAT) else {
            return Err(self.damaged(format!("{IDENTITY_FILE} does not match its checksum")));
        };
        if record.ordinal != ordinal {
            return Err(Error::OtherOrdinal { folder, stored: record.ordinal, wanted: ordinal });
        }
        if self.store().join(OUTVOTED_FILE).exists() {
            let what =
                format!("it holds other rows than a majority did, as store/{OUTVOTED_FILE} notes");
            return Err(self.damaged(what));
        }
        // A voter that went on without its log could elect a primary that lacks commits.
        match parts.iter().find(|part| record.partition.is_some() && !part.exists()) {
            Some(part) => Err(self.damaged(format!("{} is missing", part.display()))),
            None => Ok(Some(record)),
        }
    }

    fn start_blank(&self, id: NodeId, ordinal: Ordinal) -> io::Result<()> {
        fs::create_dir_all(self.store())?;
        self.record(id, ordinal, None)?;
        // The folders above may be new too. One that cannot be opened was not made by us.
        let path = self.path.canonicalize()?;
        let own_device = self.handle.metadata()?.dev();
        let folders = path.ancestors().map_while(|folder| File::open(folder).ok());
        folders
            .take_while(|folder| folder.metadata().is_ok_and(|it| it.dev() == own_device))
            .try_for_each(|folder| folder.sync_all())
    }

    pub(crate) fn record(
        &self,
        id: NodeId,
        ordinal: Ordinal,
        partition: Option<Allegiance>,
    ) -> io::Result<()> {
        let draft = self.store().join("identity.draft");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(&Record::new(id, ordinal, partition))?)?;
        file.sync_all()?;
        fs::rename(draft, self.store().join(IDENTITY_FILE))?;
        File::open(self.store())?.sync_all()
    }

    pub(crate) fn note_outvoted(&self) -> io::Result<()> {
        File::create(self.store().join(OUTVOTED_FILE))?;
        File::open(self.store())?.sync_all()
    }

    /// Keeps the store for a person to look at, and leaves the folder blank.
    pub(crate) fn set_aside(&self, id: NodeId) -> io::Result<()> {
        self.rename_store(&format!("replaced-{id}"))
    }

    /// The same, in place of any damaged store from before: a failing disk must not fill with them.
    pub(crate) fn set_aside_as_damaged(&self, ordinal: Ordinal) -> io::Result<()> {
        let record = fs::read(self.store().join(IDENTITY_FILE)).unwrap_or_default();
        let id = serde_json::from_slice(&record).map(|record: Record| record.id.to_string());
        let name = format!("{DAMAGED_PREFIX}{}", id.as_deref().unwrap_or("unknown"));
        self.remove_damaged_stores()?;
        self.rename_store(&name)?;
        tracing::warn!(
            "replica {ordinal} keeps its store as {name}, and is rebuilt from the others"
        );
        Ok(())
    }

    fn rename_store(&self, name: &str) -> io::Result<()> {
        fs::rename(self.store(), self.path.join(name))?;
        self.handle.sync_all()
    }

    pub(crate) fn damaged_stores(&self) -> io::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.path)?.collect::<io::Result<Vec<_>>>()?;
        let is_damaged =
            |it: &&DirEntry| it.file_name().to_string_lossy().starts_with(DAMAGED_PREFIX);
        Ok(entries.iter().filter(is_damaged).map(DirEntry::path).collect())
    }

    pub(crate) fn remove_damaged_stores(&self) -> io::Result<()> {
        self.damaged_stores()?.iter().try_for_each(fs::remove_dir_all)
    }

    pub(crate) fn space(&self) -> io::Result<DiskSpace> {
        let stats = rustix::fs::fstatvfs(&self.handle)?;
        let (total_bytes, free_bytes) =
            (stats.f_blocks * stats.f_frsize, stats.f_bavail * stats.f_frsize);
        Ok(DiskSpace { total_bytes, free_bytes })
    }

    pub(crate) fn store(&self) -> PathBuf {
        store_in(&self.path)
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.store().join("log")
    }

    pub(crate) fn damaged(&self, what: String) -> Error {
        Error::Damaged { folder: self.path.clone(), what }
    }

    /// Names this folder in an error from one of its files.
    pub(crate) fn failed(&self, source: io::Error) -> Error {
        match source.kind() {
            io::ErrorKind::InvalidData => self.damaged(source.to_string()),
            _ => Error::Io { folder: self.path.clone(), source },
        }
    }
}

fn store_in(folder: &Path) -> PathBuf {
    folder.join("store")
}
