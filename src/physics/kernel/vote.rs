//! The one kernel of all models that update a site from its neighbours' counts.

use fearless_simd::prelude::*;
use itertools::izip;

use super::around::{Around, Everyone, Lists, Steps};
use super::coins::Coins;
use super::lanes::{Cell, Job, Width, is_far};
use super::noise::Noise;
use super::order::Visits;
use super::outcomes::Outcomes;
use super::rule::{Rule, Site};
use super::view::{View, look_up, tally};
use crate::physics::graph::{Graph, Links};

/// A batch of updates under a rule.
pub struct Vote<'a, R, C> {
    pub rule: R,
    pub graph: &'a Graph,
    pub states: &'a mut [C],
    /// On a complete graph, the number of sites by state and lane. Otherwise empty.
    pub totals: &'a mut [C],
    pub noise: &'a mut Noise,
    pub coins: &'a Coins,
    pub outcomes: Option<&'a Outcomes>,
    pub visits: &'a Visits,
}

impl<R: Rule, C: Cell> Job for Vote<'_, R, C> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        let bytes = size_of::<C>() == 1;
        match &self.graph.links {
            Links::Periodic { kinds, steps } if bytes => match self.graph.max_degree {
                2 => self.over::<S, W>(simd, Steps::<2>(kinds, steps)),
                3 => self.over::<S, W>(simd, Steps::<3>(kinds, steps)),
                4 => self.over::<S, W>(simd, Steps::<4>(kinds, steps)),
                _ => self.over::<S, W>(simd, Steps::<6>(kinds, steps)),
            },
            Links::Listed { starts, ends } => self.over::<S, W>(simd, Lists(starts, ends)),
            Links::Complete if !bytes => self.over::<S, W>(simd, Everyone),
            _ => unreachable!("lattices have bytes for cells, and complete graphs words"),
        }
    }
}

impl<R: Rule, C: Cell> Vote<'_, R, C> {
    #[inline(always)]
    fn over<S: Simd, W: Width<S>>(self, simd: S, around: impl Around) {
        let Self { rule, graph, states, totals, noise, coins, outcomes, visits } = self;
        if W::SINGLE && R::FORGETS && around.fixed_degree().is_some() {
            let outcomes = outcomes.expect("a single chain on a lattice has its table");
            return outcomes.update::<S, W>(
                simd,
                rule,
                around,
                bytemuck::cast_slice_mut(states),
                (noise, coins),
                visits,
            );
        }
        let (picks, complete) = (rule.picks(), around.is_everyone());
        let coins = coins.table::<S, W, C>(rule.coins(around.fixed_degree().unwrap_or(graph.max_degree)));
        let zero = C::Lanes::<S, W>::splat(simd, C::from(0));
        let far = is_far(states);
        for round in visits.rounds() {
            let draws = noise.draw::<S, W, C>(simd, round.len()).chunks_exact(W::lanes::<C>());
            let [sites, dice, coming] = [visits.sites(), visits.dice(), visits.coming()];
            for (&site, &die, &soon, draw) in izip!(&sites[round.clone()], &dice[round.clone()], &coming[round], draws)
            {
                if far {
                    around.prefetch::<S, W, C>(simd, states, soon);
                }
                // The shared die makes the pick exactly even whatever the draw, and what is left of it serves the coin.
                let (draw, scaled): (C::Lanes<S, W>, _) = (W::load(simd, draw, 0), u64::from(die) * picks as u64);
                let pick = look_up::<S, W, C>(&PICKS[picks][(scaled >> 32) as usize], draw & C::from(15));
                let neighbours = around.of(site);
                let degree = if complete { graph.max_degree } else { neighbours.len() };
                let (die, totals_now) = (scaled as u32, complete.then_some(&*totals));
                let view = View::<S, W, C, _, _> {
                    rule,
                    states,
                    totals: totals_now,
                    site,
                    neighbours,
                    degree,
                    fixed: around.fixed_degree(),
                    coins,
                    draw,
                    die,
                    pick,
                };
                let (old, new) = (view.own(), rule.next(&view));
                if complete {
                    for state in 0..rule.states() as u32 {
                        let (total, this) = (W::load(simd, totals, state), zero + C::truncate(state as i32));
                        W::store(totals, state, tally(total, new, this) - tally(zero, old, this));
                    }
                }
                W::store(states, site, new);
            }
        }
    }
}

/// `PICKS[n][shared][own]` is even in `0..n` when `shared` is, and a lane's `own` nibble spreads the lanes over that range.
static PICKS: [[[u8; 16]; 64]; 64] = {
    let mut table = [[[0; 16]; 64]; 64];
    let mut entry = 0;
    while entry < 64 * 64 * 16 {
        let (n, shared, own) = (entry / (64 * 16), entry / 16 % 64, entry % 16);
        table[n][shared][own] = if n == 0 { 0 } else { ((own * n.div_ceil(16) + shared) % n) as u8 };
        entry += 1;
    }
    table
};
