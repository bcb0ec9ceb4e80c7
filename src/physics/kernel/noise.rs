//! One xoshiro128++ generator a lane.

use fearless_simd::prelude::*;

use super::lanes::{Cell, Width};
use crate::physics::Stream;

const MOST_LANES: usize = 64;

/// The generators' states between batches.
#[derive(Clone, Debug)]
pub struct Generators([[u32; MOST_LANES]; 4]);

impl Generators {
    /// Lanes beyond the last stream repeat it.
    pub fn new(streams: &[Stream]) -> Self {
        let mut state = [[0; MOST_LANES]; 4];
        for (lane, stream) in streams.iter().enumerate() {
            let mut draws = stream.draws("noise");
            state.iter_mut().for_each(|words| words[lane..].fill(draws.word()));
        }
        Self(state)
    }

    /// The generators of the `index`th vector of lanes.
    #[inline(always)]
    pub(super) fn load<S: Simd, U: SimdInt<S, Element = u32>>(&self, simd: S, index: usize) -> Xoshiro<U> {
        let mut vectors = [U::splat(simd, 0); 4];
        for (vector, words) in vectors.iter_mut().zip(&self.0) {
            *vector = U::from_slice(simd, &words[index * U::LEN..][..U::LEN]);
        }
        Xoshiro(vectors)
    }

    #[inline(always)]
    pub(super) fn store<S: Simd, U: SimdInt<S, Element = u32>>(&mut self, index: usize, generator: Xoshiro<U>) {
        for (vector, words) in generator.0.iter().zip(&mut self.0) {
            vector.store_slice(&mut words[index * U::LEN..][..U::LEN]);
        }
    }
}

/// A vector of generators, in registers.
#[derive(Clone, Copy)]
pub struct Xoshiro<U>([U; 4]);

impl<U> Xoshiro<U> {
    #[inline(always)]
    pub fn next<S: Simd>(&mut self) -> U
    where
        U: SimdInt<S, Element = u32>,
    {
        let [a, b, c, d] = self.0;
        let (sum, mixed) = (a + d, b ^ d);
        self.0 = [a ^ mixed, a ^ b ^ c, a ^ c ^ (b << 9), (mixed << 11) | (mixed >> 21)];
        ((sum << 7) | (sum >> 25)) + a
    }
}

/// The number of updates whose noise is drawn together: a word has as many nibbles.
pub const ROUND: usize = 8;

/// Noise for a vector of cells. Where cells are bytes, each word of a chain's generator serves four of its updates.
pub struct Noise<S: Simd, W: Width<S>, C: Cell> {
    generators: [Xoshiro<W::Words>; 4],
    zero: C::Lanes<S, W>,
}

impl<S: Simd, W: Width<S>, C: Cell> Noise<S, W, C> {
    const CELLS_PER_WORD: usize = 4 / size_of::<C>();
    const VECTORS: usize = if W::SINGLE { 1 } else { Self::CELLS_PER_WORD };

    #[inline(always)]
    pub fn load(simd: S, state: &Generators) -> Self {
        let first = state.load(simd, 0);
        let generators = if Self::VECTORS == 1 {
            [first; 4]
        } else {
            [first, state.load(simd, 1), state.load(simd, 2), state.load(simd, 3)]
        };
        Self { generators, zero: SimdBase::splat(simd, C::from(0)) }
    }

    #[inline(always)]
    pub fn store(self, state: &mut Generators) {
        for index in 0..Self::VECTORS {
            state.store(index, self.generators[index]);
        }
    }

    /// The next word of every lane, as `CELLS_PER_WORD` vectors of cells.
    #[inline(always)]
    fn word(&mut self) -> [W::Raw; 4] {
        let [a, b, c, d] = &mut self.generators;
        let a = a.next().to_bytes();
        if Self::CELLS_PER_WORD == 1 {
            return [a; 4];
        }
        let words = if W::SINGLE { [a; 4] } else { [a, b.next().to_bytes(), c.next().to_bytes(), d.next().to_bytes()] };
        let ((even, odd), (later_even, later_odd)) = (words[0].deinterleave(words[1]), words[2].deinterleave(words[3]));
        let ((first, third), (second, fourth)) = (even.deinterleave(later_even), odd.deinterleave(later_odd));
        [first, second, third, fourth]
    }

    /// Cells that are random in every bit.
    #[inline(always)]
    pub fn cells(&mut self) -> [C::Lanes<S, W>; ROUND] {
        let mut cells = [self.zero; ROUND];
        for part in 0..ROUND / Self::CELLS_PER_WORD {
            let word = self.word();
            for (index, raw) in word[..Self::CELLS_PER_WORD].iter().enumerate() {
                cells[part * Self::CELLS_PER_WORD + index] = raw.bitcast();
            }
        }
        cells
    }

    /// Cells that are uniform in `0..16`.
    #[inline(always)]
    pub fn nibbles(&mut self) -> [C::Lanes<S, W>; ROUND] {
        let (mut cells, word) = ([self.zero; ROUND], self.word());
        for (index, cell) in cells.iter_mut().enumerate() {
            let bits: W::Words = word[index % Self::CELLS_PER_WORD].bitcast();
            *cell = (bits >> (4 * (index / Self::CELLS_PER_WORD)) as u32).bitcast::<C::Lanes<S, W>>() & C::from(15);
        }
        cells
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch, u32x4};
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro128PlusPlus;

    use super::*;

    #[test]
    fn each_lane_is_the_reference_xoshiro128_plus_plus() {
        let generators = Generators::new(&[1, 2, 3, 4].map(|byte| Stream([byte; 32])));
        let seed = |lane: usize| bytemuck::cast(generators.0.map(|words| words[lane].to_le()));
        let mut references = [0, 1, 2, 3].map(|lane| Xoshiro128PlusPlus::from_seed(seed(lane)));
        dispatch!(Level::new(), simd => {
            let mut lanes = generators.load::<_, u32x4<_>>(simd, 0);
            for _ in 0..100 {
                assert_eq!(*lanes.next(), references.each_mut().map(|reference| reference.next_u32()));
            }
        });
    }
}
