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

#[track_caller]
fn agrees(row: &Value, name: &str, truth: f64) {
    let [value, error] = [name, &format!("{name}_err")].map(|name| row[name].as_f64().unwrap_or(f64::NAN));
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
        ("crossing", version("fit: crossing"), 1, "x_c", 0.3, [0.299_697_9, 5.113_998e-4]),
        ("collapse", version("fit: collapse"), 2, "gamma", 1.75, [1.748_899_6, 3.449_517e-3]),
        ("peak", version("fit: peak"), 1, "x_c", 0.3625, [0.361_745_5, 5.764_077e-4]),
        ("power_law", version("fit: power_law"), 1, "exponent", 1.75, [1.748_142_6, 2.372_867e-3]),
        ("extrapolate", version("fit: extrapolate"), 1, "limit", 0.3, [0.299_904_3, 9.158_874e-4]),
    ];
    for (node, version, pinned, name, truth, [value, error]) in pins {
        let row = &project.rows(node)[0];
        assert_eq!(version, pinned);
        agrees(row, name, truth);
        near(row, &[(name, value), (&format!("{name}_err"), error)]);
    }
    assert_eq!(project.column("crossing.pairs", "larger"), [12.0, 16.0, 24.0]);
    project.rows("crossing.pairs").iter().for_each(|pair| agrees(pair, "x_c", 0.3));
}

#[test]
fn a_fit_holds_a_parameter_at_another_nodes_result() {
    let project = fitting(
        "
  level: {fit: crossing, from: data, x: x, y: U, level: 0.4, size: L}
  limit: {fit: extrapolate, from: level, x: L, y: x_c, power: free}
  held: {fit: collapse, from: data, x: x, y: U, fix: {x_c: limit.limit, exponent: 0}}
",
    );
    project.run(&[]);
    for (row, size) in project.rows("level").iter().zip([8.0, 12.0, 16.0, 24.0]) {
        agrees(row, "x_c", 0.3 + 0.2f64.atanh() / size);
    }
    agrees(&project.rows("limit")[0], "limit", 0.3);
    assert_eq!(project.column("held", "x_c"), project.column("limit", "limit"));
    near(&project.rows("held")[0], &[("x_c_err", project.column("limit", "limit_err")[0])]);
    agrees(&project.rows("held")[0], "nu", 1.0);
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
    let failure = |nodes| fitting(nodes).json(1, "run", &[])["failures"].to_string();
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
