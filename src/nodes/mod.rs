//! The methods that nodes run: the [`Method`] trait, the registry, and one small file for each method.

mod columns;
mod comparison;
mod cost;
mod files;
mod given;
mod groups;
mod input;
mod method;
mod reference;
mod registry;
mod saving;
mod stack;
mod task;

pub mod fit;
pub mod load;
pub mod plot;
pub mod reduce;
mod script;
mod simulate;

pub(crate) use columns::SAMPLE_KEYS;
pub use comparison::{Comparison, Question};
pub use cost::{Cell, Chains, Cost, Load};
pub use files::{DataFile, Files};
pub use given::Given;
pub(crate) use input::{Input, Part, Source, with_numbers};
pub use method::{Invalid, Kind, Lanes, MAIN, Method, Output, Shape, scalar_settings};
pub use reference::Reference;
pub use registry::Registry;
pub(crate) use registry::{AnyMethod, Entry};
pub(crate) use saving::Saving;
pub use script::Script;
pub(crate) use stack::{Stack, Unheld};
pub use task::{Outputs, Task};

pub mod encode;
pub mod train;
pub use train::Interface;
