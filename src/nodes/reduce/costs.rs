//! `reduce: cost`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rows;
use crate::nodes::{Cost, Kind, Load, Method, Output, Outputs, Role, Shape, Task};
use crate::table::number_column;

const COLUMNS: [&str; 2] = ["simulation_seconds", "analysis_seconds"];

/// The input's rows, with the seconds of one core that `status` foretells for all the tasks behind them.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Costs {
    #[serde(flatten)]
    rows: Rows,
    /// The plan fills these in. A measured time would differ from run to run, and a cached task has none.
    #[serde(skip)]
    pub(crate) seconds: [f64; 2],
}

impl Method for Costs {
    const KIND: Kind = Kind::Reduce;
    const NAME: &'static str = "cost";
    const VERSION: u32 = 1;

    fn reads(&self) -> Vec<(&'static str, &str)> {
        self.rows.reads()
    }

    fn role(&self) -> Role<'_> {
        Role::Bills(self)
    }

    fn outputs(&self, input: &Shape) -> Vec<Output> {
        Shape::union([&self.rows.outputs(input)[0].1, &Shape::default().columns(COLUMNS)]).main()
    }

    fn cost(&self, input: &Load) -> Cost {
        self.rows.cost(input)
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        let mut rows = task.input().project(self.rows.kept(task))?;
        for (name, seconds) in std::iter::zip(COLUMNS, self.seconds) {
            rows = rows.with_column(name, number_column(std::iter::repeat_n(seconds, task.input().rows())))?;
        }
        Ok(Outputs::new(rows))
    }
}
