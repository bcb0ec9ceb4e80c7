//! The BChS kernels: a site and one of its neighbours exchange opinions.

use fearless_simd::prelude::*;

use super::coins::Coins;
use super::lanes::{Job, Layout, Rows, Width};
use super::noise::{Generators, Noise, ROUND};
use super::order::Visits;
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
    pub noise: &'a mut Generators,
    pub couplings: &'a Couplings,
    pub visits: &'a Visits,
}

impl Job for Exchange<'_> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        let Self { update, opinions, noise, couplings, visits } = self;
        let rows = couplings.0.cells();
        let [zero, below, above]: [W::Floats; 3] =
            [W::load(simd, rows, 0), W::load(simd, rows, 1), W::load(simd, rows, 2)];
        let mut generator = noise.load::<S, W::Words>(simd, 0);
        for (&site, &partner) in visits.sites().iter().zip(visits.partners()) {
            let draw = generator.next().bitcast::<W::Ints>().to_float::<W::Floats>();
            let mu = (draw - zero) * draw.simd_lt(zero).select(below, above);
            let (own, other): (W::Floats, W::Floats) =
                (W::load(simd, opinions, site), W::load(simd, opinions, partner));
            W::store(opinions, site, (own + mu * other).max(-1.0).min(1.0));
            if update == Update::Both {
                W::store(opinions, partner, (other + mu * own).max(-1.0).min(1.0));
            }
        }
        noise.store(0, generator);
    }
}

/// A batch of exchanges of discrete opinions, which are stored as 0, 1 and 2.
pub struct ExchangeDiscrete<'a> {
    pub update: Update,
    pub states: &'a mut [i8],
    pub noise: &'a mut Generators,
    pub coins: &'a Coins,
    pub visits: &'a Visits,
}

impl Job for ExchangeDiscrete<'_> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        let Self { update, states, visits, .. } = self;
        let (coins, neutral) = (self.coins.table::<i8>(), W::Bytes::splat(simd, 1));
        let mut noise = Noise::<S, W, i8>::load(simd, self.noise);
        let rounds = visits.sites().chunks(ROUND).zip(visits.partners().chunks(ROUND)).zip(visits.dice().chunks(ROUND));
        for ((sites, partners), dice) in rounds {
            for (((&site, &partner), &die), &draw) in sites.iter().zip(partners).zip(dice).zip(&noise.cells()) {
                let opposed = coins.toss::<S, W, _>(W::Bytes::splat(simd, 0), 1, draw, die);
                let (own, other): (W::Bytes, W::Bytes) = (W::load(simd, states, site), W::load(simd, states, partner));
                W::store(states, site, (own + opposed.select(neutral - other, other - neutral)).max(0).min(2));
                if update == Update::Both {
                    W::store(states, partner, (other + opposed.select(neutral - own, own - neutral)).max(0).min(2));
                }
            }
        }
        noise.store(self.noise);
    }
}
