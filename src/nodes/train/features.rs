//! The columns that a model reads, as rows of numbers, and their symmetries.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt8Type};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::learn::{Row, Transform};
use crate::nodes::Invalid;
use crate::table::{Scalar, Table};

const STATE: &str = "state";

/// The copies of a row that count as much as the row itself.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Augment {
    /// Those of the simulated model's own symmetry where the one feature is `state`, and otherwise none.
    Auto,
    /// No copies.
    None,
    /// The row with every sign inverted.
    Flip,
    /// The row with its discrete states permuted cyclically.
    #[serde(alias = "colors")]
    Colours,
}

impl Augment {
    /// Refuses a symmetry of several columns, which would turn numbers such as `m` along with the configuration.
    pub fn check(self, features: &[String]) -> Result<(), Invalid> {
        if features.len() == 1 || matches!(self, Self::Auto | Self::None) {
            return Ok(());
        }
        let message = format!("a symmetry applies to one column, and the features are `{}`", features.join("`, `"));
        Err(Invalid::new("augment", message, "remove `augment`, or use it in the `encode` node that reads the states"))
    }
}

/// The named columns side by side. A lone column is not copied.
pub struct Features {
    values: Values,
    width: usize,
    is_state: bool,
    symmetry: Option<String>,
}

enum Values {
    Real(ScalarBuffer<f32>),
    /// With the number of states.
    States(ScalarBuffer<u8>, u8),
}

impl Features {
    /// The features of a model that names none.
    pub fn default_names() -> Vec<String> {
        vec![STATE.to_owned()]
    }

    pub fn read(table: &Table, names: &[String]) -> Result<Self> {
        if let [name] = names {
            return Self::column(table, name);
        }
        let columns: Vec<Self> = names.iter().map(|name| Self::column(table, name)).try_collect()?;
        let width = columns.iter().map(|column| column.width).sum();
        let mut values = Vec::with_capacity(width * table.rows());
        for (row, column) in (0..table.rows()).cartesian_product(&columns) {
            column.row(row).append_to(&mut values);
        }
        Ok(Self { values: Values::Real(values.into()), width, is_state: false, symmetry: None })
    }

    fn column(table: &Table, name: &str) -> Result<Self> {
        let column = table.column(name)?;
        let (cells, width) = match column.as_fixed_size_list_opt() {
            Some(lists) => (lists.values().clone(), lists.value_length() as usize),
            None => (crate::table::number_column(table.numbers(name)?.iter().copied()), 1),
        };
        let is_full = width > 0 && column.null_count() + cells.null_count() == 0;
        ensure!(is_full, "`{name}` has no value in some rows; leave them out with `where`");
        let values = match cells.as_primitive_opt::<UInt8Type>().filter(|_| table.has("states")) {
            Some(states) => {
                let count = table.constants().get("states").and_then(Scalar::whole).and_then(|n| u8::try_from(n).ok());
                let highest = states.values().iter().fold(1, |highest: u8, &state| highest.max(state));
                let Some(count) = count.filter(|&count| highest < count) else {
                    bail!(
                        "`states` must be one number for all rows, above every value of `{name}`; choose with `where`"
                    )
                };
                Values::States(states.values().clone(), count)
            }
            None => {
                let real = arrow_cast::cast(&cells, &DataType::Float32)?;
                let values = real.as_primitive::<Float32Type>().values();
                let is_finite = values.iter().fold(real.null_count() == 0, |all, value| all & value.is_finite());
                ensure!(is_finite, "`{name}` holds values that are not finite in single precision; scale or mend them");
                Values::Real(values.clone())
            }
        };
        let symmetry = table.constants().get("symmetry").map(Scalar::to_string);
        Ok(Self { values, width, is_state: name == STATE, symmetry })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        self.rows(row..row + 1)
    }

    /// Some rows end to end, as a sequence is read.
    pub fn rows(&self, rows: Range<usize>) -> Row<'_> {
        let places = rows.start * self.width..rows.end * self.width;
        match &self.values {
            Values::Real(values) => Row::Real(&values[places]),
            Values::States(states, count) => Row::States(&states[places], *count),
        }
    }

    /// The largest magnitude that a model is shown.
    pub fn largest(&self) -> f32 {
        match &self.values {
            // The bits of finite magnitudes have the same order, and their maximum vectorises.
            Values::Real(values) => {
                f32::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits())))
            }
            Values::States(..) => 1.0,
        }
    }

    /// The transform that makes each copy, starting with the row itself.
    pub fn transforms(&self, augment: Augment) -> Result<Vec<Transform>> {
        let states = match self.values {
            Values::Real(_) => None,
            Values::States(_, count) => Some(count),
        };
        Ok(match (augment, self.symmetry.as_deref().filter(|_| self.is_state), states) {
            (Augment::Flip, ..) | (Augment::Auto, Some("flip"), _) | (Augment::Colours, _, Some(2)) => {
                Transform::signs()
            }
            (Augment::Auto | Augment::Colours, Some("permutation"), Some(count))
            | (Augment::Colours, None, Some(count)) => Transform::colourings(count),
            (Augment::Colours, ..) => bail!("these rows have no colours to permute; write `augment: flip` or `none`"),
            _ => vec![Transform::IDENTITY],
        })
    }
}
