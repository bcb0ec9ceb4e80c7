//! Memory for a table with a column for each lane.

use bytemuck::Pod;

use super::layout::Layout;
use crate::pages::Pages;

/// So many rows stay in the nearest cache while one lane after another is read.
const TILE: usize = 256;

/// Rows of zeros, of which none straddles two cache lines.
#[derive(Debug)]
pub struct Rows(Pages);

impl Rows {
    pub fn new(layout: Layout, rows: usize) -> Self {
        Self(Pages::zeroed(rows * layout.lanes * layout.cell_bytes))
    }

    #[inline]
    pub fn cells<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline]
    pub fn cells_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    pub fn column<T: Pod>(&self, layout: Layout, lane: usize) -> impl Iterator<Item = T> {
        self.cells().chunks_exact(layout.lanes).map(move |row| row[lane])
    }

    /// Appends the column of each of the first lanes to its list.
    pub fn append_columns<T: Pod, U>(&self, layout: Layout, lists: &mut [&mut Vec<U>], convert: impl Fn(T) -> U) {
        for tile in self.cells::<T>().chunks(TILE * layout.lanes) {
            for (lane, list) in lists.iter_mut().enumerate() {
                list.extend(tile.chunks_exact(layout.lanes).map(|row| convert(row[lane])));
            }
        }
    }

    pub fn set_column<T: Pod>(&mut self, layout: Layout, lane: usize, cells: &[T]) {
        self.cells_mut::<T>().chunks_exact_mut(layout.lanes).zip(cells).for_each(|(row, &cell)| row[lane] = cell);
    }
}
