//! The Ising and Potts ferromagnets.

use fearless_simd::prelude::*;

use crate::physics::kernel::{Rule, Site};

/// The heat bath, which for two states is the [`Potts`] rule with less to count.
#[derive(Clone, Copy)]
pub struct Ising {
    pub coupling: f64,
}

impl Rule for Ising {
    const COIN_STEP: usize = 2;

    fn states(self) -> usize {
        2
    }

    fn picks(self) -> usize {
        1
    }

    fn coins(self, degree: usize) -> usize {
        degree + 1
    }

    fn chance(self, field: usize, temperature: f64) -> f64 {
        Potts { states: 2, coupling: 2.0 * self.coupling }.chance(field, temperature)
    }

    #[inline(always)]
    fn next<S: Simd, X: Site<S>>(self, site: &X) -> X::Lanes {
        let [down, up] = site.count_all();
        let against_field = site.toss((up - down).abs());
        (against_field ^ up.simd_gt(down)).select(site.all(1), site.all(0))
    }
}

/// Glauber dynamics: a site is offered one of the other states, and takes it with probability 1 / (1 + exp(ΔE/T)).
///
/// Metropolis would make some moves with certainty, and so tie together the chains that share a site order.
#[derive(Clone, Copy)]
pub struct Potts {
    pub states: u8,
    pub coupling: f64,
}

impl Rule for Potts {
    fn states(self) -> usize {
        self.states.into()
    }

    fn picks(self) -> usize {
        self.states() - 1
    }

    fn coins(self, degree: usize) -> usize {
        degree + 1
    }

    /// The chance of ending in the worse of two states, which breaks `broken` more bonds than the other.
    fn chance(self, broken: usize, temperature: f64) -> f64 {
        if broken == 0 { 0.5 } else { 1.0 / (1.0 + libm::exp(self.coupling * broken as f64 / temperature.abs())) }
    }

    #[inline(always)]
    fn next<S: Simd, X: Site<S>>(self, site: &X) -> X::Lanes {
        let (own, states) = (site.own(), site.all(self.states as i8));
        let ahead = own + site.pick() + site.all(1);
        let offered = ahead.simd_lt(states).select(ahead, ahead - states);
        let [kept, gained] = site.count([own, offered]);
        let takes_worse = site.toss((kept - gained).abs());
        (takes_worse ^ gained.simd_gt(kept)).select(offered, own)
    }
}
