//! The cache's Parquet files, read whole or batch by batch.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, SchemaRef};
use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::column::page::Page;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

use super::digest::{Contents, Digest, of_column};
use super::lists;
use super::parquet::{DENSE, METADATA, rows_per_group};
use super::parts::calmly;
use crate::table::{Table, is_wide};

/// A file up to this size is read in one call, and a larger one column by column.
const SMALL_FILE: u64 = 1 << 20;

/// The most rows of a batch, which then stays in the processor's cache while it is used.
const BATCH_ROWS: usize = 1 << 15;

type Pages = Box<dyn Iterator<Item = Option<Page>> + Send>;

/// Reads a table, or nothing if the file does not hold the values that the digest names.
pub(super) fn read_checked(mut file: File, digest: Digest, wanted: impl Fn(&str) -> bool) -> Option<Table> {
    let (length, wanted) =
        (file.metadata().ok()?.len(), |field: &Field| !is_wide(field.data_type()) || wanted(field.name()));
    calmly(|| {
        if length > SMALL_FILE {
            return Reader::new([file.try_clone().ok()?, file], digest, &wanted, true)?.whole();
        }
        let mut bytes = vec![0; length as usize];
        file.read_exact(&mut bytes).ok()?;
        let bytes = Bytes::from(bytes);
        Reader::new([bytes.clone(), bytes], digest, &wanted, true)?.whole()
    })
}

/// Opens a file whose footer is that of the table with this digest.
pub(super) fn open<R: ChunkReader + 'static>(
    source: R,
    digest: Digest,
) -> Option<(ParquetRecordBatchReaderBuilder<R>, Contents)> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(source).ok()?;
    let contents: Contents = serde_json::from_str(note(&builder, METADATA)?).ok()?;
    let names = builder.schema().fields().iter().map(|field| field.name());
    let fits = contents.digest() == digest && names.eq(contents.columns.iter().map(|column| &column.0));
    fits.then_some((builder, contents))
}

fn note<'a, R: ChunkReader + 'static>(builder: &'a ParquetRecordBatchReaderBuilder<R>, key: &str) -> Option<&'a str> {
    builder.metadata().file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// Some columns of a table. It checks none of their values.
pub(super) struct Reader {
    pub contents: Contents,
    /// Their positions in the table.
    pub kept: Vec<usize>,
    pub schema: SchemaRef,
    /// For each, its pages if [`lists`] made them.
    pages: Vec<Option<Pages>>,
    others: ParquetRecordBatchReader,
}

impl Reader {
    /// Takes two handles of one file. If all rows are to be `held`, it gives them in as few batches as it can.
    pub fn new<R: ChunkReader + 'static>(
        [source, again]: [R; 2],
        digest: Digest,
        wanted: &dyn Fn(&Field) -> bool,
        held: bool,
    ) -> Option<Self> {
        let ((builder, contents), again) = (open(source, digest)?, Arc::new(again));
        let (fields, metadata) = (builder.schema().fields(), builder.metadata());
        let dense: Vec<usize> = serde_json::from_str(note(&builder, DENSE).unwrap_or("[]")).ok()?;
        let kept = (0..fields.len()).filter(|&column| wanted(&fields[column])).collect_vec();
        let others = kept.iter().copied().filter(|column| !dense.contains(column)).collect_vec();
        let rows = match (held && !others.iter().any(|&column| is_wide(fields[column].data_type())), others == kept) {
            (true, _) => contents.rows,
            (false, true) => rows_per_group(kept.iter().map(|&column| &fields[column])).min(BATCH_ROWS),
            // Pages end where groups do.
            (false, false) => metadata.row_groups().first().map_or(1, |group| group.num_rows() as usize),
        };
        let pages = |column: usize| -> Pages {
            let (metadata, again) = (Arc::clone(metadata), Arc::clone(&again));
            Box::new((0..metadata.num_row_groups()).flat_map(move |group| {
                let (chunk, rows) = (metadata.row_group(group).column(column), metadata.row_group(group).num_rows());
                SerializedPageReader::new(Arc::clone(&again), chunk, rows as usize, None)
                    .into_iter()
                    .flatten()
                    .map(Result::ok)
            }))
        };
        let pages = kept.iter().map(|column| dense.contains(column).then(|| pages(*column))).collect();
        let (schema, mask) =
            (builder.schema().project(&kept).ok()?.into(), ProjectionMask::roots(builder.parquet_schema(), others));
        let others = builder.with_projection(mask).with_batch_size(rows.clamp(1, contents.rows.max(1))).build().ok()?;
        Some(Self { contents, kept, schema, pages, others })
    }

    /// The next batch if there is one, or nothing if the file is damaged.
    pub fn batch(&mut self) -> Option<Option<RecordBatch>> {
        let Some(batch) = self.others.next().transpose().ok()? else { return Some(None) };
        let mut others = batch.columns().iter().cloned();
        let columns = self.pages.iter_mut().zip(self.schema.fields()).map(|(pages, field)| match pages {
            Some(pages) => lists::read(pages, field.data_type(), batch.num_rows()),
            None => others.next(),
        });
        let (columns, options) = (
            columns.collect::<Option<Vec<ArrayRef>>>()?,
            RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        );
        RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options).ok().map(Some)
    }

    /// All rows, checked.
    fn whole(mut self) -> Option<Table> {
        let mut batches = Vec::new();
        while let Some(batch) = self.batch()? {
            batches.push(batch);
        }
        let batch = arrow_select::concat::concat_batches(&self.schema, &batches).ok()?;
        let sound = std::iter::zip(&self.kept, batch.columns())
            .all(|(&i, column)| of_column(column).ok() == Some(self.contents.columns[i].1));
        (sound && batch.num_rows() == self.contents.rows)
            .then_some(Table::from_batch(&batch).ok()?.with_constants(self.contents.constants))
    }
}
