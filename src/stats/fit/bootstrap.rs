//! The parametric bootstrap (Efron and Tibshirani, An Introduction to the Bootstrap, 1993): errors from refitting
//! copies of the data with Gaussian noise added. The rule for systematic errors is our own.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Noise;
use super::curve::{Curve, DataPoint};
use crate::stats::{DERIVATIVE_STEP, Estimate, Fluctuations, Measurement, SplitEstimate, mean, square, variance};

/// Replicates of a fit that is quick to repeat. They give its error to 2%.
pub(super) const REPLICATES: usize = 1000;
/// The share of replicates that may fail before the fit itself counts as failed.
const MAY_FAIL: f64 = 0.05;
/// The share of a Gaussian that lies more than a quarter of a standard deviation below its mean.
const TAIL: f64 = 0.401_294;
/// By chance, a standard deviation hardly ever exceeds twice the width of the central 20% by more than this factor.
const MAX_EXCESS: f64 = 1.15;

/// The step along a direction of the noise, in standard deviations, that gives a parameter's slope. A search for an
/// optimum would stop before it noticed a tiny one.
const SLOPE_STEP: f64 = 0.25;
/// Slopes cost a fit for each direction, so a fit with more than this gives its results no fluctuations.
const MAX_DIRECTIONS: usize = 500;

/// A fitted parameter. The replicates of one fit's parameters match by position.
#[derive(Clone, Debug, Default)]
pub struct Resampled {
    /// The value fitted to the data.
    pub value: f64,
    /// The values fitted to noisy copies of the data.
    pub replicates: Vec<f64>,
    /// Independent shifts whose squares add up to the whole error, if that has a systematic part. They too match by
    /// position.
    pub(super) deviations: Vec<f64>,
    /// Whether the fit is so far from linear that a few replicates can lie arbitrarily far out.
    pub(super) heavy_tails: bool,
    /// Its slope along each direction of the data's `noise`, where those are known.
    pub(super) slopes: Vec<f64>,
    pub(super) noise: Option<Arc<Noise>>,
}

impl Resampled {
    /// The value with its statistical error, which is the standard deviation of the replicates. With heavy tails a
    /// few of them would decide that, so their central 20%, over which the fit is nearly linear, bound it.
    pub fn estimate(&self) -> Estimate {
        let mut error = variance(&self.replicates).sqrt();
        if self.heavy_tails && !error.is_nan() {
            let (mut sorted, tail) = (self.replicates.clone(), (TAIL * self.replicates.len() as f64) as usize);
            sorted.sort_unstable_by(f64::total_cmp);
            error = error.min(MAX_EXCESS * 2.0 * (sorted[sorted.len() - 1 - tail] - sorted[tail]));
        }
        Estimate { value: self.value, error }
    }

    /// The value with both parts of its error.
    pub fn split(&self) -> SplitEstimate {
        SplitEstimate::new(self.estimate(), self.deviations.iter().copied().fold(0.0, libm::hypot))
    }

    /// The same with its fluctuations. Of the fit's parameters, those that were `held` come with their own.
    pub fn measurement(&self, held: &[(&Self, &Fluctuations)]) -> Measurement {
        let own = Measurement::from(self.split());
        let shares = held.iter().map(|(held, source)| (self.correlation(held), (*source).clone().with_error(1.0)));
        let shares: Vec<_> = shares.filter(|(share, _)| share.is_finite()).collect();
        let rest = (1.0 - shares.iter().map(|(share, _)| square(*share)).sum::<f64>()).max(0.0).sqrt();
        let data = self.noise.as_ref().map(|noise| noise.along(&self.slopes)).unwrap_or_default().with_error(1.0);
        let fluctuations = Fluctuations::sum(shares.into_iter().chain([(rest, data)]));
        Measurement { fluctuations: fluctuations.with_error(own.fluctuations.error()), ..own }
    }

    fn correlation(&self, other: &Self) -> f64 {
        let (a, b) = (&self.replicates, &other.replicates);
        let (centre, others) = (mean(a), mean(b));
        let sum: f64 = std::iter::zip(a, b).map(|(a, b)| (a - centre) * (b - others)).sum();
        sum / (a.len() as f64 - 1.0) / (variance(a) * variance(b)).sqrt()
    }

    /// A function of some parameters of one fit, whose errors hold their correlations.
    pub fn function_of(parameters: &[&Self], f: impl Fn(&[f64]) -> f64) -> Self {
        let at = |pick: &dyn Fn(&Self) -> f64| f(&parameters.iter().map(|&p| pick(p)).collect::<Vec<f64>>());
        let (value, count) = (at(&|p| p.value), |of: fn(&Self) -> usize| 0..parameters.first().map_or(0, |&p| of(p)));
        let deviation = |i: usize| (at(&|p| p.value + DERIVATIVE_STEP * p.deviations[i]) - value) / DERIVATIVE_STEP;
        let slope = |i: usize| {
            let moved = at(&|p| p.value + DERIVATIVE_STEP * p.slopes.get(i).unwrap_or(&0.0));
            (moved - value) / DERIVATIVE_STEP
        };
        Self {
            slopes: count(|p| p.slopes.len()).map(slope).collect(),
            noise: parameters.first().and_then(|parameter| parameter.noise.clone()),
            value,
            replicates: count(|p| p.replicates.len()).map(|i| at(&|p| p.replicates[i])).collect(),
            deviations: count(|p| p.deviations.len()).map(deviation).collect(),
            heavy_tails: parameters.iter().any(|parameter| parameter.heavy_tails),
        }
    }

    /// Gives the parameters of a fit more deviations.
    pub(super) fn add_deviations<const N: usize>(parameters: [&mut Self; N], deviations: &[[f64; N]]) {
        for (i, parameter) in parameters.into_iter().enumerate() {
            parameter.deviations.extend(deviations.iter().map(|deviation| deviation[i]));
        }
    }

    /// Rescales the replicates of a fixed parameter to exactly the error that it was given with.
    pub(super) fn hold(&mut self, given: Option<Estimate>) {
        if let Some(Estimate { value, error }) = given.filter(|given| given.error > 0.0) {
            let factor = error / self.estimate().error;
            self.replicates.iter_mut().for_each(|drawn| *drawn = value + (*drawn - value) * factor);
        }
    }

    /// How far another estimate from the same replicates lies from this one.
    pub(super) fn shift_to(&self, other: &Self) -> Estimate {
        let replicates = other.replicates.iter().zip(&self.replicates).map(|(other, own)| other - own).collect();
        Self { value: other.value - self.value, replicates, ..Self::default() }.estimate()
    }

    /// The effect of a coarse grid: the shift to the value from another interpolation of the same points, or the error
    /// that is `expected` of interpolating if that is larger. The two values share most of their noise, so the shift is
    /// given half of this one's error.
    pub(super) fn coarseness(&self, alternative: f64, expected: f64) -> Estimate {
        let shift = alternative - self.value;
        Estimate { value: shift.abs().max(expected).copysign(shift), error: self.estimate().error / 2.0 }
    }
}

/// The part of a shift that is beyond chance: it is lessened by twice its error, in quadrature.
pub(super) fn excess(shift: Estimate) -> f64 {
    (square(shift.value) - square(2.0 * shift.error)).max(0.0).sqrt().copysign(shift.value)
}

/// Draws the seeded Gaussian noise of the replicates.
pub(super) struct Bootstrap {
    rng: Xoshiro256PlusPlus,
    noise: Option<Arc<Noise>>,
    /// How far this copy of the data lies along each direction of the noise. Without any, each point is drawn alone.
    steps: Vec<f64>,
    /// Whether the copy is for a slope, and so has nothing drawn.
    is_slope: bool,
}

impl Bootstrap {
    pub fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(seed), noise: None, steps: Vec::new(), is_slope: false }
    }

    /// For a curve, or the family that it is of.
    pub fn of(curve: &Curve, seed: u64) -> Self {
        Self { noise: curve.noise.clone(), ..Self::new(seed) }
    }

    /// The polar method (Marsaglia and Bray, SIAM Rev. 1964). `rand_distr` would use the platform's logarithm.
    pub fn gaussians(&mut self, count: usize) -> impl Iterator<Item = f64> + use<> {
        // A point outside the disc is overwritten, since a branch on it would stall the logarithms.
        let (mut points, mut inside) = (vec![[0.0; 2]; count], 0);
        while inside < count {
            let [a, b] = [(); 2].map(|()| 2.0 * self.rng.random::<f64>() - 1.0);
            let radius = a * a + b * b;
            points[inside] = [a, radius];
            inside += usize::from((radius > 0.0) & (radius < 1.0));
        }
        points.into_iter().map(|[a, radius]| a * (-2.0 * libm::log(radius) / radius).sqrt())
    }

    fn gaussian(&mut self) -> f64 {
        self.gaussians(1).sum()
    }

    /// Gaussians for what is uncertain apart from the data's noise, and so plays no part in a slope.
    pub fn apart_from_data(&mut self, count: usize) -> impl Iterator<Item = f64> + use<> {
        self.gaussians(if self.is_slope { 0 } else { count })
    }

    /// A draw from the Gaussian of this estimate.
    pub fn redraw(&mut self, estimate: Estimate) -> f64 {
        if self.is_slope { estimate.value } else { estimate.value + estimate.error * self.gaussian() }
    }

    /// The points of a curve, each moved by `scale` times its error. Points of unknown noise that are `correlated`
    /// share it over a third of the curve.
    pub fn perturb(&mut self, points: &[DataPoint], scale: f64, correlated: bool) -> Vec<DataPoint> {
        if let Some(noise) = self.noise.as_ref().filter(|_| !self.steps.is_empty()) {
            let moved =
                |point: &DataPoint| point.y + scale * point.error / point.raised * noise.at(point.row, &self.steps);
            return points.iter().map(|point| DataPoint { y: moved(point), ..*point }).collect();
        }
        let kept = if correlated { libm::exp(-3.0 / points.len() as f64) } else { 0.0 };
        let (mut noise, fresh) = (self.gaussian(), (1.0 - kept * kept).sqrt());
        let perturb = |(&point, gaussian): (&DataPoint, f64)| {
            noise = kept * noise + fresh * gaussian;
            DataPoint { y: point.y + scale * point.error * noise, ..point }
        };
        points.iter().zip(self.gaussians(points.len())).map(perturb).collect()
    }

    /// Pairs the fitted `values` with `count` runs of `refit`. None if more than a few runs fail. Further runs
    /// after those give the slopes.
    pub fn resample<const N: usize>(
        &mut self,
        values: [f64; N],
        count: usize,
        mut refit: impl FnMut(&mut Self) -> Option<[f64; N]>,
    ) -> Option<[Resampled; N]> {
        let mut parameters =
            values.map(|value| Resampled { value, replicates: Vec::with_capacity(count), ..Resampled::default() });
        let mut failures = 0.0;
        let shared = self.noise.as_ref().filter(|noise| noise.is_shared).map_or(0, |noise| noise.directions());
        for _ in 0..count {
            self.steps = self.gaussians(shared).collect();
            match refit(self) {
                Some(values) => parameters.iter_mut().zip(values).for_each(|(p, value)| p.replicates.push(value)),
                None if failures < MAY_FAIL * count as f64 => failures += 1.0,
                None => return None,
            }
        }
        if let Some(slopes) = self.slopes(refit) {
            for (i, parameter) in parameters.iter_mut().enumerate() {
                parameter.slopes = slopes.iter().map(|slopes| slopes[i]).collect();
                parameter.noise.clone_from(&self.noise);
            }
        }
        (self.steps, self.is_slope) = (Vec::new(), false);
        Some(parameters)
    }

    /// The parameters' slopes along each direction of the noise.
    fn slopes<const N: usize>(
        &mut self,
        mut refit: impl FnMut(&mut Self) -> Option<[f64; N]>,
    ) -> Option<Vec<[f64; N]>> {
        let directions = Some(self.noise.as_ref()?.directions()).filter(|&count| count <= MAX_DIRECTIONS)?;
        (self.steps, self.is_slope) = (vec![0.0; directions], true);
        let centre = refit(self)?;
        let along = |direction: usize| {
            self.steps[direction] = SLOPE_STEP;
            let moved = refit(self)?;
            self.steps[direction] = 0.0;
            Some(std::array::from_fn(|i| (moved[i] - centre[i]) / SLOPE_STEP))
        };
        (0..directions).map(along).collect()
    }

    /// Adds a systematic error to parameters: the excess of the shift that another reasonable analysis gives each. The
    /// shifts have one cause, so they move together in each replicate.
    pub fn add_systematic<const N: usize>(&mut self, parameters: [&mut Resampled; N], shifts: [Estimate; N]) {
        let count = parameters.first().map_or(0, |parameter| parameter.replicates.len());
        let draws: Vec<f64> = self.gaussians(count).collect();
        for (parameter, shift) in parameters.into_iter().zip(shifts) {
            let excess = excess(shift);
            parameter.replicates.iter_mut().zip(&draws).for_each(|(value, draw)| *value += excess * draw);
        }
    }
}
