//! Geometries, models, schedules and the vector kernels that simulate them.
//!
//! A [`Bundle`] runs several chains of one [`Model`] on one [`Graph`], one chain a vector lane. A chain's history is a
//! function of its own [`Stream`] and that of its site order, never of the processor or of the chains beside it.

mod bundle;
mod dynamics;
mod graph;
mod kernel;
mod lattice;
mod model;
mod network;
mod outline;
mod rules;
mod schedule;
mod stream;
#[cfg(test)]
mod tests;

pub use bundle::{Bundle, CHAINS_PER_ORDER, ChainState, Snapshots};
pub use graph::{Graph, MAX_EDGES, MAX_SITES};
pub use lattice::Lattice;
pub use model::{Dissent, MAX_POTTS_STATES, Model, Opinions, Start, Update};
pub use network::{Network, RandomGraph};
pub use outline::Outline;
pub use schedule::{Course, Schedule, Stage};
pub use stream::Stream;
