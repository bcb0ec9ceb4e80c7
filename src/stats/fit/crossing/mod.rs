//! Where curves of different sizes cross each other (Binder, Z. Phys. B 1981), or one curve crosses a level.
//!
//! The estimator for more than two sizes, and the tests of whether curves cross at all, are our own.

use std::iter::zip;

use super::bootstrap::{Bootstrap, REPLICATES, Resampled, excess};
use super::corrections::{Corrections, CurveAtCrossing};
use super::curve::{Curve, DataPoint, Family};
use super::local_spline::{LocalSpline, Reads, SplineFunction, falling_root};
use super::{NoAnswer, Quality};
use crate::stats::{Estimate, range, square, variance, weighted_mean};

/// Curves cross only if they lie this many errors apart on both sides.
const APART: f64 = 3.0;
/// A crossing is passed over if the smallest size runs against the larger ones by this many errors.
const AGAINST: f64 = 2.0;

/// Where curves cross.
#[derive(Clone, Debug)]
pub struct Crossing {
    /// The place.
    pub x: Resampled,
    /// The curves' common value there.
    pub y: Resampled,
    /// How far the place moves when only the larger half of the sizes is used; None for fewer than three.
    pub drift: Option<Estimate>,
    /// How nearly all curves meet in one point.
    pub quality: Quality,
    /// Roughly where else the curves cross, less markedly.
    pub others: Vec<f64>,
}

/// The x at which y does not depend on size: where the weighted regression of the smoothed curves on size has no slope.
/// No scaling form is assumed. Without `corrections`, the errors are those of where these very sizes cross.
pub fn crossing(family: &Family, corrections: Option<Corrections>, seed: u64) -> Result<Crossing, NoAnswer> {
    if family.curves.len() < 2 {
        return Err(NoAnswer::TooFewSizes(2));
    }
    let (sizes, curves): (Vec<f64>, Vec<&Curve>) = family.curves.iter().map(|(size, curve)| (*size, curve)).unzip();
    let trend = |from: usize, weights: &[f64]| {
        let weight = |i: usize| if i < from { 0.0 } else { weights[i] };
        let centre = weighted_mean((from..sizes.len()).map(|i| (sizes[i], weight(i))));
        Contrast { factors: (0..sizes.len()).map(|i| weight(i) * (sizes[i] - centre)).collect(), level: 0.0 }
    };
    let rough = RoughCrossing::most_marked(steepening(trend(0, &vec![1.0; sizes.len()]).scan(&curves)?, &curves)?)?;
    let contrasts = |weights: &[f64]| (trend(0, weights), family.larger_half().map(|from| trend(from, weights)));
    let corrections = corrections.map(|corrections| (corrections, &sizes[..]));
    locate(&curves, &rough, contrasts, corrections, family.is_too_smooth(), seed)
}

/// Where a smoothed curve passes through `level`.
pub fn level_crossing(curve: &Curve, level: f64, seed: u64) -> Result<Crossing, NoAnswer> {
    let (curves, contrast) = ([&curve.weighted()], Contrast { factors: vec![1.0], level });
    let rough = RoughCrossing::most_marked(contrast.scan(&curves)?)?;
    locate(&curves, &rough, |_| (contrast, None), None, curve.is_too_smooth(), seed)
}

/// A weighted sum of curves less a level, which is zero where they cross.
struct Contrast {
    factors: Vec<f64>,
    level: f64,
}

/// A place where the contrast of the raw points changes sign.
#[derive(Clone, Copy)]
struct SignChange {
    x: f64,
    /// The sign of the contrast below `x`.
    sign: f64,
    /// The product of the contrast's greatest magnitudes on the two sides.
    height: f64,
}

/// A crossing as the raw points show it.
struct RoughCrossing {
    x: f64,
    /// The sign of the contrast below `x`.
    sign: f64,
    others: Vec<f64>,
}

impl RoughCrossing {
    fn most_marked(mut changes: Vec<SignChange>) -> Result<Self, NoAnswer> {
        changes.sort_by(|a, b| a.height.total_cmp(&b.height));
        let SignChange { x, sign, .. } = changes.pop().ok_or(NoAnswer::NoCrossing)?;
        Ok(Self { x, sign, others: changes.iter().map(|change| change.x).collect() })
    }
}

/// The changes at which all sizes run the same way and the larger ones more steeply, as they do at a transition. In the
/// dip of a Binder cumulant the curves cross again, but there the larger sizes rise while the smallest still falls.
fn steepening(changes: Vec<SignChange>, curves: &[&Curve]) -> Result<Vec<SignChange>, NoAnswer> {
    let (low, high) = overlap(curves.iter().map(|curve| curve.span()))?;
    // The smallest size is followed from the change before to the next, since its slope at one place is too noisy.
    let places: Vec<f64> = [low].into_iter().chain(changes.iter().map(|change| change.x)).chain([high]).collect();
    let steepens = |(change, &[before, _, next]): (&SignChange, &[f64; 3])| {
        let (before, next) = (curves[0].at(before), curves[0].at(next));
        let against = change.sign * (next.value - before.value);
        (against < AGAINST * libm::hypot(before.error, next.error)).then_some(*change)
    };
    let kept: Vec<SignChange> = changes.iter().zip(places.array_windows()).filter_map(steepens).collect();
    if kept.is_empty() { Err(NoAnswer::NotSteeper(RoughCrossing::most_marked(changes)?.x)) } else { Ok(kept) }
}

/// An interval of the grid over which the contrast keeps its sign.
struct Interval {
    first: (f64, f64),
    last: (f64, f64),
    /// The contrast's greatest magnitude.
    height: f64,
    significant: bool,
}

impl Contrast {
    /// Finds the changes of sign, in order of x. Curves that merge, as Binder cumulants do deep in either phase, change
    /// order by chance, so only intervals where they are clearly apart count.
    fn scan(&self, curves: &[&Curve]) -> Result<Vec<SignChange>, NoAnswer> {
        // Two points show no curvature, so the error of interpolating between them would be unknown.
        if curves.iter().any(|curve| curve.points.len() < 3) {
            return Err(NoAnswer::TooFewPoints(3));
        }
        let gaps: Vec<(f64, Estimate)> = common_grid(curves)?.into_iter().map(|x| (x, self.raw(curves, x))).collect();
        let intervals = gaps.chunk_by(|a, b| (a.1.value > 0.0) == (b.1.value > 0.0)).map(|gaps| {
            let scores = gaps.iter().map(|(_, gap)| gap.value.abs() / gap.error);
            let together = scores.clone().sum::<f64>() / (gaps.len() as f64).sqrt();
            let [first, last] = [gaps[0], gaps[gaps.len() - 1]].map(|(x, gap)| (x, gap.value));
            let height = range(gaps.iter().map(|(_, gap)| gap.value.abs())).1;
            Interval { first, last, height, significant: scores.fold(together, f64::max) >= APART }
        });
        let mut intervals: Vec<Interval> = intervals.collect();
        // Errors taken from the roughness of a coarse grid are too large to judge a lone, clean crossing by.
        let clean = intervals.len() == 2 && curves.iter().any(|curve| !curve.has_errors);
        intervals.retain(|interval| interval.significant || (clean && interval.height > 0.0));
        let changes = (intervals.array_windows())
            .filter(|[below, above]| (below.last.1 > 0.0) != (above.first.1 > 0.0))
            .map(|[below, above]| {
                let ((x0, y0), (x1, y1)) = (below.last, above.first);
                let x = x0 + (x1 - x0) * y0 / (y0 - y1);
                SignChange { x, sign: (y0 - y1).signum(), height: below.height * above.height }
            });
        Ok(changes.collect())
    }

    fn raw(&self, curves: &[&Curve], x: f64) -> Estimate {
        let terms = curves.iter().zip(&self.factors).map(|(curve, factor)| (curve.at(x), factor));
        let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), (y, factor)| {
            (sum + factor * y.value, squares + square(factor * y.error))
        });
        Estimate { value: sum - self.level, error: squares.sqrt() }
    }

    /// The errors of a crossing's x and y that follow from independent errors in the curves' heights.
    fn shifts(&self, errors: impl Iterator<Item = f64>, slopes: &[f64], weights: &[f64]) -> [f64; 2] {
        let own_slope: f64 = zip(&self.factors, slopes).map(|(factor, slope)| factor * slope).sum();
        let (mean_slope, total) =
            (weighted_mean(zip(slopes, weights).map(|(&a, &b)| (a, b))), weights.iter().sum::<f64>());
        itertools::izip!(errors, &self.factors, weights).fold([0.0; 2], |[x, y], (error, factor, weight)| {
            let shift = -factor * error / own_slope;
            [libm::hypot(x, shift), libm::hypot(y, error * weight / total + mean_slope * shift)]
        })
    }

    fn smoothed(&self, smooths: &[SplineFunction], x: f64) -> f64 {
        smooths.iter().zip(&self.factors).map(|(smooth, factor)| factor * smooth.at(x)).sum::<f64>() - self.level
    }
}

/// The range that all of `spans` cover.
fn overlap(spans: impl Iterator<Item = (f64, f64)>) -> Result<(f64, f64), NoAnswer> {
    spans.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low < high).ok_or(NoAnswer::NoOverlap)
}

/// The ends of the range that all curves cover, and between them the places of the sparsest curve.
fn common_grid(curves: &[&Curve]) -> Result<Vec<f64>, NoAnswer> {
    let (low, high) = overlap(curves.iter().map(|curve| curve.span()))?;
    let grids = curves.iter().map(|curve| {
        let inside = curve.points.iter().map(|point| point.x).filter(|&x| low < x && x < high);
        [low].into_iter().chain(inside).chain([high]).collect::<Vec<f64>>()
    });
    grids.min_by_key(Vec::len).ok_or(NoAnswer::NoOverlap)
}

/// Refines a rough crossing on smoothed curves. From the curves' weights, `contrasts` gives that of all and that of the
/// larger sizes alone. `corrections` come with the sizes.
fn locate(
    curves: &[&Curve],
    rough: &RoughCrossing,
    contrasts: impl FnOnce(&[f64]) -> (Contrast, Option<Contrast>),
    corrections: Option<(Corrections, &[f64])>,
    correlated: bool,
    seed: u64,
) -> Result<Crossing, NoAnswer> {
    let evened: Vec<Curve> = curves.iter().map(|curve| curve.evened()).collect();
    let smooths: Option<Vec<LocalSpline>> =
        evened.iter().map(|curve| LocalSpline::near(curve, rough.x, Reads::Values)).collect();
    let smooths = smooths.ok_or(NoAnswer::Undetermined("the curves"))?;
    let span = overlap(smooths.iter().map(LocalSpline::span))?;
    let edge = NoAnswer::AtEdge(if rough.x - span.0 < span.1 - rough.x { span.0 } else { span.1 });
    // Errors estimated from roughness are too noisy to serve as weights.
    let has_errors = curves.iter().all(|curve| curve.has_errors);
    let weights: Vec<f64> =
        smooths.iter().map(|one| if has_errors { 1.0 / one.variance(rough.x) } else { 1.0 }).collect();
    let (contrast, larger) = &contrasts(&weights);
    let meet = |contrast: &Contrast, smooths: &[SplineFunction]| {
        let x = falling_root(|x| rough.sign * contrast.smoothed(smooths, x), rough.x, span)?;
        Some([x, weighted_mean(smooths.iter().map(|smooth| smooth.at(x)).zip(weights.iter().copied()))])
    };
    let fitted: Vec<SplineFunction> = smooths.iter().map(LocalSpline::fitted).collect();
    let best = meet(contrast, &fitted).ok_or(edge)?;
    // Larger sizes that do not meet inside the data have drifted at least to its end.
    let with_larger = |smooths: &[SplineFunction]| {
        let [x, y] = meet(contrast, smooths)?;
        let Some(larger) = larger else { return Some([x, y, x]) };
        let end = if rough.sign * larger.smoothed(smooths, rough.x) > 0.0 { span.1 } else { span.0 };
        Some([x, y, meet(larger, smooths).map_or(end, |[x, _]| x)])
    };

    let mut bootstrap = Bootstrap::of(curves[0], seed);
    let mut heights = vec![Vec::with_capacity(REPLICATES); curves.len()];
    let resampled = bootstrap.resample(with_larger(&fitted).ok_or(edge)?, REPLICATES, |bootstrap| {
        let perturbed: Vec<_> = smooths.iter().map(|smooth| smooth.perturbed(bootstrap, correlated)).collect();
        heights.iter_mut().zip(&perturbed).for_each(|(heights, smooth)| heights.push(smooth.at(best[0])));
        with_larger(&perturbed)
    });
    let [mut x, mut y, larger_x] = resampled.ok_or(edge)?;
    let beyond = larger_x.replicates.iter().filter(|&&x| x == larger_x.value).count();
    if [span.0, span.1].contains(&larger_x.value) && beyond as f64 > 0.99 * x.replicates.len() as f64 {
        return Err(NoAnswer::AtEdge(larger_x.value));
    }
    let drift = larger.as_ref().map(|_| x.shift_to(&larger_x));
    let alternatives: Vec<_> =
        smooths.iter().zip(&evened).map(|(smooth, curve)| smooth.alternative(curve, best[0])).collect();
    let alternative = meet(contrast, &alternatives.iter().map(LocalSpline::fitted).collect::<Vec<_>>()).unwrap_or(best);
    let step = 1e-4 * (span.1 - span.0);
    let slope = |smooth: &SplineFunction| (smooth.at(best[0] + step) - smooth.at(best[0] - step)) / (2.0 * step);
    let slopes: Vec<f64> = fitted.iter().map(slope).collect();
    let strays = smooths.iter().map(|smooth| smooth.interpolation_error(best[0]));
    let [x_stray, y_stray] = contrast.shifts(strays, &slopes, &weights);
    let coarseness = [x.coarseness(alternative[0], x_stray), y.coarseness(alternative[1], y_stray)];

    let heights =
        fitted.iter().zip(&heights).map(|(smooth, draws)| (smooth.at(best[0]), 1.0 / variance(&draws[..REPLICATES])));
    if let Some((corrections, sizes)) = corrections {
        let at_crossing = itertools::izip!(sizes, slopes, heights.clone()).map(|(&size, slope, (y, weight))| {
            CurveAtCrossing { point: DataPoint { x: size, y, error: 1.0 / weight.sqrt(), row: 0, raised: 1.0 }, slope }
        });
        let mut deviations = corrections.of_crossing(&at_crossing.collect::<Vec<_>>(), best[1]);
        deviations.push(coarseness.map(excess));
        Resampled::add_deviations([&mut x, &mut y], &deviations);
    } else {
        bootstrap.add_systematic([&mut x, &mut y], coarseness);
    }
    let centre = weighted_mean(heights.clone());
    let quality = Quality {
        chi_squared: heights.map(|(height, weight)| weight * square(height - centre)).sum(),
        freedom: curves.len().saturating_sub(2),
        has_errors,
    };
    Ok(Crossing { x, y, drift, quality, others: rough.others.clone() })
}

#[cfg(test)]
mod tests;
