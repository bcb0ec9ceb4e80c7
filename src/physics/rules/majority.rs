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

/// With these weights, the sum of four neighbours names their counts. From 15 up, the last state leads alone.
const WEIGHTS: [u8; 16] = [0, 1, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const LEADERS_OF_FOUR: [u8; 16] = [2, 2, 6, 4, 4, 2, 2, 4, 4, 0, 10, 8, 12, 0, 0, 8];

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
        if site.fixed_degree() == Some(4) {
            return site.look_up(&LEADERS_OF_FOUR, site.sum(&WEIGHTS).min(site.all(15)));
        }
        let counts = site.count_all::<STATES>();
        let (mut most, mut leaders) = (counts[0], site.all(0));
        for &count in &counts[1..] {
            most = most.max(count);
        }
        for (state, count) in counts.into_iter().enumerate() {
            leaders = count.simd_eq(most).select(leaders + site.all(2 << state), leaders);
        }
        leaders
    }
}
