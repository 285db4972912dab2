//! The checksums of a file that was closed in good order, which spare its next opening from reading
//! all of it: `CRC-32 of each page (4; 0 if unknown) ... | CRC-32 of the file's length and first page,
//! and of all that (4)`.
//!
//! A seal is only a short cut. Without one that fits, redb verifies every page.

use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use super::checked::Checksum;
use super::{CheckedFile, DiskFile, PAGE_BYTES};

fn path_for(file: &Path) -> PathBuf {
    file.with_extension("checksums")
}

/// redb's header changes with each commit, so this ties the seal to one state of one file.
fn binding(file: &DiskFile, checksums: &[u8]) -> io::Result<[u8; 4]> {
    let mut header = [0; PAGE_BYTES];
    file.read(0, &mut header)?;
    let mut hasher = crc32fast::Hasher::new();
    for part in [&file.len()?.to_be_bytes()[..], &header, checksums] {
        hasher.update(part);
    }
    Ok(hasher.finalize().to_be_bytes())
}

/// Closes the file at `path` to writes.
pub(crate) fn make(path: &Path, checked: &CheckedFile) -> io::Result<()> {
    let checksums = checked.freeze()?.into_iter().map(|checksum| checksum.map_or(0, u32::from));
    let mut seal: Vec<u8> = checksums.flat_map(u32::to_be_bytes).collect();
    seal.extend(binding(&checked.file, &seal)?);
    fs::write(path_for(path), seal)
}

/// Removes the seal for good, since the first write makes it untrue.
pub(crate) fn take(path: &Path, file: &DiskFile) -> io::Result<Option<Vec<Checksum>>> {
    let path = path_for(path);
    let seal = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        seal => seal?,
    };
    fs::remove_file(&path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;

    let fits = |(checksums, stated): &(&[u8], &[u8; 4])| {
        binding(file, checksums).is_ok_and(|found| found == **stated)
    };
    Ok(seal.split_last_chunk().filter(fits).map(|(checksums, _)| {
        checksums.as_chunks().0.iter().map(|it| NonZero::new(u32::from_be_bytes(*it))).collect()
    }))
}
