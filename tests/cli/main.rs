//! End-to-end tests, which drive the built command as a user would.

mod data;
mod experiments;
mod failures;
mod fit;
mod mistakes;
mod learning;
mod plots;
mod project;
mod public_data;
mod reduce;
mod reruns;
mod simulate;
