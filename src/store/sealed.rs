//! Saved states: a line with the format's version, the value, and a checksum that takes in the task's key.

use std::borrow::Cow;
use std::fs;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checkpoints::AREA as CHECKPOINTS;
use super::{Digest, Entry, Error, Store, discard, list, read};

/// The bytes do not describe themselves, so the numbers rise whenever any saved type changes.
const TIGHT: &[u8] = b"spinodal state 1\n";
/// These can be gigabytes, so their checksum is a CRC, which is several times as fast as a hash.
const PLAIN: &[u8] = b"spinodal plain 1\n";

/// How a state is written.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// Whether to take the time to compress it.
    pub tight: bool,
    /// Whether it must outlast a power cut, as it must if it replaces a checkpoint.
    pub synced: bool,
}

impl Store {
    pub(super) fn seal(&self, path: &Path, key: Digest, value: &impl Serialize, packing: Packing) -> Result<(), Error> {
        let write = |file: &mut fs::File| {
            if packing.tight { write_tight(file, key, value) } else { write_plain(file, key, value) }?;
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

fn write_tight(file: &mut fs::File, key: Digest, value: &impl Serialize) -> io::Result<()> {
    file.write_all(TIGHT)?;
    serialize(value, zstd::Encoder::new(&*file, 1)?, |packer| packer.finish().map(drop))?;
    file.rewind()?;
    let checksum = blake3::Hasher::new_keyed(&key.bytes()).update_reader(&*file)?.finalize();
    file.write_all(checksum.as_bytes())
}

fn write_plain(file: &mut fs::File, key: Digest, value: &impl Serialize) -> io::Result<()> {
    file.write_all(PLAIN)?;
    serialize(value, Summed(file, crc(key)), |Summed(file, sum)| file.write_all(&sum.finalize().to_le_bytes()))
}

fn serialize<W: Write>(value: &impl Serialize, out: W, finish: impl FnOnce(W) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let written = postcard::to_io(value, &mut out).map(drop);
    // postcard hides why a write failed. Finishing the file meets the same cause, and tells it.
    finish(out.into_inner()?)?;
    written.map_err(io::Error::other)
}

fn crc(key: Digest) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&key.bytes());
    checksum
}

/// A file, and the checksum of what it has been given.
struct Summed<'a>(&'a mut fs::File, crc32fast::Hasher);

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| self.1.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Reads a saved state. A damaged one is removed, since it only ever saves time.
pub(super) fn unseal<S: DeserializeOwned>(path: &Path, key: Digest) -> Option<S> {
    let bytes = fs::read(path).ok()?;
    let decode = || {
        let body = body(&bytes, key)?;
        let plain: Cow<[u8]> = if bytes.starts_with(TIGHT) { zstd::decode_all(body).ok()?.into() } else { body.into() };
        postcard::take_from_bytes(&plain).ok().filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
    };
    decode().or_else(|| {
        tracing::warn!("{} is damaged or in another release's format; its work is done again", path.display());
        discard(path.to_owned());
        None
    })
}

fn body(bytes: &[u8], key: Digest) -> Option<&[u8]> {
    if let Some(rest) = bytes.strip_prefix(PLAIN) {
        let ((body, checksum), mut found) = (rest.split_last_chunk()?, crc(key));
        found.update(body);
        return (found.finalize().to_le_bytes() == *checksum).then_some(body);
    }
    let (sealed, checksum) = bytes.split_last_chunk::<32>()?;
    sealed.strip_prefix(TIGHT).filter(|_| blake3::keyed_hash(&key.bytes(), sealed) == *checksum)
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
