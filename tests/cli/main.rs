//! End-to-end tests, which drive the built command as a user would.

mod data;
mod fit;
mod plots;
mod project;
mod public_data;
mod reduce;
mod simulate;
