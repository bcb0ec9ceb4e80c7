//! Stacking tables.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::{Coordinates, Table, is_wide, repeat_each};

impl Table {
    /// Stacks tables. A constant on which they differ becomes a column, and what a table lacks is null.
    pub fn concat(tables: &[Self]) -> Result<Self> {
        let [first, rest @ ..] = tables else { return Ok(Self::default()) };
        if rest.is_empty() {
            return Ok(first.clone());
        }
        if rest.iter().all(|table| table.is_like(first)) {
            let column = |place: usize| join(tables.iter().map(|table| &table.columns[place]));
            let columns = (0..first.columns.len()).map(column).try_collect()?;
            return Ok(first.with_rows(tables.iter().map(Self::rows).sum(), columns));
        }
        let mut constants = Coordinates::clone(&first.constants);
        constants.retain(|name, value| rest.iter().all(|table| table.constants.get(name) == Some(value)));

        let varying =
            tables.iter().flat_map(|table| table.constants.keys()).filter(|&name| !constants.contains_key(name));
        let stored = tables.iter().flat_map(|table| table.names.iter());
        let names: IndexSet<&String, FxBuildHasher> = varying.chain(stored).collect();
        let columns = names.iter().map(|name| stack(tables, name)).try_collect()?;
        let names = Arc::new(names.into_iter().cloned().collect());
        Ok(Self { names, columns, constants: Arc::new(constants), rows: tables.iter().map(Self::rows).sum() })
    }

    /// Whether it has the same constants, and columns of the same names and types.
    fn is_like(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|table| table.columns().map(|(name, data)| (name, data.data_type())));
        own.eq(others) && self.constants == other.constants
    }
}

fn join<'a>(pieces: impl Iterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    Ok(arrow_select::concat::concat(&pieces.map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

fn stack(tables: &[Table], name: &str) -> Result<ArrayRef> {
    if tables.iter().all(|table| table.stored(name).is_none()) {
        return repeat_each(&tables.iter().map(|table| (table.constants.get(name), table.rows)).collect_vec());
    }
    let pieces: Vec<_> =
        tables.iter().map(|table| table.has(name).then(|| table.column(name)).transpose()).try_collect()?;
    let types = pieces.iter().flatten().map(|piece| piece.data_type()).dedup().unique().collect_vec();
    let common = match types[..] {
        [only] => only.clone(),
        _ if types.iter().any(|kind| is_wide(kind)) => bail!(
            "column `{name}` has cells of different widths or types, which one table cannot hold; \
             choose one size with `where`"
        ),
        _ if types.iter().all(|kind| kind.is_numeric()) => DataType::Float64,
        _ => DataType::Utf8,
    };
    let pieces: Vec<ArrayRef> = std::iter::zip(&pieces, tables)
        .map(|(piece, table)| match piece {
            Some(piece) if *piece.data_type() == common => Ok(piece.clone()),
            Some(piece) => arrow_cast::cast(piece, &common),
            None => Ok(new_null_array(&common, table.rows)),
        })
        .try_collect()?;
    join(pieces.iter())
}

#[cfg(test)]
mod tests {
    use crate::table::{Table, table_of};

    #[test]
    fn constants_that_differ_become_columns_and_gaps_are_null() {
        let a = table_of(&[("m", &[1.0, 2.0])]).with_constants([("L", 8.0.into()), ("q", 0.1.into())]);
        let b = table_of(&[("m", &[3.0]), ("e", &[4.0])]).with_constants([("L", 8.0.into()), ("q", 0.2.into())]);
        let both = Table::concat(&[a, b]).unwrap();
        assert_eq!(both.constants().keys().collect::<Vec<_>>(), ["L"]);
        assert_eq!(&*both.numbers("q").unwrap(), [0.1, 0.1, 0.2]);
        assert_eq!(&*both.numbers("L").unwrap(), [8.0; 3]);
        assert_eq!(both.scalars("e").unwrap(), [None, None, Some(4.0.into())]);
        assert!(both.numbers("e").unwrap_err().to_string().contains("no value in 2 of 3 rows"));
    }
}
