//! Models that update a site from its neighbours' counts. Each is only a [`Rule`](super::kernel::Rule).

mod majority;
mod thermal;

pub use majority::Majority;
pub use thermal::{Ising, Potts};
