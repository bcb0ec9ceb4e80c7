//! Experiments as code for the study of phase transitions.

pub mod checkpoint;
pub mod cli;
pub mod device;
pub mod experiment;
pub mod nodes;
pub mod plan;
pub mod report;
pub mod run;
pub mod store;
pub mod table;

pub mod figure;

pub mod formats;

pub mod learn;

mod physics;

pub mod stats;

mod crew;
mod git;
mod prefetch;

/// Takes a lock even after a panic under it. A method's panic fails its own task, and the others go on.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
