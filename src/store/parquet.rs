//! Tables written as Parquet files.

use std::io::{self, BufWriter, Write};

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, FieldRef};
use itertools::izip;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::digest::Contents;
use super::lists;
use crate::table::{Coordinates, Table};

/// The key of the file's metadata under which the constants and digests stand, as JSON.
pub(super) const METADATA: &str = "spinodal";
/// That of the positions of the columns all of whose pages were made by [`lists`], as JSON.
pub(super) const DENSE: &str = "spinodal.dense";

/// About how much of a table is encoded or decoded at a time.
const GROUP_BYTES: usize = 16 << 20;

/// Writes a table as a Parquet file, with its constants in the metadata.
pub fn write_parquet(table: &Table, out: impl Write + Send) -> io::Result<()> {
    write_checked(table, &Contents::of(table).map_err(io::Error::other)?, out)
}

pub(super) fn write_checked(table: &Table, contents: &Contents, out: impl Write + Send) -> io::Result<()> {
    let mut writer = ParquetWriter::new(table, out)?;
    writer.write(table)?;
    writer.close_with(contents)
}

/// Writes a table part by part. The file does not depend on where the parts end.
pub struct ParquetWriter<W: Write + Send> {
    writer: SerializedFileWriter<BufWriter<W>>,
    columns: ArrowRowGroupWriterFactory,
    /// The columns that were [dense](lists::dense) in all groups so far.
    dense: Vec<usize>,
    /// The memory of the last pages, since fresh memory takes longer to get than to fill.
    room: Vec<u8>,
    /// The rows of a full group, and those that wait for one.
    group: usize,
    waiting: Vec<RecordBatch>,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Begins a file with the columns of this table.
    pub fn new(like: &Table, out: W) -> io::Result<Self> {
        let batch = like.to_batch().map_err(io::Error::other)?;
        let writer =
            ArrowWriter::try_new(BufWriter::with_capacity(1 << 16, out), batch.schema(), Some(properties(like)));
        let (writer, columns) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(cause)?;
        let dense = (0..batch.num_columns()).filter(|&column| lists::dense(batch.column(column)).is_some()).collect();
        Ok(Self {
            writer,
            columns,
            dense,
            room: Vec::new(),
            group: rows_per_group(batch.schema_ref().fields().iter()),
            waiting: Vec::new(),
        })
    }

    /// Adds rows.
    pub fn write(&mut self, part: &Table) -> io::Result<()> {
        let mut rest = part.to_batch().map_err(io::Error::other)?;
        while rest.num_rows() > 0 {
            let room = self.group - self.waiting.iter().map(RecordBatch::num_rows).sum::<usize>();
            let taken = room.min(rest.num_rows());
            self.waiting.push(rest.slice(0, taken));
            rest = rest.slice(taken, rest.num_rows() - taken);
            if taken == room {
                self.flush().map_err(cause)?;
            }
        }
        Ok(())
    }

    /// Ends the file, with these constants in its metadata.
    pub fn close(self, constants: &Coordinates) -> io::Result<()> {
        self.close_with(&serde_json::json!({"constants": constants}))
    }

    pub(super) fn close_with(mut self, contents: &impl serde::Serialize) -> io::Result<()> {
        self.flush().map_err(cause)?;
        if !self.dense.is_empty() {
            self.writer.append_key_value_metadata(KeyValue::new(DENSE.to_owned(), serde_json::to_string(&self.dense)?));
        }
        self.writer.append_key_value_metadata(KeyValue::new(METADATA.to_owned(), serde_json::to_string(contents)?));
        self.writer.close().map(drop).map_err(cause)
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        let parts = std::mem::take(&mut self.waiting);
        let Some(fields) = parts.first().map(|first| first.schema_ref().fields()) else { return Ok(()) };
        let writers = self.columns.create_column_writers(self.writer.flushed_row_groups().len())?;
        let leaves = self.writer.schema_descr().columns().to_vec();
        let mut out = self.writer.next_row_group()?;
        // Each column has one leaf.
        for (position, field, mut writer) in izip!(0.., fields, writers) {
            let pieces = parts.iter().map(|part| part.column(position));
            if let Some(lists) = pieces.clone().map(lists::dense).collect::<Option<Vec<_>>>() {
                let (pages, about) = lists::write(&lists, leaves[position].clone(), std::mem::take(&mut self.room))?;
                out.append_column(&pages, about)?;
                self.room = pages.into();
            } else {
                self.dense.retain(|&dense| dense != position);
                let column = arrow_select::concat::concat(&pieces.map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
                compute_leaves(field, &column)?.iter().try_for_each(|leaf| writer.write(leaf))?;
                writer.close()?.append_to_row_group(&mut out)?;
            }
        }
        out.close().map(drop)
    }
}

fn properties(table: &Table) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_dictionary_enabled(false)
        .set_compression(Compression::UNCOMPRESSED)
        .set_write_batch_size(16_384);
    // Measured numbers hardly compress. Counters, words and discrete states shrink many times over at little cost.
    for (name, column) in table.columns() {
        properties = match column.data_type() {
            kind if kind.is_integer() => properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED),
            DataType::Utf8 => properties.set_column_dictionary_enabled(name.into(), true),
            DataType::FixedSizeList(item, _) if item.data_type().is_integer() => {
                let path = vec![name.to_owned(), "list".to_owned(), item.name().clone()];
                properties.set_column_dictionary_enabled(path.into(), true)
            }
            _ => properties,
        };
    }
    properties.build()
}

fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

pub(super) fn rows_per_group<'a>(fields: impl Iterator<Item = &'a FieldRef>) -> usize {
    let values = fields.map(|field| match field.data_type() {
        DataType::FixedSizeList(_, width) => *width as usize,
        _ => 1,
    });
    (GROUP_BYTES / (4 * values.sum::<usize>().max(1))).max(1)
}
