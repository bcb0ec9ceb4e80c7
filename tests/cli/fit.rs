//! Fits: their values, what they pass to each other, and when they give no number.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

use crate::project::{Project, near, says, version};

/// Curves that scale with x_c = 0.3 and ν = 1, and a fixed wobble for noise. U is 1/2 at x_c, and chi has its maximum,
/// L^1.75, at x_c + 1/2L.
fn scaling_data() -> String {
    let mut text = "L,x,U,U_err,chi,chi_err\n".to_owned();
    for (row, (size, step)) in itertools::iproduct!([8.0, 12.0, 16.0, 24.0], 0..15).enumerate() {
        let x = f64::from(20 + 2 * step) / 100.0;
        let (u, wobble) = ((x - 0.3) * size, 1.4 * ((row * row) as f64).sin());
        let (binder, chi) = ((1.0 - u.tanh()) / 2.0, f64::powf(size, 1.75) / (1.0 + (u - 0.5).powi(2)));
        let noisy = [binder + 0.001 * wobble, chi * (1.0 + 0.002 * wobble)];
        writeln!(text, "{size},{x},{:.6},0.001,{:.5},{:.5}", noisy[0], noisy[1], 0.002 * chi).expect("text");
    }
    text
}

fn fitting(nodes: &str) -> Project {
    let project = Project::new(&format!("nodes:\n  data: {{load: table, file: data.csv}}{nodes}"));
    project.write("data.csv", scaling_data());
    project
}

/// The column of a statistical error. The data here have no corrections to scaling, so that must cover the truth.
fn statistical(row: &Value, name: &str) -> String {
    format!("{name}_{}", if row.get(format!("{name}_stat")).is_some() { "stat" } else { "err" })
}

#[track_caller]
fn agrees(row: &Value, name: &str, truth: f64) {
    let [value, error] = [name, &statistical(row, name)].map(|name| row[name].as_f64().unwrap_or(f64::NAN));
    assert!((value - truth).abs() <= 3.0 * error && error < 0.02 * truth, "{name} is not {truth} in {row}");
}

#[test]
fn fits_find_the_truth_and_are_pinned_to_their_versions() {
    let project = fitting(
        "
  crossing: {fit: crossing, from: data, x: x, y: U}
  collapse: {fit: collapse, from: data, x: x, y: chi, derive: {gamma: exponent * nu}}
  peak: {fit: peak, from: data, x: x, y: chi, by: L}
  power_law: {fit: power_law, from: peak, x: L, y: y_c}
  extrapolate: {fit: extrapolate, from: peak, x: L, y: x_c}
",
    );
    assert_eq!(project.run(&[])["warnings"].to_string(), "[]");
    let pins = [
        ("crossing", version("fit: crossing"), 5, "x_c", 0.3, [0.299_976_7, 1.460_174e-4]),
        ("collapse", version("fit: collapse"), 4, "gamma", 1.75, [1.748_704_3, 3.255_134e-3]),
        ("peak", version("fit: peak"), 4, "x_c", 0.3625, [0.362_082_3, 6.410_407e-4]),
        ("power_law", version("fit: power_law"), 3, "exponent", 1.75, [1.747_547_9, 2.419_369e-3]),
        ("extrapolate", version("fit: extrapolate"), 3, "limit", 0.3, [0.299_525_9, 9.450_078e-4]),
    ];
    for (node, version, pinned, name, truth, [value, error]) in pins {
        let row = &project.rows(node)[0];
        assert_eq!(version, pinned);
        agrees(row, name, truth);
        near(row, &[(name, value), (&statistical(row, name), error)]);
    }
    near(&project.rows("crossing")[0], &[("x_c_err", 1.051_817_7e-3)]);
    near(&project.rows("collapse")[0], &[("gamma_err", 3.698_544e-2)]);
    near(&project.rows("power_law")[0], &[("exponent_err", 3.658_038e-2)]);
    near(&project.rows("extrapolate")[0], &[("limit_err", 2.255_641e-2)]);
    assert_eq!(project.column("crossing.pairs", "larger"), [12.0, 16.0, 24.0]);
    project.rows("crossing.pairs").iter().for_each(|pair| agrees(pair, "x_c", 0.3));
}

#[test]
fn a_fit_holds_a_parameter_at_another_nodes_result() {
    let project = fitting(
        "
  level: {fit: crossing, from: data, x: x, y: U, level: 0.4, size: L}
  limit: {fit: extrapolate, from: level, x: L, y: x_c, power: 1, finite_size: false}
  free: {fit: extrapolate, from: level, x: L, y: x_c, power: free, finite_size: false}
  held: {fit: collapse, from: data, x: x, y: U, fix: {x_c: limit.limit, exponent: 0}}
  crossing: {fit: crossing, from: data, x: x, y: U}
  biased: {fit: collapse, from: data, x: x, y: chi, fix: {x_c: crossing.x_c}}
",
    );
    project.run(&[]);
    for (row, size) in project.rows("level").iter().zip([8.0, 12.0, 16.0, 24.0]) {
        agrees(row, "x_c", 0.3 + 0.2f64.atanh() / size);
        assert_eq!([row["y_c"].as_f64(), row["y_c_err"].as_f64()], [Some(0.4), Some(0.0)]);
    }
    ["limit", "free"].into_iter().for_each(|node| agrees(&project.rows(node)[0], "limit", 0.3));
    assert_eq!(project.column("held", "x_c"), project.column("limit", "limit"));
    near(&project.rows("held")[0], &[("x_c_err", project.column("limit", "limit_err")[0])]);
    agrees(&project.rows("held")[0], "nu", 1.0);
    near(&project.rows("biased")[0], &["x_c_err", "x_c_stat"].map(|name| (name, project.column("crossing", name)[0])));
}

#[test]
fn a_fit_without_an_answer_says_why_and_gives_no_number() {
    let cases = [
        ("fit: crossing, y: U, where: {x: {min: 0.32}}", "do not cross"),
        ("fit: crossing, y: U, level: 2, where: {L: 8}", "do not cross"),
        ("fit: collapse, y: U, fix: {exponent: 0}, where: {x: {min: 0.32}}", "edge of the data"),
        ("fit: collapse, y: chi, fix: {exponent: 0}", "do not collapse"),
        ("fit: peak, y: chi, where: {L: 8, x: {max: 0.34}}", "edge of the data"),
    ];
    for (settings, reason) in cases {
        let project = fitting(&format!("\n  fit: {{from: data, x: x, {settings}, derive: {{twice: 2 * x_c}}}}"));
        says(&project.run(&[])["warnings"].to_string(), &["no result", reason]);
        let row = &project.rows("fit")[0];
        assert!(["x_c", "x_c_err", "twice"].iter().all(|name| row.get(name) == Some(&Value::Null)), "{row}");
    }
}

#[test]
fn nothing_is_fitted_to_partial_or_mixed_data() {
    let failure = |nodes| fitting(nodes).failures();
    let one_size_lacks_a_peak = "
  peak: {fit: peak, from: data, x: x, y: chi, by: L, where: {x: {max: 0.36}}}
  limit: {fit: extrapolate, from: peak, x: L, y: x_c}";
    says(&failure(one_size_lacks_a_peak), &["`x_c` has no value in 1 of 4 rows"]);
    says(&failure("\n  peak: {fit: peak, from: data, x: x, y: chi}"), &["several rows at x = 0.2", "`by`"]);
}

#[test]
fn senseless_settings_are_refused_before_any_work() {
    let refusal = |settings| fitting(&format!("\n  fit: {{from: data, x: x, y: U, {settings}}}")).refusal(&[]);
    says(&refusal("fit: collapse, fix: {nu: 0}"), &["above 0"]);
    says(&refusal("fit: collapse, fix: {exponent: 1/8}"), &["neither a number nor a result"]);
    says(&refusal("fit: collapse, fix: {xc: 0.3}"), &["did you mean `x_c`?"]);
    says(&refusal("fit: collapse, window: [1, -1]"), &["empty"]);
    says(&refusal("fit: crossing, size: x"), &["both `x` and `size`"]);
}

#[test]
fn dense_curves_collapse_as_sparse_ones_do() {
    let project = Project::new(
        "nodes:
  data: {load: table, file: '{n}.csv'}
  fit: {fit: collapse, from: data, x: x, y: chi}",
    );
    for count in [60, 400, 600, 1000, 2000, 10_000] {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let row = |point: i32| {
            let (size, x) = (f64::from(8 << (point % 4)), 0.22 + 0.2 * f64::from(point) / f64::from(count));
            let chi = size.powf(1.75) / (1.0 + ((x - 0.3) * size - 0.2).powi(2));
            format!("{size},{x},{},{}\n", chi * (1.0 + 0.005 * rng.sample::<f64, _>(StandardNormal)), 0.005 * chi)
        };
        project.write(&format!("{count}.csv"), format!("L,x,chi,chi_err\n{}", (0..count).map(row).collect::<String>()));
    }
    assert_eq!(project.run(&[])["warnings"].to_string(), "[]");
    for (name, truth) in [("x_c", 0.3), ("nu", 1.0), ("exponent", 1.75)] {
        project.rows("fit").iter().for_each(|row| agrees(row, name, truth));
    }
}

#[test]
fn the_crossing_in_the_dip_of_a_binder_cumulant_is_passed_over() {
    let project = Project::new(
        "nodes:
  runs: {simulate: potts, states: 4, sweep: {L: [8, 16, 32], T: {from: 0.85, to: 1.15, count: 16}}}
  moments: {reduce: moments, from: runs}
  critical: {fit: crossing, from: moments, x: T, y: U}
  dip: {fit: crossing, from: moments, x: T, y: U, where: {T: {min: 0.92}}}",
    );
    says(&project.run(&[])["warnings"].to_string(), &["not the steeper ones"]);
    for row in [project.rows("critical"), project.rows("critical.pairs")].concat() {
        // The crossings in the dip lie above 0.94.
        assert!((row["x_c"].as_f64().unwrap() - 1.0 / 3f64.ln()).abs() < 0.01, "{row}");
    }
    assert!([project.rows("dip"), project.rows("dip.pairs")].concat().iter().all(|row| row["x_c"].is_null()));
}

#[test]
fn three_sizes_collapse_in_the_middle_of_their_range_and_not_end_to_end() {
    let project = Project::new(
        "nodes:
  data: {load: table, file: data.csv}
  plain: {fit: collapse, from: data, x: T, y: A, by: run, fix: {exponent: 0}}
  corrected: {fit: collapse, from: data, x: T, y: B, by: run, fix: {exponent: 0, omega: 1}}",
    );
    let (mut rng, mut data) = (Xoshiro256PlusPlus::seed_from_u64(1), "run,L,T,A,A_err,B,B_err\n".to_owned());
    for (run, size, step) in itertools::iproduct!(0..16, [16.0, 32.0, 64.0], -12..=12) {
        // In the last runs all sizes share one grid.
        let t = f64::from(step) / 4.0 / if run < 12 { size } else { 32.0 };
        let y = 8.0 + 3.0 * (t * size / 2.5).tanh();
        let [a, b] = [(y, 0.1), (y * (1.0 + 2.0 / size), 0.02)]
            .map(|(y, error)| format!("{},{error}", y + error * rng.sample::<f64, _>(StandardNormal)));
        writeln!(data, "{run},{size},{},{a},{b}", 1.0 + t).unwrap();
    }
    project.write("data.csv", data);
    let warnings = project.run(&[])["warnings"].to_string();
    let mut rows = [project.rows("plain"), project.rows("corrected")].concat();
    rows.retain(|row| !row["x_c"].is_null());
    // Three sizes leave ν open now and then.
    assert!(!warnings.contains("edge") && rows.len() >= 30, "{warnings}");
    rows.iter().for_each(|row| agrees(row, "x_c", 1.0));
}

#[test]
fn a_few_wild_refits_do_not_rule_an_error() {
    let project = fitting("\n  limit: {fit: extrapolate, from: data, x: L, y: T, power: free, finite_size: false}");
    project.write(
        "data.csv",
        "L,T,T_err\n50,4.4697,0.004\n60,4.4787,0.0036\n70,4.4827,0.0032\n80,4.486,0.0029\n90,4.489,0.0025\n\
         100,4.4901,0.0021\n110,4.4924,0.0017\n120,4.4929,0.0014\n130,4.4943,0.001\n",
    );
    project.run(&[]);
    // SciPy's errors, from the curvature of χ².
    for (name, error) in [("limit_err", 0.0075), ("power_err", 0.84), ("slope_err", 40.0)] {
        let ratio = project.column("limit", name)[0] / error;
        assert!((0.8..1.5).contains(&ratio), "{name} is {ratio} times as large");
    }
}
