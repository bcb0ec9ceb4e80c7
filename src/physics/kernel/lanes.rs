//! How chains lie in memory and in vectors.

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, f32x4, i8x16, i32x4, prelude::*, u8x16, u32x4};

/// The vector types of one width.
pub trait Width<S: Simd> {
    /// Memory holds one chain, which fills every lane when it is loaded.
    const SINGLE: bool;
    type Raw: SimdInt<S, Element = u8, ByteVector = Self::Raw, Block = u8x16<S>>;
    type Bytes: SimdInt<S, Element = i8, ByteVector = Self::Raw>;
    type Ints: SimdInt<S, Element = i32, ByteVector = Self::Raw>;
    type Words: SimdInt<S, Element = u32, ByteVector = Self::Raw>;
    type Floats: SimdFloat<S, Element = f32, ByteVector = Self::Raw> + SimdCvtFloat<Self::Ints>;

    #[inline(always)]
    fn load<V: SimdBase<S>>(simd: S, rows: &[V::Element], row: u32) -> V {
        let row = row as usize;
        if Self::SINGLE {
            V::splat(simd, rows[row])
        } else {
            V::from_slice(simd, &rows[row * V::LEN..(row + 1) * V::LEN])
        }
    }

    #[inline(always)]
    fn store<V: SimdBase<S>>(rows: &mut [V::Element], row: u32, lanes: V) {
        let row = row as usize;
        if Self::SINGLE { rows[row] = lanes[0] } else { lanes.store_slice(&mut rows[row * V::LEN..(row + 1) * V::LEN]) }
    }
}

/// The processor's widest vectors.
struct Wide;

impl<S: Simd> Width<S> for Wide {
    const SINGLE: bool = false;
    type Raw = S::u8s;
    type Bytes = S::i8s;
    type Ints = S::i32s;
    type Words = S::u32s;
    type Floats = S::f32s;
}

/// One chain, in the narrowest vectors.
struct Single;

impl<S: Simd> Width<S> for Single {
    const SINGLE: bool = true;
    type Raw = u8x16<S>;
    type Bytes = i8x16<S>;
    type Ints = i32x4<S>;
    type Words = u32x4<S>;
    type Floats = f32x4<S>;
}

/// An integer that holds a discrete state or a count of neighbours: a byte where the degrees allow it.
pub trait Cell: SimdIntElement + Pod + From<i8> + Into<i32> {
    const MAX: i32;
    type Lanes<S: Simd, W: Width<S>>: SimdInt<S, Element = Self, ByteVector = W::Raw>;

    fn truncate(value: i32) -> Self;
}

impl Cell for i8 {
    const MAX: i32 = i8::MAX as i32;
    type Lanes<S: Simd, W: Width<S>> = W::Bytes;

    #[inline(always)]
    fn truncate(value: i32) -> Self {
        value as i8
    }
}

impl Cell for i32 {
    const MAX: i32 = i32::MAX;
    type Lanes<S: Simd, W: Width<S>> = W::Ints;

    #[inline(always)]
    fn truncate(value: i32) -> Self {
        value
    }
}

/// Work that is written once for all vector widths.
pub trait Job {
    fn run<S: Simd, W: Width<S>>(self, simd: S);
}

/// The vectors that a bundle runs in.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub level: Level,
    /// The chains that memory has room for.
    pub lanes: usize,
    pub cell_bytes: usize,
}

impl Layout {
    /// A single chain lies alone, and any more in the widest vectors.
    pub fn new(level: Level, cell_bytes: usize, chains: usize) -> Self {
        fn widest<S: Simd>(_: S) -> usize {
            S::u8s::LEN
        }
        let lanes = if chains == 1 { 1 } else { dispatch!(level, simd => widest(simd)) / cell_bytes };
        Self { level, cell_bytes, lanes }
    }

    pub fn run(self, job: impl Job) {
        if self.lanes == 1 {
            dispatch!(self.level, simd => job.run::<_, Single>(simd));
        } else {
            dispatch!(self.level, simd => job.run::<_, Wide>(simd));
        }
    }
}

/// A table with a column for each lane, placed so that no row straddles two cache lines.
#[derive(Debug)]
pub struct Rows {
    words: Vec<u32>,
    start: usize,
    bytes: usize,
}

impl Rows {
    pub fn new(layout: Layout, rows: usize) -> Self {
        const LINE: usize = 64;
        let bytes = rows * layout.lanes * layout.cell_bytes;
        let words = vec![0u32; (bytes + LINE).div_ceil(4)];
        Self { start: words.as_ptr().addr().wrapping_neg() % LINE, words, bytes }
    }

    pub fn cells<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.words)[self.start..][..self.bytes])
    }

    pub fn column<T: Pod>(&self, layout: Layout, lane: usize) -> impl Iterator<Item = T> {
        self.cells().chunks_exact(layout.lanes).map(move |row| row[lane])
    }

    pub fn cells_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.words)[self.start..][..self.bytes])
    }
}
