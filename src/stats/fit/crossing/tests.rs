use proptest::prelude::*;

use super::*;
use crate::stats::testing::{assert_calibrated, binder, coverage, curve, family, grid};

const SIZES: [f64; 4] = [12.0, 16.0, 24.0, 32.0];
const UNKNOWN: Option<Corrections> = Some(Corrections { omega: None });

fn cumulant(noise: f64) -> impl Fn(f64, f64) -> (f64, f64) {
    move |l, x| (binder((x - 0.2266) * 6.0 * l), noise * l / 32.0)
}

#[test]
fn errors_are_honest() {
    let shared: fn(f64) -> Vec<f64> = |_| grid(0.215, 0.24, 11);
    let own: fn(f64) -> Vec<f64> = |l| grid(0.227 - 0.9 / l, 0.227 + 1.3 / l, 25);
    for (x, with_errors) in [(shared, true), (own, true), (shared, false)] {
        let fit = |seed| crossing(&family(&SIZES, x, cumulant(0.003), with_errors, seed), UNKNOWN, seed).unwrap();
        let fits: Vec<Crossing> = (0..300).map(fit).collect();
        assert_calibrated("x_c", 0.2266, fits.iter().map(|fit| fit.x.estimate()));
        assert_calibrated("y_c", binder(0.0), fits.iter().map(|fit| fit.y.estimate()));
        assert!(fits.iter().filter(|fit| fit.quality.is_poor() || !fit.others.is_empty()).count() <= 4);
    }
}

#[test]
fn a_sharp_bend_in_a_wide_range_does_not_bias_the_crossing() {
    // As in a simulation, the errors nearly vanish in the ordered phase.
    let truth = |l: f64, x: f64| {
        let binder = 2.0 / 3.0 / (1.0 + (((x - 0.2266) * l - 0.215) / 0.13).exp()).sqrt();
        (binder, 0.003 * (l / 32.0).sqrt() * ((2.0 / 3.0 - binder) / 0.06).clamp(1e-3, 3.0).powf(0.8))
    };
    for x in [grid(0.18, 0.28, 21), grid(0.1, 0.4, 31), grid(0.1, 0.4, 200)] {
        let fit = |seed| crossing(&family(&SIZES, |_| x.clone(), truth, true, seed), UNKNOWN, seed).unwrap();
        assert_calibrated("x_c", 0.2266, (0..300).map(|seed| fit(seed).x.estimate()));
    }
}

#[test]
fn drift_with_size_is_reported_and_enters_the_error() {
    let corrected = |l: f64, x: f64| (cumulant(0.0)(l, x).0 + 1.0 / (l * l), 1e-4);
    let fits =
        (0..20).map(|seed| crossing(&family(&SIZES, |_| grid(0.215, 0.24, 11), corrected, true, seed), UNKNOWN, seed));
    let fits: Vec<Crossing> = fits.map(Result::unwrap).collect();
    assert!(fits.iter().all(|fit| fit.quality.is_poor() && fit.drift.is_some_and(|d| d.value > 3.0 * d.error)));
    assert_eq!(coverage(0.2266, 3.0, fits.iter().map(|fit| fit.x.split().whole())), 1.0);
}

#[test]
fn a_coarse_grid_enters_the_error() {
    let data = family(&SIZES, |_| grid(0.19, 0.27, 7), cumulant(1e-6), true, 1);
    let [plain, corrected] =
        [None, UNKNOWN].map(|corrections| crossing(&data, corrections, 1).unwrap().x.split().whole());
    assert!((plain.value - 0.2266).abs() < 3.0 * plain.error && plain.error < 0.002, "{plain:?}");
    assert!((corrected.value - 0.2266).abs() < 3.0 * corrected.error, "{corrected:?}");
}

#[test]
fn curves_that_do_not_cross_give_no_number() {
    let answers = |low, high, truth: &dyn Fn(f64, f64) -> (f64, f64)| {
        (0..200)
            .filter(|&seed| crossing(&family(&SIZES, |_| grid(low, high, 11), truth, true, seed), UNKNOWN, 1).is_ok())
            .count()
    };
    assert_eq!(answers(0.23, 0.25, &cumulant(0.003)), 0);
    // Curves that merge or coincide change order by chance, and three errors are reached now and then.
    assert!(answers(0.05, 0.22, &cumulant(0.003)) <= 4);
    assert!(answers(0.2, 0.25, &|_, x| (x, 0.01)) <= 4);
    assert!(answers(0.2266, 0.25, &cumulant(0.003)) <= 2);
    let apart = family(&SIZES, |l| grid(l, l + 1.0, 5), cumulant(0.003), true, 1);
    assert_eq!(crossing(&apart, UNKNOWN, 1).unwrap_err(), NoAnswer::NoOverlap);
    let alone = family(&[8.0], |_| grid(0.2, 0.25, 5), cumulant(0.003), true, 1);
    assert_eq!(crossing(&alone, UNKNOWN, 1).unwrap_err(), NoAnswer::TooFewSizes(2));
}

#[test]
fn a_saturating_curve_crosses_a_level_with_an_honest_error() {
    let output = |x: f64| (1.0 - ((x - 0.24) * 90.0).tanh()) / 2.0;
    let truth = |x| (output(x), 0.03 * (output(x) * (1.0 - output(x))).sqrt());
    let fit = |seed, level| level_crossing(&curve(&grid(0.0, 0.5, 100), truth, true, seed), level, seed);
    assert_calibrated("x", 0.24, (0..400).map(|seed| fit(seed, 0.5).unwrap().x.estimate()));
    assert_eq!(fit(1, 1.5).unwrap_err(), NoAnswer::NoCrossing);
}

#[test]
fn the_error_of_a_level_covers_interpolating_across_a_steep_step() {
    let miss = |(seed, at): (u64, f64)| {
        let step = curve(&grid(0.0, 1.0, 11), |x| ((10.0 * (x - at)).tanh(), 0.003), true, seed);
        let Estimate { value, error } = level_crossing(&step, 0.0, seed).unwrap().x.estimate();
        Estimate { value: value - at, error }
    };
    assert_eq!(coverage(0.0, 3.0, (0..).zip(grid(0.4, 0.5, 100)).map(miss)), 1.0);
    assert!(coverage(0.0, 0.5, (0..).zip(grid(0.4, 0.5, 100)).map(miss)) < 0.6);
}

#[test]
fn points_that_nearly_coincide_count_as_more_samples() {
    let fit = |x: &[f64]| {
        let data = curve(x, |x| ((2.0 * (x - 0.43)).tanh(), 0.01), true, 1);
        level_crossing(&data, 0.0, 1).unwrap().x.estimate()
    };
    let even = grid(0.1, 0.7, 7);
    for (count, width) in itertools::iproduct!([2, 15], [1e-15, 1e-9, 1e-6, 1e-4]) {
        let Estimate { value, error } = fit(&[&even[..], &grid(0.42, 0.42 + 15.0 * width, count)].concat());
        assert!(
            (value - 0.43).abs() < 3.0 * error && error < fit(&even).error,
            "{count} in {width}: {value} ± {error}"
        );
    }
}

#[test]
fn a_second_crossing_is_named() {
    let wave = curve(&grid(0.5, 7.0, 40), |x| (x.sin() / x, 0.001), true, 1);
    let fit = level_crossing(&wave, 0.0, 1).unwrap();
    assert!((fit.x.value - std::f64::consts::PI).abs() < 0.01);
    assert!(matches!(fit.others[..], [x] if (x - std::f64::consts::TAU).abs() < 0.05));
}

proptest! {
    #![proptest_config(crate::seeded_cases(32))]
    #[test]
    fn exact_lines_cross_where_they_meet(at in 0.05..0.95f64, unit in -6..6, slope in -3.0..3.0f64, count in 2..9usize) {
        let unit = 10f64.powi(unit);
        let lines = |l: f64, x: f64| (5.0 + slope * l * (x / unit - at), 0.0);
        let fit = crossing(&family(&SIZES, |_| grid(0.0, unit, count), lines, false, 1), UNKNOWN, 1);
        if count == 2 {
            prop_assert_eq!(fit.unwrap_err(), NoAnswer::TooFewPoints(3));
            return Ok(());
        }
        let fit = fit.unwrap();
        prop_assert!((fit.x.value / unit - at).abs() < 1e-9 && (fit.y.value - 5.0).abs() < 1e-7);
    }
}
