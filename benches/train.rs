//! Training speed on one thread, beside the peers and the core's peak.
//!
//! `cargo bench --bench train [WORKLOAD…]`. The peers run if `SPINODAL_REFERENCE` names a folder that holds
//! `baselines/networks.py`, and `PYTHON` (by default `python3`) has keras, jax and scikit-learn.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fearless_simd::{Level, dispatch, prelude::*};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spinodal::learn::{
    Architecture, Contrast, Dbn, Greedy, Head, Network, Optimizer, Pca, Pooling, Recurrent, Row, Samples, Storey,
    Training, Transform, Units,
};

/// We and the peer take turns this many times, and the best of each counts, since a shared machine's speed wanders.
const ROUNDS: usize = 2;
/// The length of a sequence.
const FRAMES: usize = 50;

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| name.starts_with(wanted));
    let peak = (0..10).map(|_| dispatch!(Level::new(), simd => peak(simd))).fold(0.0, f64::max);
    println!("peak of one core: {:.0} GFLOP/s", peak / 1e9);
    let (classifier, vae) = (Head::Classifier { classes: 2 }, Head::Vae { latent: 1, conditions: 1 });
    let networks = [
        ("classifier256", 256, 65_536, &[128, 64][..], classifier),
        ("classifier1600", 1600, 16_384, &[128, 64], classifier),
        ("vae", 1600, 4096, &[625, 256, 64], vae),
        ("gru", 82, 1024, &[32], Head::Classifier { classes: 4 }),
    ];
    for (name, inputs, rows, hidden, head) in networks.into_iter().filter(|network| wanted(network.0)) {
        let recurrent =
            (name == "gru").then(|| Recurrent { layers: vec![64, 32], bidirectional: true, pooling: Pooling::Mean });
        let (frames, first) = recurrent.as_ref().map_or((1, hidden[0]), |all| (FRAMES, 2 * 3 * all.layers[0]));
        let architecture =
            Architecture { inputs, recurrent, hidden: hidden.to_vec(), batch_norm: true, dropout: 0.2, head };
        // Three products for each layer, but the first passes no gradient back. A GRU's head, which reads one
        // row a sequence, is left out.
        let head = if frames > 1 { (64 * 32 + 32 * 4) as f64 } else { 0.0 };
        let work = frames as f64 * (6.0 * (architecture.size() - head) - 2.0 * (inputs * first) as f64);
        let (mut fused, mut peer) = (0.0_f64, 0.0_f64);
        for _ in 0..ROUNDS {
            fused = fused.max(speed(&architecture, rows)?);
            peer = peer.max(peer_speed(name)?);
        }
        let whole = command_speed(&architecture, rows)?;
        print!("{name}: {fused:.0} rows/s, {:.0}% of peak", 100.0 * fused * work / peak);
        print!("; whole command {whole:.0}");
        if peer > 0.0 {
            print!("; Keras on JAX {peer:.0}, ratio {:.2}", fused / peer);
        }
        println!();
    }
    if wanted("rbm") {
        rbm(peak)?;
    }
    if wanted("pca") {
        for (rows, side, count) in [(500, 40, 2), (10_000, 16, 2), (4000, 40, 2), (2000, 30, 10), (5000, 28, 81)] {
            pca(rows, side, count)?;
        }
    }
    Ok(())
}

/// Floating-point operations a second, in independent multiply-adds on registers.
#[inline(always)]
fn peak<S: Simd>(simd: S) -> f64 {
    const STEPS: usize = 5_000_000;
    let (factor, mut sums) = black_box((S::f32s::splat(simd, 0.5), [S::f32s::splat(simd, 1.0); 12]));
    let start = Instant::now();
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = factor.mul_add(factor, *sum);
        }
    }
    let total = sums.into_iter().map(|sum| sum.as_slice()[0]).sum::<f32>();
    black_box(total);
    (2 * STEPS * 12 * S::f32s::LEN) as f64 / start.elapsed().as_secs_f64()
}

fn noise(count: usize) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Rows a second in the median of five epochs after the first, as the peer measures it.
fn speed(architecture: &Architecture, rows: usize) -> Result<f64> {
    let frame = architecture.recurrent.as_ref().map(|_| architecture.inputs);
    let (width, batch) = frame.map_or((architecture.inputs, 128), |frame| (FRAMES * frame, 32));
    let values = noise(rows * width);
    let mut samples = Samples { rows: values.chunks(width).map(Row::Real).collect(), frame, ..Samples::default() };
    let (optimizer, rate, l1, l2) = if let Head::Vae { .. } = architecture.head {
        samples.conditions = noise(rows);
        (Optimizer::Rmsprop, 1e-3, 1e-5, 0.0)
    } else {
        samples.labels = (0..rows as u32).map(|row| row % 2).collect();
        if frame.is_some() { (Optimizer::Adam, 1e-3, 0.0, 0.0) } else { (Optimizer::Adam, 1e-4, 0.0, 1e-4) }
    };
    let transforms = Transform::signs();
    let training = Training {
        epochs: 6,
        batch,
        block: 1,
        optimizer,
        rates: [rate; 2],
        l1,
        l2,
        patience: None,
        transforms,
        seed: 1,
        device: None,
    };
    let mut steps = Vec::new();
    Network::new(architecture.clone(), 1)
        .train(&samples, &Samples::default(), &training, |_| steps.push(Instant::now()))?;
    let ends: Vec<Instant> = steps.chunks(rows / batch).filter_map(|epoch| epoch.last().copied()).collect();
    let mut epochs: Vec<_> = ends.windows(2).map(|pair| pair[1] - pair[0]).collect();
    epochs.sort();
    Ok(rows as f64 / epochs[2].as_secs_f64())
}

/// Rows a second in five epochs of `spinodal run`, which also reads the configurations, measures the normalisation,
/// scores the model and stores it.
fn command_speed(architecture: &Architecture, rows: usize) -> Result<f64> {
    let (folder, side, samples) = (tempfile::tempdir()?, architecture.inputs.isqrt(), rows / 32);
    let model = if let Head::Vae { .. } = architecture.head { "vae, condition: q" } else { "classifier, label: q" };
    let sequences = format!(
        "nodes:
  states: {{simulate: bchs, lattice: square, L: {side}, sweep: {{q: [0.1, 0.2, 0.3, 0.4]}}, chains: {}, samples: {FRAMES},
           burn_in: 100, every: 1, record: [state]}}
  pca: {{train: pca, from: states, over: q, components: 81}}
  runs: {{encode: pca, from: states}}
  model: {{train: gru, from: runs, features: [code, m], label: q, epochs: 5, holdout: 0}}",
        rows / 4
    );
    let experiment = format!(
        "nodes:
  runs: {{simulate: bchs, lattice: square, L: {side}, sweep: {{q: [0.2, 0.3]}}, chains: 16, samples: {samples},
         burn_in: 100, every: 1, record: [state]}}
  model: {{train: {model}, from: runs, epochs: 5, holdout: 0}}"
    );
    std::fs::write(
        folder.path().join("bench.yaml"),
        if architecture.recurrent.is_some() { sequences } else { experiment },
    )?;
    let run = |node| {
        let (mut command, start) = (Command::new(env!("CARGO_BIN_EXE_spinodal")), Instant::now());
        command.current_dir(&folder).args(["run", "bench.yaml", node, "--jobs", "1", "--cache", "cache"]);
        let output = command.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(start.elapsed().as_secs_f64())
    };
    run("runs")?;
    Ok(5.0 * rows as f64 / run("model")?)
}

/// CD-1 on 784 × 4096 units: from the default start, where few hidden units are on, and from the peer's, where half are.
/// The peer takes the same time from either.
fn rbm(peak: f64) -> Result<()> {
    const STEPS: usize = 30;
    let values = noise(STEPS * 128 * 784);
    let speed = |weight_sd, bias, rate| {
        let contrast = Contrast { steps: 1, rate, momentum: 0.5, weight_decay: 1e-4 };
        let storeys = vec![Storey { width: 4096, weight_sd, bias, epochs: 2, contrast }];
        let greedy = Greedy { storeys, first: Units::Bernoulli, batch: 128, transforms: Vec::new(), seed: 1 };
        let mut steps = Vec::new();
        Dbn::train(&Samples::real(&values, 784), &greedy, |_| steps.push(Instant::now()))?;
        anyhow::Ok((128 * (steps.len() - 1)) as f64 / (steps[steps.len() - 1] - steps[0]).as_secs_f64())
    };
    let (mut sparse, mut dense, mut peer) = (0.0_f64, 0.0_f64, 0.0_f64);
    for _ in 0..ROUNDS {
        (sparse, dense) = (sparse.max(speed(0.1, -6.0, 3e-3)?), dense.max(speed(0.006, 0.0, 1e-4)?));
        peer = peer.max(peer_speed("rbm")?);
    }
    for (name, ours, products) in [("rbm", sparse, 2.0), ("rbm with half of the units on", dense, 4.5)] {
        print!("{name}: {ours:.0} rows/s, {:.0}% of peak", 100.0 * ours * products * 2.0 * 784.0 * 4096.0 / peak);
        if peer > 0.0 {
            print!("; JAX {peer:.0}, ratio {:.2}", ours / peer);
        }
        println!();
    }
    Ok(())
}

/// Rows a second of one of the peer's workloads, or 0 without the peer.
fn peer_speed(name: &str) -> Result<f64> {
    let Some(reference) = std::env::var_os("SPINODAL_REFERENCE") else { return Ok(0.0) };
    Ok(python(&Path::new(&reference).join("baselines/networks.py"), &[name])?[1].parse()?)
}

/// Lattices with correlations on all scales, as at a critical point: sums of noise on blocks of 1, 2, 4, … sites.
fn critical_fields(rows: usize, side: usize) -> Vec<f32> {
    let (levels, sites) = (side.ilog2() as usize + 2, side * side);
    let field = |noise: &[f32]| -> Vec<f32> {
        let site = |x: usize, y: usize| (0..levels).map(|l| noise[l * sites + (y >> l) * side + (x >> l)]).sum::<f32>();
        (0..sites).map(|i| site(i % side, i / side).tanh()).collect()
    };
    noise(rows * levels * sites).chunks(levels * sites).flat_map(field).collect()
}

fn pca(rows: usize, side: usize, count: usize) -> Result<()> {
    let (values, width) = (critical_fields(rows, side), side * side);
    let samples = Samples { rows: values.chunks(width).map(Row::Real).collect(), ..Samples::default() };
    let (mut time, mut variance) = (f64::INFINITY, 0.0);
    for _ in 0..10 {
        let start = Instant::now();
        variance = Pca::fit(&samples, &[Transform::IDENTITY], count)?.1[count - 1] * rows as f64 / (rows - 1) as f64;
        time = time.min(start.elapsed().as_secs_f64());
    }
    print!("pca, {count} of {rows} × {width}: {:.2} ms", 1e3 * time);
    if std::env::var_os("SPINODAL_REFERENCE").is_some() {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytemuck::cast_slice(&values))?;
        let arguments = [&*file.path().to_string_lossy(), &width.to_string(), &count.to_string()];
        let words = python(&Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/pca_peer.py"), &arguments)?;
        let (peer, theirs): (f64, f64) = (words[0].parse()?, words[1].parse()?);
        print!("; scikit-learn ({}) {:.2} ms, ratio {:.2}", words[2], 1e3 * peer, peer / time);
        print!("; last variances differ by {:.0e}", (theirs / variance - 1.0).abs());
    }
    println!();
    Ok(())
}

/// The words that a script prints. It is held to one core, as JAX would otherwise spread over all.
fn python(script: &Path, arguments: &[&str]) -> Result<Vec<String>> {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let mut command = Command::new("taskset");
    let output =
        command.args(["-c", "0"]).arg(python).arg(script).args(arguments).output().context("running taskset")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.split_whitespace().map(str::to_owned).collect())
}
