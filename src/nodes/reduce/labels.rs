//! What the reductions of labels share: a column as classes, and errors that count each chain once.

use anyhow::Result;
use itertools::Itertools;

use crate::nodes::Task;
use crate::nodes::groups::Group;
use crate::nodes::train::{CHAIN, TIME};
use crate::stats::{Clusters, Estimate, Share};
use crate::table::{Scalar, Table};

const SEED: &str = "seed";

/// The different values in order, and the place of each cell among them.
pub fn classes(cells: &[Scalar]) -> (Vec<Scalar>, Vec<usize>) {
    let classes = cells.iter().dedup().unique().sorted().cloned().collect_vec();
    let places = cells.iter().map(|cell| classes.partition_point(|class| class < cell)).collect();
    (classes, places)
}

/// Which rows are frames or copies of one chain.
pub struct Chains {
    pub chains: Clusters,
    /// Gathered seeds may have trained several models on the same chains, or simulated other chains. So a chain counts
    /// once for all seeds, and no error is less than that from the spread between the seeds.
    seeds: Clusters,
}

impl Chains {
    /// A chain is known by its point and its number. Without that column, a chain is one row and its copies.
    pub fn new(task: &Task, rows: &Table) -> Result<Self> {
        let axes = task.keys().iter().take_while(|key| ![CHAIN, TIME, "copy"].contains(&key.as_str()));
        let points = rows.group_numbers(&axes.filter(|&axis| axis != SEED && rows.has(axis)).collect_vec())?;
        let chains = if rows.has(CHAIN) {
            rows.group_numbers(&[CHAIN])?
        } else if rows.has("copy") {
            let copies = rows.numbers("copy")?;
            let starts = (0..copies.len()).map(|row| usize::from(row > 0 && copies[row] <= copies[row - 1]));
            let numbers = starts.scan(0, |chain, start| {
                *chain += start;
                Some(*chain)
            });
            numbers.collect()
        } else {
            (0..rows.rows()).collect()
        };
        let seeds = rows.group_numbers(&task.gathered().iter().filter(|&axis| axis == SEED).collect_vec())?;
        let seeds = Clusters::new(seeds.into_iter().map(|seed| (0, seed)));
        Ok(Self { chains: Clusters::new(std::iter::zip(points, chains)), seeds })
    }

    /// Tells the user if there can be no errors.
    pub fn check(&self, group: &Group) {
        if self.chains.count() < 2 && self.seeds.count() < 2 {
            group.warn("these rows are all of one chain, which gives no errors; add chains");
        }
    }

    pub fn estimate(&self, share: &Share) -> Estimate {
        let Estimate { value, error } = self.chains.estimate(share);
        Estimate { value, error: error.max(self.seeds.estimate(share).error) }
    }

    /// The mean of values that belong to pairs of rows.
    pub fn estimate_pairs(&self, pairs: &[([usize; 2], f64)]) -> Estimate {
        let Estimate { value, error } = self.chains.estimate_pairs(pairs);
        let share = Share::of(pairs.iter().map(|&([row, _], value)| (row, value)));
        Estimate { value, error: error.max(self.seeds.estimate(&share).error) }
    }
}
