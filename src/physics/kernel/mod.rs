//! The vector kernels: one chain a lane, from one source for every vector width.
//!
//! Everything that handles vectors is `#[inline(always)]`, so that it is compiled for the instruction set of the
//! [`Job`](layout::Job) that calls it. That goes for closures too, and a function passed by name is not inlined: it runs
//! ten times slower.

mod around;
mod coins;
mod exchange;
mod lanes;
mod layout;
mod measure;
mod noise;
mod order;
mod outcomes;
mod rows;
mod rule;
mod view;
mod vote;

pub use coins::Coins;
pub use exchange::{Couplings, Exchange, ExchangeDiscrete};
pub use lanes::{Cell, LINE};
pub use layout::Layout;
pub use measure::{Census, Total};
pub use noise::{Noise, Seed};
pub use order::{Order, Visits};
pub use outcomes::Outcomes;
pub use rows::Rows;
pub use rule::{Rule, Site};
pub use vote::Vote;
