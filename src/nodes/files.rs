//! The user's data files, which enter keys by their content.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use glob::{MatchOptions, Pattern};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::Invalid;
use crate::store::Digest;

/// A file is read whole.
const MAX_BYTES: u64 = 16 << 30;

/// Finds files from the experiment's folder, and reads each once for a whole plan.
#[derive(Debug)]
pub struct Files {
    folder: PathBuf,
    opened: RefCell<HashMap<PathBuf, (Digest, Bytes)>>,
}

impl Files {
    /// The files of an experiment in this folder.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), opened: RefCell::default() }
    }

    /// The folder that relative paths start from.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The files that a glob matches, with their paths from the folder.
    pub(super) fn matching(&self, setting: &str, glob: &str) -> Result<Vec<String>, Invalid> {
        let list = || {
            let is_absolute = Path::new(glob).is_absolute();
            let folder = if is_absolute { PathBuf::new() } else { std::path::absolute(self.folder.join("."))? };
            let whole = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(glob);
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            let paths = glob::glob_with(&whole.to_string_lossy(), options)?.filter_ok(|path| !path.is_dir());
            let paths = paths.map_ok(|path| {
                path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
            });
            anyhow::Ok(paths.try_collect()?)
        };
        list().map_err(|cause| Invalid::new(setting, format!("cannot list the files: {cause}"), ""))
    }

    /// The digest of each file that has been opened, by its path from another folder. One that was named by an absolute
    /// path keeps it.
    pub(crate) fn digests(&self, from: &Path) -> Vec<(PathBuf, Digest)> {
        let common = std::iter::zip(from, &self.folder).take_while(|(a, b)| a == b).count();
        let up = from.iter().skip(common).map(|_| "..".as_ref());
        let way: PathBuf = up.chain(self.folder.iter().skip(common)).collect();
        let place = |path: &Path| way.join(path.strip_prefix(&self.folder).unwrap_or(path));
        self.opened.borrow().iter().map(|(path, (digest, _))| (place(path), *digest)).collect()
    }
}

/// The path of a file, from the experiment's folder.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct DataFile {
    written: String,
    opened: Option<(PathBuf, Digest)>,
}

impl From<String> for DataFile {
    fn from(written: String) -> Self {
        Self { written, opened: None }
    }
}

impl DataFile {
    /// The path as the user wrote it, for messages. Nothing of it may reach a method's output.
    pub fn written(&self) -> &str {
        &self.written
    }

    /// Fixes the file's content for the key, and returns it. A method calls this as it prepares.
    pub fn open(&mut self, setting: &str, files: &Files) -> Result<Bytes, Invalid> {
        let path = files.folder.join(&self.written);
        let mut opened = files.opened.borrow_mut();
        if !opened.contains_key(&path) {
            let bytes = read(&path).map_err(|cause| {
                let help = format!("a relative path starts from {}", files.folder.display());
                Invalid::new(setting, format!("cannot read `{}`: {cause}", self.written), help)
            })?;
            opened.insert(path.clone(), (Digest::of(&bytes), bytes.into()));
        }
        let (digest, bytes) = opened[&path].clone();
        self.opened = Some((path, digest));
        Ok(bytes)
    }

    /// The content that is in the key. It is an error if the file has changed since.
    pub fn read(&self) -> Result<Bytes> {
        let (path, digest) = self.opened.as_ref().context("the method did not open its file as it prepared")?;
        let bytes = read(path).with_context(|| format!("cannot read `{}`", self.written))?;
        ensure!(Digest::of(&bytes) == *digest, "`{}` changed during the run; run again", self.written);
        Ok(bytes.into())
    }
}

/// A pipe or a device would give other bytes each time, or never end.
fn read(path: &Path) -> Result<Vec<u8>> {
    let about = path.metadata()?;
    ensure!(about.is_file(), "it is {}, not a file", if about.is_dir() { "a folder" } else { "a pipe or a device" });
    ensure!(about.len() <= MAX_BYTES, "it is larger than the limit of {} GB; split it", MAX_BYTES >> 30);
    Ok(std::fs::read(path)?)
}

impl Serialize for DataFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let unopened = || serde::ser::Error::custom("the method did not open its file as it prepared");
        self.opened.as_ref().ok_or_else(unopened)?.1.serialize(serializer)
    }
}
