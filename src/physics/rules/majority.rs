//! The majority-vote rule.

use fearless_simd::prelude::*;

use crate::physics::Dissent;
use crate::physics::kernel::{Rule, Site};

/// With probability 1 − q, a site takes a most frequent state among its neighbours.
#[derive(Clone, Copy)]
pub struct Majority<const STATES: usize>(pub Dissent);

/// A set of states has a bit for each. The entry at 2 × set + a fair bit names a state, or `ANY`.
const FOLLOW: [u8; 16] = [ANY, ANY, A, A, B, B, A, B, C, C, A, C, B, C, ANY, ANY];
/// The same for the other states, of two and of three.
const OPPOSE: [[u8; 16]; 2] = [
    [ANY, ANY, B, B, A, A, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY],
    [ANY, ANY, B, C, A, C, C, C, A, B, B, B, A, A, ANY, ANY],
];
/// The names of states lie above all picks, and `ANY` below. So the greater of a name and a pick leads to a state.
const ANY: u8 = 0;
const A: u8 = 6;
const B: u8 = 7;
const C: u8 = 8;
const STATE: [u8; 16] = [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0];

/// With these weights, the sum of up to four neighbours names their counts. From 15 up, the last state leads alone.
const WEIGHTS: [u8; 16] = [0, 1, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// The leaders by degree and that sum.
const LEADERS: [[u8; 16]; 5] = {
    let (mut table, mut entry) = ([[0; 16]; 5], 0usize);
    while entry < 5 * 16 {
        let (degree, sum) = (entry / 16, entry % 16);
        let (b, c) = (sum % 5, sum / 5);
        let a = degree.saturating_sub(b + c);
        table[degree][sum] = 2 * (a >= b && a >= c) as u8 + 4 * (b >= a && b >= c) as u8 + 8 * (c >= a && c >= b) as u8;
        entry += 1;
    }
    table
};

impl<const STATES: usize> Rule for Majority<STATES> {
    const FORGETS: bool = true;

    fn states(self) -> usize {
        STATES
    }

    fn picks(self) -> usize {
        (1..=STATES).product()
    }

    fn coins(self, _degree: usize) -> usize {
        1
    }

    fn chance(self, _coin: usize, q: f64) -> f64 {
        q
    }

    #[inline(always)]
    fn next<S: Simd, X: Site<S>>(self, site: &X) -> X::Lanes {
        let leaders = Self::leaders(site) + (site.pick() & site.all(1));
        let dissent = if self.0 == Dissent::Minority { &OPPOSE[STATES - 2] } else { &[ANY; 16] };
        let name = site.toss(site.all(0)).select(site.look_up(dissent, leaders), site.look_up(&FOLLOW, leaders));
        site.look_up(&STATE, name.max(site.pick()))
    }
}

impl<const STATES: usize> Majority<STATES> {
    /// Twice the set of the most frequent states.
    #[inline(always)]
    fn leaders<S: Simd, X: Site<S>>(site: &X) -> X::Lanes {
        if let Some(degree @ ..=4) = site.fixed_degree() {
            return site.look_up(&LEADERS[degree], site.sum(&WEIGHTS).min(site.all(15)));
        }
        let counts = site.count_all::<STATES>();
        let (mut most, mut leaders) = (counts[0], site.all(0));
        for &count in &counts[1..] {
            most = most.max(count);
        }
        for (state, count) in counts.into_iter().enumerate() {
            leaders |= count.simd_eq(most).select(!site.all(0), site.all(0)) & site.all(2 << state);
        }
        leaders
    }
}
