//! Setting two tables side by side.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Scalar, Table};

impl Table {
    /// Pairs the rows that agree on the columns `on`. A row with no partner is an error, and so are several rows
    /// that could each pair with several. Where other names clash, this table's columns are kept, and constants
    /// that differ are dropped.
    pub fn join(&self, other: &Self, on: &[String]) -> Result<Self> {
        let place = |values: &[Option<Scalar>]| {
            let value = |value: &Option<Scalar>| value.as_ref().map_or("null".to_owned(), Scalar::to_string);
            std::iter::zip(on, values).map(|(name, cell)| format!("{name} = {}", value(cell))).join(", ")
        };
        let (ours, theirs) = (self.groups(on)?, other.groups(on)?);
        let unpaired = ours.keys().find(|&at| !theirs.contains_key(at));
        if let Some(values) = unpaired.or_else(|| theirs.keys().find(|&at| !ours.contains_key(at))) {
            bail!("the rows with {} have no partner in the other input; choose rows with `where`", place(values));
        }
        let mut pairs = Vec::with_capacity(self.rows.max(other.rows));
        for ((values, left), right) in ours.iter().zip(theirs.values()) {
            ensure!(
                left.len() == 1 || right.len() == 1,
                "{} rows of one input meet {} of the other{}; name the columns that pair them with `on`",
                left.len(),
                right.len(),
                if on.is_empty() { String::new() } else { format!(" at {}", place(values)) }
            );
            pairs.extend(left.iter().copied().cartesian_product(right.iter().copied()));
        }
        pairs.sort_unstable();
        let (left, right): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();

        let (mut joined, right) = (self.take(&left)?, other.take(&right)?);
        for (name, column) in right.columns().filter(|(name, _)| self.stored(name).is_none()) {
            joined = joined.with_column(name, column.clone())?;
        }
        let mut joined = joined.with_constants(right.constants.clone());
        joined.constants.retain(|name, value| self.constants.get(name).is_none_or(|ours| ours == value));
        Ok(joined)
    }

    /// Gives a column or a constant another name. A name that the table lacks is passed over.
    pub fn rename(mut self, old: &str, new: &str) -> Self {
        if let Some((name, _)) = self.columns.iter_mut().find(|(name, _)| name == old) {
            new.clone_into(name);
        }
        let value = self.constants.remove(old);
        self.with_constants(value.map(|value| (new, value)))
    }
}

#[cfg(test)]
mod tests {
    use crate::table::table_of;

    #[test]
    fn rows_pair_by_value_and_none_is_dropped() {
        let on = ["L".to_owned()];
        let a = table_of(&[("L", &[8.0, 16.0, 8.0]), ("M", &[1.0, 2.0, 3.0])]);
        let joined = a.join(&table_of(&[("L", &[16.0, 8.0]), ("x_c", &[0.2, 0.1])]), &on).unwrap();
        assert_eq!(&*joined.numbers("x_c").unwrap(), [0.1, 0.2, 0.1]);

        let short = table_of(&[("L", &[8.0])]);
        assert!(a.join(&short, &on).unwrap_err().to_string().contains("L = 16 have no partner"));
        assert!(short.join(&a, &on).unwrap_err().to_string().contains("L = 16 have no partner"));
        assert!(a.join(&a, &on).unwrap_err().to_string().contains("2 rows of one input meet 2"));
    }
}
