//! One table's share of a shelf: where the rows of its wide column lie.
//!
//! Parquet keeps uncompressed floats as they are in memory, so a row is one read at a known place. Other values are
//! unpacked to a scratch file first. The pass that finds the places checks the column's digest, and notes a checksum of
//! each row, against which each later read is checked.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use tempfile::TempPath;

use super::digest::{ColumnHasher, bytes_of};
use super::reader::open;
use super::source::calmly;
use super::{Digest, Error, Store, discard};

/// The files that all shelves keep open, which is half of the usual limit. Further ones are opened for each read.
const MOST_OPEN: usize = 512;
static OPEN: AtomicUsize = AtomicUsize::new(0);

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
        let Some(cell) = self.outline(digest)?.column(name).ok().and_then(|column| Cell::of(column.data_type())) else {
            return Ok(None);
        };
        let in_place = || Volume::new(&cell, self.path("data", digest, ".parquet")).find(digest, name);
        let mut volume = match calmly(in_place) {
            None => self.unpack(digest, name, &cell)?,
            found => found,
        };
        let has_room = || OPEN.fetch_update(Relaxed, Relaxed, |open| (open < MOST_OPEN).then_some(open + 1)).is_ok();
        if let Some(volume) = &mut volume {
            volume.kept_open = File::open(&volume.path).ok().filter(|_| has_room());
        }
        Ok(volume)
    }

    fn unpack(&self, digest: Digest, name: &str, cell: &Cell) -> Result<Option<Volume>, Error> {
        let refused = |cause| Error::Io { path: self.root.join("tmp"), cause };
        let mut copy = self.scratch().map_err(refused)?;
        let (mut volume, mut is_full) = (Volume::new(cell, copy.path().to_owned()), true);
        for part in self.parts(digest, |column| column == name)? {
            for (_, column) in part?.columns() {
                let items = column.as_fixed_size_list().values();
                is_full &= column.null_count() + items.null_count() == 0;
                let values = bytes_of(items).unwrap_or_default();
                volume.note(&values);
                copy.write_all(&values).map_err(refused)?;
            }
        }
        (volume.runs, volume._scratch) = (vec![(0, 0)], Some(copy.into_temp_path()));
        Ok(is_full.then_some(volume))
    }
}

impl Cell {
    fn of(kind: &DataType) -> Option<Self> {
        let &DataType::FixedSizeList(ref item, width @ 1..) = kind else { return None };
        let (item, width) = (item.data_type().clone(), width as usize);
        Some(Self { bytes: width * item.primitive_width()?, item, width })
    }
}

impl Volume {
    fn new(cell: &Cell, path: PathBuf) -> Self {
        Self { cell: cell.clone(), path, _scratch: None, kept_open: None, runs: Vec::new(), checksums: Vec::new() }
    }

    /// The number of its rows.
    pub fn rows(&self) -> usize {
        self.checksums.len()
    }

    /// Finds the rows in the Parquet file itself, if they stand there as they would in memory and are sound.
    fn find(mut self, digest: Digest, name: &str) -> Option<Self> {
        let file = File::open(&self.path).ok()?;
        let (footer, contents) = open(&file, digest)?;
        let column = contents.columns.iter().position(|column| column.0 == name)?;
        let mut hasher = ColumnHasher::new(footer.schema().field(column).data_type()).ok()?;
        let file = Arc::new(Followed { file, end: AtomicU64::new(0) });
        for group in footer.metadata().row_groups() {
            // Each column has one leaf.
            let chunk = Some(group.column(column)).filter(|chunk| chunk.compression() == Compression::UNCOMPRESSED)?;
            for page in SerializedPageReader::new(Arc::clone(&file), chunk, group.num_rows() as usize, None).ok()? {
                let Page::DataPage { buf, num_values, encoding: Encoding::PLAIN, .. } = page.ok()? else { return None };
                let rows = Some(num_values as usize).filter(|values| values % self.cell.width == 0)? / self.cell.width;
                // The values end the page.
                let values = &buf[buf.len().checked_sub(rows * self.cell.bytes)?..];
                self.runs.push((self.rows(), file.end.load(Relaxed) - values.len() as u64));
                self.note(values);
                hasher.update_bytes(values);
            }
        }
        (hasher.finish()? == contents.columns[column].1 && self.rows() == contents.rows).then_some(self)
    }

    fn note(&mut self, rows: &[u8]) {
        self.checksums.extend(rows.chunks(self.cell.bytes).map(crc32fast::hash));
    }

    /// Where a row starts, and how many follow each other in the file from there.
    pub(super) fn locate(&self, row: usize) -> (u64, usize) {
        let next = self.runs.partition_point(|run| run.0 <= row);
        let ((start, offset), end) = (self.runs[next - 1], self.runs.get(next).map_or(self.rows(), |run| run.0));
        (offset + ((row - start) * self.cell.bytes) as u64, end - row)
    }

    /// Has the system begin to read rows that follow each other, and does not wait for it.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux takes the hint"))]
    pub(super) fn announce(&self, rows: Range<usize>) {
        #[cfg(target_os = "linux")]
        if let Some(file) = &self.kept_open {
            let (offset, bytes) = (self.locate(rows.start).0, (rows.len() * self.cell.bytes) as u64);
            rustix::fs::fadvise(file, offset, bytes.try_into().ok(), rustix::fs::Advice::WillNeed).ok();
        }
    }

    /// Fills `out` with rows that follow each other.
    pub(super) fn read(&self, first: usize, out: &mut [u8]) -> Result<(), Error> {
        let checksums = self.checksums[first..][..out.len() / self.cell.bytes].iter().copied();
        match self.read_at(self.locate(first).0, out) {
            Ok(()) if out.chunks(self.cell.bytes).map(crc32fast::hash).eq(checksums) => Ok(()),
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
