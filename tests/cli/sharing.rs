//! Nodes that one experiment uses from another.

use serde_json::{Value, json};

use crate::project::{FILE, Project, says};

const BASE: &str = "it's a dir é/base.yaml";
const SHARED: &str = "\
seed: 7
params: {sizes: [4, 6], samples: 20}
profiles: {large: {sizes: [8]}}
nodes:
  runs: {simulate: ising, sweep: {L: $sizes}, T: 2, chains: 2, burn_in: 10, samples: $samples}
  moments: {reduce: moments, from: runs, expect: {M: {min: 2}}}
  known: {load: table, file: known.csv}
  ratio: {reduce: table, from: [moments, known], derive: {ratio: moments.M / known.M}}
  broken: {load: table, file: absent.csv}
";

fn study(text: &str) -> Project {
    let project = Project::new(&text.replace("BASE", &format!("\"{BASE}\"")));
    project.write(BASE, SHARED);
    project.write("it's a dir é/known.csv", "M\n0.5\n");
    project
}

/// Runs some nodes of the shared file by itself, on the study's cache. Its claim is missed.
fn run_base(project: &Project, arguments: &[&str]) -> Value {
    project.write(BASE, SHARED.replace("absent", "known"));
    let outcome = project.spinodal(&[&["run", BASE, "--cache", "cache", "--json"], arguments].concat());
    project.write(BASE, SHARED);
    serde_json::from_str::<Value>(&outcome.stdout).expect("JSON")["computed"].clone()
}

#[test]
fn a_used_node_and_all_that_it_reads_have_the_keys_of_their_own_file() {
    let project = study(
        "seed: 3
params: {sizes: [10]}
nodes:
  theirs: {use: BASE, node: ratio, expect: {ratio: {max: 2}}}
  runs: {use: BASE}
  moments: {reduce: histogram, from: runs}",
    );
    assert_eq!(run_base(&project, &["ratio"]), 7);
    let run = project.run(&[]);
    let computed = |node: &str| run["nodes"][node]["computed"].clone();
    assert_eq!(["theirs", "runs", "base-moments", "base-known", "moments"].map(computed), [0, 0, 0, 0, 2]);
    assert_eq!(run["nodes"].as_object().unwrap().len(), 5);
    assert_eq!(run["claims"].as_array().unwrap().len(), 1);
    assert_eq!(project.column("theirs", "L"), [4.0, 6.0]);
}

#[test]
fn params_profiles_and_the_seed_reach_a_used_file_as_they_would_if_it_ran_itself() {
    for (params, keys, call, same) in [
        ("{}", "", &["--profile", "large"][..], &["--profile", "large"][..]),
        ("{}", "profile: large", &[], &["--profile", "large"]),
        ("{}", "", &["--set", "sizes=5"], &["--set", "sizes=5"]),
        ("{}", "", &["--set", "seed=2"], &["--set", "seed=2"]),
        ("{}", "params: {seed: 4}", &["--set", "seed=2"], &["--set", "seed=4"]),
        ("{sizes: 3}", "", &["--set", "sizes=5"], &[]),
        ("{mine: 3}", "params: {sizes: $mine}", &["--set", "mine=5", "--profile", "large"], &["--set", "sizes=5"]),
    ] {
        let project = study(&format!("params: {params}\nnodes: {{runs: {{use: BASE, {keys}}}}}"));
        let computed = project.run(call)["computed"].clone();
        assert_eq!(run_base(&project, &[&["runs"], same].concat()), 0, "{keys} {call:?}");
        assert_eq!(computed, if same.is_empty() || same[1].starts_with("seed") { 2 } else { 1 });
    }
}

#[test]
fn a_node_that_is_reached_in_two_ways_is_one_node() {
    let project =
        study("nodes: {runs: {use: BASE}, counts: {use: other/base.yaml}, base-runs: {use: BASE, node: known}}");
    let other = format!("nodes: {{runs: {{use: \"../{BASE}\"}}, counts: {{reduce: histogram, from: runs}}}}");
    project.write("other/base.yaml", other);
    assert_eq!(project.json(0, "check", &[]), json!({"errors": [], "nodes": 3, "tasks": 5}));
}

#[test]
fn a_file_can_be_used_with_several_sets_of_params() {
    let project =
        study("nodes: {a: {use: BASE, node: moments}, b: {use: BASE, node: moments, params: {sizes: [6, 8]}}}");
    let run = project.run(&[]);
    assert_eq!([&run["computed"], &run["nodes"]["base-runs-2"]["failed"]], [6, 0]);
    assert_eq!(project.column("a", "M")[1], project.column("b", "M")[0]);
}

#[test]
fn mistakes_are_shown_in_the_file_that_holds_them() {
    for (nodes, file, line, phrase) in [
        ("a: {use: BASE, node: broken}", BASE, 9, "cannot read `absent.csv`"),
        ("a: {use: BASE, node: runs, params: {sizes: [1]}}", FILE, 2, "out of range"),
        ("runs: {use: BASE, params: {size: 4}}", FILE, 2, "did you mean `sizes`?"),
        ("runs: {use: BASE, profile: larg}", FILE, 2, "did you mean `large`?"),
        ("run: {use: BASE}\n  b: {reduce: moments, from: run}", FILE, 2, "did you mean `runs`?"),
        ("runs: {use: BASE, T: 3}", FILE, 2, "cannot have `T`"),
        ("runs: {use: absent.yaml}", FILE, 2, "cannot read `absent.yaml`"),
        ("runs: {use: ./study.yaml}", FILE, 2, "the files form a cycle"),
        ("runs: {use: BASE}\n  b: {use: BASE, node: runs}", FILE, 3, "the very node `runs`"),
        ("runs: {use: BASE}\n  b: {use: BASE, node: runs, params: {samples: 9}}", FILE, 3, "the very chains of `runs`"),
        ("moments: {use: BASE}\n  b: {reduce: moments, from: runs}", FILE, 3, "there is no node `runs`"),
    ] {
        says(&study(&format!("nodes:\n  {nodes}\n")).refusal(&[]), &[&format!("{file}:{line}:"), phrase, "1 mistake;"]);
    }
    // A call that would have no effect is a mistake too.
    let fixed = study("nodes: {runs: {use: BASE, profile: large, params: {samples: 5}}}");
    says(&fixed.refusal(&["--profile", "large"]), &["there is no profile `large`"]);
    says(&fixed.refusal(&["--set", "samples=9"]), &["there is no `samples`"]);
}
