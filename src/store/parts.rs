//! Tables that are written and read part by part, and never held whole.

use std::fs::File;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::digest::{ColumnHasher, Contents, of_column};
use super::parquet::ParquetWriter;
use super::reader::{Reader, open};
use super::{Digest, Error, Store, StoredTable, discard};
use crate::table::Table;

impl Store {
    /// Stores what [`Store::put_table`] would of these parts stacked. They have the same columns and constants.
    ///
    /// A digest begins with the nulls, so the parts are asked for again if a column has any, and that one is held whole.
    pub fn put_parts<I: Iterator<Item = Result<Table>>>(&self, parts: impl Fn() -> I) -> Result<StoredTable> {
        let refused = |cause| Error::Io { path: self.root.join("tmp"), cause };
        let mut rest = parts();
        let first = rest.next().context("a table has no parts")??;
        let mut file = self.scratch().map_err(refused)?;
        let mut writer = ParquetWriter::new(&first, file.as_file_mut()).map_err(refused)?;
        let hasher = |(name, column): (&str, &arrow_array::ArrayRef)| {
            anyhow::Ok((name.to_owned(), ColumnHasher::new(column.data_type())?))
        };
        let mut hashers: Vec<_> = first.columns().map(hasher).try_collect()?;
        let (constants, mut rows) = (first.constants().clone(), 0);
        for part in [Ok(first)].into_iter().chain(rest) {
            let part = part?;
            hashers.iter_mut().zip(part.columns()).for_each(|((_, hasher), (_, column))| hasher.update(column));
            writer.write(&part).map_err(refused)?;
            rows += part.rows();
        }
        let whole = |name: &str| {
            let pieces: Vec<_> = parts().map(|part| part?.project([name])).try_collect()?;
            of_column(&Table::concat(&pieces)?.column(name)?)
        };
        let columns = hashers.into_iter().map(|(name, hasher)| {
            let digest = hasher.finish().map_or_else(|| whole(&name), Ok)?;
            anyhow::Ok((name, digest))
        });
        let contents = Contents { rows, constants, columns: columns.try_collect()? };
        writer.close_with(&contents).map_err(refused)?;
        let (digest, path) = (contents.digest(), self.path("data", contents.digest(), ".parquet"));
        super::rename(file, &path, true).map_err(|cause| Error::Io { path, cause })?;
        Ok(StoredTable { digest, rows })
    }

    /// Reads the `wanted` columns of a table. They are sound only if the parts end without an error, so nothing may be
    /// kept of them before that. A damaged file is removed.
    pub fn parts<W: Fn(&str) -> bool>(
        &self,
        digest: Digest,
        wanted: W,
    ) -> Result<impl Iterator<Item = Result<Table, Error>>, Error> {
        let (file, path) = self.table_file(digest)?;
        let again = file.try_clone().map_err(|cause| Error::Io { path: path.clone(), cause })?;
        let begin = || {
            let reader = Reader::new([file, again], digest, &|field| wanted(field.name()), false)?;
            let hashers = reader.schema.fields().iter().map(|field| ColumnHasher::new(field.data_type()).ok());
            Some((hashers.collect::<Option<Vec<_>>>()?, reader))
        };
        let (mut hashers, reader) = calmly(begin).ok_or_else(|| discard(path.clone()))?;
        let (mut reader, mut rows) = (Some(reader), 0);
        Ok(std::iter::from_fn(move || {
            let open = reader.as_mut()?;
            let next = calmly(|| open.batch());
            if let Some(Some(batch)) = &next
                && let Ok(part) = Table::from_batch(batch)
            {
                hashers.iter_mut().zip(batch.columns()).for_each(|(hasher, column)| hasher.update(column));
                rows += part.rows();
                return Some(Ok(part.with_constants(open.contents.constants.clone())));
            }
            let Reader { contents, kept, .. } = reader.take()?;
            let found = hashers.drain(..).map(ColumnHasher::finish).collect::<Option<Vec<_>>>();
            match found {
                _ if next != Some(None) || rows != contents.rows => Some(Err(discard(path.clone()))),
                Some(found) if found.iter().eq(kept.iter().map(|&column| &contents.columns[column].1)) => None,
                Some(_) => Some(Err(discard(path.clone()))),
                None => self.table(digest, &wanted).err().map(Err),
            }
        }))
    }

    /// A table's constants, and its columns with one null each. Only the footer is read.
    pub fn outline(&self, digest: Digest) -> Result<Table, Error> {
        let (file, path) = self.table_file(digest)?;
        let read = || {
            let (builder, contents) = open(file, digest)?;
            let fields = builder.schema().fields().iter();
            let table =
                Table::new(fields.map(|field| (field.name(), arrow_array::new_null_array(field.data_type(), 1))));
            Some(table.ok()?.with_constants(contents.constants))
        };
        calmly(read).ok_or_else(|| discard(path))
    }

    pub(super) fn table_file(&self, digest: Digest) -> Result<(File, PathBuf), Error> {
        let path = self.path("data", digest, ".parquet");
        match File::open(&path) {
            Ok(file) => Ok((file, path)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Error::Damaged(path)),
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }
}

/// The Parquet reader may panic on a damaged file.
pub(super) fn calmly<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok()?
}
