//! A wide column that is too large to hold, whose rows are read from their files by number.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, FixedSizeListArray, PrimitiveArray, downcast_primitive};
use arrow_buffer::MutableBuffer;
use arrow_schema::Field;
use itertools::Itertools;

use super::volume::{Cell, Volume};

/// One wide column of several tables, whose rows are numbered on from one table to the next.
#[derive(Debug)]
pub struct Shelf {
    cell: Cell,
    /// Each with the number of its first row.
    volumes: Vec<(u64, Volume)>,
}

impl Shelf {
    /// Sets volumes side by side, if they have cells of one type.
    pub fn new(volumes: Vec<Volume>) -> Option<Self> {
        let cell = volumes.iter().map(|volume| &volume.cell).all_equal_value().ok()?.clone();
        let firsts = volumes.iter().scan(0, |next, volume| Some(std::mem::replace(next, *next + volume.rows() as u64)));
        Some(Self { cell, volumes: firsts.collect_vec().into_iter().zip(volumes).collect() })
    }

    /// The size of a row in memory.
    pub fn row_bytes(&self) -> usize {
        self.cell.bytes
    }

    /// The rows of these numbers, each checked. A damaged file is removed.
    pub fn read(&self, rows: &[u64]) -> Result<ArrayRef> {
        let Cell { item, width, bytes } = &self.cell;
        // Words align any number, and unlike Arrow's own buffers come zeroed from the system for nothing.
        let mut values = MutableBuffer::from(vec![0u64; (rows.len() * bytes).div_ceil(8)]);
        values.truncate(rows.len() * bytes);
        let (stretches, mut rest) = (self.stretches(rows)?, &mut values[..]);
        // A disk is fastest with a long queue before it.
        if stretches.len() > 1 {
            stretches.iter().for_each(|(volume, rows)| volume.announce(rows.clone()));
        }
        for (volume, rows) in stretches {
            volume.read(rows.start, rest.split_off_mut(..rows.len() * bytes).unwrap_or_default())?;
        }
        macro_rules! typed {
            ($kind:ty) => {
                Arc::new(PrimitiveArray::<$kind>::new(values.into(), None))
            };
        }
        let values: ArrayRef = downcast_primitive! { item => (typed), _ => bail!("a shelf cannot hold {item}") };
        let item = Arc::new(Field::new_list_field(item.clone(), false));
        Ok(Arc::new(FixedSizeListArray::try_new(item, *width as i32, values, None)?))
    }

    /// Cuts a list of rows where they do not follow each other in one file.
    fn stretches(&self, rows: &[u64]) -> Result<Vec<(&Volume, Range<usize>)>> {
        let mut stretches = Vec::new();
        for mut run in rows.chunk_by(|a, b| a + 1 == *b) {
            while let Some(&number) = run.first() {
                let (first, volume) = &self.volumes[self.volumes.partition_point(|volume| volume.0 <= number) - 1];
                let row = (number - first) as usize;
                anyhow::ensure!(row < volume.rows(), "the shelf has no row {number}");
                let count = volume.locate(row).1.min(run.len());
                stretches.push((volume, row..row + count));
                run = &run[count..];
            }
        }
        Ok(stretches)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use arrow_array::{Float32Array, UInt8Array, UInt64Array};

    use super::*;
    use crate::store::tests::store;
    use crate::store::{Digest, Error, Store};
    use crate::table::Table;

    fn lists(values: ArrayRef, width: i32) -> ArrayRef {
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), values.null_count() > 0));
        Arc::new(FixedSizeListArray::new(item, width, values, None))
    }

    fn put(store: &Store, column: ArrayRef) -> Digest {
        store.put_table(&Table::new([("state", column)]).unwrap()).unwrap().digest
    }

    fn shelf(store: &Store, digests: &[Digest]) -> Result<Option<Shelf>, Error> {
        let volumes: Option<Vec<_>> = digests.iter().map(|&digest| store.volume(digest, "state")).try_collect()?;
        Ok(volumes.and_then(Shelf::new))
    }

    #[test]
    fn any_rows_come_back_across_pages_and_files() {
        let (_folder, store) = store();
        let (rows, width) = (900, 1001);
        let floats: ArrayRef = Arc::new(Float32Array::from_iter_values((0..rows * width).map(|n| n as f32)));
        let states: ArrayRef = Arc::new(UInt8Array::from_iter_values((0..rows * width).map(|n| (n % 251) as u8)));
        for column in [floats, states].map(|values| lists(values, width)) {
            let digests = [(0, 700), (700, 0), (700, 200)].map(|(first, rows)| put(&store, column.slice(first, rows)));
            let shelf = shelf(&store, &digests).unwrap().unwrap();
            for rows in [vec![], vec![899, 0, 0, 700, 699], (1..900).collect()] {
                let wanted = arrow_select::take::take(&column, &UInt64Array::from(rows.clone()), None).unwrap();
                assert!(*shelf.read(&rows).unwrap() == *wanted);
            }
            assert!(shelf.read(&[900]).is_err());
        }
        assert_eq!(fs::read_dir(store.root.join("tmp")).unwrap().count(), 0);
    }

    #[test]
    fn nulls_and_unlike_cells_are_not_shelved() {
        let (_folder, store) = store();
        let floats =
            |values: &[Option<f32>], width| put(&store, lists(Arc::new(Float32Array::from(values.to_vec())), width));
        let (wide, narrow) = (floats(&[Some(1.0); 2], 2), floats(&[Some(1.0); 2], 1));
        assert!(shelf(&store, &[wide, narrow]).unwrap().is_none());
        assert!(shelf(&store, &[floats(&[Some(1.0), None], 2)]).unwrap().is_none());
    }

    #[test]
    fn no_flipped_bit_changes_what_is_read_whether_it_comes_before_the_check_or_after() {
        let (_folder, store) = store();
        let column = lists(Arc::new(Float32Array::from_iter_values((0..12).map(|n| n as f32))), 4);
        let digest = put(&store, column.clone());
        let path = store.path("data", digest, ".parquet");
        let (sound, mut noticed) = (fs::read(&path).unwrap(), [0; 2]);
        for position in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[position] ^= 1 << (position % 8);
            fs::write(&path, &sound).unwrap();
            let before = shelf(&store, &[digest]);
            fs::write(&path, bytes).unwrap();
            for (noticed, shelf) in noticed.iter_mut().zip([before, shelf(&store, &[digest])]) {
                match shelf.map_err(Into::into).and_then(|shelf| shelf.map(|shelf| shelf.read(&[0, 1, 2])).transpose())
                {
                    Ok(read) => assert!(read.is_none_or(|read| *read == *column), "byte {position}"),
                    Err(error) => *noticed += usize::from(matches!(error.downcast_ref(), Some(Error::Damaged(_)))),
                }
            }
        }
        assert!(noticed[0] == 48 && noticed[1] > 48, "{noticed:?}");
    }
}
