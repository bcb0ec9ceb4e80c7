//! Times the readers and the plots, beside those Python peers that `python3` can import.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spinodal::formats::{self, Extent};

const ROWS: usize = 2_000_000;
const REPEATS: usize = 3;

/// A name, what it imports, and the statement that is timed.
type Peer<'a> = (&'a str, &'a str, &'a str);

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut write = |name: &str, header: &str, rows: usize, row: &dyn Fn(usize, [f64; 2]) -> String| {
        let mut text = format!("{header}\n");
        (0..rows).try_for_each(|index| writeln!(text, "{}", row(index, rng.random())))?;
        anyhow::Ok(fs::write(folder.join(name), text)?)
    };
    write("numbers.csv", "L,t,m,e", ROWS, &|t, [m, e]| format!("64,{t},{m},{e:.6}"))?;
    write("labels.csv", "model,t,m,e", ROWS, &|t, [m, e]| format!("voter,{t},{m},{e:.6}"))?;
    write("edges.txt", "# source target", ROWS, &|_, ends| format!("{:.0} {:.0}", ends[0] * 2e5, ends[1] * 2e5))?;
    write("curves.csv", "L,q,U,U_err", 44, &|row, [u, _]| {
        format!("{},{},{},0.02", row / 11, row % 11, (row % 11) as f64 + u)
    })?;
    write("cloud.csv", "x,y,q", 100_000, &|_, [r, q]| format!("{},{},{q}", r * (9.0 * q).cos(), r * (9.0 * q).sin()))?;

    for file in ["numbers.csv", "labels.csv"] {
        let read = || Ok(formats::table(&fs::read(folder.join(file))?.into(), None, Extent::Whole).map(drop)?);
        let (polars, pandas) = (format!("polars.read_csv('{file}')"), format!("pandas.read_csv('{file}')"));
        report(
            folder,
            &format!("read {file}"),
            best(read)?,
            &[("Polars", "polars", &polars), ("pandas", "pandas", &pandas)],
        );
        let seconds = run(folder, "", &format!("data: {{load: table, file: {file}}}"))?;
        let polars = format!("{polars}.write_parquet('peer.parquet', compression='uncompressed')");
        report(folder, &format!("`load: table` of {file}"), seconds, &[("Polars to Parquet", "polars", &polars)]);
    }

    let spins: Vec<i8> = (0..10_000 * 1600).map(|_| if rng.random() { 1 } else { -1 }).collect();
    fs::write(folder.join("spins.txt"), spins.chunks(1600).map(|row| row.iter().join(" ")).join("\n"))?;
    let header = b"\x93NUMPY\x01\x00\x42\x00{'descr': '|i1', 'fortran_order': False, 'shape': (10000, 40, 40)}";
    fs::write(folder.join("spins.npy"), [header, bytemuck::cast_slice(&spins)].concat())?;
    for (file, read) in [("spins.npy", "load"), ("spins.txt", "loadtxt")] {
        let seconds = run(folder, "", &format!("data: {{load: array, file: {file}, states: [-1, 1]}}"))?;
        let peer = format!("numpy.save('peer.npy', numpy.{read}('{file}') > 0)");
        report(folder, &format!("`load: array` of {file}"), seconds, &[("NumPy to .npy", "numpy", &peer)]);
    }

    let seconds = best(|| Ok(formats::edges(&fs::read(folder.join("edges.txt"))?).map(drop)?))?;
    let igraph =
        "f = open('edges.txt', 'rb', 0); f.readline(); igraph.Graph.Read_Edgelist(f, directed=False).simplify()";
    report(folder, "read edges.txt", seconds, &[("igraph", "igraph", igraph)]);

    let lines =
        "[p.errorbar(*numpy.random.rand(2, 11), 0.02, marker='o', label=f'$L = {n}$') for n in range(4)]; p.legend()";
    let scatter =
        "p.colorbar(p.scatter(*numpy.random.rand(2, 100000), s=2, c=numpy.random.rand(100000), rasterized=True))";
    for (file, plot, draw) in
        [("curves.csv", "lines, x: q, y: U, color: L", lines), ("cloud.csv", "scatter, x: x, y: y, color: q", scatter)]
    {
        let seconds = run(
            folder,
            &format!("data: {{load: table, file: {file}}}"),
            &format!("figure: {{from: data, plot: {plot}}}"),
        )?;
        let peer = format!(
            "p.figure(figsize=(4, 3.2)); {draw}; [p.savefig('peer.' + e, dpi=300) for e in ('svg', 'png', 'pdf')]"
        );
        report(folder, &format!("`plot: {plot}`"), seconds, &[("Matplotlib", "numpy, matplotlib.pyplot as p", &peer)]);
    }
    Ok(())
}

fn best(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..REPEATS).try_fold(f64::MAX, |best, _| {
        let start = Instant::now();
        work()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

/// The time of a whole `spinodal run` that computes one node, while another is in the cache.
fn run(folder: &Path, cached: &str, timed: &str) -> Result<f64> {
    let call = |nodes: String, cache: &str| {
        fs::write(folder.join("study.yaml"), format!("nodes: {{{nodes}}}"))?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_spinodal"));
        let output = command.current_dir(folder).args(["run", "study.yaml", "--cache", cache]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    let mut caches = (0..REPEATS)
        .map(|_| Ok(tempfile::tempdir_in(folder)?.keep().display().to_string()))
        .collect::<Result<Vec<_>>>()?;
    if !cached.is_empty() {
        caches.iter().try_for_each(|cache| call(cached.to_owned(), cache))?;
    }
    best(|| call(format!("{timed}, {cached}"), &caches.pop().unwrap_or_default()))
}

/// Prints our time and that of each peer, whose start and imports are not counted.
fn report(folder: &Path, job: &str, seconds: f64, peers: &[Peer]) {
    println!("{job}: {:.0} ms", 1e3 * seconds);
    for (name, imports, statement) in peers {
        let script = format!(
            "import timeit; print(min(timeit.repeat({statement:?}, 'import {imports}', number=1, repeat={REPEATS})))"
        );
        let output = Command::new("python3").current_dir(folder).args(["-c", &script]).output();
        match output.ok().and_then(|output| String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().ok()) {
            Some(peer) => println!("  {name}: {:.0} ms, {:.1} times as long", 1e3 * peer, peer / seconds),
            None => println!("  {name}: not measured"),
        }
    }
}
