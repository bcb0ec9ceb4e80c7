//! End-to-end tests, which drive the built command as a user would.

mod data;
mod plots;
mod project;
mod simulate;
