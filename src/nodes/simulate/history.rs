//! One chain, as far as it has come.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::physics::{CHAINS_PER_ORDER, ChainState, Course, Snapshots, Stream};

/// Its rows are those that it inherits, then those in shards, and then those in memory.
pub struct Chain {
    /// The position of its point in the call.
    pub point: usize,
    pub stream: Stream,
    pub course: Course,
    /// Whether its last state is kept, for a longer simulation to go on from.
    pub keeps_end: bool,
    /// The sweeps done, with those of the burn-in.
    pub sweeps: u64,
    /// Its state after them, unless it has not begun, is in a bundle, or has ended and is not kept.
    pub state: Option<ChainState>,
    /// While it waits between two bundles, when the work began that no checkpoint holds.
    pub unsaved_since: Option<Instant>,
    /// The sums of |m|, m² and m⁴ in the bin that it is filling.
    pub sums: [f64; 3],
    /// The relative that has its first rows, and their number.
    pub inherited: Option<(usize, usize)>,
    pub pieces: Vec<Piece>,
    /// How many of the pieces would outlast a power cut.
    pub synced: usize,
    pub tail: Stretch,
}

/// Rows of a chain that lie in a shard.
pub struct Piece {
    pub shard: Arc<str>,
    pub rows: Range<usize>,
}

/// Consecutive rows of one chain.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    /// The chain's position in its point.
    pub chain: usize,
    /// The number of its rows before these.
    pub first: usize,
    /// The order parameter, with its sign if it has one. For bins, the means of |m|, m² and m⁴.
    pub columns: Vec<Vec<f64>>,
    pub snapshots: Option<Snapshots>,
}

impl Stretch {
    pub fn rows(&self) -> Range<usize> {
        self.first..self.first + self.columns[0].len()
    }

    pub fn bytes(&self) -> usize {
        8 * self.columns.len() * self.rows().len() + self.snapshots.as_ref().map_or(0, Snapshots::bytes)
    }

    /// A copy of some of its rows.
    pub fn part(&self, rows: Range<usize>) -> Self {
        let (from, to) = (rows.start - self.first, rows.end - self.first);
        let columns = self.columns.iter().map(|column| column[from..to].to_vec()).collect();
        let snapshots = self.snapshots.as_ref().map(|all| all.part(from..to, self.rows().len()));
        Self { chain: self.chain, first: rows.start, columns, snapshots }
    }

    /// Takes its rows out, and leaves it ready for the next.
    pub fn take(&mut self) -> Self {
        let end = self.rows().end;
        std::mem::replace(self, self.part(end..end))
    }
}

impl Chain {
    pub fn index(&self) -> usize {
        self.tail.chain
    }

    /// The chains of a block share a site order, unless each has its own.
    pub fn block(&self) -> usize {
        self.index() / CHAINS_PER_ORDER
    }

    /// Whether all its rows are in memory.
    pub fn is_held(&self) -> bool {
        self.tail.first == 0
    }

    /// Adds a sample of the order parameter, as a row or to a bin of this size that it may fill.
    pub fn add(&mut self, m: f64, bin: Option<usize>, fills: bool) {
        let Some(bin) = bin else { return self.tail.columns[0].push(m) };
        let square = m * m;
        self.sums.iter_mut().zip([m.abs(), square, square * square]).for_each(|(sum, power)| *sum += power);
        if fills {
            let sums = std::mem::take(&mut self.sums);
            self.tail.columns.iter_mut().zip(sums).for_each(|(column, sum)| column.push(sum / bin as f64));
        }
    }
}
