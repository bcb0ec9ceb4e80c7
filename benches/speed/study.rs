//! An experiment in a folder of its own, and the timing of work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use glob::glob;
use itertools::Itertools;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use spinodal::experiment::{Experiment, Overrides};
use spinodal::nodes::Registry;
use spinodal::plan::Plan;
use spinodal::store::Store;
use tempfile::TempDir;

pub const SPINODAL: &str = env!("CARGO_BIN_EXE_spinodal");
const FILE: &str = "study.yaml";

pub struct Study(TempDir);

impl Study {
    /// With `--keep`, the folder stays for a profiler.
    pub fn new() -> Result<Self> {
        let keep = std::env::args().any(|word| word == "--keep");
        let folder = tempfile::Builder::new().prefix("spinodal-bench-").disable_cleanup(keep).tempdir()?;
        if keep {
            eprintln!("keeping {}", folder.path().display());
        }
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder().join(name);
        fs::write(&path, bytes)?;
        Ok(path)
    }

    /// Writes a text file of a header and so many rows.
    pub fn table(&self, name: &str, header: &str, rows: usize, row: impl FnMut(usize) -> String) -> Result<PathBuf> {
        self.write(name, format!("{header}\n{}\n", (0..rows).map(row).join("\n")))
    }

    /// Makes these lines the experiment's nodes.
    pub fn nodes(&self, lines: &str) -> Result<()> {
        self.experiment("{}", lines)
    }

    /// The same, after a mapping of written models.
    pub fn experiment(&self, models: &str, nodes: &str) -> Result<()> {
        let nodes = nodes.lines().map(str::trim).join("\n  ");
        self.write(FILE, format!("models: {models}\nnodes:\n  {nodes}\n")).map(drop)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(SPINODAL);
        command.current_dir(self.folder()).env("SPINODAL_CACHE", "cache").args(words.split_whitespace());
        command
    }

    /// What a command prints.
    pub fn printed(&self, words: &str) -> Result<String> {
        output(&mut self.command(words))
    }

    /// The seconds that a whole command takes, whose output goes nowhere.
    pub fn call(&self, words: &str) -> Result<f64> {
        let mut command = self.command(words);
        let (seconds, ended) = timed(|| Ok(command.stdout(Stdio::null()).output()?))?;
        let notes = String::from_utf8_lossy(&ended.stderr);
        // A fit that gives up is quick.
        ensure!(ended.status.success() && !notes.contains("no result"), "`spinodal {words}` failed: {notes}");
        Ok(seconds)
    }

    /// The best time of some work, after each turn of which the cache loses what it gained.
    pub fn best_anew(&self, work: impl Fn() -> Result<f64>) -> Result<f64> {
        let files = || -> Result<std::collections::HashSet<PathBuf>> {
            let all = glob(&format!("{}/*/**/*", glob::Pattern::escape(&self.folder().to_string_lossy())))?;
            Ok(all.filter_ok(|path| path.is_file()).try_collect()?)
        };
        let before = files()?;
        best(|| {
            let seconds = work()?;
            files()?.difference(&before).try_for_each(fs::remove_file)?;
            Ok(seconds)
        })
    }

    /// What a program that uses the library starts with.
    pub fn open(&self) -> Result<(Plan, Store)> {
        let experiment = Experiment::load(&self.folder().join(FILE), &Overrides::default())?;
        let plan = Plan::new(experiment, &Registry::default()).map_err(|diagnostics| *diagnostics)?;
        Ok((plan, Store::open(self.folder().join("cache"))?))
    }
}

pub fn rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(0)
}

/// What a program prints.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// Times a call of the library that must keep to one thread.
pub fn timed_alone<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<(f64, T)> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| timed(work))
}

/// The least of five times, or of those that begin within a second: other work can only slow a program down.
/// peers/best.py does the same.
pub fn best(mut seconds: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = Vec::new();
    while times.len() < 5 && times.iter().sum::<f64>() < 1.0 {
        times.push(seconds()?);
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

/// The processor's time of the programs that this one has run, which Linux counts in hundredths of a second.
pub fn seconds_of_children() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}
