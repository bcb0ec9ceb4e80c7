//! The processor's time for M to ±0.001 in the critical square Ising model, beside Wolff's algorithm in C and two packages.
//!
//! No program runs until it has that error: the time follows from that of a sample, their variance and their τ.

use anyhow::{Context, Result};

use crate::peer::Compiled;
use crate::sheet::{Sheet, beside_time, number, time};
use crate::study::{Study, output, seconds_of_children};
use crate::{Cases, peer};

const ERROR: f64 = 0.001;
const BURN_IN: usize = 100;
/// The C program takes its error from 200 blocks, each of which must be long against τ.
const CLUSTERS: &str = "60000";

pub fn measure(cases: &Cases) -> Result<()> {
    let packages = ["mcising", "peapods"].map(|name| peer::has(name, name).then_some(name));
    let wolff = Compiled::new("wolff.c")?;
    let peers = ["wolff.c", "mcising", "peapods"].into_iter().flat_map(|name| [name, "Ratio"]);
    let mut sheet =
        Sheet::new(["L", "64 chains"].into_iter().chain(peers).chain(["16 chains", "One chain", "Ratio to wolff.c"]));
    for side in [32, 64, 128, 256].into_iter().filter(|side| cases.has(&format!("L = {side}"))) {
        let (ours, word) = (cost(side, 64)?, side.to_string());
        let printed = output(wolff.command().args([&word, CLUSTERS]))?;
        let in_c: f64 = printed.split_whitespace().nth(2).context("wolff.c printed no time")?.parse()?;
        let mut cells = vec![time(ours)];
        cells.extend(beside_time(ours, Some(in_c)));
        for package in packages {
            let theirs = package.map(|name| peer::script("clusters.py", &[&name, &word, &(side / 32).to_string()]));
            cells.extend(beside_time(ours, theirs.transpose()?));
        }
        let alone = cost(side, 1)?;
        cells.extend([time(cost(side, 16)?), time(alone), number(in_c / alone)]);
        sheet.row(side, cells);
    }
    Ok(())
}

/// From a whole command with an empty cache, which also stores the samples.
fn cost(side: usize, chains: usize) -> Result<f64> {
    let (study, samples) = (Study::new()?, 160_000 / side * if chains == 1 { 16 } else { 1 });
    let sampling = format!("chains: {chains}, burn_in: {BURN_IN}, samples: {samples}");
    study.nodes(&format!(
        "runs: {{simulate: ising, algorithm: cluster, L: {side}, T: 2.269185, {sampling}}}
         moments: {{reduce: moments, from: runs}}"
    ))?;
    let before = seconds_of_children()?;
    study.call("run study.yaml runs --jobs 1")?;
    let sample = (seconds_of_children()? - before) / (chains * (BURN_IN + samples)) as f64;
    study.call("run --jobs 1")?;
    let moments: serde_json::Value = serde_json::from_str(&study.printed("show study.yaml moments --json")?)?;
    let [tau, chi] = ["tau", "chi"].map(|name| moments[0][name].as_f64().context("`moments` gave no number"));
    Ok(sample * 2.0 * tau? * chi? / (side * side) as f64 / ERROR.powi(2))
}
