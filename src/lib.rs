//! Experiments as code for the study of phase transitions.

pub mod figure;

pub mod formats;

pub mod physics;

pub mod stats;
