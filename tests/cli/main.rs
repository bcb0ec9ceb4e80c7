//! End-to-end tests, which drive the built command as a user would.

mod cache;
mod checkpoints;
mod compare;
mod continuing;
mod data;
mod edits;
mod experiments;
mod failures;
mod fit;
mod kills;
mod labels;
mod learning;
mod mistakes;
mod plots;
mod project;
mod public_data;
mod reduce;
mod reruns;
mod room;
mod running;
mod sequences;
mod simulate;
