//! `by`, which reductions and fits share: one result for each group of rows.

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{CHAIN, TIME};
use super::{Cost, Invalid, Load, Outputs, Shape, Task};
use crate::stats::Estimate;
use crate::table::{Coordinates, Table, describe, error_of, number_column};

/// A function of the quantities that a method estimates, in their order.
pub(super) type Function<'a> = &'a dyn Fn(&[f64]) -> f64;

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub(super) struct By {
    /// Columns whose values each get a result of their own.
    #[serde(default)]
    pub by: Vec<String>,
}

/// The rows that share their values of `by`.
pub(super) struct Group<'a> {
    pub task: &'a Task<'a>,
    pub rows: Table,
    pub place: Coordinates,
}

impl By {
    /// Refuses a column that would stand twice in a result, whose other columns are `taken`.
    pub fn check<'a>(&'a self, taken: impl IntoIterator<Item = &'a str>) -> Result<(), Invalid> {
        let twice = taken.into_iter().unique().chain(self.by.iter().map(String::as_str)).duplicates().next();
        twice.map_or(Ok(()), |name| {
            Err(Invalid::new("by", format!("the result would have `{name}` twice"), "take it out of `by`"))
        })
    }

    /// What a method reads, with these columns.
    pub fn reads<'a>(
        &'a self,
        own: impl IntoIterator<Item = (&'static str, &'a String)>,
    ) -> Vec<(&'static str, &'a str)> {
        own.into_iter().chain(self.by.iter().map(|name| ("by", name))).map(|(key, name)| (key, name.as_str())).collect()
    }

    /// The first keys of a result. A constant flows on as it is.
    pub fn keys(&self, input: &Shape) -> Shape {
        Shape::default().keys(self.by.iter().filter(|name| input.columns.contains(name)))
    }

    /// The cost of a reduction that gives so many estimates for each group.
    pub fn cost(&self, input: &Load, estimates: usize) -> Cost {
        let values = |name: &String| match (&**name, input.chains) {
            (TIME, Some(chains)) => chains.frames,
            (CHAIN, Some(chains)) => chains.count,
            _ => 1.0,
        };
        let rows = self.by.iter().map(values).product::<f64>().min(input.rows).max(1.0);
        let (seconds, bytes) = (5e-4 + 2e-8 * input.rows + 2e-5 * rows, 2e3 + 16.0 * estimates as f64 * rows);
        Cost { seconds, rows, bytes, memory: 2e3 * rows, ..Cost::default() }
    }

    /// Stacks what each group gives, under the group's values.
    pub fn each(&self, task: &Task, run: impl Fn(&Group) -> Result<Outputs> + Sync) -> Result<Outputs> {
        anyhow::ensure!(task.input().rows() > 0, "the input has no rows");
        let groups = split(task.input(), &self.columns(task))?.into_par_iter();
        self.stack(task, groups.map(|(place, rows)| Group { task, rows, place }.give(&run)).collect())
    }

    /// Those of its names that are not constants of the input.
    pub fn columns(&self, task: &Task) -> Vec<String> {
        self.by.iter().filter(|&name| !task.input().constants().contains_key(name)).cloned().collect()
    }

    /// Stacks what the groups [gave](Group::give). They are in order, so the error that is shown does not depend on
    /// the threads.
    pub fn stack(&self, task: &Task, results: Vec<Result<(Coordinates, Outputs)>>) -> Result<Outputs> {
        let results: Vec<(Coordinates, Outputs)> = results.into_iter().try_collect()?;

        let (names, mut stacked) = (self.columns(task), Outputs::new(Table::default()));
        for (name, first) in &results[0].1.tables {
            let parts =
                results.iter().map(|(place, outputs)| outputs.tables[name].clone().with_constants(place.clone()));
            let columns = names.iter().map(String::as_str).chain(first.columns().map(|(name, _)| name));
            stacked = stacked.with_table(name, Table::concat(&parts.collect_vec())?.project(columns)?);
        }
        Ok(stacked)
    }
}

/// The rows with each combination of values of some columns.
pub(super) fn split(table: &Table, names: &[String]) -> Result<Vec<(Coordinates, Table)>> {
    if names.is_empty() {
        return Ok(vec![(Coordinates::new(), table.clone())]);
    }
    let groups = table.group_by(names)?.into_iter();
    Ok(groups.map(|(values, rows)| (names.iter().cloned().zip(values).collect(), rows)).collect())
}

impl Group<'_> {
    /// Its values of `by`, and what `run` makes of it.
    pub fn give(self, run: impl FnOnce(&Self) -> Result<Outputs>) -> Result<(Coordinates, Outputs)> {
        let outputs = run(&self);
        let outputs = if self.place.is_empty() { outputs } else { outputs.with_context(|| describe(&self.place)) };
        Ok((self.place, outputs?))
    }

    /// Tells the user of a doubt about this group.
    pub fn warn(&self, message: impl std::fmt::Display) {
        self.warn_at(&Coordinates::new(), message);
    }

    /// Tells the user of a doubt about a part of this group.
    pub fn warn_at(&self, part: &Coordinates, message: impl std::fmt::Display) {
        let place = describe(&self.place.clone().into_iter().chain(part.clone()).collect());
        self.task.warn(if place.is_empty() { message.to_string() } else { format!("{place}: {message}") });
    }

    /// A row of the `named` quantities with their errors, some `plain` numbers, and the node's derived columns.
    /// `estimate` resamples any function of the quantities.
    pub fn row<S: AsRef<str>>(
        &self,
        named: &[S],
        estimate: impl Fn(Function) -> Estimate,
        plain: &[(&str, f64)],
    ) -> Result<Table> {
        let cells = |name: &str, Estimate { value, error }| [(name.to_owned(), value), (error_of(name), error)];
        let estimates = named.iter().enumerate().flat_map(|(i, name)| cells(name.as_ref(), estimate(&|all| all[i])));
        let numbers = estimates.chain(plain.iter().map(|&(name, value)| (name.to_owned(), value)));
        let mut row = Table::new(numbers.map(|(name, value)| (name, number_column([value]))))?;

        for (name, expression) in self.task.derived() {
            let places = expression.names().iter().map(|used| named.iter().position(|name| name.as_ref() == used));
            let places = places.collect_vec();
            let fixed = expression.names().iter().map(|used| {
                let source = if row.has(used) { row.clone() } else { self.rows.take(&[0])? };
                anyhow::Ok(source.nullable_numbers(used)?.iter().next().flatten().unwrap_or(f64::NAN))
            });
            let fixed: Vec<f64> = fixed.try_collect()?;
            let derived = estimate(&|all| {
                let values = std::iter::zip(&places, &fixed).map(|(place, &fixed)| place.map_or(fixed, |i| all[i]));
                expression.evaluate(&values.collect_vec())
            });
            for (name, value) in cells(name, derived) {
                row = row.with_column(name, number_column([value]))?;
            }
        }
        Ok(row)
    }
}
