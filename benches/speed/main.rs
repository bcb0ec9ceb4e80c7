//! The product beside its peers, in one run: `cargo bench [-- PART… [WORD…]]`. It prints Markdown.
//!
//! `PYTHON` names the Python that has the peers.

mod clusters;
mod commands;
mod files;
mod groups;
mod libraries;
mod methods;
mod pca;
mod peer;
mod precision;
mod remote;
mod runner;
mod sheet;
mod simulate;
mod study;
mod train;
mod tsne;
mod written;

use std::time::Instant;

use anyhow::{Result, ensure};
use itertools::Itertools;

/// That of the command, for the parts that call the library.
#[global_allocator]
static ALLOCATOR: spinodal::Allocator = spinodal::Allocator;

type Part = (&'static str, fn(&Cases) -> Result<()>);

/// The parts with peers, which run unless others are named.
const USUAL: [Part; 10] = [
    ("runner", runner::measure),
    ("simulate", simulate::measure),
    ("written", written::measure),
    ("clusters", clusters::measure),
    ("train", train::measure),
    ("pca", pca::measure),
    ("tsne", tsne::measure),
    ("files", files::readers),
    ("figures", files::figures),
    ("groups", groups::measure),
];
const FURTHER: [Part; 7] = [
    ("precision", precision::measure),
    ("remote", remote::measure),
    ("libraries", libraries::measure),
    ("commands", commands::measure),
    ("methods", methods::measure),
    ("features", |cases| script("features.py", cases)),
    ("estimates", |cases| script("estimates.py", cases)),
];

/// The words that choose among a part's cases.
struct Cases(Vec<String>);

impl Cases {
    fn has(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| name.contains(word))
    }
}

fn main() -> Result<()> {
    let all = [&USUAL[..], &FURTHER].concat();
    // Cargo adds `--bench`.
    let mut words = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
    let named = |word: &String| all.iter().find(|part| part.0 == word).copied();
    let parts = words.peeking_take_while(|word| named(word).is_some()).filter_map(|word| named(&word)).collect_vec();
    let cases = Cases(words.collect());
    let names = all.iter().map(|part| part.0).join(", ");
    ensure!(!parts.is_empty() || cases.0.is_empty(), "there is no part `{}`; the parts are {names}", cases.0[0]);

    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let level = format!("{:?}", fearless_simd::Level::new());
    let (model, level) = (model.map_or("", |model| model.1), level.split('(').next().unwrap_or_default());
    println!("{} cores of {model}, with {level}.", std::thread::available_parallelism()?);
    // A part that fails does not cost the others their minutes.
    let mut failed = Vec::new();
    for (name, measure) in if parts.is_empty() { &USUAL[..] } else { &parts } {
        println!("\n## {name}\n");
        let start = Instant::now();
        match measure(&cases) {
            Ok(()) => println!("\nThis part took {}.", sheet::time(start.elapsed().as_secs_f64())),
            Err(error) => {
                println!("\nThis part failed: {error:#}");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "these parts failed: {}", failed.join(", "));
    Ok(())
}

/// A part in Python, which can call our package, and ask the system for a child's peak memory.
fn script(name: &str, cases: &Cases) -> Result<()> {
    let mut python = peer::python();
    python.env("PYTHONPATH", peer::own("../../python")).arg(peer::own(name)).arg(study::SPINODAL).args(&cases.0);
    ensure!(python.status()?.success(), "{name} failed");
    Ok(())
}
