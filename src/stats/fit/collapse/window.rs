//! The range of the scaled variable over which scaling holds.

use super::super::Quality;
use super::model::{EXPONENT, Form, Model, Parameters, Sample};
use crate::stats::{Estimate, square, surprise};

/// Each window keeps this share of the points of the one before.
const SHRINK: f64 = 0.8;
/// The narrowest window has this many points a size, and as many again besides its unknowns.
const FEWEST: usize = 3;
/// A window is held against so many narrower ones, down to a sixth of its points. Those after them are too vague to show
/// a bias, and reject it only by chance.
const WITNESSES: usize = 8;
/// A window is rejected when it differs from a narrower one by this many standard deviations.
const TOLERANCE: f64 = 2.8;
/// A rejected window still has a say in the errors if its χ² for each point is below this.
const TOLERABLE: f64 = 2.0;

/// A collapse of some of the points.
#[derive(Clone, Debug)]
pub(super) struct Window<'a> {
    pub sample: Sample,
    pub model: Model<'a>,
    pub best: Parameters,
    pub quality: Quality,
    /// How the parameters differ in another window that could have been chosen.
    pub rival: Option<[Estimate; 4]>,
    variances: Parameters,
}

impl<'a> Window<'a> {
    /// Fits the points that `select` picks. Both the pick and the spline depend on the parameters, so it goes round twice.
    pub fn fit(form: &'a Form, start: &Parameters, select: impl Fn(&Parameters) -> Sample) -> Option<Self> {
        let round = |start: &Parameters| {
            let sample = select(start);
            Self::with(Model::fitting(form, &sample, start)?, sample, start)
        };
        round(&round(start)?.best)
    }

    fn with(model: Model<'a>, sample: Sample, start: &Parameters) -> Option<Self> {
        let best = model.optimum(&sample, start)?;
        let (quality, variances) = (model.quality(&sample, &best)?, model.variances(&sample, &best)?);
        Some(Self { sample, model, best, quality, rival: None, variances })
    }

    /// The widest window about x_c that agrees with the next narrower ones, in its parameters and in its scatter. Where a
    /// wider one was rejected, corrections are only just hidden in this one, so the next narrower is taken, unless the
    /// wider one fits without a flaw.
    pub fn choose(form: &'a Form, sample: &Sample, start: &Parameters) -> Option<Self> {
        let fewest = FEWEST * (form.log_sizes.len() + 1) + form.unknowns();
        let counts = std::iter::successors(Some(sample.points.len()), |&count| {
            Some((count as f64 * SHRINK) as usize).filter(|&count| count >= fewest)
        });
        let mut windows: Vec<Self> = Vec::new();
        for count in counts {
            // A chance rejection must not lead from a window that fits down to one that says nothing.
            if windows.iter().rev().skip(WITNESSES).any(Self::fits) {
                break;
            }
            let nearest = |parameters: &Parameters| {
                let distances: Vec<f64> = sample.scaled(form, parameters).iter().map(|u| u.abs()).collect();
                let reach = *distances.clone().select_nth_unstable_by(count - 1, f64::total_cmp).1;
                sample.keep(|i| distances[i] <= reach)
            };
            // A wide window can be pulled far off by points that do not scale; the rough start cannot.
            let starts = [Some(start), windows.last().map(|window| &window.best)];
            let fits = starts.into_iter().flatten().filter_map(|start| Self::fit(form, start, nearest));
            windows.extend(fits.min_by(|a, b| a.quality.scatter().total_cmp(&b.quality.scatter())));
        }
        let widest = (0..windows.len())
            .find(|&i| windows[i + 1..].iter().take(WITNESSES).all(|inner| windows[i].agrees_with(inner)))?;
        windows.truncate(if widest == 0 { 1 } else { widest + 2 });
        let narrow = windows.pop()?;
        // A narrow window can hide corrections to scaling in its parameters, so a wider one may be nearer the truth.
        let Some(wide) = windows.into_iter().find(|wide| wide.quality.scatter() < TOLERABLE * narrow.noise()) else {
            return Some(narrow);
        };
        let rival = Some(wide.shifts_to(&narrow, narrow.noise()));
        let flawless = form.measured && wide.fits();
        Some(Self { rival, ..if flawless { wide } else { narrow } })
    }

    /// Whether χ² shows no flaw. That of points which share their noise cannot.
    fn fits(&self) -> bool {
        !self.model.form.correlated && self.quality.surprise() < 1.0
    }

    /// The factor on the points' variances.
    fn noise(&self) -> f64 {
        square(self.quality.noise_scale())
    }

    fn agrees_with(&self, inner: &Self) -> bool {
        let added = self.quality.freedom as f64 - inner.quality.freedom as f64;
        // Points that share their noise scatter far less than their errors, and a misfit would hide below those.
        let yardstick = if self.model.form.correlated { inner.quality.scatter() } else { inner.noise() };
        let ratio = (self.quality.chi_squared - inner.quality.chi_squared) / added / yardstick;
        let rougher = added > 0.0 && surprise(ratio, added, inner.quality.freedom as f64) > TOLERANCE;
        let scatter = self.noise().max(inner.noise());
        let moved = self.shifts_to(inner, scatter).iter().any(|shift| shift.value.abs() > TOLERANCE * shift.error);
        !(rougher || moved)
    }

    /// How the parameters move when only part of the points is fitted, with the errors of those shifts if the points
    /// scatter by `scatter` times their variances.
    fn shifts_to(&self, part: &Self, scatter: f64) -> [Estimate; 4] {
        std::array::from_fn(|i| {
            // The two fits differ in their splines too, which adds noise where their variances are nearly equal.
            let variance = (part.variances[i] - self.variances[i]).max(0.25 * self.variances[i]);
            Estimate { value: part.best[i] - self.best[i], error: (scatter * variance).sqrt() }
        })
    }

    /// Whether the curves' shapes change with size at all. If one shape in x fits them, so does any collapse of noise.
    pub fn shows_scaling(&self) -> bool {
        let free = self.model.form.free.iter().copied().filter(|&i| i == EXPONENT).collect();
        let form = Form { free, corrected: false, ..self.model.form.clone() };
        let unscaled = [0.5, 0.0, self.best[EXPONENT], 0.0, 0.0, 0.0];
        Window::fit(&form, &unscaled, |_| self.sample.clone()).is_none_or(|Window { quality, .. }| {
            let freedom = if form.measured { f64::INFINITY } else { self.quality.freedom as f64 };
            surprise(quality.scatter() / self.noise(), quality.freedom as f64, freedom) > TOLERANCE
        })
    }

    /// How the parameters move when the sizes before the one at `first` are left out.
    pub fn drift(&self, first: usize) -> Option<[Estimate; 4]> {
        let larger = self.sample.keep(|i| self.sample.sizes[i] >= first);
        let part = Self::with(self.model.clone(), larger, &self.best)?;
        Some(self.shifts_to(&part, part.noise()))
    }
}
