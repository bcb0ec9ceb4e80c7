//! `reduce`: smaller tables, with errors.

mod histogram;
mod mean;
mod moments;
mod rows;
mod series;

pub use histogram::Histogram;
pub use mean::Mean;
pub use moments::Moments;
pub use rows::Rows;
