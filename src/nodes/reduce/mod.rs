//! `reduce`: smaller tables, with errors.

mod rows;

pub use rows::Rows;
