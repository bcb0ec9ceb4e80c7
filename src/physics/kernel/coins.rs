//! Biased coins with 32 bits of precision, for one random byte a lane.
//!
//! A lane's coin shows heads when its own byte is below a threshold. For a chance p the threshold is 256p, rounded up
//! or down so as to be right on average: a word that the lanes share names the kth binary digit of the fraction with
//! probability 2⁻ᵏ, and the threshold is rounded up if that digit is 1. Each chain is exact. Two chains' tosses are
//! correlated by less than 1/256, and by about 10⁻⁵ at chances near 0.1. Cells of 32 bits need no rounding.

use fearless_simd::prelude::*;

use super::lanes::{Cell, Layout, Width};
use super::rows::Rows;

/// Beyond this many coins, fetching each lane's threshold beats trying them all.
const FEW: usize = 24;

/// Thresholds by digit, coin and lane.
#[derive(Debug)]
pub struct Coins {
    thresholds: Rows,
    count: usize,
}

const fn digits<C>() -> usize {
    32 - 8 * size_of::<C>()
}

impl Coins {
    pub fn new<C: Cell>(layout: Layout, count: usize) -> Self {
        Self { thresholds: Rows::new(layout, (digits::<C>() + 1) * count), count }
    }

    /// Sets the chance of each of a lane's coins.
    pub fn set<C: Cell>(&mut self, layout: Layout, lane: usize, chance: impl Fn(usize) -> f64) {
        let (digits, thresholds) = (digits::<C>(), self.thresholds.cells_mut::<C>());
        // The two largest draws count as one, so that the largest threshold means certainty.
        let top = (1 << 32) - (2 << digits);
        for coin in 0..self.count {
            let exact = (chance(coin) * (1u64 << 32) as f64).round() as i64;
            let fixed = if exact > top { top + (exact - top) / 2 } else { exact };
            let floor = ((fixed >> digits) - 1 - i64::from(C::MAX)) as i32;
            for digit in 0..=digits {
                let up = digit < digits && (fixed >> (digits - 1 - digit)) & 1 == 1;
                thresholds[(digit * self.count + coin) * layout.lanes + lane] = C::truncate(floor + i32::from(up));
            }
        }
    }

    /// The one coin of a single chain of bytes, as a function of the draw and the die that needs no table.
    #[inline(always)]
    pub(super) fn alone(&self) -> impl Fn(i8, u32) -> bool {
        let thresholds = &self.thresholds.cells::<i8>()[..=digits::<i8>()];
        let floor = thresholds[digits::<i8>()];
        let ups = thresholds.iter().fold(0, |ups, &threshold| ups << 1 | u32::from(threshold > floor)) << 7;
        // The die's highest bit is among the digits that are 1 just when its part among them is the greater.
        move |draw, die| i32::from(draw.min(i8::MAX - 1)) < i32::from(floor) + i32::from(die & ups > die & !ups)
    }

    /// A kernel that knows how many coins there are at compile time is spared the check of their rows.
    #[inline(always)]
    pub(super) fn table<S: Simd, W: Width<S>, C: Cell>(&self, count: usize) -> Table<'_, C> {
        Table {
            thresholds: &self.thresholds.cells()[..(digits::<C>() + 1) * count * W::lanes::<C>()],
            count: count as u32,
        }
    }
}

/// The thresholds as a kernel reads them.
#[derive(Clone, Copy)]
pub struct Table<'a, C> {
    thresholds: &'a [C],
    count: u32,
}

impl<C: Cell> Table<'_, C> {
    /// Tosses each lane's `coin`, which is below `coins`, with the lane's own `draw` and the shared `die`.
    #[inline(always)]
    pub fn toss<S: Simd, W: Width<S>, V: SimdInt<S, Element = C>>(
        self,
        coin: V,
        coins: usize,
        draw: V,
        die: u32,
    ) -> V::Mask {
        let simd = draw.token();
        let first = (die | 1 << (31 - digits::<C>())).leading_zeros() * self.count;
        let mut threshold: V = W::load(simd, self.thresholds, first);
        if W::SINGLE && coins > 1 {
            threshold = W::load(simd, self.thresholds, first + coin[0].into() as u32);
        } else if coins <= FEW {
            for other in 1..coins as u32 {
                let chosen = coin.simd_eq(V::splat(simd, C::truncate(other as i32)));
                threshold = chosen.select(W::load(simd, self.thresholds, first + other), threshold);
            }
        } else {
            for (lane, (threshold, &coin)) in threshold.as_mut_slice().iter_mut().zip(coin.as_slice()).enumerate() {
                *threshold = self.thresholds[(first as usize + coin.into() as usize) * V::LEN + lane];
            }
        }
        draw.min(V::splat(simd, C::truncate(C::MAX - 1))).simd_lt(threshold)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use proptest::prelude::*;

    use super::*;

    /// The share of all draws and dice that show heads.
    fn heads<C: Cell>(chance: f64) -> f64 {
        let layout = Layout::new(Level::new(), size_of::<C>(), 1);
        let mut coins = Coins::new::<C>(layout, 1);
        coins.set::<C>(layout, 0, |_| chance);
        let share = |(digit, &threshold): (usize, &C)| {
            let below = if threshold.into() == C::MAX {
                1.0
            } else {
                0.5 + f64::from(threshold.into()) / 2.0 / (f64::from(C::MAX) + 1.0)
            };
            below / 2f64.powi((digit + 1).min(digits::<C>()) as i32)
        };
        coins.thresholds.cells().iter().enumerate().map(share).sum()
    }

    #[test]
    fn certainty_is_exact() {
        assert_eq!([heads::<i8>(0.0), heads::<i32>(0.0), heads::<i8>(1.0), heads::<i32>(1.0)], [0.0, 0.0, 1.0, 1.0]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn a_chance_is_kept_to_31_bits(x in 0.0..1.0f64) {
            for chance in [x, x.powi(9), 1.0 - x.powi(9)] {
                prop_assert!((heads::<i8>(chance) - chance).abs().max((heads::<i32>(chance) - chance).abs()) < 2f64.powi(-31));
            }
        }
    }
}
