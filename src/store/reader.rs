//! The cache's Parquet files, read whole or batch by batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, SchemaRef};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::column::page::Page;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

use super::digest::{Contents, Digest, of_columns};
use super::parquet::{DENSE, METADATA, rows_per_group};
use super::source::Source;
use super::{Error, lists};
use crate::table::{Table, is_wide};

/// A file up to this size is read in one call, and a larger one column by column.
const SMALL_FILE: u64 = 1 << 20;
/// So is one whose columns are this small, since finding each would take longer.
const SMALL_COLUMN: u64 = 4 << 10;

/// The most rows of a batch, which then stays in the processor's cache while it is used.
const BATCH_ROWS: usize = 1 << 15;

type Pages = Box<dyn Iterator<Item = Option<Page>> + Send>;

/// Reads some columns of a table, if the file holds the values that the digest names.
pub(super) fn read_checked(source: &Source, digest: Digest, wanted: impl Fn(&Field) -> bool) -> Result<Table, Error> {
    source.checked(|| Reader::new(source, digest, &wanted, true)?.whole())
}

/// A file's footer, if it is that of the table with this digest.
pub(super) fn open(source: &impl ChunkReader, digest: Digest) -> Option<(ArrowReaderMetadata, Contents)> {
    let footer = ArrowReaderMetadata::load(source, Default::default()).ok()?;
    let json = note(&footer, METADATA).filter(|json| Digest::of(json.as_bytes()) == digest)?;
    let contents: Contents = serde_json::from_str(json).ok()?;
    let names = footer.schema().fields().iter().map(|field| field.name());
    names.eq(contents.columns.iter().map(|column| &column.0)).then_some((footer, contents))
}

fn note<'a>(footer: &'a ArrowReaderMetadata, key: &str) -> Option<&'a str> {
    footer.metadata().file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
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
    /// If all rows are to be `held`, it gives them in as few batches as it can.
    pub fn new(source: &Source, digest: Digest, wanted: &dyn Fn(&Field) -> bool, held: bool) -> Option<Self> {
        source.hold(SMALL_FILE)?;
        let (footer, contents) = open(source, digest)?;
        source.hold(SMALL_COLUMN * contents.columns.len() as u64)?;
        let (fields, metadata) = (footer.schema().fields(), footer.metadata());
        let dense = DENSE.iter().find_map(|key| note(&footer, key));
        let dense: Vec<usize> = serde_json::from_str(dense.unwrap_or("[]")).ok()?;
        let kept = (0..fields.len()).filter(|&column| wanted(&fields[column])).collect_vec();
        let others = kept.iter().copied().filter(|column| !dense.contains(column)).collect_vec();
        let rows = match (held && !others.iter().any(|&column| is_wide(fields[column].data_type())), others == kept) {
            (true, _) => contents.rows,
            (false, true) => rows_per_group(kept.iter().map(|&column| fields[column].data_type())).min(BATCH_ROWS),
            // Pages end where groups do.
            (false, false) => metadata.row_groups().first().map_or(1, |group| group.num_rows() as usize),
        };
        let pages = |column: usize| -> Pages {
            let (metadata, source) = (Arc::clone(metadata), Arc::new(source.clone()));
            Box::new((0..metadata.num_row_groups()).flat_map(move |group| {
                let (chunk, rows) = (metadata.row_group(group).column(column), metadata.row_group(group).num_rows());
                SerializedPageReader::new(Arc::clone(&source), chunk, rows as usize, None)
                    .into_iter()
                    .flatten()
                    .map(Result::ok)
            }))
        };
        let pages = kept.iter().map(|column| dense.contains(column).then(|| pages(*column))).collect();
        let (schema, mask) =
            (footer.schema().project(&kept).ok()?.into(), ProjectionMask::roots(footer.parquet_schema(), others));
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), footer);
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
        let sound = of_columns(batch.columns()).ok()?.iter().eq(self.kept.iter().map(|&i| &self.contents.columns[i].1));
        (sound && batch.num_rows() == self.contents.rows)
            .then_some(Table::from_batch(&batch).ok()?.with_constants(self.contents.constants))
    }
}
