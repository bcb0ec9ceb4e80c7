//! Means of correlated series, and the jackknife that gives any function of them an error.

use super::autocorrelation::memory;
use super::{Estimate, autocorrelation_time, chains, mean, pieces, square, weighted_mean};

/// A block this many memories long underestimates an error by 2% at most.
const BLOCK_MEMORIES: f64 = 25.0;
/// More blocks than this cost time and add little: the error is then known to 6%.
const MOST_BLOCKS: usize = 128;
/// A lone chain is cut into this many blocks however short it is.
const FEWEST_BLOCKS: usize = 8;

/// Cuts a series into blocks that are nearly independent: pieces of chains where τ allows, else whole chains.
pub(super) fn blocks<'a>(values: &'a [f64], lengths: &'a [usize], tau: f64) -> Vec<&'a [f64]> {
    if lengths.len() > MOST_BLOCKS {
        let per_block = lengths.len().div_ceil(MOST_BLOCKS);
        let merged: Vec<usize> = lengths.chunks(per_block).map(|group| group.iter().sum()).collect();
        let mut rest = values;
        return merged.iter().filter_map(|&rows| rest.split_off(..rows)).collect();
    }
    let shortest = ((BLOCK_MEMORIES * memory(tau)).ceil() as usize).max(values.len().div_ceil(MOST_BLOCKS));
    let fewest = if lengths.len() == 1 { FEWEST_BLOCKS.min(values.len()) } else { 1 };
    chains(values, lengths).flat_map(|chain| pieces(chain, (chain.len() / shortest).max(fewest))).collect()
}

/// The means of several columns, and the same means with each block of rows left out in turn.
#[derive(Clone, Debug)]
pub struct Means {
    values: Vec<f64>,
    /// For each block, its share of the rows and the means without it.
    replicates: Vec<(f64, Vec<f64>)>,
}

impl Means {
    /// The means of columns whose rows belong to the same chains. The slowest column sets the blocks.
    pub fn new(columns: &[&[f64]], lengths: &[usize]) -> Self {
        let tau = columns.iter().map(|column| autocorrelation_time(column, lengths)).fold(0.0, f64::max);
        let cut: Vec<_> = columns.iter().map(|column| blocks(column, lengths, tau)).collect();
        let count = cut.first().map_or(0, Vec::len);
        Self::of_blocks((0..count).map(|b| (cut[0][b].len(), cut.iter().map(|column| mean(column[b])).collect())))
    }

    /// From each block's number of rows and means.
    pub(super) fn of_blocks(blocks: impl Iterator<Item = (usize, Vec<f64>)>) -> Self {
        let mut blocks: Vec<(f64, Vec<f64>)> = blocks.map(|(rows, means)| (rows as f64, means)).collect();
        let total: f64 = blocks.iter().map(|(rows, _)| rows).sum();
        let values: Vec<f64> = (0..blocks.first().map_or(0, |(_, means)| means.len()))
            .map(|column| weighted_mean(blocks.iter().map(|(rows, means)| (means[column], *rows))))
            .collect();
        for (rows, means) in &mut blocks {
            let lever = *rows / (total - *rows);
            means.iter_mut().zip(&values).for_each(|(mean, all)| *mean = all + (all - *mean) * lever);
            *rows /= total;
        }
        Self { values, replicates: blocks }
    }

    /// A function of the means, with its jackknife error. Blocks of unequal length are weighted as by Busing, Meijer
    /// and van der Leeden (1999).
    pub fn estimate(&self, f: impl Fn(&[f64]) -> f64) -> Estimate {
        let value = f(&self.values);
        if self.replicates.len() < 2 {
            return Estimate { value, error: f64::NAN };
        }
        let pseudo: Vec<(f64, f64)> =
            self.replicates.iter().map(|(share, means)| ((value - f(means)) * (1.0 - share) / share, *share)).collect();
        let centre = weighted_mean(pseudo.iter().copied());
        let sum: f64 = pseudo.iter().map(|(x, share)| square(x - centre) * share / (1.0 - share)).sum();
        Estimate { value, error: (sum / pseudo.len() as f64).sqrt() }
    }

    /// A function of the means averaged over independent points, such as realisations or seeds, which count equally.
    /// The spread between the points enters the error as in [`Estimate::average`].
    pub fn estimate_across(points: &[Self], f: impl Fn(&[f64]) -> f64) -> Estimate {
        if let [point] = points {
            return point.estimate(f);
        }
        let all = Self::of_blocks(points.iter().map(|point| (1, point.values.clone())));
        let between = all.estimate(&f);
        let n = points.len() as f64;
        let own = points.iter().map(|point| {
            let moved = |means: &[f64]| -> Vec<f64> {
                itertools::izip!(&all.values, means, &point.values)
                    .map(|(all, new, old)| all + (new - old) / n)
                    .collect()
            };
            square(point.estimate(|means| f(&moved(means))).error)
        });
        Estimate { value: between.value, error: between.error.max(own.sum::<f64>().sqrt()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stats::testing::{ar1, assert_honest, seeded};

    #[test]
    fn independent_rows_give_the_textbook_error() {
        let estimate = Means::new(&[&[1.0, 2.0, 6.0]], &[1, 1, 1]).estimate(|means| means[0]);
        assert!((estimate.value - 3.0).abs() < 1e-15 && (estimate.error - (7.0f64 / 3.0).sqrt()).abs() < 1e-15);
        assert!(Means::new(&[&[1.0]], &[1]).estimate(|means| means[0]).error.is_nan());
    }

    #[test]
    fn errors_are_honest_for_any_layout_of_chains() {
        for lengths in [vec![4000], vec![1500; 2], vec![60; 16], vec![3000, 700, 200, 40, 5], vec![4; 300]] {
            let runs: Vec<Means> = (0..1000)
                .map(|seed| {
                    let x = ar1(0.8, &lengths, seed);
                    Means::new(&[&x, &x.iter().map(|x| x * x).collect::<Vec<_>>()], &lengths)
                })
                .collect();
            assert_honest("mean", 0.0, runs.iter().map(|means| means.estimate(|m| m[0])));
            assert_honest("variance", 1.0, runs.iter().map(|means| means.estimate(|m| m[1] - m[0] * m[0])));
        }
    }

    #[test]
    fn the_spread_between_points_enters_the_error() {
        for spread in [0.0, 1.0] {
            let estimates = (0..1000).map(|seed| {
                let offsets = ar1(0.0, &[12], 1_000_000 + seed);
                let points = offsets.iter().zip(0..).map(|(offset, point)| {
                    let x: Vec<f64> =
                        ar1(0.5, &[50; 4], 12 * seed + point).iter().map(|x| x + spread * offset).collect();
                    Means::new(&[&x], &[50; 4])
                });
                Means::estimate_across(&points.collect::<Vec<_>>(), |means| 3.0 * means[0])
            });
            assert_honest("mean", 0.0, estimates);
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]
        #[test]
        fn blocks_hold_every_row_once(lengths in prop::collection::vec(1..400usize, 1..200), tau in 0.0..50.0) {
            let rows: Vec<f64> = (0..lengths.iter().sum()).map(|row: usize| row as f64).collect();
            let blocks = blocks(&rows, &lengths, tau);
            prop_assert!(blocks.iter().all(|block| !block.is_empty()));
            prop_assert_eq!(blocks.concat(), rows.clone());
        }
    }
}
