//! Saved states: a line with the format's version, the value, and a checksum that takes in the task's key.

use std::fs;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checkpoints::AREA as CHECKPOINTS;
use super::{Digest, Entry, Error, Store, discard, list, read};

/// The bytes do not describe themselves, so the number rises whenever any saved type changes.
const HEADER: &[u8] = b"spinodal state 1\n";

/// How a state is written.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// Whether to take the time to compress it. A discrete state fills only a bit or two of its byte.
    pub tight: bool,
    /// Whether it must outlast a power cut, as it must if it replaces a checkpoint.
    pub synced: bool,
}

impl Store {
    pub(super) fn seal(&self, path: &Path, key: Digest, value: &impl Serialize, packing: Packing) -> Result<(), Error> {
        let write = |file: &mut fs::File| {
            file.write_all(HEADER)?;
            let mut packer = BufWriter::new(zstd::Encoder::new(&*file, if packing.tight { 1 } else { -100 })?);
            let written = postcard::to_io(value, &mut packer).map(drop);
            // postcard hides why a write failed. Finishing the file meets the same cause, and tells it.
            packer.into_inner()?.finish()?;
            written.map_err(io::Error::other)?;
            file.rewind()?;
            let checksum = blake3::Hasher::new_keyed(&key.bytes()).update_reader(&*file)?.finalize();
            file.write_all(checksum.as_bytes())?;
            if packing.synced { file.sync_data() } else { Ok(()) }
        };
        self.publish(path, true, write).map(drop)
    }

    /// Removes the folders of tasks and lineages that have no states left.
    pub(crate) fn remove_empty_state_folders(&self) {
        let folders = paths(&self.root.join(CHECKPOINTS)).chain(self.lineage_folders());
        folders.for_each(|folder| _ = fs::remove_dir(folder));
    }
}

/// Reads a saved state. A damaged one is removed, since it only ever saves time.
pub(super) fn unseal<S: DeserializeOwned>(path: &Path, key: Digest) -> Option<S> {
    let bytes = fs::read(path).ok()?;
    let decode = || {
        let plain = zstd::decode_all(body(&bytes, key)?).ok()?;
        postcard::take_from_bytes(&plain).ok().filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
    };
    decode().or_else(|| {
        tracing::warn!("{} is damaged or in another release's format; its work is done again", path.display());
        discard(path.to_owned());
        None
    })
}

fn body(bytes: &[u8], key: Digest) -> Option<&[u8]> {
    let (sealed, checksum) = bytes.split_last_chunk::<32>()?;
    sealed.strip_prefix(HEADER).filter(|_| blake3::keyed_hash(&key.bytes(), sealed) == *checksum)
}

/// Whether a saved state matches its checksum. A damaged one is removed.
pub(super) fn is_sound(entry: &Entry) -> Result<bool, Error> {
    let is_sound = read(&entry.path)?.is_none_or(|bytes| body(&bytes, entry.name).is_some());
    if !is_sound {
        discard(entry.path.clone());
    }
    Ok(is_sound)
}

/// What a folder holds. States only save time, so one that cannot be read counts as empty.
pub(super) fn paths(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    list(folder).into_iter().flatten().map(|entry| entry.path())
}

/// Those entries of a folder that are named after a key.
pub(super) fn keys(folder: &Path) -> impl Iterator<Item = (Digest, PathBuf)> + use<> {
    paths(folder).filter_map(|path| Some((Digest::parse(path.file_name()?.to_str()?)?, path)))
}

pub(super) fn entry((name, path): (Digest, PathBuf)) -> Option<Entry> {
    Some(Entry { name, bytes: path.metadata().ok().filter(fs::Metadata::is_file)?.len(), path })
}
