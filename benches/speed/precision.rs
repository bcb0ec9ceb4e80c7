//! The processor's time of a search from a wide range, beside that of a grid placed around the known transition.
//!
//! The grid has the quickstart's 11 points and samples, and the search asks for the error that the grid reaches.

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::Cases;
use crate::sheet::{Sheet, number, time};
use crate::study::{Study, seconds_of_children};

const SEEDS: [u32; 5] = [1, 2, 3, 4, 5];
const LOCAL: &str = "chains: 16, burn_in: 10000, samples: 5000, every: 10";
const CLUSTERS: &str = "chains: 16, samples: 5000";

/// A model with its settings, its parameter, the wide range and that of the grid.
const CASES: [(&str, &str, [f64; 2], [f64; 2]); 6] = [
    ("bchs", "q", [0.1, 0.4], [0.215, 0.24]),
    ("ising, lattice: triangular", "T", [2.0, 7.0], [3.54, 3.76]),
    ("majority_vote, states: 2, lattice: honeycomb", "q", [0.02, 0.25], [0.058, 0.07]),
    // The rules of a search were chosen on the cases above, and not on these.
    ("potts, states: 3", "T", [0.5, 2.0], [0.98, 1.015]),
    ("ising, lattice: honeycomb, algorithm: cluster", "T", [0.8, 3.0], [1.475, 1.57]),
    ("bchs, lattice: triangular", "q", [0.05, 0.5], [0.2275, 0.2525]),
];

pub fn measure(cases: &Cases) -> Result<()> {
    let mut sheet = Sheet::new(["Model", "Range", "Error", "Grid", "Search", "Search / grid", "Each seed"]);
    for (model, x, [low, high], [from, to]) in CASES.into_iter().filter(|case| cases.has(case.0)) {
        let each_seed = |range: &str, sampling: &str, goal: &str| -> Result<Vec<[f64; 2]>> {
            let nodes = |seed| {
                let sweep = format!("{{L: [12, 16, 24, 32], {x}: {{{range}}}}}");
                format!(
                    "runs: {{simulate: {model}, seed: {seed}, sweep: {sweep}, {sampling}}}
                     moments: {{reduce: moments, from: runs}}
                     critical: {{fit: crossing, from: moments, x: {x}, y: U, {goal}}}"
                )
            };
            SEEDS.into_iter().map(|seed| seconds_and_error(&nodes(seed))).collect()
        };
        let sampling = if model.contains("cluster") { CLUSTERS } else { LOCAL };
        let grids = each_seed(&format!("from: {from}, to: {to}, count: 11"), sampling, "")?;
        let (grid, error) = (mean(&grids, |[seconds, _]| seconds), mean(&grids, |[_, error]| error * error).sqrt());
        let goal = format!("precision: {{x_c_stat: {}}}", number(error));
        let searches = each_seed(&format!("from: {low}, to: {high}"), "", &goal)?;
        let search = mean(&searches, |[seconds, _]| seconds);
        let ratios = searches.iter().map(|[seconds, _]| format!("{:.1}", seconds / grid)).join(", ");
        let range = format!("{x} from {low} to {high}");
        sheet.row(model, [range, number(error), time(grid), time(search), number(search / grid), ratios]);
    }
    Ok(())
}

/// Those of a whole command with an empty cache.
fn seconds_and_error(nodes: &str) -> Result<[f64; 2]> {
    let study = Study::new()?;
    study.nodes(nodes)?;
    let before = seconds_of_children()?;
    study.printed("run")?;
    let seconds = seconds_of_children()? - before;
    let fit: serde_json::Value = serde_json::from_str(&study.printed("show study.yaml critical --json")?)?;
    Ok([seconds, fit[0]["x_c_stat"].as_f64().context("the fit has no result")?])
}

fn mean(runs: &[[f64; 2]], of: fn([f64; 2]) -> f64) -> f64 {
    runs.iter().copied().map(of).sum::<f64>() / runs.len() as f64
}
