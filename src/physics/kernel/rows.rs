//! Memory for a table with a column for each lane.

use bytemuck::Pod;
use memmap2::MmapMut;

use super::lanes::LINE;
use super::layout::Layout;

const HUGE_PAGE: usize = 2 << 20;
/// So many rows stay in the nearest cache while one lane after another is read.
const TILE: usize = 256;

/// Rows of zeros, of which none straddles two cache lines.
#[derive(Debug)]
pub struct Rows {
    memory: Memory,
    range: std::ops::Range<usize>,
}

#[derive(Debug)]
enum Memory {
    Heap(Vec<u8>),
    /// With small pages, finding a random site of a large lattice takes longer than updating it.
    Pages(MmapMut),
}

impl Rows {
    pub fn new(layout: Layout, rows: usize) -> Self {
        let bytes = rows * layout.lanes * layout.cell_bytes;
        let pages = (bytes >= HUGE_PAGE / 8)
            .then(|| MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE) + HUGE_PAGE).ok())
            .flatten();
        let (start, memory) = match pages {
            Some(pages) => {
                #[cfg(target_os = "linux")]
                let _refused = pages.advise(memmap2::Advice::HugePage);
                (pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE, Memory::Pages(pages))
            }
            None => {
                let heap = vec![0; bytes + LINE];
                (heap.as_ptr().addr().wrapping_neg() % LINE, Memory::Heap(heap))
            }
        };
        Self { memory, range: start..start + bytes }
    }

    #[inline]
    pub fn cells<T: Pod>(&self) -> &[T] {
        let bytes = match &self.memory {
            Memory::Heap(heap) => &heap[..],
            Memory::Pages(pages) => pages,
        };
        bytemuck::cast_slice(&bytes[self.range.clone()])
    }

    #[inline]
    pub fn cells_mut<T: Pod>(&mut self) -> &mut [T] {
        let bytes = match &mut self.memory {
            Memory::Heap(heap) => &mut heap[..],
            Memory::Pages(pages) => pages,
        };
        bytemuck::cast_slice_mut(&mut bytes[self.range.clone()])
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
