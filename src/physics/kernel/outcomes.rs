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

/// Room for the neighbours of a site of any lattice.
type List = [u32; 8];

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
        let (mut lucks, mut lists) = ([0; ROUND], [List::default(); ROUND]);
        for round in visits.rounds() {
            for (luck, &die, &draw) in
                izip!(&mut lucks, &visits.dice()[round.clone()], noise.draw::<S, W, i8>(simd, round.len()))
            {
                let shared = ((u64::from(die) * picks as u64) >> 32) as u32;
                *luck = stride
                    * (2 * ((draw & 15) as u32 + shared) + u32::from(coin(draw, die.wrapping_mul(picks as u32))));
            }
            let sites = &visits.sites()[round.clone()];
            if far {
                for (&site, &soon, &luck) in izip!(sites, &visits.coming()[round], &lucks) {
                    around.prefetch::<S, W, _>(simd, states, soon);
                    states[site as usize] = table[luck as usize + neighbourhood(rule, around.of(site), states)];
                }
            } else {
                update_in_cache(rule, around, table, states, sites, &lucks, &mut lists);
            }
        }
    }
}

/// Finding the neighbours in a pass of its own shortens each update's wait. Inlined, this would run short of registers.
#[inline(never)]
fn update_in_cache<A: Around>(
    rule: impl Rule,
    around: A,
    table: &[u8],
    states: &mut [u8],
    sites: &[u32],
    lucks: &[u32],
    lists: &mut [List; ROUND],
) {
    let degree = A::DEGREE.unwrap_or(0);
    for (list, &site) in lists.iter_mut().zip(sites) {
        let mut found = List::default();
        found.iter_mut().zip(around.of(site)).for_each(|(slot, neighbour)| *slot = neighbour);
        list[..degree].copy_from_slice(&found[..degree]);
    }
    for (&site, &luck, list) in izip!(sites, lucks, lists) {
        states[site as usize] = table[luck as usize + neighbourhood(rule, list[..degree].iter().copied(), states)];
    }
}

/// The number whose digits are the states of a site's neighbours.
#[inline(always)]
fn neighbourhood(rule: impl Rule, neighbours: impl Iterator<Item = u32>, states: &[u8]) -> usize {
    let (mut number, mut place) = (0, 1);
    for neighbour in neighbours {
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
