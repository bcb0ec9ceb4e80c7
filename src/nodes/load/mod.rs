//! `load`: the user's own data.

mod pattern;
mod table;

pub use table::LoadTable;
