//! Checkpoints: what an unfinished task has saved, in a folder named after its key.
//!
//! Each file is true of that key whoever wrote it, so processes that run the same task may replace each other's.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sealed::{entry, keys, paths, unseal};
use super::{Digest, Entry, Error, Packing, Record, Store};

pub(super) const AREA: &str = "checkpoints";

impl Store {
    /// Writes a task's checkpoint of this name, in place of any earlier one.
    pub fn put_checkpoint(
        &self,
        key: Digest,
        name: &str,
        state: &impl Serialize,
        packing: Packing,
    ) -> Result<(), Error> {
        let written = self.seal(&self.checkpoint_folder(key).join(name), key, state, packing);
        // Another process may have finished the task, and removed the folder under this one.
        written.or_else(|error| if self.whole_record(key).is_some() { Ok(()) } else { Err(error) })
    }

    /// Makes a checkpoint outlast a power cut, if it is still there.
    pub fn sync_checkpoint(&self, key: Digest, name: &str) -> Result<(), Error> {
        let path = self.checkpoint_folder(key).join(name);
        match fs::File::options().append(true).open(&path).and_then(|file| file.sync_data()) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::Io { path, cause }),
            _ => Ok(()),
        }
    }

    /// A checkpoint that ought to be there.
    pub fn checkpoint<S: DeserializeOwned>(&self, key: Digest, name: &str) -> Result<S, Error> {
        let path = self.checkpoint_folder(key).join(name);
        unseal(&path, key).ok_or(Error::Damaged(path))
    }

    /// A task's sound checkpoints whose names begin so, in the order of their names.
    pub fn checkpoints<S: DeserializeOwned>(
        &self,
        key: Digest,
        prefix: &str,
    ) -> impl Iterator<Item = (String, S)> + use<S> {
        let named =
            paths(&self.checkpoint_folder(key)).filter_map(|path| Some((path.file_name()?.to_str()?.to_owned(), path)));
        let chosen = named.filter(|(name, _)| name.starts_with(prefix)).sorted();
        chosen.filter_map(move |(name, path)| Some((name, unseal(&path, key)?)))
    }

    /// The files of all checkpoints, each under the key of its task.
    pub fn all_checkpoints(&self) -> Vec<Entry> {
        let of_task = |(key, folder): (Digest, PathBuf)| paths(&folder).map(move |path| (key, path));
        keys(&self.root.join(AREA)).flat_map(of_task).filter_map(entry).collect()
    }

    /// Removes a task's checkpoints.
    pub fn drop_checkpoints(&self, key: Digest) {
        // If they cannot be removed, the next sweep tries again.
        fs::remove_dir_all(self.checkpoint_folder(key)).ok();
    }

    /// Removes the checkpoints of finished tasks. A run leaves some if it is killed just after recording one, or if
    /// another run finishes the task first.
    pub fn sweep_checkpoints(&self) {
        let finished = keys(&self.root.join(AREA)).filter(|&(key, _)| self.whole_record(key).is_some());
        finished.for_each(|(key, _)| self.drop_checkpoints(key));
    }

    fn checkpoint_folder(&self, key: Digest) -> PathBuf {
        self.root.join(format!("{AREA}/{key}"))
    }

    /// The record of a key, if its tables are there too.
    pub fn whole_record(&self, key: Digest) -> Option<Record> {
        self.record(key).ok()?.filter(|record| self.holds(record))
    }
}
