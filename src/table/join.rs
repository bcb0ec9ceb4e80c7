//! Setting two tables side by side.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Scalar, Selection, Table};

impl Table {
    /// Pairs the rows that agree on the columns `on`, among those that the selection may keep. A row with no partner is
    /// an error, and so are several rows that could each pair with several. Where other names clash, this table's stand.
    pub fn join(&self, other: &Self, on: &[String], selection: &Selection) -> Result<Self> {
        let place = |values: &[Option<Scalar>]| {
            let value = |value: &Option<Scalar>| value.as_ref().map_or("null".to_owned(), Scalar::to_string);
            std::iter::zip(on, values).map(|(name, cell)| format!("{name} = {}", value(cell))).join(", ")
        };
        let kept = |table: &Self| table.select(&selection.within(|name| table.has(name)));
        let (this, that) = (kept(self)?, kept(other)?);
        let (ours, theirs) = (this.groups(on)?, that.groups(on)?);
        for (one, another, whole) in [(&ours, &theirs, other), (&theirs, &ours, self)] {
            let mut alone = one.keys().filter(|&at| !another.contains_key(at)).peekable();
            // A row whose partner was left out goes with it.
            let before = if alone.peek().is_some() { whole.groups(on)? } else { continue };
            if let Some(values) = alone.find(|&at| !before.contains_key(at)) {
                bail!(
                    "the rows with {} have no partner in the other input; choose rows with `where`, or if that input \
                     has these as axes, gather them with `over`",
                    place(values)
                );
            }
        }
        let mut pairs = Vec::with_capacity(this.rows.max(that.rows));
        for (values, left) in &ours {
            let Some(right) = theirs.get(values) else { continue };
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

        let (mut joined, right) = (this.take(&left)?, that.take(&right)?);
        for (name, column) in right.columns().filter(|(name, _)| self.stored(name).is_none()) {
            joined = joined.with_column(name, column.clone())?;
        }
        let constants = right.constants.into_iter().filter(|(name, _)| !self.has(name));
        Ok(joined.with_constants(constants))
    }

    /// Drops the constants on which any of the tables differ, and gives their names.
    pub fn reconcile(tables: &mut [Self], is_exempt: impl Fn(&str) -> bool) -> Vec<String> {
        let values = tables.iter().flat_map(|table| &table.constants).unique();
        let differing =
            values.map(|(name, _)| name).duplicates().filter(|name| !is_exempt(name)).cloned().collect_vec();
        tables.iter_mut().for_each(|table| table.constants.retain(|name, _| !differing.contains(name)));
        differing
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
        let joined = a.join(&table_of(&[("L", &[16.0, 8.0]), ("x_c", &[0.2, 0.1])]), &on, &Default::default()).unwrap();
        assert_eq!(&*joined.numbers("x_c").unwrap(), [0.1, 0.2, 0.1]);

        let short = table_of(&[("L", &[8.0])]);
        assert!(a.join(&short, &on, &Default::default()).unwrap_err().to_string().contains("L = 16 have no partner"));
        assert!(short.join(&a, &on, &Default::default()).unwrap_err().to_string().contains("L = 16 have no partner"));
        assert!(a.join(&a, &on, &Default::default()).unwrap_err().to_string().contains("2 rows of one input meet 2"));
    }
}
