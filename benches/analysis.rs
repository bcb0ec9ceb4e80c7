//! Times each reduction and fit through `spinodal run` on one thread, on a small and a large input in the cache.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

const REDUCTIONS: [(&str, &str); 4] = [
    ("moments", "reduce: moments"),
    ("mean", "reduce: mean, of: [m, m_signed]"),
    ("histogram", "reduce: histogram"),
    ("by_chain", "reduce: moments, by: chain"),
];
const FITS: [(&str, &str); 5] = [
    ("crossing", "fit: crossing, from: curves, x: x, y: U"),
    ("collapse", "fit: collapse, from: curves, x: x, y: chi"),
    ("peak", "fit: peak, from: curves, x: x, y: chi, by: L"),
    ("power_law", "fit: power_law, from: trend, x: L, y: y"),
    ("extrapolate", "fit: extrapolate, from: trend, x: L, y: y, power: free"),
];

/// The seconds that a node takes.
fn run(folder: &Path, node: &str) -> Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spinodal"));
    command.current_dir(folder).env_remove("SPINODAL_CACHE").args(["run", "study.yaml", node, "--jobs", "1"]);
    let start = Instant::now();
    let output = command.output()?;
    let notes = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && !notes.contains("no result"), "{node}: {notes}");
    Ok(start.elapsed().as_secs_f64())
}

/// Noisy curves that scale, of four sizes, and a noisy power law, each with so many points.
fn tables(points: u32) -> Result<[String; 2]> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut noisy = |y: f64, error: f64| format!("{},{error}", y + error * rng.sample::<f64, _>(StandardNormal));
    let [mut curves, mut trend] = ["L,x,U,U_err,chi,chi_err\n", "L,y,y_err\n"].map(str::to_owned);
    for point in 0..points {
        let along = f64::from(point) / f64::from(points);
        let (size, x) = (f64::from(8 << (point % 4)), 0.22 + 0.2 * along);
        let u = (x - 0.3) * size;
        let chi = size.powf(1.75) / (1.0 + (u - 0.2).powi(2));
        writeln!(curves, "{size},{x},{},{}", noisy((1.0 - (u / 2.0).tanh()) / 2.0, 0.002), noisy(chi, 0.005 * chi))?;
        let size = 8.0 + 100.0 * along;
        writeln!(trend, "{size},{}", noisy(1.0 / size, 1e-4))?;
    }
    Ok([curves, trend])
}

fn main() -> Result<()> {
    for (rows, points) in [(16_000, 60), (10_000_000, 10_000)] {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let mut study = format!(
            "nodes:
  runs: {{simulate: ising, lattice: square, L: 4, T: 2.3, chains: 16, samples: {}, every: 1}}
  curves: {{load: table, file: curves.csv}}
  trend: {{load: table, file: trend.csv}}\n",
            rows / 16
        );
        for (name, settings) in REDUCTIONS {
            writeln!(study, "  {name}: {{from: runs, {settings}}}")?;
        }
        for (name, settings) in FITS {
            writeln!(study, "  {name}: {{{settings}}}")?;
        }
        let [curves, trend] = tables(points)?;
        for (name, text) in [("study.yaml", study), ("curves.csv", curves), ("trend.csv", trend)] {
            std::fs::write(folder.join(name), text)?;
        }
        for input in ["runs", "curves", "trend"] {
            run(folder, input)?;
        }
        let cases = REDUCTIONS.map(|case| (case.0, rows)).into_iter().chain(FITS.map(|case| (case.0, points)));
        for (name, rows) in cases {
            println!("{name:12} {rows:>9} rows {:7.3} s", run(folder, name)?);
        }
    }
    Ok(())
}
