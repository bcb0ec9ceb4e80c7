//! Reads ahead the rows that stay on disk. A model sees the same rows in the same order as from memory.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, LazyLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Error;
use super::row::Row;
use super::samples::Samples;

/// A disk is fastest with several requests before it.
const READERS: usize = 8;
/// About how many values are read ahead, in at least two loads.
const VALUES_AHEAD: usize = 4 << 20;

/// These threads mostly wait, so they are apart from those that compute. Without them the caller reads.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(READERS).build().ok());

/// Where [`Row::Stored`] rows are.
pub trait Source: Debug + Send + Sync {
    /// The frames of these numbers.
    fn fetch(&self, frames: &[usize]) -> anyhow::Result<Box<dyn Frames>>;
}

type Fetched = anyhow::Result<Box<dyn Frames>>;

/// Frames in memory.
pub trait Frames: Send + Sync {
    /// Some of them, end to end.
    fn rows(&self, frames: Range<usize>) -> Row<'_>;
}

/// About the most values that are held of a source, where each load has so many.
pub fn values_held(load: f64) -> f64 {
    load * (1 + loads_ahead(load as usize)) as f64
}

fn loads_ahead(values: usize) -> usize {
    (VALUES_AHEAD / values.max(1)).clamp(2, 2 * READERS)
}

/// Some of the samples, in rising order, each with the place of its frames among those that are fetched.
struct Order {
    samples: Vec<(usize, Range<usize>)>,
    values: usize,
}

/// Holds one load of samples, and reads the next ones.
pub(super) struct Feed<'a> {
    samples: &'a Samples<'a>,
    held: Option<(usize, Order, Box<dyn Frames>)>,
    coming: VecDeque<(Order, Receiver<Fetched>)>,
}

impl<'a> Feed<'a> {
    pub fn new(samples: &'a Samples<'a>) -> Self {
        Self { samples, held: None, coming: VecDeque::new() }
    }

    /// Holds these samples, and reads no further.
    pub fn of(samples: &'a Samples<'a>, indices: Range<usize>) -> Result<Self, Error> {
        let mut this = Self::new(samples);
        if let Some(source) = &samples.source {
            let (order, frames) = this.order(indices.collect());
            this.held = Some((0, order, source.fetch(&frames).map_err(Error::Unread)?));
        }
        Ok(this)
    }

    /// Moves on to a load, which is the one held or the next. `loads` gives the samples of each, up to the last.
    pub fn turn_to(&mut self, load: usize, loads: impl Fn(usize) -> Option<Vec<usize>>) -> Result<(), Error> {
        let Some(source) = &self.samples.source else { return Ok(()) };
        if self.held.as_ref().is_some_and(|held| held.0 == load) {
            return Ok(());
        }
        self.held = None;
        while self.coming.front().is_none_or(|next| self.coming.len() <= loads_ahead(next.0.values)) {
            let Some(indices) = loads(load + self.coming.len()) else { break };
            let ((order, frames), source, (sender, receiver)) = (self.order(indices), Arc::clone(source), channel());
            // Nobody listens once a pass is given up.
            let fetch = move || drop(sender.send(source.fetch(&frames)));
            match &*POOL {
                Some(pool) => pool.spawn(fetch),
                None => fetch(),
            }
            self.coming.push_back((order, receiver));
        }
        let (order, receiver) = self.coming.pop_front().ok_or(Error::Mismatch)?;
        let frames = receiver.recv().map_err(anyhow::Error::from).flatten().map_err(Error::Unread)?;
        self.held = Some((load, order, frames));
        Ok(())
    }

    /// The values of a sample of the load that is held.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        let Some((_, Order { samples, .. }, frames)) = &self.held else { return self.samples.rows.get(index) };
        frames.rows(samples[samples.partition_point(|sample| sample.0 < index)].1.clone())
    }

    /// In rising order, neighbours on disk make one read.
    fn order(&self, mut indices: Vec<usize>) -> (Order, Vec<usize>) {
        indices.sort_unstable();
        let (mut order, mut frames) = (Order { samples: Vec::new(), values: 0 }, Vec::new());
        for index in indices {
            let (row, first) = (self.samples.rows.get(index), frames.len());
            if let Row::Stored { first, frames: count, .. } = row {
                frames.extend(first..first + count as usize);
            }
            order.samples.push((index, first..frames.len()));
            order.values += row.width();
        }
        (order, frames)
    }
}
