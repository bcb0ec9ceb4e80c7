//! Records: what the task with some key gave, and the manifest that the key is the hash of.
//!
//! A record's file has three lines: a checksum, the record and the manifest.

use std::collections::BTreeMap;
use std::io::Write;

use serde::{Deserialize, Serialize};

use super::{Digest, Error, Store, read};

/// A table in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTable {
    /// The digest of its values.
    pub digest: Digest,
    /// Its length.
    pub rows: usize,
}

/// What a task gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its tables, by the names of its outputs.
    pub tables: BTreeMap<String, StoredTable>,
    /// Its files, by their extensions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Digest>,
    /// What it had to say, which every later run says again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The checksum takes in the key, so that a record under another's name counts as damaged.
fn checksum(key: Digest, body: &str) -> String {
    blake3::keyed_hash(&key.bytes(), body.as_bytes()).to_string()
}

impl Store {
    /// The record of a key. A damaged one counts as missing.
    pub fn record(&self, key: Digest) -> Result<Option<Record>, Error> {
        Ok(self.record_and_manifest(key)?.map(|(record, _)| record))
    }

    /// The manifest that a recorded key is the hash of.
    pub fn manifest(&self, key: Digest) -> Result<Option<serde_json::Value>, Error> {
        Ok(self.record_and_manifest(key)?.and_then(|(_, manifest)| serde_json::from_str(&manifest).ok()))
    }

    /// A key's record, with its manifest as it was hashed.
    pub fn record_and_manifest(&self, key: Digest) -> Result<Option<(Record, String)>, Error> {
        let parse = |bytes: Vec<u8>| {
            let (sum, body) = std::str::from_utf8(&bytes).ok()?.split_once('\n')?;
            let (record, manifest) = body.split_once('\n').filter(|_| sum == checksum(key, body))?;
            Some((serde_json::from_str(record).ok()?, manifest.to_owned()))
        };
        Ok(read(&self.path("records", key, ""))?.and_then(parse))
    }

    /// Records a task, and returns the record that stands: that of the first writer.
    pub fn put_record(&self, manifest: &str, record: Record) -> anyhow::Result<Record> {
        let key = Digest::of(manifest.as_bytes());
        let body = format!("{}\n{manifest}\n", serde_json::to_string(&record)?);
        let text = format!("{}\n{body}", checksum(key, &body));
        let put =
            |replace| self.publish(&self.path("records", key, ""), replace, |file| file.write_all(text.as_bytes()));
        if !put(false)? {
            if let Some(first) = self.record(key)? {
                return Ok(first);
            }
            put(true)?;
        }
        Ok(record)
    }

    /// Passes on the result of reading a task's output. If that was damaged, the task is forgotten, so that it runs
    /// again.
    pub fn or_forget<T>(&self, key: Digest, output: Result<T, Error>) -> Result<T, Error> {
        if matches!(output, Err(Error::Damaged(_))) {
            super::discard(self.path("records", key, ""));
        }
        output
    }
}
