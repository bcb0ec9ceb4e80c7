//! What is done about chains that cannot be trusted, and the signs of a first-order transition. The thresholds are our own.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::allocation;
use super::design::{Design, Point};
use super::evidence::{Evidence, Reading};
use crate::nodes::{ChainFault, Growth};
use crate::stats::Estimate;
use crate::table::{Coordinates, at, describe};

/// A burn-in is too short below so many times τ. What is then left of the start is well within the error of chains that are
/// long enough.
const BURN_IN_TAUS: f64 = 1.0;
/// A burn-in that is too short grows by this factor, at most so many times.
const BURN_IN_GROWTH: u64 = 4;
const MOST_RESTARTS: u32 = 2;
/// Chains that are too short get so many times τ, and grow by a factor between these, at most so many times.
const LENGTH_TAUS: f64 = 32.0;
const LENGTH_GROWTH: [f64; 2] = [1.5, 8.0];
const MOST_EXTENSIONS: u32 = 4;
/// Next to a transition, chains are also too short below so many times the τ of their neighbours. Those that have missed
/// a rare excursion show a short τ and a small error themselves, so they would get no more samples, and bias the fit.
const NEIGHBOURS_TAUS: f64 = 20.0;
/// The dip of a Binder cumulant counts if it is this deep, and by this factor deeper than at a smaller size. That of the
/// four-state Potts model, whose transition is continuous, stays shallower.
const DIP: f64 = 0.3;
const DEEPENING: f64 = 1.5;
const ERRORS: f64 = 3.0;

/// Lengthens the burn-in or the chains wherever the readings ask for it. A point with a new burn-in starts again.
/// Each of `neighbours` holds the points of one curve that are next to a transition.
pub fn mended(design: &Design, readings: &[Reading], neighbours: &[Vec<usize>]) -> Design {
    let (mut design, mut wanted) = (design.clone(), vec![0.0; readings.len()]);
    let each = izip!(&mut design.points, readings, nearby_taus(readings, neighbours), &mut wanted);
    for (Point { effort, past, .. }, reading, nearby, wanted) in each {
        if effort.growth != Growth::Samples {
            continue;
        }
        let tau = reading.tau.unwrap_or(0.0);
        let is_early = reading.fault >= Some(ChainFault::Drift) || (effort.burn_in as f64) < BURN_IN_TAUS * tau;
        let is_short = ((effort.amount * effort.sweeps) as f64) < NEIGHBOURS_TAUS * nearby;
        if is_early && past.restarts < MOST_RESTARTS {
            effort.burn_in = BURN_IN_GROWTH * effort.burn_in.max(effort.brief_burn_in);
            effort.amount = effort.amount.max((effort.burn_in / effort.sweeps).next_multiple_of(effort.multiple));
            (past.restarts, past.done) = (past.restarts + 1, 0);
        } else if (reading.fault.is_some() || is_short) && past.extensions < MOST_EXTENSIONS {
            let [least, most] = LENGTH_GROWTH.map(|factor| factor * effort.amount as f64);
            *wanted = (LENGTH_TAUS * tau.max(nearby) / effort.sweeps as f64).clamp(least, most);
            past.extensions += 1;
        }
    }
    allocation::raised(&design, &wanted)
}

/// For each point, the second longest τ of it and its neighbours, since the longest is often so by chance, or else zero.
fn nearby_taus(readings: &[Reading], neighbours: &[Vec<usize>]) -> Vec<f64> {
    let mut nearby = vec![0.0; readings.len()];
    for points in neighbours {
        let taus = points.iter().filter_map(|&point| readings[point].tau);
        let tau = taus.sorted_by(|a, b| b.total_cmp(a)).nth(1).unwrap_or(0.0);
        points.iter().for_each(|&point| nearby[point] = tau.max(nearby[point]));
    }
    nearby
}

/// Why more samples would be wasted, if chains are absorbed.
pub fn absorbed(points: &[Point], readings: &[Reading]) -> Option<String> {
    let (point, _) = points.iter().zip(readings).find(|(_, reading)| reading.fault == Some(ChainFault::Absorbed))?;
    Some(format!("{}{}; simulate with `absorbing: revive`", ChainFault::Absorbed.cause(), at(&point.at)))
}

/// Why more samples would be wasted, if the transition looks to be of first order.
pub fn first_order(points: &[Point], evidence: &Evidence) -> Option<String> {
    let is_stuck = |(point, reading): &(&Point, &Reading)| {
        reading.fault == Some(ChainFault::NotInEquilibrium) && point.past.restarts >= MOST_RESTARTS
    };
    if let Some((point, _)) = points.iter().zip(&evidence.readings).find(is_stuck) {
        return Some(format!(
            "the transition looks to be of first order: at {}, chains from an ordered and from a random start are still \
             apart after {} sweeps",
            describe(&point.at),
            point.effort.burn_in
        ));
    }
    let axes = evidence.scans.iter().map(|scan| &scan.axis).unique();
    let dips = axes.flat_map(|axis| dips(points, &evidence.readings, axis)).collect_vec();
    let deepens = |dip: &&Dip| {
        let least = dip.depth.value - ERRORS * dip.depth.error;
        let is_smaller = |other: &Dip| {
            other.point.simulation == dip.point.simulation && other.point.effort.sites < dip.point.effort.sites
        };
        least > DIP
            && dips.iter().any(|other| is_smaller(other) && least > DEEPENING * (other.depth.value + other.depth.error))
    };
    dips.iter().rfind(deepens).map(|Dip { point, value, .. }| {
        format!(
            "the transition looks to be of first order: the Binder cumulant has a dip that deepens with the size, to \
             {value:.2} at {}",
            describe(&point.at)
        )
    })
}

/// The lowest place of a Binder cumulant. Where two phases coexist it falls far below its value in either, and the
/// further the larger the system (Vollmayr and others, Z. Phys. B 1993).
struct Dip<'a> {
    point: &'a Point,
    value: f64,
    /// How far it lies below both ends of the range.
    depth: Estimate,
}

fn dips<'a>(points: &'a [Point], readings: &[Reading], axis: &str) -> Vec<Dip<'a>> {
    let mut curves = BTreeMap::<(usize, Coordinates), Vec<_>>::new();
    for (point, reading) in points.iter().zip(readings) {
        if let Some((x, binder)) = point.on(axis).zip(reading.binder) {
            curves.entry(point.curve(axis)).or_default().push((x, point, binder));
        }
    }
    let dip = |curve: Vec<(f64, &'a Point, Estimate)>| {
        let (first, last) = curve.iter().minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option()?;
        let end = if first.2.value < last.2.value { first.2 } else { last.2 };
        let assured = |binder: Estimate| binder.value + ERRORS * binder.error;
        let &(_, point, lowest) = curve.iter().min_by(|a, b| assured(a.2).total_cmp(&assured(b.2)))?;
        let depth = Estimate { value: end.value - lowest.value, error: libm::hypot(end.error, lowest.error) };
        Some(Dip { point, value: lowest.value, depth })
    };
    curves.into_values().filter_map(dip).collect()
}
