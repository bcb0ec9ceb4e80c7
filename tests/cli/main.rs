//! End-to-end tests, which drive the built command as a user would.

mod cache;
mod compare;
mod data;
mod experiments;
mod failures;
mod fit;
mod labels;
mod learning;
mod mistakes;
mod plots;
mod project;
mod public_data;
mod reduce;
mod reruns;
mod room;
mod sequences;
mod simulate;
