//! The BChS kernels: a site and one of its neighbours exchange opinions.

use fearless_simd::prelude::*;

use super::coins::{Choice, Coins};
use super::lanes::{Width, is_far};
use super::layout::{Job, Layout};
use super::noise::Noise;
use super::order::Visits;
use super::rows::Rows;
use crate::physics::Update;

/// For each lane, the map from one signed 32-bit draw to μ: the lowest share q of the draws is stretched over [−1, 0),
/// and the rest over [0, 1]. Its rows are the draw that gives 0, and the slopes below and above it.
#[derive(Debug)]
pub struct Couplings(Rows);

impl Couplings {
    pub fn new(layout: Layout) -> Self {
        Self(Rows::new(layout, 3))
    }

    pub fn set(&mut self, layout: Layout, lane: usize, q: f64) {
        const HALF: f64 = (1u32 << 31) as f64;
        let zero = ((2.0 * q - 1.0) * HALF) as f32;
        let [below, above] = [HALF + f64::from(zero), HALF - f64::from(zero)].map(|span| (1.0 / span.max(1.0)) as f32);
        for (row, value) in [zero, below, above].into_iter().enumerate() {
            self.0.cells_mut()[row * layout.lanes + lane] = value;
        }
    }
}

/// A batch of exchanges of continuous opinions.
pub struct Exchange<'a> {
    pub update: Update,
    pub opinions: &'a mut [f32],
    pub noise: &'a mut Noise,
    pub couplings: &'a Couplings,
    pub visits: &'a Visits,
}

impl Job for Exchange<'_> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        // Each case gets a loop of its own, with no branch in it.
        match (self.update, is_far(self.opinions)) {
            (Update::Both, false) => self.exchange::<S, W>(simd, true, false),
            (Update::Both, true) => self.exchange::<S, W>(simd, true, true),
            (Update::One, far) => self.exchange::<S, W>(simd, false, far),
        }
    }
}

impl Exchange<'_> {
    #[inline(always)]
    fn exchange<S: Simd, W: Width<S>>(self, simd: S, both: bool, far: bool) {
        let Self { opinions, noise, couplings, visits, .. } = self;
        let rows = couplings.0.cells();
        let [zero, below, above]: [W::Floats; 3] =
            [W::load(simd, rows, 0), W::load(simd, rows, 1), W::load(simd, rows, 2)];
        for round in visits.rounds() {
            let mus = noise.draw_as::<S, W, f32>(
                simd,
                round.len(),
                #[inline(always)]
                |generator| {
                    let draw = generator.next_for_floats().bitcast::<W::Ints>().to_float::<W::Floats>();
                    ((draw - zero) * draw.simd_lt(zero).select(below, above)).bitcast()
                },
            );
            for ([site, partner], soon, mu) in
                visits.pairs(round, bytemuck::cast_slice(mus).chunks_exact(W::lanes::<f32>()))
            {
                if far {
                    W::prefetch(simd, opinions, soon[0]);
                    W::prefetch(simd, opinions, soon[1]);
                }
                let mu: W::Floats = W::load(simd, mu, 0);
                let (own, other): (W::Floats, W::Floats) =
                    (W::load(simd, opinions, site), W::load(simd, opinions, partner));
                W::store(opinions, site, clip::<S, W>(own + mu * other));
                if both {
                    W::store(opinions, partner, clip::<S, W>(other + mu * own));
                }
            }
        }
    }
}

/// Clips to [−1, 1]. A float's bits rise with its magnitude, and more of a core's ports take integers.
#[inline(always)]
fn clip<S: Simd, W: Width<S>>(opinions: W::Floats) -> W::Floats {
    let at_most_one = opinions.bitcast::<W::Ints>().min(1f32.to_bits() as i32);
    at_most_one.bitcast::<W::Words>().min((-1f32).to_bits()).bitcast()
}

/// A batch of exchanges of discrete opinions, which are stored as 0, 1 and 2.
pub struct ExchangeDiscrete<'a> {
    pub update: Update,
    pub states: &'a mut [i8],
    pub noise: &'a mut Noise,
    pub coins: &'a Coins,
    pub visits: &'a Visits,
}

impl Job for ExchangeDiscrete<'_> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        let Self { update, states, noise, coins, visits } = self;
        let (coins, zero, neutral) = (coins.table::<S, W, i8>(1), W::Bytes::splat(simd, 0), W::Bytes::splat(simd, 1));
        let far = is_far(states);
        for round in visits.rounds() {
            let draws = noise.draw::<S, W, i8>(simd, round.len()).chunks_exact(W::lanes::<i8>());
            for ([site, partner], soon, (draw, &die)) in visits.pairs(round.clone(), draws.zip(&visits.dice()[round])) {
                if far {
                    W::prefetch(simd, states, soon[0]);
                    W::prefetch(simd, states, soon[1]);
                }
                let opposed = coins.toss::<S, W, _>(zero, Choice::ONLY, W::load(simd, draw, 0), die);
                let (own, other): (W::Bytes, W::Bytes) = (W::load(simd, states, site), W::load(simd, states, partner));
                W::store(states, site, (own + opposed.select(neutral - other, other - neutral)).max(0).min(2));
                if update == Update::Both {
                    W::store(states, partner, (other + opposed.select(neutral - own, own - neutral)).max(0).min(2));
                }
            }
        }
    }
}
