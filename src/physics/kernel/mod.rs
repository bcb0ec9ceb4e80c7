//! The vector kernels: one chain a lane, from one source for every vector width.
//!
//! Everything that handles vectors is `#[inline(always)]`, so that it is compiled for the instruction set of the
//! [`Job`] that calls it.

mod coins;
mod counts;
mod exchange;
mod lanes;
mod measure;
mod noise;
mod order;

pub use coins::Coins;
pub use counts::{Rule, Site, Vote};
pub use exchange::{Couplings, Exchange, ExchangeDiscrete};
pub use lanes::{Cell, Layout, Rows};
pub use measure::{Census, Total};
pub use noise::Generators;
pub use order::{Order, Visits};
