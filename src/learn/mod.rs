//! Learning from configurations: principal components, and networks with one training loop.
//!
//! Called within a rayon pool, a model shares each step with the idle workers. Its random numbers are seeded and each
//! sum keeps its order, so its bytes do not depend on the threads, or on what runs beside it.

mod apply;
mod block;
mod calibrate;
mod contrast;
mod covariance;
mod dbn;
mod dealer;
mod feed;
mod greedy;
mod hashes;
mod isotonic;
mod lanczos;
mod layers;
mod matrix;
mod model;
mod neighbours;
mod network;
mod optimizer;
mod pca;
mod plain;
mod product;
mod rbm;
mod row;
mod rows;
mod samples;
mod symmetric;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod train;
mod tsne;

pub use apply::Reconstruction;
pub use contrast::Contrast;
pub use dbn::Dbn;
pub use dealer::load_rows;
pub use feed::{Frames, Source, values_held};
pub use greedy::{Greedy, History, Storey};
pub use isotonic::Isotonic;
pub use layers::Pooling;
pub use model::Model;
pub use neighbours::{Neighbour, nearest};
pub use network::{Architecture, Head, Network, Recurrent};
pub use optimizer::Optimizer;
pub use pca::Pca;
pub use rbm::Units;
pub use row::{Row, Transform};
pub use rows::{Rows, Runs};
pub use samples::Samples;
pub use train::{Epoch, Score, Training, likeliest};
pub use tsne::{Map, Tsne};

/// Why a model could not be trained or applied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The rows are not as wide as the model.
    #[error("the model takes rows of {expected} values, but these have {found}; train one model for each size")]
    Width {
        /// The model's width.
        expected: usize,
        /// The rows' width.
        found: usize,
    },
    /// The labels, conditions or sequences are not those of the network.
    #[error("the labels, conditions or sequences do not fit the network")]
    Mismatch,
    /// There is next to nothing to train on.
    #[error("training needs at least 2 rows, but has {0}; add samples or chains, or lower `holdout`")]
    TooFewRows(usize),
    /// There is nothing to tell apart.
    #[error("all training rows have the same label; a classifier needs at least two classes")]
    OneClass,
    /// Early stopping has nothing to judge by.
    #[error("`patience` watches the held-out loss, but no row is held out; raise `holdout` or add chains")]
    NothingHeldOut,
    /// The loss or a weight is NaN or infinite.
    #[error("the loss is no longer finite in epoch {epoch}; lower `rate`, and check the input for NaN or huge values")]
    Diverged {
        /// Counted from 1.
        epoch: usize,
    },
    /// A layer of a deep belief network says nothing of its input.
    #[error(
        "the code has collapsed to a constant: layer {layer} is the same for all rows; \
         lower its `rate`, raise its `weight_sd`, bring its `hidden_bias` nearer 0, and check that the rows differ"
    )]
    Collapsed {
        /// Counted from 1.
        layer: usize,
    },
    /// A result is NaN or infinite.
    #[error("the model's output is not finite; check the input for NaN or huge values")]
    NotFinite,
    /// The data have fewer directions than were asked for.
    #[error("{count} components were asked for, but these rows have between 1 and {most}; lower `components`")]
    Components {
        /// The number asked for.
        count: usize,
        /// The smaller of the number of rows and their width.
        most: usize,
    },
    /// There is nothing to map.
    #[error("all rows have the same features, so there is nothing to map; choose other `features`")]
    AllEqual,
    /// A weights file is not one of ours.
    #[error("cannot use the weights: {0}")]
    Weights(String),
    /// Rows that stay on disk could not be read, or are no numbers to learn from.
    #[error("cannot read the rows")]
    Unread(#[source] anyhow::Error),
    /// Training was interrupted, or could not save its state.
    #[error(transparent)]
    Halted(#[from] crate::checkpoint::Halt),
    /// The plain form failed.
    #[error("{}", crate::device::explain(.0))]
    Candle(candle_core::Error),
}

// Not as its source, which a message would repeat.
impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Candle(error)
    }
}

impl Error {
    fn missing(array: &str) -> Self {
        Self::Weights(format!("`{array}` is missing or has another shape"))
    }
}

fn finite(values: Vec<f32>) -> Result<Vec<f32>, Error> {
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::NotFinite) }
}
