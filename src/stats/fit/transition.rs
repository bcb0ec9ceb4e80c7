//! The peak of an indicator, and whether the peaks of all sizes make a transition.

use itertools::Itertools;

use super::curve::Curve;
use super::indicator::{Indicator, Scan};
use super::resample::{Noise, Resampled};
use super::{Extrapolation, NoAnswer, Peak, extrapolate};
use crate::stats::{Estimate, range, square};

/// A curve must lie this many errors below a peak on both sides. The peak is the best of many bumps, so 3 would not do.
const FALL: f64 = 5.0;
/// By so many errors a peak must be higher than 1, or than another.
const RISE: f64 = 3.0;
/// The width of the smoothing, in half-widths of the peak's steeper side. The shift that it gives a lopsided peak then
/// shrinks with the peak, and is extrapolated away.
const SMOOTHING: f64 = 1.0 / 3.0;

/// Why predictions show no transition.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum NoTransition {
    #[error(
        "the curve of size {0} has no peak within the range; move or widen the range, or take larger sizes or more samples"
    )]
    NoPeak(f64),
    #[error(
        "the prediction never rises clearly faster than the parameter (its slope peaks at {0:.2}), as within one \
         phase; move or widen the range"
    )]
    NoJump(f64),
    #[error("the peak does not grow with the size, as it would at one; move the range, or add larger sizes")]
    NoGrowth,
    #[error("the peaks move towards {0:.4}, out of the range; extend the range beyond it")]
    Outside(f64),
    #[error(transparent)]
    Unfitted(#[from] NoAnswer),
}

/// The place of a maximum in a list, and the lowest places before and after it.
struct Summit {
    top: usize,
    valleys: [usize; 2],
}

impl Summit {
    /// The maximum that stands highest above the higher of its two valleys. The ends of a W are higher, and are none.
    fn of(y: &[f64]) -> Option<Self> {
        let lowest = |places: std::ops::Range<usize>| places.min_by(|&a, &b| y[a].total_cmp(&y[b]));
        let tops = (1..y.len().saturating_sub(1)).filter(|&top| y[top] > y[top - 1] && y[top] >= y[top + 1]);
        let all = tops.filter_map(|top| Some(Self { top, valleys: [lowest(0..top)?, lowest(top + 1..y.len())?] }));
        all.max_by(|a, b| a.height(y).total_cmp(&b.height(y)))
    }

    fn height(&self, y: &[f64]) -> f64 {
        y[self.top] - y[self.valleys[0]].max(y[self.valleys[1]])
    }

    /// The first places on either side that are at half its height or lower.
    fn flanks(&self, y: &[f64]) -> [usize; 2] {
        let is_low = |place: &usize| y[*place] <= y[self.top] - self.height(y) / 2.0;
        [(0..self.top).rfind(is_low), (self.top + 1..y.len()).find(is_low)].map(|flank| flank.unwrap_or(self.top))
    }

    /// The distance from its top to half its height, on the steeper side.
    fn half_width(&self, x: &[f64], y: &[f64]) -> f64 {
        let ([left, right], half) = (self.flanks(y), y[self.top] - self.height(y) / 2.0);
        let cut = |low: usize, high: usize| x[low] + (x[high] - x[low]) * (half - y[low]) / (y[high] - y[low]);
        (x[self.top] - cut(left, left + 1)).min(cut(right, right - 1) - x[self.top])
    }
}

impl Scan {
    /// The curve's most prominent peak, if it is beyond chance.
    pub fn peak(&self, seed: u64) -> Option<Peak> {
        let (x, values) = (&self.x, self.y.iter().map(|y| y.value).collect_vec());
        let step = |top: usize| (x[top + 1] - x[top - 1]) / 2.0;
        // From wide to narrow, so that no spike of noise is taken for the peak.
        let mut width = (x.last()? - x[0]) / 32.0;
        for _ in 0..6 {
            let y = Kernel::new(x, width).smooth(&values);
            width = Summit::of(&y)
                .map_or(width / 2.0, |summit| (SMOOTHING * summit.half_width(x, &y)).max(step(summit.top) / 2.0));
        }
        let kernel = Kernel::new(x, width);
        let y = kernel.smooth(&values);
        let replicate = |n: usize| kernel.smooth(&self.y.iter().map(|y| y.replicates[n]).collect_vec());
        let (summit, replicates) = (Summit::of(&y)?, (0..self.y[0].replicates.len()).map(replicate).collect_vec());
        let resampled = |f: &dyn Fn(&[f64]) -> f64| Resampled {
            value: f(&y),
            replicates: replicates.iter().map(|y| f(y)).collect(),
        };
        let falls = summit.valleys.map(|valley| resampled(&|y| y[summit.top] - y[valley]).estimate());
        // Rounding makes bumps in a flat curve without noise.
        falls.iter().all(|fall| fall.value > FALL * fall.error + 1e-9 * y[summit.top].abs()).then_some(())?;

        let [left, right] = summit.flanks(&y);
        let [mut place, height] = [0, 1].map(|part| resampled(&|y| vertex(x, y, left + 1..right)[part]));
        // A peak with fewer than three points in its upper half may lie anywhere within a step.
        if right - left <= 3 {
            Noise::new(seed).widen([&mut place], [Estimate::exact(step(summit.top) / 12f64.sqrt())]);
        }
        Some(Peak { x: place, y: height })
    }
}

/// The top of the parabola through the highest of some points and its two neighbours.
fn vertex(x: &[f64], y: &[f64], among: std::ops::Range<usize>) -> [f64; 2] {
    let top = among.max_by(|&a, &b| y[a].total_cmp(&y[b])).unwrap_or(1);
    let [before, after] = [top - 1, top + 1].map(|other| (y[other] - y[top]) / (x[other] - x[top]));
    if before < 0.0 || after > 0.0 || before == after {
        return [x[top], y[top]];
    }
    let bend = (after - before) / (x[top + 1] - x[top - 1]);
    let slope = before + bend * (x[top] - x[top - 1]);
    [x[top] - slope / (2.0 * bend), y[top] - square(slope) / (4.0 * bend)]
}

/// For each place, the Gaussian weights of all places.
struct Kernel(Vec<Vec<f64>>);

impl Kernel {
    fn new(x: &[f64], width: f64) -> Self {
        let weights = |centre: &f64| {
            let weights = x.iter().map(|x| libm::exp(-square((x - centre) / width) / 2.0)).collect_vec();
            let total: f64 = weights.iter().sum();
            weights.into_iter().map(|weight| weight / total).collect()
        };
        Self(x.iter().map(weights).collect())
    }

    fn smooth(&self, y: &[f64]) -> Vec<f64> {
        self.0.iter().map(|weights| std::iter::zip(weights, y).map(|(weight, y)| weight * y).sum()).collect()
    }
}

/// The limit in 1/size of the peaks' places, which were sought among the values `x`. The sizes are in rising order.
pub(crate) fn transition(
    indicator: Indicator,
    peaks: &[(f64, Option<Peak>)],
    x: &[f64],
    seed: u64,
) -> Result<Extrapolation, NoTransition> {
    let found = peaks.iter().rev().map(|(size, peak)| peak.as_ref().ok_or(NoTransition::NoPeak(*size)));
    let found: Vec<&Peak> = found.try_collect()?;
    let [largest, .., smallest] = found[..] else { return Err(NoAnswer::TooFewSizes(2).into()) };
    let [largest, smallest] = [largest, smallest].map(|peak| peak.y.estimate());
    // Within a phase the slope is at most 1, and the pull of the range's ends alone gives it a hump.
    if indicator == Indicator::Slope && largest.value <= 1.0 + RISE * largest.error {
        return Err(NoTransition::NoJump(largest.value));
    }
    if largest.value - smallest.value <= RISE * libm::hypot(largest.error, smallest.error) {
        return Err(NoTransition::NoGrowth);
    }
    let sizes = peaks.iter().rev().map(|peak| peak.0).collect_vec();
    let (places, errors): (Vec<_>, Vec<_>) = found.iter().map(|peak| (peak.x.value, peak.x.estimate().error)).unzip();
    let curve = Curve::new(&sizes, &places, Some(&errors)).map_err(|_| NoAnswer::Undetermined("the peaks"))?;
    let (fit, (low, high)) = (extrapolate(&curve, Some(Estimate::exact(1.0)), seed)?, range(x.iter().copied()));
    if (low..=high).contains(&fit.limit.value) { Ok(fit) } else { Err(NoTransition::Outside(fit.limit.value)) }
}

#[cfg(test)]
mod tests {
    use super::super::indicator::Predictions;
    use super::*;
    use crate::stats::testing::{ar1, assert_honest, grid};

    /// Predictions that scatter about a jump, in eight correlated chains at each of 22 points from 0 to 1.
    fn scan(indicator: Indicator, jump: f64, seed: u64) -> Scan {
        let point = |(x, place): (f64, u64)| {
            let centre = 0.5 + 0.4 * libm::tanh(8.0 * (x - jump));
            let values = ar1(0.5, &[6; 8], 100 * seed + place).iter().map(|z| centre + 0.07 * z).collect();
            Predictions { x, values, lengths: vec![6; 8] }
        };
        indicator.scan(&grid(0.0, 1.0, 22).into_iter().zip(0..).map(point).collect_vec(), seed)
    }

    #[test]
    fn the_places_of_both_peaks_have_honest_errors() {
        // The ends of the range pull on the accuracy's peak, so only symmetry tells its place.
        for (indicator, truth) in [(Indicator::Slope, 0.45), (Indicator::Accuracy, 0.5)] {
            let peaks = (0..200).filter_map(|seed| scan(indicator, truth, seed).peak(seed)).collect_vec();
            assert!(peaks.len() > 190, "{}", peaks.len());
            assert_honest("x", truth, peaks.iter().map(|peak| peak.x.estimate()));
        }
    }
}
