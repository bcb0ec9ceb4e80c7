//! Every entry in the cache, for weighing, checking and clearing it. A file with any other name is not ours.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::sealed::is_sound;
use super::{Digest, Error, Record, Store, discard, list};

/// Files up to this size are read whole, and side by side.
const SMALL_BYTES: u64 = 1 << 20;

/// A file of the cache.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key or the digest that names it.
    pub name: Digest,
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
}

impl Record {
    /// The digests of all that the task gave.
    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.tables.values().map(|table| table.digest).chain(self.files.values().copied())
    }
}

impl Store {
    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a run has ever written here.
    pub(crate) fn exists(&self) -> bool {
        self.root.join("FORMAT").is_file()
    }

    /// Whether the tables of a record are there, sound or not.
    pub(crate) fn holds(&self, record: &Record) -> bool {
        record.tables.values().all(|table| self.path("data", table.digest, ".parquet").exists())
    }

    /// The bytes that are left on the cache's disk.
    pub(crate) fn free_space(&self) -> Option<u64> {
        std::path::absolute(&self.root).ok()?.ancestors().find_map(|folder| fs4::available_space(folder).ok())
    }

    /// The files of all records.
    pub(crate) fn all_records(&self) -> Result<Vec<Entry>, Error> {
        self.entries("records")
    }

    /// The files of all tables, models and figures.
    pub(crate) fn all_data(&self) -> Result<Vec<Entry>, Error> {
        self.entries("data")
    }

    /// Reads every entry, and removes those that are damaged, so that the next run computes them again. Returns the
    /// number of entries, and the damaged ones.
    pub fn verify(&self) -> Result<(usize, Vec<Entry>), Error> {
        let (data, records) = (self.all_data()?, self.all_records()?);
        let states = [self.all_checkpoints(), self.all_ends()].concat();
        let count = data.len() + records.len() + states.len();
        let check = |entry: Entry| {
            let read = match entry.path.extension() {
                Some(_) if entry.bytes <= SMALL_BYTES => self.table(entry.name, |_| true).map(drop),
                Some(_) => {
                    self.parts(entry.name, |_| true).and_then(|mut parts| parts.try_for_each(|part| part.map(drop)))
                }
                None => self.file(entry.name).map(drop),
            };
            match read {
                Err(Error::Damaged(_)) => Some(Ok(entry)),
                other => other.err().map(Err),
            }
        };
        let (small, large): (Vec<_>, Vec<_>) = data.into_iter().partition(|entry| entry.bytes <= SMALL_BYTES);
        let small: Vec<_> = small.into_par_iter().filter_map(check).collect();
        // One at a time, since a file or a table with nulls is read whole.
        let mut damaged =
            small.into_iter().chain(large.into_iter().filter_map(check)).collect::<Result<Vec<_>, _>>()?;
        let lost: HashSet<Digest> = damaged.iter().map(|entry| entry.name).collect();
        let check = |entry: Entry| {
            let record = self.record(entry.name)?;
            if record.as_ref().is_none_or(|record| record.digests().any(|digest| lost.contains(&digest))) {
                discard(entry.path.clone());
            }
            Ok(record.is_none().then_some(entry))
        };
        damaged.extend(records.into_par_iter().map(check).collect::<Result<Vec<_>, Error>>()?.into_iter().flatten());
        for entry in states {
            damaged.extend((!is_sound(&entry)?).then_some(entry));
        }
        Ok((count, damaged))
    }

    /// Removes a file of the cache, if it is still there.
    pub(crate) fn remove(&self, path: &Path) -> Result<(), Error> {
        match fs::remove_file(path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::Io { path: path.to_owned(), cause })
            }
            _ => Ok(()),
        }
    }

    fn entries(&self, area: &str) -> Result<Vec<Entry>, Error> {
        let mut folders = list(&self.root.join(area))?;
        folders.retain(|folder| folder.file_name().len() == 2 && folder.file_type().is_ok_and(|kind| kind.is_dir()));
        let within = |folder: &fs::DirEntry| {
            let fan = folder.file_name();
            let entry = |file: fs::DirEntry| {
                let name = [fan.to_str()?, file.file_name().to_str()?].concat();
                let name = Digest::parse(name.strip_suffix(".parquet").unwrap_or(&name))?;
                let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
                Some(Entry { name, path: file.path(), bytes: metadata.len() })
            };
            Ok(list(&folder.path())?.into_iter().filter_map(entry).collect())
        };
        let entries: Vec<Vec<Entry>> = folders.par_iter().map(within).collect::<Result<_, Error>>()?;
        Ok(entries.into_iter().flatten().collect())
    }
}
