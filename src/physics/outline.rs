//! What is known of a graph before it is built, and what simulating on it costs.

use super::{Model, Opinions};

/// The size of a graph. For a random network the degrees are estimates.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    /// The number of sites, N.
    pub sites: usize,
    pub(super) mean_degree: f64,
    pub(super) max_degree: usize,
    pub(super) complete: bool,
}

impl Outline {
    /// The size of a site in one chain. A count of neighbours must fit too.
    pub(super) fn cell_bytes(self, model: Model) -> usize {
        match model {
            Model::Bchs { opinions: Opinions::Continuous, .. } => size_of::<f32>(),
            Model::Bchs { opinions: Opinions::Discrete, .. } => size_of::<i8>(),
            _ if self.complete || self.max_degree > i8::MAX as usize => size_of::<i32>(),
            _ => size_of::<i8>(),
        }
    }

    /// About how long a sweep of a bundle takes, from timings on one processor.
    pub fn sweep_seconds(self, model: Model, lanes: usize) -> f64 {
        let neighbours = match model {
            Model::Bchs { .. } => 1.0,
            _ if self.complete => 4.0,
            _ => self.mean_degree,
        };
        // Updates slow down as the chains outgrow each level of the cache.
        let megabytes = (self.sites * lanes * self.cell_bytes(model)) as f64 / 1e6;
        let nanoseconds = (3.5 + 0.6 * neighbours) * (1.0 + (2.0 * megabytes).ln_1p());
        1e-9 * (100.0 + nanoseconds * self.sites as f64)
    }
}
