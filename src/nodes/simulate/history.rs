//! One chain, as far as it has come.

use serde::{Deserialize, Serialize};

use crate::physics::{ChainState, Course, Snapshots, Stream};

pub struct Chain {
    /// The position of its point in the call.
    pub point: usize,
    /// Its own position in the point.
    pub index: usize,
    pub stream: Stream,
    pub course: Course,
    pub sites: usize,
    /// Whether its last state is kept, for a longer simulation to go on from.
    pub keeps_end: bool,
    /// The sweeps done, with those of the burn-in.
    pub sweeps: u64,
    /// Its state after them, unless it has not begun, is in a bundle, or has ended and is not kept.
    pub state: Option<ChainState>,
    /// The order parameter, with its sign if it has one.
    pub m: Vec<f64>,
    pub snapshots: Option<Snapshots>,
    /// How many of its samples the cache holds already.
    pub saved: usize,
}

/// Consecutive samples of one chain.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    pub chain: usize,
    /// The number of samples before them.
    pub first: usize,
    pub m: Vec<f64>,
    pub snapshots: Option<Snapshots>,
}

impl Chain {
    /// The samples that the cache lacks.
    pub fn unsaved(&self) -> Stretch {
        let snapshots = self.snapshots.as_ref().map(|snapshots| snapshots.after(self.saved * self.sites));
        Stretch { chain: self.index, first: self.saved, m: self.m[self.saved..].to_vec(), snapshots }
    }

    /// Adds the samples of a stretch, if it reaches further and leaves no gap.
    pub fn extend(&mut self, stretch: Stretch) {
        if (stretch.first..stretch.first + stretch.m.len()).contains(&self.m.len()) {
            self.truncate(stretch.first);
            self.m.extend(stretch.m);
            self.snapshots = self.snapshots.take().zip(stretch.snapshots).map(|(own, later)| own.join(later));
        }
    }

    pub fn truncate(&mut self, samples: usize) {
        self.m.truncate(samples);
        self.snapshots.iter_mut().for_each(|snapshots| snapshots.truncate(samples * self.sites));
    }
}
