//! What is known of a graph before it is built, and what simulating on it costs.

use super::kernel::LINE;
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
        let in_cache = match model {
            Model::Bchs { .. } => 9.0,
            _ if self.complete => 20.0,
            // Where degrees differ, the processor guesses wrongly when the neighbours end.
            _ => 4.0 + 2.0 * self.mean_degree + if self.max_degree as f64 > self.mean_degree { 8.0 } else { 0.0 },
        };
        // Updates slow down as the chains outgrow each level of the cache.
        let megabytes = (self.sites * lanes * self.cell_bytes(model)) as f64 / 1e6;
        let width = match lanes * self.cell_bytes(model) {
            LINE => 1.0,
            _ if lanes == 1 => 0.45,
            _ => 0.67,
        };
        let nanoseconds = in_cache * width * (1.0 + 0.7 * megabytes.ln_1p());
        1e-9 * (100.0 + nanoseconds * self.sites as f64)
    }
}
