//! The redb database under the overlay.
//!
//! It has two tables of plain bytes, because redb's typed encodings have changed between its
//! releases: `rows`, and `meta` with the one [`Checkpoint`] that describes them.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use crate::backend::{CheckedFile, DiskFile, FileBackend, MemoryBackend, seal};
use crate::editor::Editor;
use crate::keyspace::Span;
use crate::{Error, KeyspaceId, Row, RowKey, Stamp, expiry, row};

pub(crate) type Raw = &'static [u8];

const ROWS: TableDefinition<Raw, Raw> = TableDefinition::new("rows");
const META: TableDefinition<Raw, Raw> = TableDefinition::new("meta");
const CHECKPOINT_KEY: &[u8] = b"checkpoint";

/// How far the rows in redb have come. It is committed with them, never apart.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoint {
    pub stamp: Stamp,
    pub bookmark: Bytes,
    /// The keys and stored rows, added up.
    pub size_bytes: u64,
}

impl Checkpoint {
    fn encode(&self) -> Vec<u8> {
        let value = [&self.size_bytes.to_be_bytes()[..], &self.bookmark].concat();
        let mut stored = Vec::new();
        row::encode(CHECKPOINT_KEY, self.stamp, &value.into(), &mut stored);
        stored
    }

    fn decode(stored: &[u8]) -> Result<Self, Error> {
        let Row { stamp, content } = Row::decode(CHECKPOINT_KEY, stored)?;
        let (size, bookmark) = content
            .value
            .split_first_chunk()
            .ok_or_else(|| Error::damaged("the checkpoint is cut off"))?;
        let bookmark = Bytes::copy_from_slice(bookmark);
        Ok(Self { stamp, bookmark, size_bytes: u64::from_be_bytes(*size) })
    }
}

/// The database as of one of its commits.
pub(crate) struct Base {
    pub rows: ReadOnlyTable<Raw, Raw>,
    pub checkpoint: Checkpoint,
    /// Of all its rows.
    pub first_deadline: Option<Stamp>,
    pub file: Option<Arc<CheckedFile>>,
    /// Dropping the database would fail its readers, even after a snapshot has replaced it.
    database: Arc<Database>,
}

impl Base {
    /// Opens or creates the file at `path`, or starts empty in memory.
    pub fn open(path: Option<&Path>, cache_bytes: usize) -> Result<Self, Error> {
        let mut builder = Database::builder();
        builder.set_cache_size(cache_bytes);
        let (database, file) = match path {
            None => (builder.create_with_backend(MemoryBackend::default())?, None),
            Some(path) => {
                let file = DiskFile::open_or_create(path)?;
                let checksums = seal::take(path, &file)?;
                builder.set_check_integrity_on_open(checksums.is_none());
                let file = Arc::new(CheckedFile::new(file, checksums.unwrap_or_default()));
                (builder.create_with_backend(FileBackend(file.clone()))?, Some(file))
            }
        };
        if database.begin_read()?.list_tables()?.next().is_none() {
            commit(&database, Checkpoint::default(), |_| Ok(()))?;
        }
        Self::latest(database.into(), file)
    }

    fn latest(database: Arc<Database>, file: Option<Arc<CheckedFile>>) -> Result<Self, Error> {
        let transaction = database.begin_read()?;
        let meta = transaction.open_table(META)?;
        let stored = meta.get(CHECKPOINT_KEY)?.ok_or_else(|| Error::damaged("no checkpoint"))?;
        let checkpoint = Checkpoint::decode(stored.value())?;
        let rows = transaction.open_table(ROWS)?;
        let deadlines = expiry::firsts(|span| first_key(&rows, span))?;
        let first_deadline = deadlines.iter().map(|deadline| deadline.at).min();
        Ok(Self { rows, checkpoint, first_deadline, file, database })
    }

    /// Durably commits `edit`, which must bring the rows up to `stamp` and `bookmark`.
    pub fn advance(
        &self,
        stamp: Stamp,
        bookmark: Bytes,
        edit: impl FnOnce(&mut Editor) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let size_bytes = self.checkpoint.size_bytes;
        commit(&self.database, Checkpoint { stamp, bookmark, size_bytes }, edit)?;
        Self::latest(self.database.clone(), self.file.clone())
    }

    pub fn get(&self, key: &RowKey) -> Result<Option<Row>, Error> {
        let stored = self.rows.get(key.as_bytes())?;
        stored.map(|stored| Row::decode(key.as_bytes(), stored.value())).transpose()
    }

    /// Whether rows of a dropped keyspace are still to be removed.
    pub fn has_dropped_rows(&self) -> Result<bool, Error> {
        Ok(first_dropped(&self.rows)?.is_some())
    }
}

fn commit(
    database: &Database,
    mut checkpoint: Checkpoint,
    edit: impl FnOnce(&mut Editor) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(true);
    let rows = transaction.open_table(ROWS)?;
    let mut editor = Editor { rows, size_bytes: checkpoint.size_bytes };
    edit(&mut editor)?;
    checkpoint.size_bytes = editor.size_bytes;
    drop(editor);
    transaction.open_table(META)?.insert(CHECKPOINT_KEY, &checkpoint.encode()[..])?;
    Ok(transaction.commit()?)
}

fn first_key(rows: &impl ReadableTable<Raw, Raw>, span: &Span) -> Result<Option<RowKey>, Error> {
    let Some((key, stored)) = rows.range(span.as_range())?.next().transpose()? else {
        return Ok(None);
    };
    // A flipped bit in the list of dropped keyspaces could name a live one.
    row::verify(key.value(), stored.value())?;
    Ok(Some(RowKey::from_stored(key.value())))
}

pub(crate) fn first_dropped(
    rows: &impl ReadableTable<Raw, Raw>,
) -> Result<Option<KeyspaceId>, Error> {
    let first = first_key(rows, &Span::within(KeyspaceId::DROPPED, &..))?;
    first.map(|key| Ok(KeyspaceId::split_from(key.key())?.0)).transpose()
}
