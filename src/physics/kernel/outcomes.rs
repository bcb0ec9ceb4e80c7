//! A rule written out as a table, which a single chain reads faster than it could work out each update in vectors.

use fearless_simd::prelude::*;
use itertools::{Itertools, izip};

use super::around::Around;
use super::coins::Coins;
use super::lanes::{Width, is_far};
use super::layout::{Job, Layout};
use super::noise::{Noise, ROUND};
use super::order::Visits;
use super::rule::Rule;
use super::view::View;

/// A site's next state, by a number whose digits are its luck and then its neighbours' states.
///
/// Luck is twice the sum of the chain's nibble and the shared pick, and one more for heads.
#[derive(Debug)]
pub struct Outcomes(Vec<u8>);

impl Outcomes {
    /// The table of a rule that [forgets](Rule::FORGETS), on a lattice of this degree.
    pub fn new<R: Rule>(layout: Layout, rule: R, degree: usize) -> Self {
        let mut fair = Coins::new::<i8>(layout, 1);
        fair.set::<i8>(layout, 0, &[0.5], &|_, chance| chance);
        let neighbourhoods = vec![0..rule.states() as i8; degree].into_iter().multi_cartesian_product().collect_vec();
        let next = |(luck, neighbours): (usize, &Vec<i8>)| {
            let (pick, draw) = ((luck / 2) as i8, [i8::MAX, i8::MIN][luck % 2]);
            let mut next = 0;
            layout.run(Outcome { rule, states: neighbours, coins: &fair, pick, draw, next: &mut next });
            next
        };
        // A pick is that sum modulo the number of picks, so the table repeats.
        let period = (0..2 * rule.picks()).cartesian_product(&neighbourhoods).map(next).collect_vec();
        Self(period.repeat(16usize.div_ceil(rule.picks()) + 1))
    }

    /// Runs a batch just as [`Vote`](super::Vote) would, but works out the luck of many updates at once.
    #[inline(always)]
    pub(super) fn update<S: Simd, W: Width<S>, A: Around>(
        &self,
        simd: S,
        rule: impl Rule,
        around: A,
        states: &mut [u8],
        (noise, coins): (&mut Noise, &Coins),
        visits: &Visits,
    ) {
        let (coin, far, picks, table) = (coins.alone(), is_far(states), rule.picks(), &self.0[..]);
        let stride = rule.states().pow(A::DEGREE.unwrap_or(0) as u32) as u32;
        for round in visits.rounds() {
            let mut lucks = [0; ROUND];
            for (luck, &die, &draw) in
                izip!(&mut lucks, &visits.dice()[round.clone()], noise.draw::<S, W, i8>(simd, round.len()))
            {
                let shared = ((u64::from(die) * picks as u64) >> 32) as u32;
                *luck = stride
                    * (2 * ((draw & 15) as u32 + shared) + u32::from(coin(draw, die.wrapping_mul(picks as u32))));
            }
            let turns = izip!(&visits.sites()[round.clone()], &visits.coming()[round], &lucks);
            // A small lattice gets a loop without the branch.
            if far {
                for (&site, &soon, &luck) in turns {
                    around.prefetch::<S, W, _>(simd, states, soon);
                    states[site as usize] = table[luck as usize + neighbourhood(rule, around, states, site)];
                }
            } else {
                for (&site, _, &luck) in turns {
                    states[site as usize] = table[luck as usize + neighbourhood(rule, around, states, site)];
                }
            }
        }
    }
}

/// The number whose digits are the states of a site's neighbours.
#[inline(always)]
fn neighbourhood(rule: impl Rule, around: impl Around, states: &[u8], site: u32) -> usize {
    let (mut number, mut place) = (0, 1);
    for neighbour in around.of(site) {
        number += place * usize::from(states[neighbour as usize]);
        place *= rule.states();
    }
    number
}

/// The next state of a single site among neighbours in these states.
struct Outcome<'a, R> {
    rule: R,
    states: &'a [i8],
    coins: &'a Coins,
    pick: i8,
    draw: i8,
    next: &'a mut u8,
}

impl<R: Rule> Job for Outcome<'_, R> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        if const { W::SINGLE && R::FORGETS } {
            let Self { rule, states, coins, pick, draw, next } = self;
            let (degree, coins) = (states.len(), coins.table::<S, W, i8>(1));
            let neighbours = 0..degree as u32;
            let (pick, draw) = (W::Bytes::splat(simd, pick), W::Bytes::splat(simd, draw));
            let (totals, site, fixed, die) = (None, 0, None, 0);
            *next = rule.next(&View::<S, W, i8, _, _> {
                rule,
                states,
                totals,
                site,
                neighbours,
                degree,
                fixed,
                coins,
                draw,
                die,
                pick,
            })[0] as u8;
        }
    }
}
