//! The cache's folder: opening it, and the reads and atomic writes that the other modules build on.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tempfile::{NamedTempFile, TempDir};

use super::Digest;
use super::scratch::{scratch_file, scratch_folder_in};

/// The version of the layout that this release reads and writes.
pub(super) const FORMAT: u32 = 1;
/// How often a file is offered to a folder that is missing, before that counts as an error.
const RENAME_ATTEMPTS: usize = 1000;

/// What can go wrong with the cache.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cache belongs to a later release.
    #[error("the cache at {} has format {found}, and this spinodal knows format {FORMAT}; upgrade spinodal, or choose another cache with --cache", root.display())]
    Format {
        /// The cache's folder.
        root: PathBuf,
        /// What its version file says.
        found: String,
    },
    /// An entry is missing or does not match its digest.
    #[error("the cached file {} is missing or damaged; `spinodal run` computes it again", .0.display())]
    Damaged(PathBuf),
    /// The file system reported an error.
    #[error("cannot use {}: {cause}; make room or grant access there, or choose another cache with --cache", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What it reported.
        cause: io::Error,
    },
    /// A remote cannot be reached, or refuses.
    #[error("cannot use the remote {address}: {cause}")]
    Remote {
        /// Where it is.
        address: String,
        /// What went wrong.
        cause: String,
    },
}

/// A cache folder.
#[derive(Debug)]
pub struct Store {
    pub(super) root: PathBuf,
    pub(super) locks: OnceLock<Option<Arc<fs::File>>>,
}

impl Store {
    /// The cache of an experiment in `folder`: at the root of its git repository, or else beside it.
    pub fn default_root(folder: &Path) -> PathBuf {
        Self::repository(folder).join("cache")
    }

    /// The root of the git repository that holds a folder, or else that folder.
    pub fn repository(folder: &Path) -> &Path {
        crate::system::git::root(folder).unwrap_or(folder)
    }

    /// Opens a cache, which need not exist yet. Writes nothing.
    pub fn open(root: PathBuf) -> Result<Self, Error> {
        match read(&root.join("FORMAT"))?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()) {
            // A power cut can leave the file empty.
            Some(found) if !found.is_empty() && found != FORMAT.to_string() => Err(Error::Format { root, found }),
            _ => Ok(Self { root, locks: OnceLock::new() }),
        }
    }

    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a run has ever written here.
    pub(crate) fn exists(&self) -> bool {
        self.root.join("FORMAT").is_file()
    }

    pub(super) fn table_path(&self, digest: Digest) -> PathBuf {
        self.path("data", digest, ".parquet")
    }

    /// The first two hex digits name a subfolder, which keeps folders small enough for any file system.
    pub(super) fn path(&self, area: &str, digest: Digest, extension: &str) -> PathBuf {
        let hex = digest.to_string();
        self.root.join(format!("{area}/{}/{}{extension}", &hex[..2], &hex[2..]))
    }

    /// Writes a file, unless it has these bytes already.
    pub(super) fn replace(&self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        if read(path)?.as_deref() != Some(bytes) {
            self.publish(path, true, |file| file.write_all(bytes))?;
        }
        Ok(())
    }

    /// Writes a temporary file and renames it. Unless told to `replace`, it keeps an existing file and returns false.
    pub(super) fn publish(
        &self,
        path: &Path,
        replace: bool,
        write: impl FnOnce(&mut fs::File) -> io::Result<()>,
    ) -> Result<bool, Error> {
        let attempt = || {
            let mut file = self.scratch()?;
            write(file.as_file_mut())?;
            rename(file, path, replace)
        };
        attempt().map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }

    pub(super) fn scratch(&self) -> io::Result<NamedTempFile> {
        let folder = self.root.join("tmp");
        scratch_file(&folder, "").or_else(|_| fs::create_dir_all(&folder).and_then(|()| scratch_file(&folder, "")))
    }

    /// A temporary folder on the cache's disk.
    pub(super) fn scratch_folder(&self) -> Result<TempDir, Error> {
        let parent = self.root.join("tmp");
        let made = fs::create_dir_all(&parent).and_then(|()| scratch_folder_in(&parent));
        made.map_err(|cause| self.scratch_error(cause))
    }

    pub(super) fn scratch_error(&self, cause: io::Error) -> Error {
        Error::Io { path: self.root.join("tmp"), cause }
    }
}

/// Some clusters' file systems have only a plain rename, so two writers at the same instant may both succeed. That is
/// harmless, since each writes a whole file that matches its name.
pub(super) fn rename(mut file: NamedTempFile, path: &Path, replace: bool) -> io::Result<bool> {
    if !replace && path.exists() {
        return Ok(false);
    }
    let (mut made, mut attempts) = (Ok(()), 1..RENAME_ATTEMPTS);
    // Another process may remove the folder, while it is empty, between its making and the rename.
    loop {
        match file.persist(path) {
            Ok(_) => return Ok(true),
            Err(failure) if failure.error.kind() != ErrorKind::NotFound => return Err(failure.error),
            Err(failure) if attempts.next().is_none() => return made.and(Err(failure.error)),
            Err(failure) => file = failure.file,
        }
        made = fs::create_dir_all(path.parent().unwrap_or(path));
    }
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::Io { path: path.to_owned(), cause }),
    }
}

/// The entries of a folder, which need not exist.
pub(super) fn list(path: &Path) -> Result<Vec<fs::DirEntry>, Error> {
    match fs::read_dir(path).and_then(Iterator::collect) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.map_err(|cause| Error::Io { path: path.to_owned(), cause }),
    }
}

/// Removes a damaged file, and returns the error that names it.
pub(super) fn discard(path: PathBuf) -> Error {
    // If it cannot be removed, the next reading finds it damaged again.
    fs::remove_file(&path).ok();
    Error::Damaged(path)
}
