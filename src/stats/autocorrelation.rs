//! The integrated autocorrelation time.

use super::{chains, mean};

/// Lags measured at each level of coarsening.
const LAGS: usize = 8;
/// Rows summed into one between levels.
const COARSEN: usize = 4;

/// τ = ½ + Σ ρ(t) over t ≥ 1, in rows: the mean of n rows is as good as that of n / 2τ independent ones.
///
/// Correlations are taken about the mean of all chains, so chains that disagree give a τ near their length. The sum
/// ends at the first pair of lags that is not positive (Geyer's rule). Where that lies beyond a few lags, the series is
/// summed into coarser rows, which keeps the sum over all lags and makes the cost linear whatever τ is.
pub fn autocorrelation_time(values: &[f64], lengths: &[usize]) -> f64 {
    let mut products = lagged_products(values, lengths, mean(values));
    let squares = products[0];
    if squares == 0.0 {
        return 0.5;
    }
    let mut coarse: Option<(Vec<f64>, Vec<usize>)> = None;
    loop {
        let pairs = products.chunks(2).map(|pair| pair[0] + pair[1]).take_while(|&pair| pair > 0.0);
        if pairs.clone().count() < LAGS / 2 {
            return ((pairs.sum::<f64>() - products[0] / 2.0) / squares).max(0.0);
        }
        let (sums, counts) = coarse.insert(match &coarse {
            None => coarsen(values, lengths, mean(values)),
            Some((sums, counts)) => coarsen(sums, counts, 0.0),
        });
        products = lagged_products(sums, counts, 0.0);
    }
}

/// For how many rows a series with this τ remembers: a block of b rows underestimates the variance of its mean by
/// about memory / b. It is τ for slow series and zero for independent rows.
pub(super) fn memory(tau: f64) -> f64 {
    (tau - 0.25 / tau).max(0.0)
}

/// Σ (x(t) − centre)(x(t + lag) − centre) within chains, for each lag.
fn lagged_products(values: &[f64], lengths: &[usize], centre: f64) -> [f64; LAGS] {
    let mut sums = [0.0; LAGS];
    let mut add = |window: &[f64]| {
        let first = window[0] - centre;
        sums.iter_mut().zip(window).for_each(|(sum, x)| *sum += first * (x - centre));
    };
    for chain in chains(values, lengths) {
        chain.array_windows::<LAGS>().for_each(|window| add(window));
        (chain.len().saturating_sub(LAGS - 1)..chain.len()).for_each(|start| add(&chain[start..]));
    }
    sums
}

fn coarsen(values: &[f64], lengths: &[usize], centre: f64) -> (Vec<f64>, Vec<usize>) {
    let mut sums = Vec::with_capacity(values.len() / COARSEN + lengths.len());
    for chain in chains(values, lengths) {
        sums.extend(chain.chunks(COARSEN).map(|rows| rows.iter().map(|x| x - centre).sum::<f64>()));
    }
    (sums, lengths.iter().map(|length| length.div_ceil(COARSEN)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::ar1;

    #[test]
    fn tau_is_right_on_ar1_series() {
        for phi in [-0.3, 0.0, 0.5, 0.9, 0.99] {
            for lengths in [vec![400_000], vec![25_000; 16], vec![300_000, 99_000, 999, 1]] {
                let exact = (1.0 + phi) / (2.0 * (1.0 - phi));
                let tau = autocorrelation_time(&ar1(phi, &lengths, 1), &lengths);
                // Madras and Sokal's error for a window of 10 τ, which is never below a few lags.
                let error = exact.max(0.5) * (40.0 * exact.max(1.0) / 400_000.0).sqrt();
                assert!((tau - exact).abs() < 3.0 * error, "φ = {phi}: {tau} against {exact}");
            }
        }
    }

    #[test]
    fn a_weak_slow_mode_counts() {
        let lengths = [100_000; 8];
        let (fast, slow) = (ar1(0.0, &lengths, 1), ar1(0.99, &lengths, 2));
        let sum: Vec<f64> = fast.iter().zip(&slow).map(|(fast, slow)| fast + 0.2 * slow).collect();
        let exact = (0.5 + 0.04 * 99.5) / 1.04;
        assert!((autocorrelation_time(&sum, &lengths) / exact - 1.0).abs() < 0.15);
    }

    #[test]
    fn frozen_chains_are_uncorrelated_unless_they_differ() {
        assert_eq!(autocorrelation_time(&[0.7; 300], &[100; 3]), 0.5);
        assert_eq!(autocorrelation_time(&[[0.0; 100], [1.0; 100]].concat(), &[100; 2]), 50.0);
    }
}
