//! The one kernel of all models that update a site from its neighbours' counts.

use fearless_simd::prelude::*;
use itertools::izip;

use super::around::{Around, Everyone, Lists, Steps};
use super::coins::Coins;
use super::lanes::{Cell, Width, is_far};
use super::layout::Job;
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
        // The constant conditions keep the compiler from working on the loops that cannot run.
        match &self.graph.links {
            Links::Periodic { kinds, steps } if const { size_of::<C>() == 1 } => match self.graph.max_degree {
                2 => self.over::<S, W, _>(simd, Steps::<2>(kinds, steps)),
                3 => self.over::<S, W, _>(simd, Steps::<3>(kinds, steps)),
                4 => self.over::<S, W, _>(simd, Steps::<4>(kinds, steps)),
                _ => self.over::<S, W, _>(simd, Steps::<6>(kinds, steps)),
            },
            Links::Listed { starts, ends } => self.over::<S, W, _>(simd, Lists(starts, ends)),
            Links::Complete if const { size_of::<C>() > 1 } => self.over::<S, W, _>(simd, Everyone),
            _ => unreachable!("lattices have bytes for cells, and complete graphs words"),
        }
    }
}

impl<R: Rule, C: Cell> Vote<'_, R, C> {
    #[inline(always)]
    fn over<S: Simd, W: Width<S>, A: Around>(self, simd: S, around: A) {
        let Self { rule, graph, states, totals, noise, coins, outcomes, visits } = self;
        if const { W::SINGLE && R::FORGETS && A::DEGREE.is_some() } {
            let outcomes = outcomes.expect("a single chain on a lattice has its table");
            let states = bytemuck::cast_slice_mut(states);
            return outcomes.update::<S, W, A>(simd, rule, around, states, (noise, coins), visits);
        }
        let picks = rule.picks();
        let coins = coins.table::<S, W, C>(rule.coins(A::DEGREE.unwrap_or(graph.max_degree)));
        let zero = C::Lanes::<S, W>::splat(simd, C::from(0));
        let far = is_far(states);
        for round in visits.rounds() {
            let draws = noise.draw::<S, W, C>(simd, round.len()).chunks_exact(W::lanes::<C>());
            let [sites, dice, coming] = [visits.sites(), visits.dice(), visits.coming()];
            if far {
                around.prepare(simd, &coming[round.clone()]);
            }
            let mut ahead = around.of(sites[round.start]);
            for (&site, &next, &die, &soon, draw) in
                izip!(&sites[round.clone()], &visits.next()[round.clone()], &dice[round.clone()], &coming[round], draws)
            {
                if far {
                    around.prefetch::<S, W, C>(simd, states, soon);
                }
                // The shared die makes the pick exactly even whatever the draw, and what is left of it serves the coin.
                let (draw, scaled): (C::Lanes<S, W>, _) = (W::load(simd, draw, 0), u64::from(die) * picks as u64);
                let pick = look_up::<S, W, C>(&PICKS[picks][(scaled >> 32) as usize], draw & C::from(15));
                // With the length of a list at hand, a wrong guess of its end is found out sooner.
                let neighbours = match A::DEGREE {
                    Some(_) => around.of(site),
                    None => std::mem::replace(&mut ahead, around.of(next)),
                };
                let view = View::<S, W, C, _, _> {
                    rule,
                    states,
                    totals: A::EVERYONE.then_some(&*totals),
                    site,
                    degree: if A::EVERYONE { graph.max_degree } else { neighbours.len() },
                    neighbours,
                    fixed: A::DEGREE,
                    coins,
                    draw,
                    die: scaled as u32,
                    pick: pick & C::truncate(0xff),
                };
                let (old, new) = (view.own(), rule.next(&view));
                if const { A::EVERYONE } {
                    for state in 0..rule.states() as u32 {
                        let (total, this) =
                            (W::load::<C::Lanes<S, W>>(simd, totals, state), zero + C::truncate(state as i32));
                        W::store(totals, state, tally(total - tally(zero, old, this), new, this));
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
