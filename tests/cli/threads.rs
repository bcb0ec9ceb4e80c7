//! A simulation takes up idle threads, and gives the same bytes.

use std::time::Duration;

use itertools::Itertools;

use crate::project::{Project, says};
use crate::running::{Running, places, same_files};

const FOLDERS: &[&str] = &["results", "cache"];

/// A run on so many threads, and its fullest log.
fn run(study: &str, jobs: &str) -> (Project, String) {
    let project = Project::new(study);
    let outcome = project.call("run", &["-vvv", "--jobs", jobs]);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    (project, outcome.stderr)
}

/// Each bundle logs each stride once, so this is how many bundles held the chains at its first and its last.
fn bundles(log: &str) -> [usize; 2] {
    let counts =
        places(log, "is").into_values().flatten().map(|place| place.1 as u64).sorted().dedup_with_count().collect_vec();
    [counts[0].0, counts[counts.len() - 1].0]
}

#[test]
fn one_task_has_the_same_bytes_however_it_is_divided() {
    for settings in [
        "bchs, L: 7, q: 0.2, chains: 16, record: [state]",
        "bchs, L: 7, q: 0.1, opinions: discrete, chains: 200, bin: 5",
        "bchs, L: 40, sweep: {q: [0.2, 0.3, 0.4]}, chains: 5, record: [state], every: 1, samples: 80",
        "majority_vote, L: 7, schedule: [{q: 0}, {q: 0.3, sweeps: [20, 70]}], chains: 37",
        "ising, network: barabasi_albert, N: 50, degree: 4, T: 3, chains: 64",
        "bchs, L: 301, q: 0.2, chains: 1, every: 1",
        "majority_vote, network: erdos_renyi, N: 70001, degree: 3, q: 0.1, chains: 1, every: 1",
        "potts, lattice: complete, L: 50, T: 0.3, chains: 13",
    ] {
        let samples = if settings.contains("samples") { "" } else { ", samples: 10" };
        let study = format!("nodes: {{runs: {{simulate: {settings}{samples}, burn_in: 20}}}}");
        let (alone, _) = run(&study, "1");
        ["2", "5", "16"].iter().for_each(|jobs| same_files(&run(&study, jobs).0, &alone, FOLDERS));
    }
}

/// Two chains for 30 strides, each of which logs a third of what a pipe holds.
fn long_winded() -> String {
    let settings = "simulate: bchs, L: 32, q: 0.2, chains: 2, burn_in: 0, samples: 120, every: 512";
    format!("nodes:\n  runs: {{{settings}, variants: {{A: {{? {} : {{start: random}}}}}}}}\n", "long".repeat(5000))
}

#[test]
fn chains_move_to_a_thread_that_falls_idle() {
    let project = Project::new(&(long_winded() + "  other: {script: wait.sh, columns: [x]}"));
    let (go, gone) = (project.path("go"), project.path("gone"));
    project.write(
        "wait.sh",
        format!("until [ -e {go:?} ]; do sleep 0.01; done; printf 'x\\n1\\n' > output.csv; touch {gone:?}"),
    );
    let running = Running::start(&project, &["--jobs", "2"]).until("is at", 1);
    project.write("go", "");
    assert!((0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(10))).any(|_| gone.exists()));
    assert_eq!(bundles(&running.finish().stderr), [1, 2]);

    let (alone, log) = run(&long_winded(), "1");
    assert_eq!(bundles(&log), [1, 1]);
    assert_eq!(project.rows("runs"), alone.rows("runs"));
}

#[test]
fn chains_that_were_stopped_apart_resume_together() {
    let project = Project::new(&long_winded());
    assert_eq!(Running::start(&project, &["--jobs", "2"]).until("is at", 5).stop("INT").status, 130);
    let resumed = project.call("run", &["-v", "--jobs", "1"]);
    says(&resumed.stderr, &["resumes at"]);
    same_files(&project, &run(&long_winded(), "2").0, FOLDERS);
}

#[test]
#[cfg(target_os = "linux")]
fn idle_threads_take_no_more_bundles_than_the_memory_allows() {
    // Each of the eight bundles takes 16 MB.
    let project = Project::new(
        "nodes: {runs: {simulate: ising, lattice: square, L: 500, T: 2, chains: 512, burn_in: 2, samples: 2, every: 1}}",
    );
    let outcome = project.shell("ulimit -d 90000; $0 run study.yaml --jobs 8 --memory 90M");
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    assert_eq!(project.rows("runs").len(), 1024);
}
