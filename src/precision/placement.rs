//! New points: between those of an open range where its curves are not resolved, and at a larger size. The rules are our own.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::design::{Design, Past, Point};
use super::evidence::{Scan, Target};
use super::{allocation, grid};
use crate::stats::Estimate;

/// An interval is halved if a curve passes through more than this share of the range of y in it, by so many errors.
const ANYWHERE: f64 = 1.0 / 4.0;
const ERRORS: f64 = 3.0;
/// The same for the interval of a transition and its two neighbours. With wider steps, the error of interpolating takes
/// more samples to make up for than the points save. A cubic misses a curve as the fourth power of the step, so the share
/// is less where errors are below `FINE_ERROR`.
const AT_TRANSITION: f64 = 1.0 / 24.0;
const FINE_ERROR: f64 = 3e-3;
/// A new point gets at least this share of the samples that both its neighbours have. A fit weighs each curve by the
/// errors next to the transition, so a far noisier point there would undo their work.
const OF_NEIGHBOURS: f64 = 0.3;
/// No interval is made shorter than this share of the range, since a curve may have a true jump.
const SHORTEST: f64 = 1.0 / 4096.0;
/// The points next to a transition, which weigh most in a fit, are so many on each side.
const EACH_SIDE: usize = 3;
/// A correction to scaling fades only if the smallest sizes go as larger ones come.
const MOST_SIZES: usize = 4;

/// Adds the points that a scan lacks to every one of its curves, and says whether it lacks any.
pub fn refine(design: &mut Design, scan: &Scan) -> bool {
    let points = in_order(design, scan);
    let intervals = unresolved(scan, &points);
    if intervals.is_empty() {
        return false;
    }
    let mut known: BTreeSet<_> = design.points.iter().map(|point| (point.simulation, point.at.clone())).collect();
    let mut wanted = vec![0.0; design.points.len()];
    for (low, high) in intervals {
        let at = |x: f64| points.iter().filter(move |point| point.0 == x).map(|point| &design.points[point.1]);
        let above: BTreeMap<_, _> = at(high).map(|point| (point.curve(&scan.axis), point.samples())).collect();
        let new = |below: &Point| {
            let samples = above.get(&below.curve(&scan.axis)).map_or(0.0, |above| above.min(below.samples()));
            (below.moved(&scan.axis, grid::between(low, high)), samples)
        };
        for (point, samples) in at(low).map(new).collect_vec() {
            if known.insert((point.simulation, point.at.clone())) {
                wanted.push(OF_NEIGHBOURS * samples / point.effort.chains as f64);
                design.points.push(point);
            }
        }
    }
    *design = allocation::raised(design, &wanted);
    true
}

/// For each curve of a scan that lacks no points, those next to each of its transitions.
pub fn at_transitions(design: &Design, scan: &Scan) -> Vec<Vec<usize>> {
    let points = in_order(design, scan);
    if !unresolved(scan, &points).is_empty() {
        return Vec::new();
    }
    let curves = points.into_iter().into_group_map_by(|&(_, point)| design.points[point].curve(&scan.axis));
    let near = |(curve, place): (&Vec<(f64, usize)>, &f64)| {
        let above = curve.partition_point(|(x, _)| x < place);
        curve[above.saturating_sub(EACH_SIDE)..curve.len().min(above + EACH_SIDE)].iter().map(|point| point.1).collect()
    };
    curves.values().cartesian_product(&scan.places).map(near).collect()
}

/// The points of a scan, each after its x.
fn in_order(design: &Design, scan: &Scan) -> Vec<(f64, usize)> {
    let points = scan.points.iter().filter_map(|&point| Some((design.points[point].on(&scan.axis)?, point)));
    points.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
}

/// The intervals between some ordered points that are to be halved.
///
/// Those at a transition are judged by the change over all three, if it is significant. Halving each step that is large
/// by chance would crowd noisy points together. A spline then follows their noise, and crosses steeply at a wrong place
/// with a small error.
fn unresolved(scan: &Scan, points: &[(f64, usize)]) -> Vec<(f64, f64)> {
    let xs = points.iter().map(|point| point.0).dedup().collect_vec();
    let (least, greatest) =
        scan.curves.iter().flatten().map(|(_, y)| y.value).minmax().into_option().unwrap_or_default();
    let range = greatest - least;
    // How much each curve changes from one x to another.
    let changes = |from: f64, to: f64| {
        scan.curves.iter().filter_map(move |curve| {
            let at = |x| Some(curve.iter().find(|point| point.0 == x)?.1);
            let (a, b) = at(from).zip(at(to))?;
            Some(Estimate { value: (a.value - b.value).abs(), error: libm::hypot(a.error, b.error) })
        })
    };
    let is_coarse = |&(low, high): &(f64, f64)| {
        let is_steep = |change: Estimate| change.value > (ANYWHERE * range).max(ERRORS * change.error);
        let is_coarse_at = |place: &f64| {
            let above = xs.partition_point(|x| x < place).clamp(1, xs.len() - 1);
            let around = &xs[above.saturating_sub(2)..xs.len().min(above + 2)];
            let (from, to) = (around[0], around[around.len() - 1]);
            let is_large = |change: Estimate| {
                let fineness = (change.error / (FINE_ERROR * range)).min(1.0).sqrt().sqrt();
                change.value > ERRORS * change.error
                    && (change.value - change.error) * (high - low) / (to - from) > AT_TRANSITION * fineness * range
            };
            // At a peak the greatest change is not that between the ends.
            let pairs = around.iter().array_combinations();
            from <= low && high <= to && pairs.flat_map(|[&a, &b]| changes(a, b)).any(is_large)
        };
        high - low > 2.0 * SHORTEST * (xs[xs.len() - 1] - xs[0])
            && (changes(low, high).any(is_steep) || scan.places.iter().any(is_coarse_at))
    };
    xs.iter().copied().tuple_windows().filter(is_coarse).collect()
}

/// The design with the next size for each of these targets, if an open range has any.
pub fn with_larger_size(design: &Design, targets: &[&Target]) -> Option<Design> {
    let size = |point: &Point| point.on(&point.sizes.as_ref()?.axis);
    let (mut added, mut dropped) = (Vec::new(), BTreeSet::new());
    for target in targets {
        let own = target.variances.iter().filter_map(|&(point, _)| Some((size(&design.points[point])?, point)));
        let own = own.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        let sizes = own.chunk_by(|a, b| a.0 == b.0).collect_vec();
        let [smallest, .., largest] = sizes[..] else { continue };
        let sites = |points: &[(f64, usize)]| design.points[points[0].1].effort.sites;
        let dimension = libm::log(sites(largest) / sites(smallest)) / libm::log(largest[0].0 / smallest[0].0);
        let new =
            largest.iter().filter_map(|&(size, point)| enlarged(&design.points[point], size, dimension)).collect_vec();
        if !new.is_empty() && sizes.len() >= MOST_SIZES {
            dropped.extend(smallest.iter().map(|point| point.1));
        }
        added.extend(new);
    }
    added.first()?;
    let kept =
        design.points.iter().enumerate().filter(|(point, _)| !dropped.contains(point)).map(|(_, point)| point.clone());
    Some(Design {
        points: kept.chain(added).unique_by(|point| (point.simulation, point.at.clone())).collect(),
        ..*design
    })
}

/// A point at the next size. Its effort is a forecast, in which a sweep's time and τ both grow as the number of sites.
fn enlarged(point: &Point, size: f64, dimension: f64) -> Option<Point> {
    let sizes = point.sizes.as_ref()?;
    let (mut new, factor) = (point.moved(&sizes.axis, sizes.larger?), libm::pow(sizes.larger? / size, dimension));
    new.past = Past::default();
    new.effort.sweep_seconds *= factor * factor;
    new.effort.family.push('+');
    Some(new)
}
