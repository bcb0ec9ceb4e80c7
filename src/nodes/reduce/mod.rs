//! `reduce`: smaller tables, with errors.

mod commonest;
mod compare;
mod histogram;
mod labels;
mod mean;
mod moments;
mod neighbours;
mod rows;
mod scores;
mod series;
mod tsne;

pub use commonest::Commonest;
pub use compare::Compare;
pub use histogram::Histogram;
pub use mean::Mean;
pub use moments::{Moments, SAMPLES_PER_ROW};
pub use neighbours::Neighbours;
pub use rows::Rows;
pub use scores::Scores;
pub use tsne::Tsne;
