//! The order parameter, susceptibility and Binder cumulant.

use super::means::blocks;
use super::{Estimate, Means, autocorrelation_time, mean_of, square};

/// What the series of an order parameter's magnitude m says about one point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    /// M = ⟨m⟩.
    pub order: Estimate,
    /// χ = N (⟨m²⟩ − ⟨m⟩²).
    pub susceptibility: Estimate,
    /// U = 1 − ⟨m⁴⟩ / 3⟨m²⟩², which is NaN where m is always zero.
    pub binder: Estimate,
    /// The integrated autocorrelation time of m, in rows.
    pub tau: f64,
}

impl Moments {
    /// The moments of `m` in a system of `sites` sites.
    pub fn new(m: &[f64], lengths: &[usize], sites: f64) -> Self {
        let tau = autocorrelation_time(m, lengths);
        let powers = |block| vec![mean_of(block, |m| m), mean_of(block, square), mean_of(block, |m| square(m * m))];
        let means = Means::of_blocks(blocks(m, lengths, tau).into_iter().map(|block| (block.len(), powers(block))));
        Self {
            order: means.estimate(|m| m[0]),
            susceptibility: means.estimate(|m| sites * (m[1] - m[0] * m[0]).max(0.0)),
            binder: means.estimate(|m| 1.0 - m[2] / (3.0 * m[1] * m[1])),
            tau,
        }
    }

    /// The average over realisations or seeds. χ and U are formed in each first, so that differences in M between
    /// networks do not pass for fluctuations in time.
    pub fn average(points: &[Self]) -> Self {
        let average = |of: fn(&Self) -> Estimate| Estimate::average(&points.iter().map(of).collect::<Vec<_>>());
        Self {
            order: average(|point| point.order),
            susceptibility: average(|point| point.susceptibility),
            binder: average(|point| point.binder),
            tau: average(|point| Estimate::exact(point.tau)).value,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_2_PI;

    use super::*;
    use crate::stats::testing::{ar1, assert_honest};

    #[test]
    fn errors_are_honest_on_a_gaussian_order_parameter() {
        for lengths in [vec![8000], vec![500; 16]] {
            let magnitude = |seed| ar1(0.8, &lengths, seed).iter().map(|m| m.abs()).collect::<Vec<_>>();
            let runs: Vec<_> = (0..1000).map(|seed| Moments::new(&magnitude(seed), &lengths, 10.0)).collect();
            assert_honest("M", FRAC_2_PI.sqrt(), runs.iter().map(|run| run.order));
            assert_honest("chi", 10.0 * (1.0 - FRAC_2_PI), runs.iter().map(|run| run.susceptibility));
            assert_honest("U", 0.0, runs.iter().map(|run| run.binder));
        }
    }

    #[test]
    fn a_frozen_chain_has_exact_moments() {
        let frozen = Moments::new(&[0.7; 999], &[333; 3], 64.0);
        assert_eq!((frozen.order, frozen.susceptibility), (Estimate::exact(0.7), Estimate::exact(0.0)));
        assert!((frozen.binder.value - 2.0 / 3.0).abs() < 1e-15 && frozen.binder.error == 0.0 && frozen.tau == 0.5);
    }
}
