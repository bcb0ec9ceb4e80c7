//! `train: dbn`.

use itertools::Itertools;
use serde_json::Value;

use crate::project::{Project, says, version};

/// Three-state votes on 64 sites, in disorder and near a consensus on any state.
const STUDY: &str = "
nodes:
  runs:
    simulate: majority_vote
    L: 8
    sweep: {p: [0.6, 0.98]}
    chains: 60
    burn_in: 20
    samples: 2
    record: [state]
  dbn: {train: dbn, from: runs, over: p, layers: [128, 12], batch: 16, epochs: [3, 20], holdout: 0.2}
  codes: {encode: dbn, from: runs, where: {t: 10}, augment: colours}
";

fn code(row: &Value) -> Vec<f64> {
    serde_json::from_value(row["code"].clone()).expect("a code")
}

/// The share of held-out rows whose nearest training row, by its code, has the same `p`.
fn share_recognised(project: &Project) -> f64 {
    let rows = project.rows("codes").into_iter().map(|row| (code(&row), row));
    let (test, train): (Vec<_>, Vec<_>) = rows.partition(|(_, row)| row["split"] == "test");
    let is_recognised = |(own, row): &&(Vec<f64>, Value)| {
        let distance = |other: &[f64]| own.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let nearest = train.iter().min_by(|a, b| distance(&a.0).total_cmp(&distance(&b.0)));
        nearest.expect("training rows").1["p"] == row["p"]
    };
    assert_eq!(test.len(), 2 * 12 * 3);
    test.iter().filter(is_recognised).count() as f64 / test.len() as f64
}

#[test]
fn the_code_tells_a_consensus_on_any_state_from_disorder() {
    let project = Project::new(STUDY);
    project.run(&[]);
    let share = share_recognised(&project);
    assert!(share > 0.95, "{share}");
    let rows = project.rows("codes");
    assert!(rows.iter().map(code).all(|code| code.len() == 12 && code.iter().all(|p| (0.0..=1.0).contains(p))));
    assert!(rows.iter().all(|row| row["code_10"] == row["code"][9]));

    // A site's variance is 2/3, of which the consensus in half of the rows explains nearly half.
    let scores = &project.rows("dbn")[0];
    assert!(scores["split"] == "test" && scores["mse"].as_f64().is_some_and(|mse| mse < 0.6), "{scores}");
    let losses = project.column("dbn.curve", "loss");
    assert_eq!(
        project.column("dbn.curve", "layer").into_iter().dedup_with_count().collect_vec(),
        [(3, 1.0), (20, 2.0)]
    );
    assert!(losses[22] < 0.6 * losses[3], "{losses:?}");
}

#[test]
fn gaussian_hidden_units_learn_the_mean_opinion() {
    let project = Project::new(&STUDY.replace("holdout", "hidden: gaussian, holdout"));
    project.run(&[]);
    let (mse, losses) = (project.column("dbn", "mse")[0], project.column("dbn.curve", "loss"));
    assert!(mse < 0.6 && losses[2] < losses[0], "{mse}, {losses:?}");
}

#[test]
fn the_codes_are_the_same_at_any_jobs_and_others_for_another_seed_or_chain_length() {
    let [one, many, others @ ..] =
        [("1", ""), ("3", ""), ("1", "seed: 7, "), ("1", "steps: 2, ")].map(|(jobs, more)| {
            let project = Project::new(&STUDY.replace("epochs: [3, 20]", &format!("{more}epochs: 1")));
            project.run(&["--jobs", jobs]);
            project.rows("codes")
        });
    assert!(one == many && !others.contains(&one));
}

#[test]
fn a_code_that_collapses_or_diverges_is_an_error_and_leaves_no_model() {
    for (setting, phrases) in [
        ("hidden_bias: [-40, 0]", ["collapsed to a constant: layer 1", "`hidden_bias`"]),
        ("hidden_bias: [-6, 40]", ["collapsed to a constant: layer 2", "`weight_sd`"]),
        ("hidden: gaussian, rate: 10", ["no longer finite", "lower `rate`"]),
    ] {
        let run = Project::new(&STUDY.replace("epochs: [3, 20]", &format!("epochs: 1, {setting}"))).json(1, "run", &[]);
        assert_eq!([&run["nodes"]["dbn"]["failed"], &run["nodes"]["codes"]["computed"]], [1, 0]);
        says(&run["failures"].to_string(), &phrases);
    }
}

#[test]
fn a_setting_has_one_value_or_one_for_each_layer() {
    let project = Project::new(&STUDY.replace("[3, 20]", "[1, 1, 1]"));
    says(&project.refusal(&[]), &["`epochs` has 3 values, and `layers` has 2"]);
    project.edit("[1, 1, 1]", "[1, 1]");
    project.run(&[]);
    project.edit("[1, 1]", "1, rate: [0.003, 0.1], hidden_bias: [-6, 0]");
    assert_eq!(project.run(&[])["computed"], 0);
}

/// Twenty rows of three features, of which `scale` stretches and moves the first.
fn table(scale: f64) -> Project {
    let project = Project::new(
        "nodes:
  data: {load: table, file: data.csv}
  dbn: {train: dbn, from: data, features: [a, b, c, constant], layers: [20, 2], batch: 8, rate: 0.1, weight_sd: 1}
  codes: {encode: dbn, from: data}",
    );
    let row = |i: u32| [(3, scale), (5, 1.0), (7, 1.0)].map(|(k, by)| by * f64::from(i * k % 11) + by).iter().join(",");
    project.write("data.csv", format!("a,b,c,constant\n{},0.1", (0..20).map(row).join(",0.1\n")));
    project.run(&[]);
    project
}

#[test]
fn the_code_depends_on_no_features_unit() {
    let [plain, stretched] = [1.0, 1000.0].map(|scale| table(scale).column("codes", "code_1"));
    assert!(plain.iter().zip(&stretched).all(|(a, b)| (a - b).abs() < 1e-5), "{plain:?}\n{stretched:?}");
}

/// If this fails, the output has changed: raise the method's `VERSION`, and then renew the numbers.
#[test]
fn the_dbn_is_pinned_to_its_version() {
    let project = table(1.0);
    let found = [project.column("dbn", "mse")[0], project.column("codes", "code_2")[1]];
    let is_near = found.iter().zip([7.80290, 0.47829]).all(|(found, pinned): (_, f64)| (found - pinned).abs() < 1e-4);
    assert!(version("train: dbn") == 1 && is_near, "{found:?}");
}

#[test]
fn a_faint_code_and_a_short_training_are_warned_of() {
    let warnings = |old: &str, new: &str| Project::new(&STUDY.replace(old, new)).call("run", &["dbn"]).stderr;
    assert!(!warnings("[3, 20]", "[5, 20]").contains("warning"));
    says(&warnings("[3, 20]", "[5, 1]"), &["layer 2 is hardly trained after step 12"]);
    says(&warnings("[3, 20]", "5, weight_sd: [0.35, 0.01], rate: 0"), &["nearly constant"]);
}

#[test]
fn a_seed_that_is_swept_upstream_reseeds_the_training_unless_it_has_its_own() {
    let project = table(1.0);
    project.edit("data.csv}", "data.csv, sweep: {seed: [0, 1, 2]}}");
    project.run(&[]);
    let inherited = project.column("dbn", "mse");
    assert!(inherited.len() == 3 && inherited.iter().array_combinations().all(|[a, b]| a != b), "{inherited:?}");
    project.edit("batch: 8", "batch: 8, sweep: {seed: [0, 1, 2]}");
    assert_eq!(project.run(&[])["computed"], 0);
    project.edit("batch: 8, sweep: {seed: [0, 1, 2]}", "batch: 8, seed: 0");
    project.run(&[]);
    assert_eq!(project.column("dbn", "mse"), [inherited[0]; 3]);
}
