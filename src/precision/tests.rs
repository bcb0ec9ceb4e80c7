//! The policy on curves that are known, with the real fits of a crossing and a peak, and noise that falls as the samples grow.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::allocation::{self, Aim};
use super::evidence::{Evidence, Reading, Scan, Target};
use super::policy::decide;
use super::*;
use crate::nodes::{ChainFault, Effort, Growth};
use crate::stats::fit::{Curve, Family, Noise, crossing, peak};
use crate::stats::{Ensemble, Estimate, Fluctuations};
use crate::table::{Coordinates, describe};

const CRITICAL: f64 = 0.2266;

fn point(size: f64, x: f64) -> Point {
    let (sites, amount) = (size * size, (size * size) as u64);
    let effort = Effort {
        growth: Growth::Samples,
        amount,
        chains: 1,
        multiple: 1,
        most: u64::MAX / 2,
        sweeps: 10,
        burn_in: 2 * amount,
        brief_burn_in: 2 * amount,
        sweep_seconds: 1e-8 * sites,
        together: 1,
        family: size.to_string(),
        sites,
    };
    let at = [("L".to_owned(), size.into()), ("x".to_owned(), x.into())].into();
    Point { simulation: 0, at, effort, sizes: None, past: Past { first: Some(amount), ..Past::default() } }
}

fn situation(points: Vec<Point>, asked: f64, budget: f64) -> Situation {
    let goals = vec![Goal { name: "x_c_stat".into(), value: "x_c".into(), error: "x_c_stat".into(), asked }];
    Situation { goals, budget, rounds: Vec::new(), design: Design { points, overhead: 0.0 } }
}

fn blind(range: [f64; 2]) -> Vec<Point> {
    [12.0, 16.0, 24.0, 32.0]
        .into_iter()
        .cartesian_product(grid::coarse(range))
        .map(|(size, x)| point(size, x))
        .collect()
}

/// Curves like those of the BChS model.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Observable {
    /// The sizes cross exactly at [`CRITICAL`].
    Binder,
    /// It is lopsided, with its top at [`CRITICAL`].
    Susceptibility,
}

struct Chains {
    observable: Observable,
    rng: Xoshiro256PlusPlus,
    /// The samples of each point so far, and the sum of their noise.
    sums: BTreeMap<Coordinates, (f64, f64)>,
}

impl Chains {
    fn measure(&mut self, point: &Point) -> (f64, Estimate) {
        let [size, x] = ["L", "x"].map(|axis| point.on(axis).unwrap());
        let ((count, sum), samples) = (self.sums.entry(point.at.clone()).or_default(), point.samples());
        (*count, *sum) = (samples, *sum + (samples - *count).sqrt() * self.rng.sample::<f64, _>(StandardNormal));
        // Short chains that happen to miss the rare disordered states have a high cumulant, a low susceptibility and small errors.
        let luck = (-0.25 * size * *sum / samples).exp();
        let distance = (x - CRITICAL) * size;
        let (value, spread) = match self.observable {
            Observable::Binder => {
                let binder = 2.0 / 3.0 / (1.0 + ((distance - 0.385) / 0.166).exp());
                (binder, 0.01 * size * ((2.0 / 3.0 - binder) / 0.06).clamp(1e-3, 3.0))
            }
            Observable::Susceptibility => {
                // It falls as a power above the transition, and far more quickly below.
                let stretched = distance + 0.3 * (1.0 - (-distance / 0.5).exp());
                let chi = 1.0 / (1.0 + (stretched / 0.6).powi(2));
                (chi, -chi * (1.0 + 0.2 * size * chi))
            }
        };
        (x, Estimate { value: value + spread * *sum / samples, error: luck * spread.abs() / samples.sqrt() })
    }

    fn evidence(&mut self, points: &[Point]) -> Evidence {
        let ensemble = |point: &Point| Ensemble::named(&describe(&point.at));
        let sizes =
            points.iter().into_group_map_by(|point| point.at["L"].clone()).into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        let sizes = sizes.collect_vec();
        let curves =
            sizes.iter().map(|(_, own)| own.iter().map(|point| self.measure(point)).collect_vec()).collect_vec();
        let own =
            sizes.iter().flat_map(|(_, own)| own).map(|point| Fluctuations::of_units([(ensemble(point).whole(), 1.0)]));
        let (noise, mut first) = (Noise::new(own.collect()).map(Arc::new), 0);
        let family = std::iter::zip(&sizes, &curves).map(|((size, _), curve)| {
            let (x, y, errors): (Vec<_>, Vec<_>, Vec<_>) =
                curve.iter().map(|(x, y)| (x, y.value, y.error)).multiunzip();
            first += x.len();
            (
                size.number().unwrap(),
                Curve::new(&x, &y, Some(&errors)).unwrap().with_noise(noise.clone(), first - x.len()),
            )
        });
        let family = family.collect_vec();
        let place = match self.observable {
            Observable::Binder => crossing(&Family::new(family).unwrap(), Some(Default::default()), 1).map(|fit| fit.x),
            Observable::Susceptibility => peak(&family[0].1, 1).map(|fit| fit.x),
        };
        let found = place.map_or(Estimate::NONE.into(), |x| x.measurement(&[]));
        let variances =
            points.iter().map(|point| found.fluctuations.variance_from(ensemble(point))).enumerate().collect();
        let target = Target {
            goal: 0,
            estimate: found.statistical(),
            statistical: found.statistical().error,
            variances,
            forecast: None,
        };
        let places = Some(found.value).into_iter().filter(|x| x.is_finite()).collect();
        let scan = Scan { axis: "x".into(), points: (0..points.len()).collect(), curves, places };
        Evidence { readings: vec![Reading::default(); points.len()], targets: vec![target], scans: vec![scan] }
    }
}

/// The last decision of a search.
fn search(mut situation: Situation, mut evidence: impl FnMut(&[Point]) -> Evidence) -> rounds::Decision {
    loop {
        let decision = decide(&situation, evidence(&situation.design.points));
        if decision.points.is_empty() {
            return decision;
        }
        situation.rounds.push(decision.round);
        situation.design.points = decision.points;
    }
}

fn on_known_curves(observable: Observable, situation: Situation, seed: u64) -> rounds::Decision {
    let mut chains = Chains { observable, rng: Xoshiro256PlusPlus::seed_from_u64(seed), sums: BTreeMap::new() };
    search(situation, |points| chains.evidence(points))
}

/// One result whose points each add their `variance` over their samples.
fn of_variances(points: &[Point], variance: impl Fn(&Point) -> f64, systematic: f64) -> Evidence {
    let variances = points.iter().map(|point| variance(point) / point.samples()).enumerate().collect_vec();
    let statistical = variances.iter().map(|(_, variance)| variance).sum::<f64>().sqrt();
    let estimate = Estimate { value: 1.0, error: statistical.hypot(systematic) };
    let targets = vec![Target { goal: 0, estimate, statistical, variances, forecast: None }];
    Evidence { readings: vec![Reading::default(); points.len()], targets, scans: Vec::new() }
}

/// `SPINODAL_SEEDS` sets how many searches are made.
#[test]
fn the_error_at_which_a_search_stops_is_honest() {
    let seeds = std::env::var("SPINODAL_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    let (mut misses, mut seconds) = (Vec::new(), 0.0);
    for seed in 0..seeds {
        let end = on_known_curves(Observable::Binder, situation(blind([0.1, 0.4]), 3e-4, 600.0), seed);
        let [value, error] = end.round.results[0].unwrap();
        assert!(end.missed == [None] && error <= 3e-4, "{end:?}");
        misses.push((value - CRITICAL) / error);
        seconds += end.round.seconds / seeds as f64;
    }
    let count = seeds as f64;
    let [mean, square] = [1, 2].map(|power| misses.iter().map(|miss| miss.powi(power)).sum::<f64>() / count);
    let within = misses.iter().filter(|miss| miss.abs() < 1.0).count();
    println!("{within} of {seeds} within one error; mean {mean:.2}, rms {:.2}, in {seconds:.1} s", square.sqrt());
    assert!(mean.abs() < 3.0 / count.sqrt() && (square - 1.0).abs() < 3.0 * (2.0 / count).sqrt());
}

#[test]
fn a_search_for_a_noisy_peak_does_not_settle_on_a_hump_of_the_noise() {
    let miss = |seed| {
        let points = grid::coarse([0.1, 0.4]).into_iter().map(|x| point(16.0, x)).collect();
        let end = on_known_curves(Observable::Susceptibility, situation(points, 7e-4, 600.0), seed);
        let [value, error] = end.round.results[0].unwrap();
        (value - CRITICAL).abs() / error
    };
    let misses = (0..150).map(miss).collect_vec();
    let [within, far] =
        [0.0..1.0, 3.0..f64::MAX].map(|range| misses.iter().filter(|miss| range.contains(*miss)).count());
    println!("{within} of 150 within one error, and {far} beyond three");
    // 102 ± 6 should lie within one error. The tail is heavier than a Gaussian's, with about 4 ± 2 beyond three.
    assert!((85..=119).contains(&within) && far <= 10);
}

#[test]
fn a_range_without_a_crossing_is_given_up_after_little_work() {
    for range in [[0.05, 0.2], [0.27, 0.5]] {
        let first = situation(blind(range), 3e-4, 600.0);
        let (seconds, end) = (first.design.seconds(), on_known_curves(Observable::Binder, first, 1));
        assert!(end.missed[0].as_ref().unwrap().starts_with("no transition was found"), "{end:?}");
        // The chains become nine times as long, and the points about twice as many.
        assert!(end.round.seconds < 25.0 * seconds, "{end:?}");
    }
}

#[test]
fn samples_go_as_the_root_of_variance_over_cost() {
    let mut design = situation(vec![point(10.0, 0.0), point(10.0, 1.0), point(10.0, 2.0)], 1.0, 1.0).design.continued();
    design.points[1].effort.sweep_seconds *= 4.0;
    let evidence = of_variances(&design.points, |point| [9.0, 16.0, 0.0][point.on("x").unwrap() as usize], 0.0);
    let grown = allocation::grown(&design, &[Aim::new(&evidence.targets[0], 0.01, &design.points)], f64::INFINITY);
    // The variance is to be 0.0025, which 9 / 3n + 16 / 2n is at n = 4400.
    for (point, best) in grown.points.iter().zip([13_200.0, 8800.0, 100.0]) {
        assert!((point.effort.amount as f64 / best - 1.0).abs() < 0.08, "{point:?}");
    }
}

#[test]
fn points_that_share_a_vector_grow_together_at_the_cost_of_one() {
    let points = (0..6).map(|x| point(10.0, x.into())).update(|point| point.effort.together = 4).collect();
    let design = situation(points, 1.0, 1.0).design.continued();
    let raised = allocation::raised(&design, &[0.0, 50.0, 1000.0, 400.0, 60.0, 10.0]);
    assert_eq!(raised.points.iter().map(|point| point.effort.amount).collect_vec(), [100, 1000, 1000, 1000, 1000, 100]);
    assert!((raised.seconds() / (900.0 * 10.0 * 1e-6) - 1.0).abs() < 1e-12);
}

#[test]
fn a_point_that_matters_alone_gets_a_vector_of_its_own() {
    let points = (0..4).map(|x| point(10.0, x.into())).update(|point| point.effort.together = 4).collect();
    let design = situation(points, 1.0, 1.0).design.continued();
    let evidence = of_variances(&design.points, |point| f64::from(point.on("x") == Some(2.0)), 0.0);
    let grown = allocation::grown(&design, &[Aim::new(&evidence.targets[0], 0.051, &design.points)], f64::INFINITY);
    let lengths = grown.points.iter().map(|point| [point.effort.chains, point.effort.amount]).collect_vec();
    assert_eq!(lengths, [[1, 100], [1, 100], [4, 500], [1, 100]]);
    assert_eq!(grown.points[2].moved("x", 2.5).effort.chains, 1);
}

#[test]
fn chains_that_never_forget_their_start_get_two_longer_burn_ins_and_then_end_the_search() {
    let mut burn_ins = Vec::new();
    let end = search(situation(vec![point(10.0, 0.0)], 1.0, 600.0), |points| {
        burn_ins.push(points[0].effort.burn_in);
        let readings = vec![Reading { fault: Some(ChainFault::NotInEquilibrium), ..Reading::default() }];
        Evidence { readings, ..of_variances(points, |_| 1.0, 0.0) }
    });
    assert_eq!(burn_ins, [200, 800, 3200]);
    assert!(end.missed[0].as_ref().unwrap().contains("first order"));
}

#[test]
fn chains_next_to_a_transition_are_judged_by_the_tau_of_their_neighbours() {
    let points = (0..12).map(|x| point(10.0, x.into())).update(|point| point.effort.amount = 500);
    let mut points = points.collect_vec();
    // These two have missed the slow fluctuations, and the first lies too far off to matter.
    [0, 4].into_iter().for_each(|point| points[point].effort.amount = 100);
    let reading = |point: &Point| Reading { tau: Some(0.3 * point.effort.amount as f64), ..Reading::default() };
    let curve = (0..12).map(|x| (f64::from(x), Estimate { value: x.into(), error: 2.0 })).collect();
    let scan = Scan { axis: "x".into(), points: (0..12).collect(), curves: vec![curve], places: vec![5.5] };
    let readings = points.iter().map(reading).collect();
    let evidence = Evidence { readings, scans: vec![scan], ..of_variances(&points, |_| 1.0, 0.0) };
    let next = decide(&situation(points, 1.0, 600.0), evidence).points;
    let grown = next.iter().enumerate().filter(|(_, point)| point.is_growing());
    assert_eq!(grown.map(|(position, point)| (position, point.effort.amount)).collect_vec(), [(4, 480)]);
}

/// The work after which a search of one point ends, where the error of one round is off by a factor.
fn with_a_jump(round: usize, factor: f64) -> f64 {
    let mut rounds = 0;
    let end = search(situation(vec![point(10.0, 0.0)], 0.008, 600.0), |points| {
        rounds += 1;
        of_variances(points, |_| if rounds == round { factor * factor } else { 1.0 }, 0.0)
    });
    assert_eq!(end.missed, [None], "{end:?}");
    end.round.seconds
}

#[test]
fn a_jump_of_the_error_neither_ends_a_search_nor_costs_more_than_a_round() {
    let steady = with_a_jump(0, 1.0);
    for (round, factor) in (2..=6).cartesian_product([0.3, 4.0]) {
        let work = with_a_jump(round, factor) / steady;
        assert!((0.6..3.2).contains(&work), "round {round}, factor {factor}: {work}");
    }
}

#[test]
fn one_noisy_point_draws_no_others_to_it() {
    let mut design = situation((0..11).map(|x| point(10.0, x.into())).collect(), 1.0, 1.0).design;
    let values = [0.0, 0.0, 0.0, 0.0, 0.0, 0.12, 0.0, 0.0, 0.0, 0.0, 1.0];
    let curve = (0..).zip(values).map(|(x, value)| (f64::from(x), Estimate { value, error: 0.03 })).collect();
    let scan = Scan { axis: "x".into(), points: (0..11).collect(), curves: vec![curve], places: vec![4.5] };
    placement::refine(&mut design, &scan);
    assert_eq!(design.points[11..].iter().map(|point| point.on("x")).collect_vec(), [Some(9.5)]);
}

#[test]
fn an_error_that_samples_do_not_cut_ends_the_search() {
    let end = search(situation(vec![point(10.0, 0.0)], 0.01, 600.0), |points| of_variances(points, |_| 1.0, 0.02));
    assert!(end.missed[0].as_ref().unwrap().contains("no longer cut") && end.round.seconds < 10.0, "{end:?}");
}

proptest! {
    #![proptest_config(crate::seeded_cases(100))]

    #[test]
    fn a_search_keeps_to_its_budget_and_wastes_little(
        variances in prop::collection::vec(0.0..1.0, 9),
        asked in -4.0..-1.5,
        budget in 0.1..100.0,
        together in 1..5usize,
    ) {
        let points = [8.0, 12.0, 16.0].into_iter().cartesian_product([0.0, 1.0, 2.0]).map(|(size, x)| point(size, x));
        let points = points.update(|point| point.effort.together = together).collect_vec();
        let variance = |point: &Point| variances[points.iter().position(|own| own.at == point.at).unwrap()];
        let (asked, cost) = (10f64.powf(asked), |point: &Point| 10.0 * point.effort.sweep_seconds);
        let end = search(situation(points.clone(), asked, budget), |points| of_variances(points, variance, 0.0));
        let least = (points.iter().map(|point| (variance(point) * cost(point)).sqrt()).sum::<f64>() / asked).powi(2);
        prop_assert!(end.round.seconds <= budget.min(0.05 + 1.5 * least), "{end:?}, {least}");
        prop_assert_eq!(end.missed[0].is_none(), end.round.results[0].unwrap()[1] <= asked);
        prop_assert!(end.missed[0].is_none() || 1.5 * least > 0.9 * budget, "{end:?}, {least}");
    }
}
