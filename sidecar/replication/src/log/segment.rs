//! One file of the log, which is named after the offset of its first byte.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use trestle_store::unreadable_as_damage;

use super::extent::distance;

const EXTENSION: &str = "wal";

pub(super) struct Segment {
    pub start: u64,
    /// Of the file, which may end in zeros.
    pub end: u64,
    path: PathBuf,
    file: File,
}

impl Segment {
    /// Those in `folder`, by their starts.
    pub fn starts(folder: &Path) -> io::Result<Vec<u64>> {
        let start = |path: PathBuf| {
            path.extension().filter(|it| *it == EXTENSION)?;
            path.file_stem()?.to_str()?.parse().ok()
        };
        let files = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        let mut starts: Vec<_> = files.iter().filter_map(|file| start(file.path())).collect();
        starts.sort_unstable();
        Ok(starts)
    }

    pub fn open(folder: &Path, start: u64) -> io::Result<Self> {
        let path = path_of(folder, start);
        let file = File::options().read(true).write(true).open(&path)?;
        Ok(Self { start, end: start + file.metadata()?.len(), path, file })
    }

    pub fn create(folder: &Path, start: u64) -> io::Result<Self> {
        let path = path_of(folder, start);
        let file = File::create_new(&path)?;
        File::open(folder)?.sync_all()?;
        Ok(Self { start, end: start, path, file })
    }

    pub fn read(&self, place: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; distance(place.start, place.end)];
        self.file
            .read_exact_at(&mut bytes, place.start - self.start)
            .map_err(unreadable_as_damage)?;
        Ok(bytes)
    }

    pub fn read_all(&self) -> io::Result<Vec<u8>> {
        fs::read(&self.path).map_err(unreadable_as_damage)
    }

    /// Has the next read go to the disk, where the kernel can be asked to.
    pub fn forget_cached(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&self.file, 0, None, rustix::fs::Advice::DontNeed)?;
        Ok(())
    }

    pub fn write_and_sync(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset - self.start)?;
        self.end = self.end.max(offset + bytes.len() as u64);
        self.file.sync_data()
    }

    pub fn cut_off_at(&mut self, end: u64) -> io::Result<()> {
        self.end = self.end.min(end);
        self.file.set_len(self.end - self.start)
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_file(self.path)
    }
}

fn path_of(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start:020}.{EXTENSION}"))
}
