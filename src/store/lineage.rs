//! Lineages: tasks that differ only in how far they go, and the states in which they ended.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::sealed::{entry, keys, paths, unseal};
use super::{Digest, Entry, Error, Packing, Record, Store};

const AREA: &str = "ends";

/// The hash of a manifest without the settings that only say how far its task goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub struct Lineage(Digest);

impl Lineage {
    /// The lineage of a task, if it has such settings.
    pub fn of(manifest: &str, extents: &[&str]) -> Option<Self> {
        if extents.is_empty() {
            return None;
        }
        let mut manifest: Json = serde_json::from_str(manifest).ok()?;
        manifest["settings"].as_object_mut()?.retain(|name, _| !extents.contains(&name.as_str()));
        Some(Self(Digest::of_json(&manifest)))
    }
}

/// A recorded task of some lineage.
#[derive(Debug)]
pub struct Relative {
    /// Its settings, as in its manifest.
    pub settings: Json,
    /// What it gave.
    pub record: Record,
    /// Its key.
    pub key: Digest,
    end: PathBuf,
}

impl Relative {
    /// The state in which it ended, unless that is damaged.
    pub fn end<S: DeserializeOwned>(&self) -> Option<S> {
        unseal(&self.end, self.key)
    }
}

impl Store {
    /// Enters a task in its lineage, with the state in which it ended. It counts once the task is recorded.
    pub fn put_end(&self, lineage: Lineage, key: Digest, state: &impl Serialize) -> Result<(), Error> {
        self.seal(&self.path(AREA, lineage.0, &format!("/{key}")), key, state, Packing { tight: true, synced: false })
    }

    /// The tasks of a lineage whose tables are in the cache.
    pub fn relatives(&self, lineage: Lineage) -> Vec<Relative> {
        let relative = |(key, end)| {
            let settings = self.manifest(key).ok()??.get_mut("settings")?.take();
            Some(Relative { key, settings, record: self.whole_record(key)?, end })
        };
        keys(&self.path(AREA, lineage.0, "")).filter_map(relative).collect()
    }

    /// The files of all end states, each under the key of its task.
    pub(crate) fn all_ends(&self) -> Vec<Entry> {
        self.lineage_folders().flat_map(|lineage| keys(&lineage)).filter_map(entry).collect()
    }

    pub(super) fn lineage_folders(&self) -> impl Iterator<Item = PathBuf> {
        paths(&self.root.join(AREA)).flat_map(|fan| paths(&fan))
    }
}
