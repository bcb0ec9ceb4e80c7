//! The majority-vote rule.

use fearless_simd::prelude::*;

use crate::physics::Dissent;
use crate::physics::kernel::{Rule, Site};

/// With probability 1 − q, a site takes a most frequent state among its neighbours.
#[derive(Clone, Copy)]
pub struct Majority<const STATES: usize>(pub Dissent);

/// A set of states has a bit for each. The entry at 2 × set + a fair bit is one of its members, or `ANY`.
const MEMBERS: [u8; 16] = [ANY, ANY, 0, 0, 1, 1, 0, 1, 2, 2, 0, 2, 1, 2, ANY, ANY];
const ANY: u8 = 3;
/// A pick among 2 × 3 holds a fair bit and one of three states.
const THIRDS: [u8; 16] = [0, 0, 1, 1, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

impl<const STATES: usize> Rule for Majority<STATES> {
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
        let counts = site.count_all::<STATES>();
        let mut most = counts[0];
        for &count in &counts[1..] {
            most = most.max(count);
        }
        let mut leaders = site.pick() & site.all(1);
        for (state, count) in counts.into_iter().enumerate() {
            leaders = count.simd_eq(most).select(leaders + site.all(2 << state), leaders);
        }
        // Where all states tie, a dissenter's set is empty, and it may take any.
        let (everyone, spared) = (site.all((2 << STATES) - 2), if self.0 == Dissent::Minority { -1 } else { 1 });
        let others = (leaders & site.all(spared)) ^ everyone;
        let state = site.look_up(MEMBERS, site.toss(site.all(0)).select(others, leaders));
        let any = if STATES == 2 { site.pick() } else { site.look_up(THIRDS, site.pick()) };
        state.simd_eq(site.all(ANY as i8)).select(any, state)
    }
}
