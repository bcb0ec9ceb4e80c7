//! End-to-end tests, which drive the built command as a user would.

mod data;
mod fit;
mod plots;
mod experiments;
mod failures;
mod mistakes;
mod plots;
mod project;
mod public_data;
mod reduce;
mod simulate;
mod reruns;
mod simulate;
