//! A local smoothing spline with a penalty on its third derivative, whose weight is chosen by the marginal likelihood
//! (Wahba, Ann. Stat. 1985). The rules for its range and for a weaker penalty are our own.

use itertools::Itertools;

use super::Quality;
use super::bootstrap::Bootstrap;
use super::curve::{Curve, DataPoint};
use super::least_squares::{DesignRow, Linear};
use super::spline::Spline;
use crate::stats::square;

/// A spline has at most so many terms, and is fitted to at least so many points if the curve has them.
const TERMS: usize = 11;
/// A curve that needs more effective terms than this is fitted over a narrower range instead. One penalty does not suit
/// both a sharp bend and the flat stretches beside it, and the misfit would hide in a good χ².
const MOST_EFFECTIVE_TERMS: f64 = 7.0;
/// From one trial to the next, the roughness that the penalty allows falls by this factor.
const STIFFENING: f64 = 0.8;
/// Points that are closer than this share of the range get one knot, since knots so crowded would cost the fit its
/// precision. The second share holds if the first leaves a misfit, as on a logarithmic grid.
const CROWDED: [f64; 2] = [1e-3, 1e-6];
/// A curve of unit roughness that is known at a and b, and at more such steps, is uncertain at x between them by about this
/// factor times (x − a)(b − x)√(b − a).
const INTERPOLATION: f64 = 0.1;

/// What is read from a spline. That decides how the bias of smoothing is dealt with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    /// Noisy copies are draws from the posterior, so their spread includes the bias (Wahba, J. R. Stat. Soc. B 1983).
    Values,
    /// The posterior would overstate the error of a slope, so the penalty is made weak enough to leave little bias.
    Slopes,
}

impl Reads {
    /// The penalty is the weakest whose deviance is within this much of the best.
    fn slack(self) -> f64 {
        if self == Self::Values { 1.0 } else { 3.0 }
    }
}

/// A spline fitted to some of a curve's points.
#[derive(Clone)]
pub(super) struct LocalSpline<'a> {
    points: &'a [DataPoint],
    spline: Spline,
    /// Those of the points, and then those of the penalty.
    rows: Vec<DesignRow>,
    fit: Penalised,
    reads: Reads,
}

/// A fit that takes each row of the penalty for a measurement of zero, whose error is `roughness`.
#[derive(Clone)]
struct Penalised {
    linear: Linear,
    roughness: f64,
    /// The number of terms that the points determine, and not the penalty.
    effective_terms: f64,
    /// −2 ln of the marginal likelihood, but for a constant.
    deviance: f64,
    /// That of the points alone.
    quality: Quality,
}

impl Penalised {
    fn new(points: &[DataPoint], rows: &[DesignRow], terms: usize, roughness: f64) -> Option<Self> {
        let penalty = &rows[points.len()..];
        let zeros = penalty.iter().map(|_| penalty_point(0.0, roughness));
        let linear = Linear::fit(rows, terms, &points.iter().copied().chain(zeros).collect_vec())?;
        let of_penalty = penalty.iter().map(|row| linear.variance(row)).sum::<f64>() / square(roughness);
        let prior = 2.0 * penalty.len() as f64 * libm::log(roughness);
        let deviance = linear.chi_squared() + linear.log_determinant() + prior;
        let effective_terms = terms as f64 - of_penalty;
        let quality = Quality {
            chi_squared: linear.residuals[..points.len()].iter().copied().map(square).sum(),
            freedom: (points.len() as f64 - effective_terms).round() as usize,
            has_errors: true,
        };
        Some(Self { linear, roughness, effective_terms, deviance, quality })
    }
}

fn penalty_point(y: f64, error: f64) -> DataPoint {
    DataPoint { x: f64::NAN, y, error, row: 0, raised: 1.0 }
}

impl<'a> LocalSpline<'a> {
    /// Fits as many points around `x` as a spline can follow within their errors. The curve has two points or more.
    pub fn near(curve: &'a Curve, x: f64, reads: Reads) -> Option<Self> {
        let mut count = curve.points.len();
        loop {
            let fit = |crowded| Self::unpenalised(curve.near(x, count), crowded, reads).map(Self::smoothed);
            let own = fit(CROWDED[0])?;
            let is_close = own.fit.quality.z_score() < 2.0;
            if count <= TERMS {
                let has_room = !is_close && own.spline.terms() < count;
                return has_room.then(|| fit(CROWDED[1])).flatten().or(Some(own));
            } else if is_close && own.fit.effective_terms < MOST_EFFECTIVE_TERMS {
                return Some(own);
            }
            count = TERMS.max(count * 3 / 4);
        }
    }

    fn unpenalised(points: &'a [DataPoint], crowded: f64, reads: Reads) -> Option<Self> {
        let mut places = points.iter().map(|point| point.x).collect_vec();
        let least = crowded * (places[places.len() - 1] - places[0]);
        places.dedup_by(|next, kept| *next - *kept < least);
        let spline = Spline::new(&places, places.len().min(TERMS));
        let rows = points.iter().map(|point| spline.row(point.x, 1.0)).chain(spline.penalty()).collect_vec();
        let fit = Penalised::new(points, &rows, spline.terms(), f64::INFINITY)?;
        Some(Self { points, spline, rows, fit, reads })
    }

    /// Tries ever stronger penalties, from one that changes nothing to one that leaves about a parabola.
    fn smoothed(self) -> Self {
        let linear = &self.fit.linear;
        let size = |row: &DesignRow| (square(row.dot(&linear.coefficients)) + linear.variance(row)).sqrt();
        let largest = self.rows[self.points.len()..].iter().map(size).fold(0.0, f64::max);
        let mut fits = std::iter::successors(Some(10.0 * largest), |roughness| Some(STIFFENING * roughness))
            .take_while(|&roughness| roughness > 1e-12 * largest)
            .map_while(|roughness| Penalised::new(self.points, &self.rows, self.spline.terms(), roughness))
            .take_while_inclusive(|fit| fit.effective_terms > 3.1)
            .collect_vec();
        let least = fits.iter().map(|fit| fit.deviance).fold(f64::INFINITY, f64::min);
        let weakest = fits.drain(..).find(|fit| fit.deviance <= least + self.reads.slack());
        Self { fit: weakest.unwrap_or(self.fit), ..self }
    }

    /// An alternative fit, for the systematic error of a coarse grid: the polynomial through the points nearest to `x`
    /// if the spline interpolates every point, and otherwise the spline itself.
    pub fn alternative(&self, curve: &'a Curve, x: f64) -> Self {
        let count = 4.min(self.points.len() - 1);
        let untested = self.fit.quality.freedom == 0 && count >= 2;
        untested
            .then(|| Self::unpenalised(curve.near(x, count), CROWDED[0], self.reads))
            .flatten()
            .unwrap_or_else(|| self.clone())
    }

    /// The curve as it was fitted.
    pub fn fitted(&self) -> SplineFunction<'_> {
        SplineFunction { spline: &self.spline, coefficients: self.fit.linear.coefficients.clone() }
    }

    /// The same fit to a noisy copy of the points, which move together if they are `correlated`.
    pub fn perturbed(&self, bootstrap: &mut Bootstrap, correlated: bool) -> SplineFunction<'_> {
        let Penalised { ref linear, roughness, quality, .. } = self.fit;
        let mut perturbed = bootstrap.perturb(self.points, quality.noise_scale(), correlated);
        if self.reads == Reads::Values && roughness.is_finite() {
            let draws = bootstrap.apart_from_data(self.rows.len() - self.points.len());
            perturbed.extend(draws.map(|draw| penalty_point(roughness * draw, roughness)));
        }
        SplineFunction { spline: &self.spline, coefficients: linear.refit(&self.rows, &perturbed) }
    }

    /// How far a curve of this roughness strays from the spline between the two points around `x`. Zero if they are too
    /// few to show a roughness.
    pub fn interpolation_error(&self, x: f64) -> f64 {
        let roughness = Some(self.fit.roughness).filter(|roughness| roughness.is_finite()).unwrap_or(0.0);
        let above = self.points.partition_point(|point| point.x < x).clamp(1, self.points.len() - 1);
        let (low, high) = self.span();
        let [before, after] = [x - self.points[above - 1].x, self.points[above].x - x].map(|step| step / (high - low));
        INTERPOLATION * roughness * before * after * (before + after).sqrt()
    }

    /// The variance of the fitted curve at `x`.
    pub fn variance(&self, x: f64) -> f64 {
        self.fit.linear.variance(&self.spline.row(x, 1.0))
    }

    /// The range of x that was fitted.
    pub fn span(&self) -> (f64, f64) {
        (self.points[0].x, self.points[self.points.len() - 1].x)
    }
}

/// A smooth function.
pub(super) struct SplineFunction<'a> {
    spline: &'a Spline,
    coefficients: Vec<f64>,
}

impl SplineFunction<'_> {
    pub fn at(&self, x: f64) -> f64 {
        self.spline.row(x, 1.0).dot(&self.coefficients)
    }
}

/// Where `f` falls through zero: the first such place from `start`, in the direction that its sign points to.
pub(super) fn falling_root(f: impl Fn(f64) -> f64, start: f64, (low, high): (f64, f64)) -> Option<f64> {
    let at = |x: f64| (x, f(x));
    let mut near = at(start.clamp(low, high));
    let positive = near.1 > 0.0;
    let mut step = (high - low) / if positive { 64.0 } else { -64.0 };
    let far = loop {
        let next = at((near.0 + step).clamp(low, high));
        if next.0 == near.0 {
            return None;
        } else if (next.1 > 0.0) != positive {
            break next;
        }
        (near, step) = (next, 1.2 * step);
    };
    // Regula falsi. Over so short an interval the curve is nearly straight, and each step gains about two digits.
    let chord = |[(a, fa), (b, fb)]: [(f64, f64); 2]| a + (b - a) * fa / (fa - fb);
    let narrow = |[near, far]: [(f64, f64); 2], _| {
        let middle = at(chord([near, far]));
        if (middle.1 > 0.0) == positive { [middle, far] } else { [near, middle] }
    };
    Some(chord((0..3).fold([near, far], narrow)))
}
