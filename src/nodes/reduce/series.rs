//! A group's rows as time series: independent points, each with its chains in the order of time.

use anyhow::{Result, bail};
use arrow_array::{Array, ArrayRef};
use arrow_ord::sort::{SortColumn, lexsort_to_indices};
use itertools::Itertools;

use crate::nodes::groups::{Group, split};
use crate::stats::Doubt;
use crate::table::{Coordinates, Table};

const CHAIN: &str = "chain";
const TIME: &str = "t";

/// The chains of one point, such as one realisation of a network.
pub(super) struct Series {
    pub place: Coordinates,
    pub rows: Table,
    pub lengths: Vec<usize>,
    /// The time from one row to the next, where rows have times.
    step: Option<f64>,
}

impl Series {
    /// One series for each value of the keys that stand before `chain` and `t`, such as gathered axes.
    pub fn all(group: &Group) -> Result<Vec<Self>> {
        let keys = group.task.keys();
        let varies =
            |name: &str| !group.place.contains_key(name) && group.rows.columns().any(|column| column.0 == name);
        let (outer, inner) =
            keys.split_at(keys.iter().position(|key| key == CHAIN || key == TIME).unwrap_or(keys.len()));
        let points = split(&group.rows, &outer.iter().filter(|key| varies(key)).cloned().collect_vec())?;
        // A key such as that of augmented copies lets a chain have several rows at one time.
        let copies = inner.iter().any(|key| key != CHAIN && key != TIME);
        points.into_iter().map(|(place, rows)| Self::new(place, rows, [CHAIN, TIME].map(varies), copies)).collect()
    }

    fn new(place: Coordinates, mut rows: Table, [chained, timed]: [bool; 2], copies: bool) -> Result<Self> {
        let order = |rows: &Table| -> Result<Vec<ArrayRef>> {
            [(CHAIN, chained), (TIME, timed)].iter().filter(|key| key.1).map(|key| rows.column(key.0)).collect()
        };
        if order(&rows)?.iter().any(|column| column.null_count() > 0) {
            bail!("some rows have no `{CHAIN}` or no `{TIME}`; leave them out with `where`");
        }
        if !is_in_order(&rows, chained, timed)? {
            // Last comes the position, which makes the sort stable.
            let positions: ArrayRef =
                std::sync::Arc::new(arrow_array::UInt64Array::from_iter_values(0..rows.rows() as u64));
            let columns =
                order(&rows)?.into_iter().chain([positions]).map(|values| SortColumn { values, options: None });
            let sorted = lexsort_to_indices(&columns.collect_vec(), None)?;
            rows = rows.take(&sorted.values().iter().map(|&row| row as usize).collect_vec())?;
            if timed && !copies && !is_in_order(&rows, chained, timed)? {
                bail!(
                    "several rows of one chain have the same `{TIME}`; name what tells them apart in `by`, \
                     or call that column `{CHAIN}` if they are independent runs of one system"
                );
            }
        }
        let lengths = lengths(&rows, chained)?;
        let step = if timed && lengths[0] > 1 {
            let ends = rows.project([TIME])?.take(&[0, lengths[0] - 1])?.numbers(TIME)?;
            Some((ends[1] - ends[0]) / (lengths[0] - 1) as f64)
        } else {
            None
        };
        Ok(Self { place, rows, lengths, step })
    }

    /// A number of rows as a time.
    pub fn time(&self, rows: f64) -> f64 {
        rows * self.step.unwrap_or(1.0)
    }

    /// Puts a doubt about a column in words, with its cure.
    pub fn explain(&self, doubt: Doubt, name: &str, tau: f64) -> String {
        let unit = if self.step.is_some() { "sweeps" } else { "rows" };
        let about = |rows: f64| format!("about {} {unit}", two_digits(self.time(rows)));
        match doubt {
            Doubt::Disagree { lowest, highest, needed } => format!(
                "the chains disagree, with means of `{name}` from {lowest:.3} to {highest:.3}: some may be stuck, as in \
                 stripes; use `start: ordered`, or give each chain {} or more",
                about(needed)
            ),
            Doubt::Drift { early, late, discard } => format!(
                "`{name}` drifts, from {early:.4} in the first quarter of the chains to {late:.4} after it; \
                 add {} to `burn_in`, or under a schedule follow it with `by: [t]`",
                about(discard)
            ),
            Doubt::Short { needed } => format!(
                "the chains are short against tau, which is {} or more, so the errors may be too small; \
                 give each chain {}",
                about(tau),
                about(needed)
            ),
        }
    }
}

/// The lengths of the runs of rows that belong to one chain.
fn lengths(rows: &Table, chained: bool) -> Result<Vec<usize>> {
    if !chained {
        return Ok(vec![rows.rows()]);
    }
    Ok(arrow_ord::partition::partition(&[rows.column(CHAIN)?])?.ranges().iter().map(ExactSizeIterator::len).collect())
}

/// Whether each row is of a later chain than the one before, or of the same chain and later.
fn is_in_order(rows: &Table, chained: bool, timed: bool) -> Result<bool> {
    let compare = |name, how: fn(&dyn arrow_array::Datum, &dyn arrow_array::Datum) -> _| {
        let (column, pairs) = (rows.column(name)?, rows.rows() - 1);
        let holds: Result<arrow_array::BooleanArray, arrow_schema::ArrowError> =
            how(&column.slice(0, pairs), &column.slice(1, pairs));
        anyhow::Ok(holds?.into_parts().0)
    };
    let (before, not_after) = (arrow_ord::cmp::lt, arrow_ord::cmp::lt_eq);
    let in_order = match (chained, timed) {
        (false, false) => return Ok(true),
        (false, true) => compare(TIME, before)?,
        (true, false) => compare(CHAIN, not_after)?,
        (true, true) => &compare(CHAIN, not_after)? & &(&compare(CHAIN, before)? | &compare(TIME, before)?),
    };
    Ok(in_order.count_set_bits() == in_order.len())
}

/// Rounds up to two significant digits, and to a whole number.
fn two_digits(x: f64) -> f64 {
    let unit = libm::exp10((libm::log10(x).floor() - 1.0).max(0.0)).round();
    (x / unit).ceil() * unit
}
