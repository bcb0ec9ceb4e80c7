//! t-SNE on one thread, beside openTSNE.
//!
//! `cargo bench --bench tsne [-- ROWS]`. The peer runs if `PYTHON` names a Python that has openTSNE.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spinodal::learn::{Row, Samples, Tsne};

const WIDTH: usize = 81;

fn main() -> Result<()> {
    let rows = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(5000);
    let values = codes(rows);
    let samples = Samples { rows: values.chunks(WIDTH).map(Row::Real).collect(), ..Samples::default() };
    let (pool, start) = (rayon::ThreadPoolBuilder::new().num_threads(1).build()?, Instant::now());
    let map = pool.install(|| Tsne { perplexity: 30.0, iterations: 750, seed: 1 }.map(&samples, |_| {}))?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{rows} × {WIDTH}: {seconds:.2} s, KL {:.4} by our own estimate", map.divergence);

    let Some(python) = std::env::var_os("PYTHON") else { return Ok(()) };
    let [data, points] = [tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?];
    std::fs::write(&data, bytemuck::cast_slice(&values))?;
    std::fs::write(&points, bytemuck::cast_slice(&map.points))?;
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/tsne_peer.py");
    let output = Command::new(python).args([&script, data.path(), points.path()]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let words: Vec<f64> = serde_json::from_slice(&output.stdout)?;
    let (peer, theirs, ours) = (words[0], words[1], words[2]);
    println!("openTSNE: {peer:.2} s, ratio {:.1}", peer / seconds);
    println!("exact KL: ours {ours:.4}, openTSNE's {theirs:.4}, {:+.1}%", 100.0 * (ours / theirs - 1.0));
    Ok(())
}

/// Codes as an encoder gives them: sigmoids of six causes, which form eight overlapping clusters, and some noise.
fn codes(rows: usize) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut gaussian = || rng.sample::<f32, _>(rand_distr::StandardNormal);
    let mut vectors = |count: usize| (0..count).map(|_| [(); 6].map(|()| gaussian())).collect::<Vec<_>>();
    let (centres, weights, offsets) = (vectors(8), vectors(WIDTH), vectors(rows));
    let mut values = Vec::new();
    for (offset, centre) in offsets.iter().zip(centres.iter().cycle()) {
        for weights in &weights {
            let field: f32 = (0..6).map(|cause| weights[cause] * (centre[cause] + 0.6 * offset[cause])).sum();
            values.push(1.0 / (1.0 + (0.3 * gaussian() - field).exp()));
        }
    }
    values
}
