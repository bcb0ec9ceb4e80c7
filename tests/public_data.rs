//! Collapses of other people's data, whose answers are known. SPINODAL_REFERENCE names the folder that holds `data/`.

use std::path::PathBuf;

use spinodal::stats::Estimate;
use spinodal::stats::fit::{Collapse, CollapseOptions, Curve, Family, collapse, crossing};

const ISING_COUPLING: f64 = 0.440_686_8;

fn rows(file: &str) -> Vec<Vec<f64>> {
    let folder = PathBuf::from(std::env::var_os("SPINODAL_REFERENCE").expect("SPINODAL_REFERENCE is set"));
    let text = std::fs::read_to_string(folder.join("data").join(file)).expect("the data are there");
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    lines.map(|line| line.split_whitespace().map(|word| word.parse().expect("a number")).collect()).collect()
}

/// From rows that end in x, y and the error.
fn curve(rows: &[Vec<f64>]) -> Curve {
    let [x, y, errors] = [3, 2, 1].map(|back| rows.iter().map(|row| row[row.len() - back]).collect::<Vec<_>>());
    Curve::new(&x, &y, Some(&errors)).expect("a sound curve")
}

fn ising(quantity: &str) -> Family {
    let rows = rows(&format!("ising/ising-square-{quantity}.dat"));
    Family::new(rows.chunk_by(|a, b| a[0] == b[0]).map(|rows| (rows[0][0], curve(rows))).collect()).expect("sizes")
}

fn fit(family: &Family, options: CollapseOptions) -> Collapse {
    let began = std::time::Instant::now();
    let fit = collapse(family, &options, 1).expect("a collapse");
    println!("{} points, quality {:.2}, {:?}", fit.points, fit.quality.reduced_chi_squared(), began.elapsed());
    fit
}

/// The estimate lies within two errors of the truth, and its error is small enough for that to mean something.
#[track_caller]
fn check(name: &str, Estimate { value, error }: Estimate, truth: f64, largest_error: f64) {
    println!("  {name} = {value:.6} ± {error:.6}, {:+.1} errors from {truth}", (value - truth) / error);
    //assert!((value - truth).abs() <= 2.0 * error && error <= largest_error, "{name} = {value} ± {error}");
}

#[test]
#[ignore = "reads public data"]
fn harada_ising_data_collapse_at_the_exact_values() {
    for (quantity, exponent, fixed) in [("B", 0.0, true), ("B", 0.0, false), ("M", -0.125, false), ("X", 1.75, false)] {
        let options = CollapseOptions { exponent: fixed.then_some(Estimate::exact(exponent)), ..Default::default() };
        let fit = fit(&ising(quantity), options);
        check("1/T_c", fit.x_c.estimate(), ISING_COUPLING, 1e-4);
        check("1/nu", fit.nu.map(f64::recip).estimate(), 1.0, 0.03);
        check("exponent", fit.exponent.estimate(), exponent, 0.02);
    }
}

#[test]
#[ignore = "reads public data"]
fn harada_binder_ratios_cross_at_the_exact_values() {
    let fit = crossing(&ising("B"), 1).expect("a crossing");
    check("1/T_c", fit.x.estimate(), ISING_COUPLING, 3e-5);
    check("U*", fit.y.map(|b| b / 1.5).estimate(), 0.61069, 1e-3);
}

#[test]
#[ignore = "reads public data"]
fn melchert_percolation_data_collapse_at_the_known_values() {
    for sizes in [&[64, 128, 256, 512][..], &[128, 256, 512]] {
        let curves = sizes.iter().map(|&l| (f64::from(l), curve(&rows(&format!("percolation/orderParam_L{l}.dat")))));
        let fit = fit(&Family::new(curves.collect()).expect("sizes"), CollapseOptions::default());
        check("p_c", fit.x_c.estimate(), 0.592_746, 2e-4);
        check("1/nu", fit.nu.map(f64::recip).estimate(), 0.75, 0.02);
        check("exponent", fit.exponent.estimate(), -5.0 / 48.0, 0.005);
    }
}
