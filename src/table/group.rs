//! Grouping rows by the values of columns.

use std::ops::Range;

use anyhow::{Result, anyhow};
use arrow_array::{ArrayRef, UInt64Array};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Scalar, Table};

/// The rows that have each combination of values, in the order of their first rows.
pub(super) type Groups = IndexMap<Vec<Option<Scalar>>, Vec<usize>, FxBuildHasher>;

/// Ranges of rows, and for each of some columns its cell in each range.
pub(crate) type Runs = (Vec<Range<usize>>, Vec<Vec<Option<Scalar>>>);

impl Table {
    /// Splits the rows by the named columns, in the order of their values. Each group keeps the order of its rows.
    pub fn group_by<S: AsRef<str>>(&self, names: &[S]) -> Result<Vec<(Vec<Scalar>, Self)>> {
        let group = |(values, rows): (Vec<Option<Scalar>>, Vec<usize>)| {
            let values = std::iter::zip(values, names).map(|(value, name)| {
                value.ok_or_else(|| anyhow!("some rows have no `{}`; leave them out with `where`", name.as_ref()))
            });
            Ok((values.collect::<Result<_>>()?, self.take(&rows)?))
        };
        self.groups(names)?.sorted_unstable_by(|a, _, b, _| a.cmp(b)).map(group).collect()
    }

    /// For each row, the place of its values of the named columns among all that the rows have.
    pub fn group_numbers<S: AsRef<str>>(&self, names: &[S]) -> Result<Vec<usize>> {
        let mut numbers = vec![0; self.rows];
        for (number, (_, rows)) in self.groups(names)?.sorted_unstable_by(|a, _, b, _| a.cmp(b)).enumerate() {
            rows.into_iter().for_each(|row| numbers[row] = number);
        }
        Ok(numbers)
    }

    pub(super) fn groups<S: AsRef<str>>(&self, names: &[S]) -> Result<Groups> {
        let ((runs, cells), mut groups, mut values) = (self.runs(names)?, Groups::default(), Vec::new());
        for (index, run) in runs.into_iter().enumerate() {
            values.clear();
            values.extend(cells.iter().map(|column| column[index].clone()));
            match groups.get_mut(&values) {
                Some(rows) => rows.extend(run),
                None => _ = groups.insert(values.clone(), run.collect()),
            }
        }
        Ok(groups)
    }

    /// The runs of rows within which the named columns do not change.
    pub(crate) fn runs<S: AsRef<str>>(&self, names: &[S]) -> Result<Runs> {
        let stored: Vec<ArrayRef> = names.iter().filter_map(|name| self.stored(name.as_ref()).cloned()).collect();
        // Equal values mostly come in long runs, so only the first row of each run is looked at.
        let mut runs = if stored.is_empty() { Vec::new() } else { arrow_ord::partition::partition(&stored)?.ranges() };
        if stored.is_empty() && self.rows > 0 {
            runs.push(0..self.rows);
        }
        let firsts = UInt64Array::from_iter_values(runs.iter().map(|run| run.start as u64));
        let cells = |name: &S| match self.stored(name.as_ref()) {
            Some(column) => {
                Self::new([(name.as_ref(), arrow_select::take::take(column, &firsts, None)?)])?.scalars(name.as_ref())
            }
            None => Self { rows: runs.len(), ..self.clone() }.scalars(name.as_ref()),
        };
        let cells = names.iter().map(cells).collect::<Result<Vec<_>>>()?;
        Ok((runs, cells))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::table::table_of;

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]

        #[test]
        fn each_group_holds_just_the_rows_with_its_value(labels in prop::collection::vec(0u8..4, 0..40)) {
            let labels: Vec<f64> = labels.into_iter().map(f64::from).collect();
            let rows: Vec<f64> = (0..labels.len()).map(|row| row as f64).collect();
            let table = table_of(&[("label", &labels), ("row", &rows)]).with_constants([("L", 8.0.into())]);
            let groups = table.group_by(&["label", "L"]).unwrap();
            prop_assert!(groups.is_sorted_by(|a, b| a.0 < b.0));
            prop_assert_eq!(groups.iter().map(|group| group.1.rows()).sum::<usize>(), labels.len());
            for (values, group) in groups {
                let wanted = rows.iter().copied().filter(|&row| values[0] == labels[row as usize].into());
                prop_assert_eq!(group.numbers("row").unwrap().to_vec(), wanted.collect::<Vec<_>>());
            }
        }
    }
}
