//! `load: table`.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern;
use crate::formats::{self, Extent};
use crate::nodes::{Cost, DataFile, Files, Invalid, Kind, Load, Method, Output, Outputs, Shape, Task};
use crate::table::{Coordinates, Table};

/// A table of the user's own: text separated by commas, semicolons, tabs or spaces, or Parquet.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct LoadTable {
    /// The path, from the experiment's folder. In `data/run_L{L}.dat`, `{L}` makes an axis of the files that match,
    /// and `*` matches anything.
    file: DataFile,
    /// The names of the columns in order, where the file has no header, or in place of it.
    #[schemars(length(min = 1))]
    columns: Option<Vec<String>>,
    #[serde(skip)]
    survey: Survey,
}

/// What planning finds out about the file.
#[derive(Debug, Default)]
struct Survey {
    /// What its name says.
    axes: Coordinates,
    columns: Vec<String>,
    bytes: f64,
}

impl Method for LoadTable {
    const KIND: Kind = Kind::Load;
    const NAME: &'static str = "table";
    const VERSION: u32 = 1;

    fn expand(self, files: &Files) -> Result<Vec<(Coordinates, Self)>, Invalid> {
        let one = |(axes, path): (Coordinates, String)| {
            (
                axes.clone(),
                Self { file: path.into(), columns: self.columns.clone(), survey: Survey { axes, ..Survey::default() } },
            )
        };
        Ok(pattern::matches(self.file.written(), files.folder())?.into_iter().map(one).collect())
    }

    fn prepare(&mut self, files: &Files) -> Result<(), Invalid> {
        let bytes = self.file.open("file", files)?;
        let fault = |cause: String| Invalid::new("file", format!("`{}`: {cause}", self.file.written()), "");
        let head =
            formats::table(&bytes, self.columns.as_deref(), Extent::Head).map_err(|error| fault(error.to_string()))?;
        let head = Table::from_batch(&head).map_err(|error| fault(error.to_string()))?;
        for (axis, named) in &self.survey.axes {
            if let Some(held) = head.scalars(axis).into_iter().flatten().flatten().find(|held| held != named) {
                return Err(fault(format!(
                    "its name says {axis} = {named}, but its column `{axis}` holds {held}; rename one of them"
                )));
            }
        }
        self.survey.columns = head.names().map(str::to_owned).collect();
        self.survey.bytes = bytes.len() as f64;
        Ok(())
    }

    fn outputs(&self, _: &Shape) -> Vec<Output> {
        Shape::default().columns(&self.survey.columns).main()
    }

    fn cost(&self, _: &Load) -> Cost {
        let Survey { bytes, ref columns, .. } = self.survey;
        Cost {
            seconds: 5e-4 + 4e-9 * bytes,
            rows: bytes / (10.0 * columns.len() as f64),
            bytes: 2e3 + bytes,
            ..Cost::default()
        }
    }

    fn run(&self, _: &Task) -> Result<Outputs> {
        let batch = formats::table(&self.file.read()?, self.columns.as_deref(), Extent::Whole);
        Ok(Outputs::new(Table::from_batch(&batch.with_context(|| format!("`{}`", self.file.written()))?)?))
    }
}
