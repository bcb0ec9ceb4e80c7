//! `kill -9` at random moments. `SPINODAL_KILLS` sets how often.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::project::Project;
use crate::running::{places, same_files, spawn};

const INTERVAL: f64 = 0.02;

/// Every kind of node. On three threads, each point but `many` lies in one bundle, so that its log tells of one course.
const STUDY: &str = "
nodes:
  runs: {simulate: bchs, lattice: square, sweep: {L: [24, 32], q: [0.2, 0.22, 0.24, 0.26]}, chains: 4, burn_in: 12000, samples: 2000, bin: 20}
  wide: {simulate: bchs, lattice: square, L: 32, q: 0.3, chains: 1, burn_in: 0, samples: 2400, every: 8, record: [state]}
  many: {simulate: potts, lattice: square, L: 12, T: 1, chains: 70, site_order: own, burn_in: 2000, samples: 20}
  ramps:
    simulate: majority_vote
    lattice: square
    L: 8
    variants: {mode: {slow: {schedule: [{q: 0}, {q: 0.3, sweeps: [9e4, 1e5]}]}, fast: {schedule: [{q: 0}, {q: 0.3, sweeps: 100}]}}}
    chains: 16
    samples: 20
    every: 5000
    record: [state]
  measured: {load: table, file: measured.csv}
  own: {script: copy.sh, from: measured, columns: [x, y, y_err]}
  moments: {reduce: moments, from: runs}
  critical: {fit: crossing, from: moments, x: q, y: U, size: L}
  law: {fit: power_law, from: own, x: x, y: y}
  binder: {plot: lines, from: moments, x: q, y: U, color: L}
  pca: {train: pca, from: ramps, over: [mode], components: 4}
  classifier: {train: classifier, from: ramps, label: mode, classes: [slow, fast], layers: [64, 16], epochs: 100, batch: 32, patience: 90}
  vae: {train: vae, from: ramps, over: [mode], layers: [32], epochs: 40, batch: 32}
  gru: {train: gru, from: ramps, features: m, label: mode, layers: [16], dense: [8], epochs: 150, batch: 8}
  dbn: {train: dbn, from: ramps, over: [mode], layers: [128, 12], batch: 16, epochs: [30, 30]}
  latent: {encode: pca, from: ramps}
  map: {reduce: tsne, from: latent, over: [mode]}
  classified: {encode: classifier, from: ramps}
  verdict: {reduce: mean, from: classified, of: rho_1}
";

fn study() -> Project {
    let project = Project::new(STUDY);
    project.write("measured.csv", "x,y,y_err\n1,1.01,0.02\n2,3.98,0.05\n3,9.1,0.1\n4,15.9,0.2\n");
    project.write("copy.sh", "sleep 0.1; cp input.parquet output.parquet");
    project
}

/// The work that the logs of a project's runs tell of.
#[derive(Default)]
struct Work {
    /// The steps of each task in the last run that took any, each with its time.
    steps: BTreeMap<String, Vec<(f64, f64)>>,
    computed: BTreeSet<String>,
}

impl Work {
    /// Checks a run against those before it, and returns the seconds that each task which it took up had lost.
    fn add(&mut self, log: &str) -> Vec<f64> {
        for call in log.lines().filter_map(|line| Some(line.split_once("INFO ")?.1.split_once(" computed in")?.0)) {
            assert!(self.computed.insert(call.to_owned()), "{call} was computed twice");
        }
        let (resumed, mut losses) = (places(log, "resumes"), Vec::new());
        for (task, steps) in places(log, "is").into_iter().filter(|(task, _)| !task.starts_with("many")) {
            let from = resumed.get(task).map_or(0.0, |places| places[0].1);
            assert!(steps[0].1 > from, "{task} does not go on from {from}");
            let earlier = self.steps.insert(task.to_owned(), steps).unwrap_or_default();
            let lost: Vec<f64> = earlier.iter().filter(|step| step.1 > from).map(|step| step.0).collect();
            // However slow the machine, only the last step can have ended after a checkpoint was due.
            if let [first, .., next_to_last, _] = lost[..] {
                assert!(next_to_last - first <= INTERVAL, "{task} lost {} s", next_to_last - first);
            }
            losses.extend((!earlier.is_empty()).then(|| lost.last().map_or(0.0, |last| last - lost[0])));
        }
        losses
    }
}

#[test]
fn killed_runs_end_in_the_bytes_of_a_clean_run() {
    let wanted = std::env::var("SPINODAL_KILLS").map_or(12, |count| count.parse().unwrap());
    let (clean, start) = (study(), Instant::now());
    clean.run(&[]);
    let whole = start.elapsed();

    let (mut rng, mut kills, mut projects, mut losses) = (Xoshiro256PlusPlus::seed_from_u64(1), 0, 0, Vec::new());
    while kills < wanted {
        let (project, mut work) = (study(), Work::default());
        loop {
            let (jobs, interval) = (rng.random_range(1..=3).to_string(), format!("{INTERVAL}s"));
            let log = File::create(project.path("log")).unwrap();
            let mut child = spawn(&project, &["--checkpoint", &interval, "--jobs", &jobs], log);
            if kills < wanted {
                std::thread::sleep(whole.mul_f64(0.5 * rng.random::<f64>().powi(2)) + Duration::from_millis(2));
                child.kill().unwrap();
            }
            let status = child.wait().unwrap().code();
            losses.extend(work.add(&project.read("log")));
            match status {
                None => kills += 1,
                Some(0) => break,
                Some(_) => panic!("{}", project.read("log")),
            }
        }
        same_files(&project, &clean, &["results", "cache"]);
        projects += 1;
    }
    let most = losses.iter().copied().fold(0.0, f64::max);
    println!(
        "{kills} kills of {projects} projects; {} tasks taken up, which had lost at most {most:.3} s",
        losses.len()
    );
    assert!(!losses.is_empty(), "no kill came in the middle of a task");
}
