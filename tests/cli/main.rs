//! End-to-end tests, which drive the built command as a user would.

mod arrays;
mod cache;
mod checkpoints;
mod compare;
mod continuing;
mod data;
mod dbn;
mod edits;
mod experiments;
mod failures;
mod fit;
#[path = "../../fuzz/targets.rs"]
mod fuzz;
mod history;
mod kills;
mod labels;
mod learning;
mod limits;
mod long_series;
mod manual;
mod mistakes;
mod mv3_paper;
mod plots;
mod project;
mod public_data;
mod reduce;
mod report;
mod reruns;
mod room;
mod running;
mod scripts;
mod sequences;
mod sharing;
mod simulate;
mod slurm;
mod starting;
