//! Times `spinodal run` on each model and geometry, against one chain in plain C.
//!
//! `SPINODAL_REFERENCE=FOLDER cargo bench --bench simulate [-- WORD…]` compiles `FOLDER/baselines/scalar.c` and runs
//! the cases whose names hold any of the words.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const BCHS: &str = "bchs, q: 0.2266";
const MAJORITY: &str = "majority_vote, q: 0.1178";

/// The best of this many timings counts.
const REPEATS: usize = 2;

struct Case {
    name: String,
    settings: String,
    sites: usize,
    chains: usize,
    jobs: usize,
}

fn cases() -> Vec<Case> {
    let case = |name: &str, model: &str, geometry: &str, sites, chains| Case {
        name: name.to_owned(),
        settings: format!("simulate: {model}, {geometry}"),
        sites,
        chains,
        jobs: 1,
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
    fn is_bchs(&self) -> bool {
        self.settings.contains("bchs")
    }

    /// Updates per nanosecond of wall time, from the start of the process to its end, with an empty cache.
    fn speed(&self) -> Result<f64> {
        let updates = match self.chains {
            1 => 1e8,
            _ if self.name.starts_with("geometry") => 3e8,
            _ if self.name.contains("jobs") => 3e9,
            _ => 1.2e9,
        };
        let Self { settings, sites, chains, .. } = self;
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

    /// The C program's updates per nanosecond of CPU time, on the square lattice of about as many sites.
    fn baseline(&self, scalar: &Path) -> Result<f64> {
        let (model, noise) = if self.is_bchs() { ("bchs", "0.2266") } else { ("majority", "0.1178") };
        let sweeps = (10_000_000 / self.sites).max(30);
        let printed =
            output(Command::new(scalar).args([model, &self.sites.isqrt().to_string(), noise, &sweeps.to_string()]))?;
        Ok(printed.split_whitespace().nth(1).context("the C program printed no speed")?.parse()?)
    }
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
    for case in cases().iter().filter(|case| words.is_empty() || words.iter().any(|word| case.name.contains(word))) {
        let (mut ours, mut theirs) = (0f64, 0f64);
        for _ in 0..REPEATS {
            (ours, theirs) = (ours.max(case.speed()?), theirs.max(case.baseline(&scalar)?));
        }
        println!("{:<48} {ours:>10.3} {theirs:>10.3} {:>7.1}", case.name, ours / theirs);
    }
    Ok(())
}
