//! Run records: the keys that an experiment's tasks had when it last ran.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Digest, Error, Store, read};
use crate::table::Coordinates;

/// For each node, the place and the key of each task.
pub type RunRecord = BTreeMap<String, Vec<(Coordinates, Digest)>>;

impl Store {
    /// The record of an experiment's last run under a profile. A missing or damaged one is empty.
    pub fn last_run(&self, experiment: &Path, profile: Option<&str>) -> Result<RunRecord, Error> {
        let bytes = read(&self.run_path(experiment, profile))?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// Replaces the record of an experiment's last run, if it differs.
    pub fn put_run(&self, experiment: &Path, profile: Option<&str>, run: &RunRecord) -> anyhow::Result<()> {
        let (path, bytes) = (self.run_path(experiment, profile), serde_json::to_vec(run)?);
        if read(&path)?.as_ref() != Some(&bytes) {
            self.publish(&path, true, |file| file.write_all(&bytes))?;
        }
        Ok(())
    }

    /// An experiment is known by its path from the cache's parent, which lasts when the project moves.
    fn run_path(&self, experiment: &Path, profile: Option<&str>) -> PathBuf {
        let root = self.root.canonicalize().unwrap_or_else(|_| self.root.clone());
        let path = root.parent().and_then(|project| experiment.strip_prefix(project).ok()).unwrap_or(experiment);
        self.root.join(format!("runs/{}.json", Digest::of_json(&(path.to_string_lossy(), profile))))
    }
}
