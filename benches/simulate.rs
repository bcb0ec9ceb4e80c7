//! Times `spinodal run` on each model and geometry, against one chain in plain C.
//!
//! `SPINODAL_REFERENCE=FOLDER cargo bench --bench simulate [-- WORD…]` compiles `FOLDER/baselines/scalar.c` and runs
//! the cases whose names hold any of the words.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const BCHS: &str = "bchs, q: 0.2266";
const MAJORITY: &str = "majority_vote, q: 0.1178";

type Peer = (&'static str, &'static str, usize);

struct Case {
    name: String,
    settings: String,
    sites: usize,
    chains: usize,
    jobs: usize,
    updates: f64,
    /// The best of this many timings counts, since other work on a machine can only slow a program down.
    repeats: usize,
}

fn cases() -> Vec<Case> {
    let case = |name: &str, model: &str, geometry: &str, sites, chains| Case {
        name: name.to_owned(),
        settings: format!("simulate: {model}, {geometry}"),
        sites,
        chains,
        jobs: 1,
        updates: 3e8,
        repeats: 1,
    };
    let square = |name: &str, model, side: usize, chains| {
        case(&format!("{name}, L = {side}"), model, &format!("lattice: square, L: {side}"), side * side, chains)
    };
    let mut cases = Vec::new();
    cases.extend([12, 40, 100].map(|side| square("bchs, 16 chains", BCHS, side, 16)));
    cases.extend([28, 100].map(|side| square("majority, 64 chains", MAJORITY, side, 64)));
    cases.extend([1, 2].map(|jobs| Case { jobs, ..square(&format!("bchs, jobs = {jobs}"), BCHS, 40, 64) }));
    for (name, model) in [("bchs, single", BCHS), ("majority, single", MAJORITY)] {
        cases.extend([28, 100, 1000].map(|side| square(name, model, side, 1)));
    }
    for case in &mut cases {
        (case.updates, case.repeats) = (if case.chains == 1 { 6e7 } else { 1e9 * case.jobs as f64 }, 4);
    }
    for (name, model) in [
        ("bchs, one end", "bchs, q: 0.216, update: one"),
        ("bchs, discrete", "bchs, q: 0.134, opinions: discrete"),
        ("majority, uniform", "majority_vote, q: 0.181, dissent: uniform"),
        ("majority, 2 states", "majority_vote, q: 0.075, states: 2"),
        ("ising", "ising, T: 2.27"),
        ("potts", "potts, T: 0.995"),
    ] {
        cases.push(square(&format!("variant: {name}"), model, 28, 64));
    }
    for (name, geometry, sites) in [
        ("chain", "lattice: chain, L: 784", 784),
        ("triangular", "lattice: triangular, L: 28", 784),
        ("honeycomb", "lattice: honeycomb, L: 20", 800),
        ("cubic", "lattice: cubic, L: 9", 729),
        ("complete", "lattice: complete, L: 784", 784),
        ("Erdős–Rényi", "network: erdos_renyi, N: 784, degree: 4", 784),
        ("random regular", "network: random_regular, N: 784, degree: 4", 784),
        ("Watts–Strogatz", "network: watts_strogatz, N: 784, degree: 4, rewiring: 0.1", 784),
        ("Barabási–Albert", "network: barabasi_albert, N: 784, degree: 4", 784),
        ("Barabási–Albert with hubs", "network: barabasi_albert, N: 10000, degree: 4", 10_000),
    ] {
        let models = [("bchs", BCHS), ("majority", MAJORITY), ("ising", "ising, T: 3")];
        cases.extend(
            models.map(|(label, model)| case(&format!("geometry: {name}, {label}"), model, geometry, sites, 64)),
        );
    }
    cases
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Case {
    /// The C program's nearest model, its noise, and the side of a square lattice of about as many sites.
    fn peer(&self) -> Peer {
        let (model, noise) = if self.settings.contains("bchs") { ("bchs", "0.2266") } else { ("majority", "0.1178") };
        (model, noise, self.sites.isqrt())
    }

    /// Updates per nanosecond of wall time, from the start of the process to its end, with an empty cache.
    fn speed(&self) -> Result<f64> {
        let Self { settings, sites, chains, updates, .. } = self;
        let samples = (updates / (10 * sites * chains) as f64).ceil();
        let folder = tempfile::tempdir()?;
        let node = format!("{settings}, chains: {chains}, burn_in: 0, every: 10, samples: {samples}");
        std::fs::write(folder.path().join("bench.yaml"), format!("nodes:\n  runs: {{{node}}}\n"))?;
        let mut run = Command::new(env!("CARGO_BIN_EXE_spinodal"));
        run.current_dir(&folder).args(["run", "bench.yaml", "--cache", "cache", "--jobs", &self.jobs.to_string()]);
        let start = Instant::now();
        output(&mut run)?;
        Ok(samples * (10 * sites * chains) as f64 / start.elapsed().as_nanos() as f64)
    }
}

/// The C program's updates per nanosecond of CPU time, at its best in a few short runs.
fn baseline(scalar: &Path, (model, noise, side): Peer) -> Result<f64> {
    let sweeps = (3_000_000 / (side * side)).max(10);
    (0..if side < 1000 { 5 } else { 1 }).try_fold(0f64, |best, _| {
        let printed = output(Command::new(scalar).args([model, &side.to_string(), noise, &sweeps.to_string()]))?;
        Ok(best.max(printed.split_whitespace().nth(1).context("the C program printed no speed")?.parse()?))
    })
}

fn main() -> Result<()> {
    let reference =
        std::env::var_os("SPINODAL_REFERENCE").context("set SPINODAL_REFERENCE to the folder of baselines/scalar.c")?;
    let folder = tempfile::tempdir()?;
    let (source, scalar) = (PathBuf::from(reference).join("baselines/scalar.c"), folder.path().join("scalar"));
    output(
        Command::new("cc").args(["-O3", "-march=native", "-ffast-math"]).arg(source).arg("-o").arg(&scalar).arg("-lm"),
    )?;

    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!(
        "{:?}\n{:<48} {:>10} {:>10} {:>7}",
        fearless_simd::Level::new(),
        "updates/ns",
        "spinodal",
        "scalar.c",
        "ratio"
    );
    let is_chosen = |case: &Case| words.is_empty() || words.iter().any(|word| case.name.contains(word));
    let cases: Vec<Case> = cases().into_iter().filter(is_chosen).collect();
    // The baseline's best timing counts for all the cases of its model and side.
    let (mut speeds, mut baselines) = (vec![0f64; cases.len()], HashMap::new());
    for repeat in 0..cases.iter().map(|case| case.repeats).max().unwrap_or(0) {
        for (case, best) in cases.iter().zip(&mut speeds).filter(|(case, _)| repeat < case.repeats) {
            *best = best.max(case.speed()?);
            let best: &mut f64 = baselines.entry(case.peer()).or_default();
            *best = best.max(baseline(&scalar, case.peer())?);
        }
    }
    for (case, ours) in cases.iter().zip(speeds) {
        let theirs = baselines[&case.peer()];
        println!("{:<48} {ours:>10.3} {theirs:>10.3} {:>7.2}", case.name, ours / theirs);
    }
    Ok(())
}
