//! The folder of one job array: what its jobs are to do, their logs, and how each ended.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::bundle::Request;
use crate::store::{self, Call, Digest, Store, write_whole};

const AREA: &str = "jobs";
const PREFIX: &str = "spinodal-";
const BATCH: &str = "batch.json";
/// The command comes as arguments, so that the shell reads no path as code. The shell opens the log, since Slurm takes
/// a `%` anywhere in its path for a pattern.
pub(super) const SCRIPT: (&str, &str) = ("job.sh", "#!/bin/sh\nexec \"$@\" >\"$SLURM_ARRAY_TASK_ID.log\" 2>&1\n");

/// The work of one job array.
#[derive(Deserialize, Serialize)]
pub(super) struct Batch {
    pub call: Call,
    /// The experiment's files as they were, since the user may edit them while the jobs wait.
    pub texts: BTreeMap<PathBuf, String>,
    /// The identities of each job's tasks.
    pub jobs: Vec<Vec<Digest>>,
    pub request: Request,
    pub checkpoint: Duration,
    pub latency: Duration,
}

/// What a job says of itself. Only the cache can say that a task is done.
#[derive(Deserialize, Serialize)]
pub(super) struct Outcome {
    pub ending: Ending,
    /// The message of each task that failed, by its identity.
    pub failures: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) enum Ending {
    /// Every task has had its turn.
    Finished,
    /// The time ran out, and the next job can go on from here.
    Paused,
    /// The time ran out before anything could be saved.
    OutOfTime,
    /// A signal came.
    Stopped,
}

/// Its name is that of the jobs too, so they can be found even if nobody lived to hear their number.
#[derive(Clone)]
pub(super) struct Folder(pub PathBuf);

impl Folder {
    pub fn create(store: &Store, batch: &Batch) -> Result<Self, store::Error> {
        let path = store.root().join(AREA);
        let create = || {
            fs::create_dir_all(&path)?;
            let folder = tempfile::Builder::new().prefix(PREFIX).rand_bytes(8).tempdir_in(path.canonicalize()?)?;
            let folder = Self(folder.keep());
            fs::write(folder.0.join(SCRIPT.0), SCRIPT.1)?;
            folder.put(BATCH, batch).map(|()| folder)
        };
        create().map_err(|cause| store::Error::Io { path, cause })
    }

    pub fn all(store: &Store) -> impl Iterator<Item = Self> + use<> {
        let folders = fs::read_dir(store.root().join(AREA)).into_iter().flatten().flatten();
        folders
            .map(|entry| Self(entry.path()))
            .filter(|folder| folder.name().starts_with(PREFIX) && folder.0.join(BATCH).exists())
    }

    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The cache that holds it.
    pub fn cache(&self) -> Option<&Path> {
        self.0.parent()?.parent()
    }

    pub fn batch(&self) -> Result<Batch> {
        let path = self.0.join(BATCH);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn log(&self, index: usize) -> PathBuf {
        self.0.join(format!("{index}.log"))
    }

    pub fn outcome(&self, index: usize) -> Option<Outcome> {
        serde_json::from_slice(&fs::read(self.0.join(format!("{index}.json"))).ok()?).ok()
    }

    pub fn put_outcome(&self, index: usize, outcome: &Outcome) -> std::io::Result<()> {
        self.put(&format!("{index}.json"), outcome)
    }

    /// Removes it, if it is this call's own. If that fails, a later run tries again.
    pub fn remove(&self, call: &Call) {
        if self.batch().is_ok_and(|batch| batch.call == *call) {
            fs::remove_dir_all(&self.0).ok();
        }
    }

    fn put(&self, name: &str, value: &impl Serialize) -> std::io::Result<()> {
        write_whole(&self.0, name, &serde_json::to_vec(value)?)
    }
}
