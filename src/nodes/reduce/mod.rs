//! `reduce`: smaller tables, with errors.

mod alarms;
mod along;
mod commonest;
mod compare;
mod countdown;
mod forecast;
mod gathering;
mod histogram;
mod indicators;
mod labels;
mod mean;
mod moments;
mod neighbours;
mod reliability;
mod roc;
mod rows;
mod scores;
mod series;
mod tsne;

pub use alarms::Alarms;
pub use commonest::Commonest;
pub use compare::Compare;
pub use countdown::Countdown;
pub use histogram::Histogram;
pub use indicators::Indicators;
pub use mean::Mean;
pub use moments::{Moments, SAMPLES_PER_ROW};
pub use neighbours::Neighbours;
pub use reliability::Reliability;
pub use roc::Roc;
pub use rows::Rows;
pub use scores::Scores;
pub use tsne::Tsne;
