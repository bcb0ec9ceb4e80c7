//! Shuffles the rows into batches.

use std::ops::Range;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Error;
use super::feed::Feed;
use super::row::Transform;
use super::samples::{Batch, Samples};

/// The blocks whose rows are shuffled together.
const BLOCKS: usize = 512;

/// About how many rows are in memory together, in batches and blocks of these sizes.
pub fn load_rows(batch: usize, block: usize) -> usize {
    batch * batches_per_load(batch, block)
}

fn batches_per_load(batch: usize, block: usize) -> usize {
    if block == 1 { 1 } else { (BLOCKS * block).div_ceil(batch) }
}

/// All that dealing changes.
#[derive(Serialize, Deserialize)]
pub(super) struct Deck {
    /// The rows' indices, in half the usual room. A checkpoint holds them as it would any integers.
    order: Vec<u32>,
    rng: Xoshiro256PlusPlus,
}

/// Deals out the rows in a new order for each pass.
pub(super) struct Dealer<'a> {
    samples: &'a Samples<'a>,
    transforms: &'a [Transform],
    pub batches: usize,
    /// So many neighbouring rows go into the same load, which makes so many batches.
    block: usize,
    load: usize,
    pub deck: Deck,
    feed: Feed<'a>,
    batch: Batch,
}

impl<'a> Dealer<'a> {
    pub fn new(samples: &'a Samples, transforms: &'a [Transform], batch: usize, block: usize, seed: u64) -> Self {
        let (rows, batch, block) = (samples.rows.len(), batch.max(1), block.max(1));
        Self {
            samples,
            transforms: if transforms.is_empty() { &[Transform::IDENTITY] } else { transforms },
            // Batch normalisation needs two rows.
            batches: rows.div_ceil(batch).min(rows / 2),
            block,
            load: batches_per_load(batch, block),
            deck: Deck {
                order: (0..u32::try_from(rows).unwrap_or(u32::MAX)).collect(),
                rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            },
            feed: Feed::new(samples),
            batch: Batch::default(),
        }
    }

    /// The batch at `index` of a pass, and the key of its noise. Within a pass, batches are dealt in their order.
    pub fn deal(&mut self, index: usize) -> Result<(&Batch, u64), Error> {
        let (rows, batches, load) = (self.samples.rows.len(), self.batches, self.load);
        let places = |dealt: Range<usize>| dealt.start * rows / batches..dealt.end.min(batches) * rows / batches;
        let loads = |number: usize| (number * load < batches).then(|| places(number * load..(number + 1) * load));
        if index == 0 {
            self.rest();
            self.shuffle((0..).map_while(loads));
        }
        let Deck { order, rng } = &mut self.deck;
        self.feed
            .turn_to(index / load, |number| Some(order[loads(number)?].iter().map(|&row| row as usize).collect()))?;
        let mut draw = || &self.transforms[rng.random_range(0..self.transforms.len())];
        let picks = order[places(index..index + 1)].iter().map(|&row| (row as usize, draw()));
        self.samples.gather(&self.feed, picks, &mut self.batch);
        Ok((&self.batch, rng.random()))
    }

    /// Gives up the pass, and what was read for it.
    pub fn rest(&mut self) {
        self.feed = Feed::new(self.samples);
    }

    fn shuffle(&mut self, loads: impl Iterator<Item = Range<usize>>) {
        let Deck { order, rng } = &mut self.deck;
        if self.block == 1 {
            return order.shuffle(rng);
        }
        let (rows, block) = (order.len(), self.block);
        let mut firsts: Vec<usize> = (0..rows).step_by(block).collect();
        firsts.shuffle(rng);
        order.clear();
        order.extend(firsts.into_iter().flat_map(|first| first as u32..rows.min(first + block) as u32));
        loads.for_each(|load| order[load].shuffle(rng));
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn blocks_deal_each_row_once_and_mix_the_points_almost_as_single_rows_do() {
        // 200 points of 500 rows, each of which holds its own number.
        let values = (0..100_000).map(|row| row as f32).collect_vec();
        let samples = Samples::real(&values, 1);
        let [single, blocks] = [1, 16].map(|block| {
            let mut dealer = Dealer::new(&samples, &[], 128, block, 1);
            let batches = (0..dealer.batches).map(|index| dealer.deal(index).unwrap().0.input.values()).collect_vec();
            assert!(batches.concat().into_iter().sorted_by(f32::total_cmp).eq(values.iter().copied()));
            let points = |batch: &Vec<f32>| batch.iter().map(|&row| row as usize / 500).unique().count();
            batches.iter().map(points).sum::<usize>() as f64 / batches.len() as f64
        });
        // 128 draws among 200 points meet 94.7 of them.
        assert!((single - 94.7).abs() < 1.0 && blocks > 0.88 * single, "{single} and {blocks}");
    }
}
