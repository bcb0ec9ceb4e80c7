//! One table's share of a shelf: where the rows of its wide column lie.
//!
//! Parquet keeps uncompressed floats as they are in memory, so a row is one read at a known place. Other values are
//! unpacked to a scratch file first. The pass that finds the places checks the column's digest, and notes a checksum of
//! each row, against which each later read is checked.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use tempfile::TempPath;

use super::digest::{ColumnHasher, bytes_of};
use super::{Digest, Error, Store, discard, parquet::open, scratch_file};

/// The files that all shelves keep open, which is half of the usual limit. Further ones are opened for each read.
const MOST_OPEN: usize = 512;
static OPEN: AtomicUsize = AtomicUsize::new(0);

/// About how much is unpacked at a time.
const UNPACKED_BYTES: usize = 1 << 20;

/// The type of a row.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cell {
    pub item: DataType,
    pub width: usize,
    pub bytes: usize,
}

/// The column of one table.
#[derive(Debug)]
pub struct Volume {
    pub(super) cell: Cell,
    path: PathBuf,
    /// Removes the file, if it is an unpacked copy.
    _scratch: Option<TempPath>,
    kept_open: Option<File>,
    /// The first row of each run of rows that follow each other in the file, and where it starts.
    runs: Vec<(usize, u64)>,
    checksums: Vec<u32>,
}

impl Store {
    /// Checks a table's wide column and finds its rows. Gives nothing unless it is full of numbers.
    pub fn volume(&self, digest: Digest, name: &str) -> Result<Option<Volume>, Error> {
        let path = self.path("data", digest, ".parquet");
        // The Parquet reader may panic on a damaged file.
        match catch_unwind(AssertUnwindSafe(|| Volume::find(self, path, digest, name))) {
            Ok(Some(found)) => found.map(Some),
            // Reading it whole tells damage from a column of another kind.
            _ => self.table(digest, |column| column == name).map(|_| None),
        }
    }
}

impl Volume {
    /// The number of its rows.
    pub fn rows(&self) -> usize {
        self.checksums.len()
    }

    fn find(store: &Store, path: PathBuf, digest: Digest, name: &str) -> Option<Result<Self, Error>> {
        let (builder, contents) = open(File::open(&path).ok()?, digest)?;
        let column = contents.columns.iter().position(|column| column.0 == name)?;
        let kind = builder.schema().field(column).data_type();
        let DataType::FixedSizeList(item, width @ 1..) = kind else { return None };
        let (item, width) = (item.data_type(), *width as usize);
        let cell = Cell { item: item.clone(), width, bytes: width * item.primitive_width()? };
        let mut hasher = ColumnHasher::new(kind)?;
        let mut this = Self { cell, path, _scratch: None, kept_open: None, runs: Vec::new(), checksums: Vec::new() };
        // Each column has one leaf.
        let groups = builder.metadata().row_groups();
        let is_packed = groups.iter().any(|group| group.column(column).compression() != Compression::UNCOMPRESSED);
        if item == &DataType::Float32 && !is_packed {
            let file = Arc::new(Followed { file: File::open(&this.path).ok()?, end: AtomicU64::new(0) });
            for group in groups {
                let rows = group.num_rows() as usize;
                for page in SerializedPageReader::new(Arc::clone(&file), group.column(column), rows, None).ok()? {
                    let Page::DataPage { buf, num_values, encoding: Encoding::PLAIN, .. } = page.ok()? else {
                        return None;
                    };
                    // The values end the page.
                    let values = buf.get(buf.len().checked_sub(4 * num_values as usize)?..)?;
                    this.runs.push((this.rows(), file.end.load(Relaxed) - values.len() as u64));
                    this.note(values, &mut hasher)?;
                }
            }
        } else {
            let folder = store.root.join("tmp");
            let refused = |cause| Some(Err(Error::Io { path: folder.clone(), cause }));
            let mut copy = match std::fs::create_dir_all(&folder).and_then(|()| scratch_file(&folder)) {
                Ok(copy) => copy,
                Err(cause) => return refused(cause),
            };
            let mask = ProjectionMask::roots(builder.parquet_schema(), [column]);
            let rows = UNPACKED_BYTES.div_ceil(this.cell.bytes);
            for batch in builder.with_projection(mask).with_batch_size(rows).build().ok()? {
                let batch = batch.ok()?;
                let lists = batch.column(0).as_fixed_size_list_opt()?;
                let values =
                    (lists.null_count() + lists.values().null_count() == 0).then(|| bytes_of(lists.values()))??;
                this.note(&values, &mut hasher)?;
                if let Err(cause) = copy.write_all(&values) {
                    return refused(cause);
                }
            }
            (this.path, this.runs) = (copy.path().to_owned(), vec![(0, 0)]);
            this._scratch = Some(copy.into_temp_path());
        }
        let has_room = || OPEN.fetch_update(Relaxed, Relaxed, |open| (open < MOST_OPEN).then_some(open + 1)).is_ok();
        this.kept_open = File::open(&this.path).ok().filter(|_| has_room());
        (hasher.finish() == contents.columns[column].1 && this.rows() == contents.rows).then_some(Ok(this))
    }

    /// Takes in the next rows, if they are whole.
    fn note(&mut self, values: &[u8], hasher: &mut ColumnHasher) -> Option<()> {
        hasher.update(values);
        self.checksums.extend(values.chunks(self.cell.bytes).map(crc32fast::hash));
        values.len().is_multiple_of(self.cell.bytes).then_some(())
    }

    /// Fills `out` with rows from `first` on, as far as they follow each other in the file. Returns their number.
    pub(super) fn read(&self, first: usize, out: &mut [u8]) -> Result<usize, Error> {
        let next = self.runs.partition_point(|run| run.0 <= first);
        let ((start, offset), end) = (self.runs[next - 1], self.runs.get(next).map_or(self.rows(), |run| run.0));
        let size = self.cell.bytes;
        let count = (end - first).min(out.len() / size);
        let out = &mut out[..count * size];
        match self.read_at(offset + ((first - start) * size) as u64, out) {
            Ok(()) if out.chunks(size).map(crc32fast::hash).eq(self.checksums[first..][..count].iter().copied()) => {
                Ok(count)
            }
            Err(cause) if ![ErrorKind::NotFound, ErrorKind::UnexpectedEof].contains(&cause.kind()) => {
                Err(Error::Io { path: self.path.clone(), cause })
            }
            _ => Err(discard(self.path.clone())),
        }
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(file) = &self.kept_open {
            return std::os::unix::fs::FileExt::read_exact_at(file, out, offset);
        }
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(out)
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        OPEN.fetch_sub(usize::from(self.kept_open.is_some()), Relaxed);
    }
}

/// A file that tells where the last page that was read from it ends.
struct Followed {
    file: File,
    end: AtomicU64,
}

impl Length for Followed {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Followed {
    type T = <File as ChunkReader>::T;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        self.file.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.end.store(start + length as u64, Relaxed);
        self.file.get_bytes(start, length)
    }
}
