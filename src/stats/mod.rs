//! Autocorrelation, resampling and finite-size scaling.
//!
//! A time series is a slice that holds its chains one after another, and `lengths` says how long each chain is.
//! Values are finite and chains are not empty. An error that the data cannot give, such as that of one row, is NaN.

mod autocorrelation;
mod clusters;
mod diagnosis;
mod estimate;
pub mod fit;
mod histogram;
mod kendall;
mod means;
mod moments;
mod repeats;
mod roc;
mod rolling;
#[cfg(test)]
mod testing;

pub use autocorrelation::autocorrelation_time;
pub use clusters::{Clusters, Share};
pub use diagnosis::{Doubt, diagnose, shortness};
pub use estimate::Estimate;
pub use histogram::Bins;
pub(crate) use kendall::trends;
pub use means::Means;
pub use moments::{binned_moments, moments};
pub use repeats::{mean_of_repeats, paired_difference};
pub(crate) use roc::Ranking;
pub(crate) use rolling::{Window, windows};

/// The chains of a series.
fn chains<'a>(mut values: &'a [f64], lengths: &'a [usize]) -> impl Iterator<Item = &'a [f64]> {
    lengths.iter().map(move |&length| {
        let (chain, rest) = values.split_at(length);
        values = rest;
        chain
    })
}

/// Cuts `values` into `count` pieces whose lengths differ by one at most.
fn pieces(values: &[f64], count: usize) -> impl Iterator<Item = &[f64]> {
    (0..count).map(move |i| &values[i * values.len() / count..(i + 1) * values.len() / count])
}

/// The mean of `f` over `values`, exact where they are all equal, so that a frozen chain has no error at all.
fn mean_of(values: &[f64], f: impl Fn(f64) -> f64) -> f64 {
    let origin = values.first().map_or(f64::NAN, |&first| f(first));
    // Eight running sums vectorise, and add in the same order on every machine.
    let mut sums = [0.0; 8];
    let (groups, rest) = values.as_chunks::<8>();
    let mut add = |group: &[f64]| sums.iter_mut().zip(group).for_each(|(sum, &x)| *sum += f(x) - origin);
    groups.iter().for_each(|group| add(group));
    add(rest);
    origin + sums.iter().sum::<f64>() / values.len() as f64
}

fn mean(values: &[f64]) -> f64 {
    mean_of(values, |x| x)
}

/// The sample variance: NaN for fewer than two values.
fn variance(values: &[f64]) -> f64 {
    let (centre, n) = (mean(values), values.len() as f64);
    mean_of(values, |x| square(x - centre)) * n / (n - 1.0)
}

/// The mean of (value, weight) pairs, exact where the values are all equal.
fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let mut pairs = pairs.into_iter();
    let (origin, first) = pairs.next().unwrap_or((f64::NAN, 0.0));
    let (sum, total) = pairs.fold((0.0, first), |(sum, total), (x, w)| (sum + w * (x - origin), total + w));
    origin + sum / total
}

fn square(x: f64) -> f64 {
    x * x
}

/// The least and the greatest of `values`.
fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)))
}

/// How unlikely a ratio of two variances with these degrees of freedom is by chance, in Gaussian standard deviations
/// (Paulson's approximation to the F distribution). A variance known exactly has infinitely many degrees of freedom.
fn surprise(ratio: f64, above: f64, below: f64) -> f64 {
    if ratio == f64::INFINITY {
        return ratio;
    }
    let (a, b, root) = (2.0 / (9.0 * above), 2.0 / (9.0 * below), libm::cbrt(ratio));
    ((1.0 - b) * root - (1.0 - a)) / (a + b * root * root).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surprise_matches_tables_of_f_and_chi_squared() {
        // The upper 1% points, which lie 2.326 standard deviations out.
        for (ratio, above, below) in [(3.368, 10.0, 20.0), (2.192, 15.0, 120.0), (23.209 / 10.0, 10.0, f64::INFINITY)] {
            assert!((surprise(ratio, above, below) - 2.326).abs() < 0.02);
        }
    }
}
