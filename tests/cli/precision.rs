//! `precision` and `budget`: the rounds, what they cost, and that every command replays them.

use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::project::{FILE, Project, SPINODAL, says};
use crate::running::{Running, same_files};
use crate::slurm::on_stand_in;

/// The Ising model on the complete graph, whose cumulants are known exactly.
pub const STUDY: &str = "
params: {error: 0.005, budget: 10m}
nodes:
  runs: {simulate: ising, lattice: complete, sweep: {N: [16, 64], T: {from: 0.5, to: 2}}}
  moments: {reduce: moments, from: runs}
  critical: {fit: crossing, from: moments, x: T, y: U, size: N, precision: {x_c_stat: $error}, budget: $budget}
  largest: {reduce: table, from: moments, where: {N: 64}}
";

/// Where the cumulants of 16 and of 64 spins cross, from the sum over the number of spins that point up.
fn exact_crossing() -> f64 {
    let binder = |spins: u32, temperature: f64| {
        let (mut ways, mut sums) = (1.0, [0.0; 3]);
        for up in 0..=spins {
            let m = f64::from(2 * up) / f64::from(spins) - 1.0;
            let weight = ways * (f64::from(spins) * m * m / (2.0 * temperature)).exp();
            sums.iter_mut().zip([0, 2, 4]).for_each(|(sum, power)| *sum += weight * m.powi(power));
            ways *= f64::from(spins - up) / f64::from(up + 1);
        }
        1.0 - sums[0] * sums[2] / (3.0 * sums[1] * sums[1])
    };
    let halve = |[low, high]: [f64; 2], _| match low.midpoint(high) {
        middle if binder(64, middle) > binder(16, middle) => [middle, high],
        middle => [low, middle],
    };
    (0..40).fold([0.8, 1.1], halve)[0]
}

fn last(project: &Project, column: &str) -> f64 {
    project.rows("critical-rounds").pop().and_then(|round| round[column].as_f64()).expect(column)
}

/// What a run that misses its precision says of that.
#[track_caller]
fn miss(project: &Project, arguments: &[&str]) -> String {
    let claims = project.json(3, "run", arguments)["claims"].take();
    assert_eq!(claims[0]["holds"], false);
    claims[0]["measured"].as_str().expect("text").to_owned()
}

#[test]
fn a_precision_is_reached_round_by_round_and_then_costs_nothing() {
    let project = Project::new(STUDY);
    let status = project.json(0, "status", &[]);
    assert_eq!((&status["searches"][0]["round"], &status["searches"][0]["nodes"][0]), (&1.into(), &"critical".into()));
    says(&status["nodes"]["largest"].to_string(), &["after the final result of `critical`"]);
    says(&project.call("show", &["moments"]).stderr, &["depends on the final result of `critical`"]);

    let outcome = project.call("run", &[]);
    says(&outcome.stderr, &["critical, round 1: x_c = ", "new points", "more samples at", "; done"]);
    says(&outcome.stdout, &["holds   critical: x_c_stat is at most 0.005", "critical-errors.png"]);
    let [value, error] = ["x_c", "x_c_stat"].map(|name| project.column("critical", name)[0]);
    assert!((value - exact_crossing()).abs() < 3.5 * error && (0.003..=0.005).contains(&error), "{value} ± {error}");
    assert_eq!([last(&project, "value"), last(&project, "error")], [value, error]);
    assert_eq!(project.rows("largest").len() as f64, last(&project, "points") / 2.0);

    assert_eq!(project.spinodal(&["cache", "gc", "--bulk", "--delete"]).status, 0);
    let status = project.json(0, "status", &[]);
    assert_eq!([&status["to_run"], &status["searches"], &status["stale"]].map(Value::to_string), ["0", "[]", "[]"]);
    assert_eq!(project.run(&[])["computed"], 0);
}

/// `SPINODAL_SEEDS` asks for more searches.
#[test]
fn stopping_on_the_error_biases_nothing() {
    let seeds = std::env::var("SPINODAL_SEEDS").unwrap_or("100".to_owned());
    let project =
        Project::new(&STUDY.replace("sweep: {", &format!("sweep: {{seed: {{from: 1, to: {seeds}, step: 1}}, ")));
    project.run(&["critical"]);
    let [values, errors] = ["x_c", "x_c_stat"].map(|name| project.column("critical", name));
    let misses = values.iter().zip(&errors).map(|(value, error)| (value - exact_crossing()) / error).collect_vec();
    let count = misses.len() as f64;
    let [mean, square] = [1, 2].map(|power| misses.iter().map(|miss| miss.powi(power)).sum::<f64>() / count);
    let within = misses.iter().filter(|miss| miss.abs() < 1.0).count() as f64 / count;
    println!("{within} of {count} within one error; mean {mean:.2}, rms {:.2}", square.sqrt());
    assert!((0.6..=0.78).contains(&within));
    assert!(errors.iter().all(|&error| error <= 0.005));
    assert!(mean.abs() < 3.0 / count.sqrt() && (square - 1.0).abs() < 3.0 * (2.0 / count).sqrt(), "{misses:?}");
}

#[test]
fn threads_a_kill_and_slurm_change_no_byte() {
    let [clean, killed, cluster] = [(); 3].map(|()| Project::new(STUDY));
    clean.run(&["--jobs", "1"]);
    // The command holds the log's pipe open, so it must be gone before the log is read to its end.
    let running = Running::of(killed.inside(Command::new(SPINODAL).args(["run", FILE, "--jobs", "3"])));
    running.until("round 2", 1).stop("KILL");
    killed.run(&["--jobs", "4"]);
    let outcome = on_stand_in(&cluster, r#"sh "$@""#, "1m --max-jobs 1");
    assert!(outcome.status == 0 && outcome.stderr.matches("submitted").count() > 3, "{outcome:?}");
    for other in [killed, cluster] {
        same_files(&other, &clean, &["results/study"]);
    }
}

#[test]
fn a_finer_precision_continues_the_chains_and_gives_what_it_would_from_nothing() {
    let [project, clean] = [(); 2].map(|()| Project::new(STUDY));
    project.git(&["init"]);
    project.run(&[]);
    project.commit();
    [&project, &clean].iter().for_each(|project| project.edit("error: 0.005", "error: 0.003"));
    let status = project.json(0, "status", &[]);
    says(&status["stale"].to_string(), &["moments.csv", "critical.csv"]);
    says(&project.call("show", &["moments"]).stderr, &["is outdated", "0.005 → 0.003"]);

    assert_eq!(project.spinodal(&["cache", "gc", "--delete"]).status, 0);
    let [added, all] =
        [&project, &clean].map(|project| project.run(&[])["nodes"]["runs"]["computed"].as_u64().unwrap());
    assert!(added < all / 2, "{added} of {all}");
    assert_eq!(project.rows("critical"), clean.rows("critical"));
    let changes = project.json(0, "diff", &[]);
    says(&changes["settings"].to_string(), &["precision.x_c_stat: 0.005 → 0.003"]);
    assert_eq!([&changes["old"]["stale"], &changes["new"]["stale"]].map(Value::to_string), ["[]", "[]"]);
}

#[test]
fn a_budget_that_runs_out_gives_the_best_result_and_what_it_would_take() {
    let project = Project::new(&STUDY.replace("error: 0.005, budget: 10m", "error: 0.0001, budget: 300ms"));
    says(&miss(&project, &[]), &["the budget of 0.3s ran out; it would take about "]);
    assert!((0.2..0.375).contains(&last(&project, "seconds")) && project.column("critical", "x_c_stat")[0] < 0.01);
    project.edit(", budget: $budget", "");
    let left = project.json(0, "status", &[])["searches"][0]["later_seconds"].as_f64().unwrap();
    assert!((599.0..600.0).contains(&left), "{left}");
}

#[test]
fn a_range_without_a_continuous_transition_ends_early_and_says_so() {
    let project = Project::new(&STUDY.replace("from: 0.5, to: 2", "from: 1.5, to: 3"));
    says(&miss(&project, &[]), &["no transition was found from T = 1.5 to 3"]);
    assert!(last(&project, "seconds") < 1.0);
    project.edit("ising, lattice: complete", "potts, states: 10");
    project.edit("N: [16, 64], T: {from: 1.5, to: 3}", "L: [6, 8, 12], T: {from: 0.5, to: 1}");
    project.edit("N: 64", "L: 12");
    says(&miss(&project, &[]), &["looks to be of first order"]);
    assert!(last(&project, "seconds") < 2.0);
}

#[test]
fn a_burn_in_is_lengthened_where_the_chains_need_it() {
    let project = Project::new(
        "nodes:
  runs: {simulate: ising, L: 16, sweep: {T: [2.3, 10]}, burn_in: 5, every: 2, samples: 200}
  moments: {reduce: moments, from: runs, precision: {M: 0.005}}",
    );
    let run = project.run(&[]);
    assert_eq!(run["warnings"].to_string(), "[]");
    let rows: Vec<Value> =
        serde_json::from_value(project.json(0, "show", &["moments", "--columns", "burn_in,samples"])).unwrap();
    let [slow, quick] = [0, 1].map(|row| ["burn_in", "samples"].map(|name| rows[row][name].as_u64().unwrap()));
    assert!(slow[0] > 500 && slow[1] > 2000 && quick == [5, 200], "{rows:?}");
}

#[test]
fn a_course_in_time_gets_more_chains_and_keeps_its_length() {
    let project = Project::new(
        "nodes:
  runs: {simulate: voter, L: 4, start: random, share: 0.25, absorbing: stop, max_sweeps: 1000}
  exit: {reduce: mean, from: runs, of: m_signed, precision: {m_signed: 0.02}}",
    );
    says(&project.call("run", &[]).stderr, &["more chains at 1 point"]);
    let [value, error] = ["m_signed", "m_signed_err"].map(|name| project.column("exit", name)[0]);
    assert!((value + 0.5).abs() < 3.5 * error && error <= 0.02, "{value} ± {error}");
}

#[test]
fn larger_sizes_are_added_while_the_systematic_error_remains() {
    // The estimate of these sizes is off by about 1 / N.
    let project = Project::new(
        "nodes:
  runs: {simulate: ising, lattice: complete, algorithm: cluster, sweep: {N: {from: 8, to: 100}, T: {from: 0.5, to: 2}}}
  moments: {reduce: moments, from: runs}
  critical: {fit: crossing, from: moments, x: T, y: U, size: N, precision: {x_c: 0.001}, budget: 3s}",
    );
    miss(&project, &[]);
    let sizes = project.column("moments", "N").into_iter().dedup().collect_vec();
    assert!(sizes.len() == 4 && sizes[0] > 8.0 && sizes[3] > 24.0, "{sizes:?}");
}

#[test]
fn two_precisions_of_one_simulation_are_sought_together() {
    let project = Project::new(&format!(
        "{STUDY}  order: {{reduce: table, from: moments, where: {{T: 2}}, precision: {{M: 0.001}}}}"
    ));
    says(&project.call("run", &[]).stderr, &["critical and order, round 1"]);
    assert!(project.column("order", "M_err").iter().all(|&error| error <= 0.001));
    assert!(project.column("critical", "x_c_stat")[0] <= 0.005);
}

#[test]
fn a_failure_in_a_round_is_tried_once_and_stops_only_what_needs_it() {
    let broken = "  broken: {script: no.sh, from: moments, over: [N, T], columns: [N, T, U, U_err]}\n  other: {simulate: ising, L: 4, T: 2}";
    let project = Project::new(&(STUDY.replace("crossing, from: moments", "crossing, from: broken") + broken));
    project.write("no.sh", format!("echo >> '{}'; exit 1", project.path("tries").display()));
    let run = project.json(1, "run", &[]);
    assert_eq!([&run["failed"], &run["nodes"]["other"]["computed"], &run["nodes"]["largest"]["computed"]], [1, 1, 0]);
    assert_eq!(project.read("tries").len(), 1);
    assert!(!project.path("results/study/moments.csv").exists());
}

#[test]
fn mistakes_are_found_before_any_work() {
    let cases = [
        (", precision: {x_c_stat: $error}, budget: $budget", "", "may stay open if a later fit has a `precision`"),
        ("precision: {x_c_stat: $error}, ", "", "give the node itself a `precision"),
        ("{x_c_stat: $error}", "0.01", "give the node itself a `precision"),
        ("x_c_stat: $error", "x_d: 1", "the result has no column `x_d`"),
        ("x_c_stat: $error", "quality: 1", "no column `quality_err`"),
        ("error: 0.005", "error: 0", "a number above 0"),
        ("budget: 10m", "budget: 10", "as in `30s`"),
        ("budget: 10m", "budget: 1ms", "the first round alone takes about"),
        ("N: [16, 64]", "N: [16, 64], samples: [100, 200]", "`samples` cannot be swept"),
        ("N: [16, 64]", "N: [16, 64], chains: {from: 1, to: 9}", "one of `count` and `step`"),
        ("x: T, y: U, size: N", "x: N, y: U, level: 0.5", "no column `x_c_stat`"),
        ("complete,", "complete, precision: {m: 1},", "only a `fit` or a `reduce` node"),
        (
            "where: {N: 64}",
            "precision: {M: 1}}\n  open: {simulate: ising, L: 4, seed: 1, sweep: {T: {from: 1, to: 2}}}\n  last: {reduce: moments, from: open, precision: {M: 1}",
            "along `T` says where",
        ),
        (
            "where: {N: 64}",
            "}\n  half: {fit: crossing, from: moments, x: T, y: U, level: critical.y_c, precision: {x_c: 1}",
            "only once its own result is final",
        ),
        ("size: N, ", "", "write `size: N`"),
    ];
    let project = Project::new("");
    for (old, new, phrase) in cases {
        project.write(FILE, STUDY);
        project.edit(old, new);
        says(&project.refusal(&[]), &[phrase]);
    }
}

#[test]
fn a_figure_can_choose_a_part_of_an_open_range_that_the_first_round_has_no_point_in() {
    let near = "  near: {plot: lines, from: moments, x: T, y: U, color: N, where: {T: {min: 0.88, max: 0.99}}}";
    let project = Project::new(&format!("{STUDY}{near}"));
    project.run(&[]);
    let inside = |node| project.column(node, "T").iter().filter(|at| (0.88..=0.99).contains(*at)).count();
    assert_eq!([inside("near"), inside("moments")], [project.rows("near").len(); 2]);
    assert!(inside("near") > 0);
}
