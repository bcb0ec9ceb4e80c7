//! A table's file as Parquet's reader sees it. That reader fails alike on damage and on a refusal of the system, such as a
//! network disk's, and only a damaged file may be removed.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use itertools::Either;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::{Digest, Error, Store, discard};
use crate::lock;

/// An open file. Its clones are the same one.
#[derive(Clone)]
pub(super) struct Source(Arc<Shared>);

struct Shared {
    path: PathBuf,
    file: Mutex<File>,
    length: u64,
    held: OnceLock<Bytes>,
    refusal: Mutex<Option<io::Error>>,
}

impl Store {
    pub(super) fn source(&self, digest: Digest) -> Result<Source, Error> {
        let path = self.path("data", digest, ".parquet");
        match File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file.into()))) {
            Ok((length, file)) => {
                Ok(Source(Arc::new(Shared { path, file, length, held: OnceLock::new(), refusal: Mutex::default() })))
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Error::Damaged(path)),
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }
}

impl Source {
    /// Reads the whole file at once, if it has at most so many bytes.
    pub fn hold(&self, most: u64) -> Option<()> {
        if self.len() <= most {
            self.0.held.set(self.get_bytes(0, self.len() as usize).ok()?).ok();
        }
        Some(())
    }

    /// What `read` finds in the file. If that is nothing and the system refused nothing, the file is removed.
    pub fn checked<T>(&self, read: impl FnOnce() -> Option<T>) -> Result<T, Error> {
        calmly(read).ok_or_else(|| match lock(&self.0.refusal).take() {
            Some(cause) => Error::Io { path: self.0.path.clone(), cause },
            None => discard(self.0.path.clone()),
        })
    }
}

/// The Parquet reader may panic on a damaged file.
pub(super) fn calmly<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()?
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.length
    }
}

impl ChunkReader for Source {
    type T = Either<bytes::buf::Reader<Bytes>, BufReader<Rest>>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        match self.0.held.get() {
            Some(bytes) => bytes.get_read(start).map(Either::Left),
            // It is asked only for the header of a page.
            None => Ok(Either::Right(BufReader::with_capacity(256, Rest(self.clone(), start)))),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if let Some(bytes) = self.0.held.get() {
            return bytes.get_bytes(start, length);
        }
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF(String::new()));
        }
        let mut bytes = vec![0; length];
        Rest(self.clone(), start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// The file from some place on.
pub(super) struct Rest(Source, u64);

impl Read for Rest {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Self(Source(shared), place) = self;
        // A damaged footer may name a place that the system would refuse.
        if *place >= shared.length {
            return Ok(0);
        }
        let mut file = lock(&shared.file);
        match file.seek(SeekFrom::Start(*place)).and_then(|_| file.read(out)) {
            Err(cause) if cause.kind() != ErrorKind::Interrupted => {
                Err(lock(&shared.refusal).insert(cause).kind().into())
            }
            read => read.inspect(|&count| *place += count as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::reader::read_checked;
    use crate::store::tests::store;
    use crate::table::table_of;

    #[test]
    fn a_table_that_the_system_will_not_read_is_kept() {
        let (_folder, store) = store();
        for rows in [1, 200_000] {
            let table = table_of(&[("m", &vec![0.5; rows])]);
            let digest = store.put_table(&table).unwrap().digest;
            let source = store.source(digest).unwrap();
            *lock(&source.0.file) = File::options().write(true).open(&source.0.path).unwrap();
            assert!(matches!(read_checked(&source, digest, |_| true), Err(Error::Io { .. })));
            assert!(store.table(digest, |_| true).unwrap() == table);
        }
    }
}
