//! Tables as Parquet files.

use std::fs::File;
use std::io::{self, Read, Write};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::ChunkReader;

use super::digest::{Contents, Digest, of_column};
use super::parts::calmly;
use crate::table::{Coordinates, Table, is_wide};

/// The key of the file's metadata under which the constants and digests stand, as JSON.
const METADATA: &str = "spinodal";

/// A file up to this size is read in one call, and a larger one column by column.
const SMALL_FILE: u64 = 1 << 20;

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
    writer: ArrowWriter<W>,
    /// The rows of a full group, and those that wait for one.
    group: usize,
    waiting: Vec<RecordBatch>,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Begins a file with the columns of this table.
    pub fn new(like: &Table, out: W) -> io::Result<Self> {
        let batch = like.to_batch().map_err(io::Error::other)?;
        let writer = ArrowWriter::try_new(out, batch.schema(), Some(properties(like))).map_err(cause)?;
        Ok(Self { writer, group: rows_per_group(&batch), waiting: Vec::new() })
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
        self.writer.append_key_value_metadata(KeyValue::new(METADATA.to_owned(), serde_json::to_string(contents)?));
        self.flush().and_then(|()| self.writer.close()).map(drop).map_err(cause)
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        let group = match &std::mem::take(&mut self.waiting)[..] {
            [] => return Ok(()),
            [only] => only.clone(),
            all @ [first, ..] => arrow_select::concat::concat_batches(first.schema_ref(), all)?,
        };
        self.writer.write(&group)?;
        self.writer.flush()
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

fn rows_per_group(batch: &RecordBatch) -> usize {
    let values = batch.columns().iter().map(|column| match column.data_type() {
        DataType::FixedSizeList(_, width) => *width as usize,
        _ => 1,
    });
    (GROUP_BYTES / (4 * values.sum::<usize>().max(1))).max(1)
}

/// Reads a table, or nothing if the file does not hold the values that the digest names.
pub(super) fn read_checked(mut file: File, digest: Digest, wanted: impl Fn(&str) -> bool) -> Option<Table> {
    let length = file.metadata().ok()?.len();
    calmly(|| {
        if length > SMALL_FILE {
            return decode(file, digest, wanted);
        }
        let mut bytes = vec![0; length as usize];
        file.read_exact(&mut bytes).ok()?;
        decode(Bytes::from(bytes), digest, wanted)
    })
}

/// Opens a file whose footer is that of the table with this digest.
pub(super) fn open<R: ChunkReader + 'static>(
    source: R,
    digest: Digest,
) -> Option<(ParquetRecordBatchReaderBuilder<R>, Contents)> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(source).ok()?;
    let metadata = builder.metadata().file_metadata().key_value_metadata()?;
    let contents: Contents =
        serde_json::from_str(metadata.iter().find(|entry| entry.key == METADATA)?.value.as_ref()?).ok()?;
    let names = builder.schema().fields().iter().map(|field| field.name());
    let fits = contents.digest() == digest && names.eq(contents.columns.iter().map(|column| &column.0));
    fits.then_some((builder, contents))
}

/// The positions of some columns, and a reader of them that goes group by group.
pub(super) fn read_columns<R: ChunkReader + 'static>(
    builder: ParquetRecordBatchReaderBuilder<R>,
    contents: &Contents,
    wanted: impl Fn(&Field) -> bool,
) -> Option<(Vec<usize>, ParquetRecordBatchReader)> {
    let fields = builder.schema().fields();
    let kept: Vec<usize> = (0..fields.len()).filter(|&i| wanted(&fields[i])).collect();
    let mask = ProjectionMask::roots(builder.parquet_schema(), kept.iter().copied());
    let batch_rows = builder.metadata().row_groups().first().map_or(1, |group| group.num_rows() as usize);
    Some((kept, builder.with_projection(mask).with_batch_size(batch_rows.clamp(1, contents.rows.max(1))).build().ok()?))
}

fn decode(source: impl ChunkReader + 'static, digest: Digest, wanted: impl Fn(&str) -> bool) -> Option<Table> {
    let (builder, contents) = open(source, digest)?;
    let (kept, reader) = read_columns(builder, &contents, |field| !is_wide(field.data_type()) || wanted(field.name()))?;
    let schema = reader.schema();
    let batch = arrow_select::concat::concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>().ok()?).ok()?;

    let sound = std::iter::zip(&kept, batch.columns())
        .all(|(&i, column)| of_column(column).ok() == Some(contents.columns[i].1));
    (sound && batch.num_rows() == contents.rows)
        .then_some(Table::from_batch(&batch).ok()?.with_constants(contents.constants))
}
