//! What the plan must know of a method to keep models and held-out chains apart.

use super::encode::Encode;
use super::reduce::Costs;

/// What a method does with rows that models have given. The plan refuses an input on which that would mislead.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Role<'a> {
    /// Nothing that the plan need check.
    Plain,
    /// Scores rows, and takes its errors from their chains. So no chain may come once for each of several models, and
    /// its `features` must lie in one space. Both may vary with its `by`.
    Judges {
        /// Whether it leaves out the rows whose `split` is `train`. That column must then reach it.
        held_out: bool,
    },
    /// Learns from the rows that earlier models held out, by their `split`.
    Calibrates,
    /// Places rows on a map, by the distances between their `features`.
    Maps,
    /// The plan tells it how many of the repeats that it averages share their data.
    #[doc(hidden)]
    Averages,
    /// Passes its input's rows on, so the repeats that it gathers are still to be averaged.
    #[doc(hidden)]
    Stacks,
    /// The plan tells it which model it applies.
    #[doc(hidden)]
    Encodes(&'a Encode),
    /// The plan tells it what the tasks behind it cost.
    #[doc(hidden)]
    Bills(&'a Costs),
}
