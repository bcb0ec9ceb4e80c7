//! `train`: models that learn from rows, for `encode` to apply.

mod calibration;
mod classifier;
mod confusion;
mod data;
mod dbn;
mod event;
mod features;
mod gru;
mod holdout;
mod labels;
mod learning;
mod parameter;
mod pca;
mod regression;
mod sequences;
mod split;
mod trained;
mod vae;

use serde::Serialize;

pub use calibration::Calibration;
pub(super) use calibration::second_class;
pub use classifier::Classifier;
pub use confusion::Confusion;
pub(super) use data::Augment;
pub use dbn::Dbn;
pub(super) use event::{Event, SOON};
pub(super) use features::Features;
pub use gru::Gru;
pub use holdout::Holdout;
pub(super) use holdout::chains;
pub(super) use labels::{MOST_CLASSES, sides};
pub(crate) use learning::CURVE;
pub(super) use parameter::Parameter;
pub use pca::Pca;
pub use regression::Regression;
pub(super) use sequences::{MOST_FRAMES, Sequences, Timing};
pub(super) use split::split_name;
pub(crate) use trained::is_model_column;
pub(super) use trained::{Trained, WEIGHTS};
pub use vae::Vae;

/// What is known of a model before it is trained, so that the nodes which apply it can be checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Interface {
    /// The columns that make up its input.
    pub features: Vec<String>,
    /// The other columns that it needs.
    pub conditions: Vec<String>,
    /// The columns that it gives.
    pub columns: Vec<String>,
    /// The chains that it is not trained on.
    pub holdout: Holdout,
    /// Whether it reads sequences of rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sequences: bool,
    /// The columns that told its sequences apart, beside the keys and `chain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by: Vec<String>,
    /// The frames that it reads at a time, if not whole sequences.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<usize>,
}
