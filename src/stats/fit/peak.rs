//! The maximum of a curve, from a spline fitted near its highest point. The tests for a clear peak are our own.

use super::NoAnswer;
use super::bootstrap::{Bootstrap, REPLICATES, Resampled};
use super::curve::{Curve, DataPoint};
use super::local_spline::{LocalSpline, Reads, SplineFunction, falling_root};
use crate::stats::range;

/// A curve has a peak only if it lies this many errors lower somewhere on each side.
const MIN_PROMINENCE: f64 = 3.0;

/// The top of a curve.
#[derive(Clone, Debug)]
pub struct Peak {
    /// Its place.
    pub x: Resampled,
    /// Its height.
    pub y: Resampled,
}

/// The maximum of a smoothed curve.
pub fn peak(curve: &Curve, seed: u64) -> Result<Peak, NoAnswer> {
    let (correlated, curve) = (curve.is_too_smooth(), curve.weighted());
    let points = &curve.points;
    if points.len() < 3 {
        return Err(NoAnswer::TooFewPoints(3));
    }
    // Points are ranked by their lower bound, so that a large error cannot make one the highest.
    let assured = |i: &usize| points[*i].y - points[*i].error;
    let highest = (0..points.len()).max_by(|a, b| assured(a).total_cmp(&assured(b))).unwrap_or(0);
    let (top, (low, high)) = (points[highest], curve.span());
    let fall = if curve.has_errors { MIN_PROMINENCE } else { 0.0 };
    let lower = |point: &DataPoint| top.y - point.y > fall * libm::hypot(top.error, point.error);
    for (side, end) in [(&points[..highest], low), (&points[highest + 1..], high)] {
        if !side.iter().any(lower) {
            return Err(NoAnswer::AtEdge(end));
        }
    }

    let half = (top.y + range(points.iter().map(|point| point.y)).0) / 2.0;
    if points.iter().filter(|point| point.y >= half).count() < 3 {
        return Err(NoAnswer::TooCoarse(top.x));
    }
    let humps = points.split(|point| point.y + MIN_PROMINENCE * point.error < half).filter(|hump| !hump.contains(&top));
    if let Some(other) = humps.flatten().find(|point| point.y - MIN_PROMINENCE * point.error > half && !lower(point)) {
        return Err(NoAnswer::TwoPeaks(top.x, other.x));
    }

    let edge = NoAnswer::AtEdge(if top.x - low < high - top.x { low } else { high });
    let curve = curve.evened();
    let smooth = LocalSpline::near(&curve, top.x, Reads::Slopes).ok_or(NoAnswer::Undetermined("the curve"))?;
    let span = smooth.span();
    let step = 1e-5 * (span.1 - span.0);
    // A flat top may have several humps, and noise decides which is the highest.
    let near_top = points.iter().filter(|point| !lower(point) && (span.0..=span.1).contains(&point.x));
    let maximum = |smooth: SplineFunction| {
        let heights = near_top.clone().map(|point| (point.x, smooth.at(point.x)));
        let start = heights.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(top.x, |(x, _)| x);
        falling_root(|x| smooth.at(x + step) - smooth.at(x - step), start, span).map(|x| [x, smooth.at(x)])
    };
    let best = maximum(smooth.fitted()).ok_or(edge)?;
    let mut bootstrap = Bootstrap::of(&curve, seed);
    let [mut x, mut y] = bootstrap
        .resample(best, REPLICATES, |bootstrap| maximum(smooth.perturbed(bootstrap, correlated)))
        .ok_or(edge)?;
    let alternative = maximum(smooth.alternative(&curve, best[0]).fitted()).unwrap_or(best);
    let coarseness =
        [x.coarseness(alternative[0], 0.0), y.coarseness(alternative[1], smooth.interpolation_error(best[0]))];
    bootstrap.add_systematic([&mut x, &mut y], coarseness);
    Ok(Peak { x, y })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{assert_calibrated, curve, grid};

    /// Lopsided like a susceptibility, with its top at (2, 4 / e²).
    fn hump(x: f64) -> (f64, f64) {
        let y = x * x * (-x).exp();
        (y, 0.01 * y)
    }

    #[test]
    fn errors_are_honest() {
        for x in [grid(0.8, 4.5, 11), grid(0.1, 12.0, 60)] {
            let fits: Vec<Peak> = (0..400).map(|seed| peak(&curve(&x, hump, true, seed), seed).unwrap()).collect();
            assert_calibrated("x", 2.0, fits.iter().map(|fit| fit.x.estimate()));
            assert_calibrated("y", hump(2.0).0, fits.iter().map(|fit| fit.y.estimate()));
        }
    }

    #[test]
    fn an_unresolved_peak_and_twin_peaks_give_no_number() {
        fn bell(x: f64, at: f64) -> f64 {
            1.0 / (1.0 + 4.0 * (x - at).powi(2))
        }
        let narrow = curve(&grid(0.0, 10.0, 11), |x| (bell(x, 5.3), 0.01), true, 1);
        assert_eq!(peak(&narrow, 1).unwrap_err(), NoAnswer::TooCoarse(5.0));
        let twins = curve(&grid(0.0, 10.0, 51), |x| (bell(x, 2.0) + bell(x, 7.0), 0.05), true, 1);
        assert!(matches!(peak(&twins, 1), Err(NoAnswer::TwoPeaks(..))));
    }

    #[test]
    fn a_maximum_at_the_edge_gives_no_number() {
        for seed in 0..50 {
            assert_eq!(peak(&curve(&grid(0.5, 2.0, 12), hump, true, seed), 1).unwrap_err(), NoAnswer::AtEdge(2.0));
            assert_eq!(peak(&curve(&grid(2.5, 6.0, 12), hump, false, seed), 1).unwrap_err(), NoAnswer::AtEdge(2.5));
        }
    }
}
