//! `by`, which reductions and fits share: one result for each group of rows.

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{CHAIN, TIME};
use super::{Cost, Invalid, Load, Outputs, Shape, Task};
use crate::stats::Estimate;
use crate::table::{Coordinates, Scalar, Table, describe, error_of, number_column, repeat_each};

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

/// The results of at most so many groups are stacked at once, while they are in the processor's cache.
const AT_ONCE: usize = 128;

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
        let (seconds, bytes) = (5e-4 + 2e-8 * input.rows + 1e-5 * rows, 2e3 + 16.0 * estimates as f64 * rows);
        Cost { seconds, rows, bytes, memory: 2e3 * rows, ..Cost::default() }
    }

    /// Stacks what each group gives, under the group's values.
    pub fn each(&self, task: &Task, run: impl Fn(&Group) -> Result<Outputs> + Sync) -> Result<Outputs> {
        anyhow::ensure!(task.input().rows() > 0, "the input has no rows");
        let (names, input) = (self.columns(task), task.input());
        let groups = if names.is_empty() { vec![(Vec::new(), input.clone())] } else { input.group_by(&names)? };
        self.stack(task, &groups, |rows| Ok(rows.clone()), |group, _| run(group))
    }

    /// Those of its names that are not constants of the input.
    pub fn columns(&self, task: &Task) -> Vec<String> {
        self.by.iter().filter(|&name| !task.input().constants().contains_key(name)).cloned().collect()
    }

    /// Stacks what `run` makes of some groups, each of which has its values of the [columns](Self::columns) and
    /// something that gives its `rows`. They are in order, so the error that is shown does not depend on the threads.
    pub fn stack<T: Sync>(
        &self,
        task: &Task,
        groups: &[(Vec<Scalar>, T)],
        rows: impl Fn(&T) -> Result<Table> + Sync,
        run: impl Fn(&Group, &T) -> Result<Outputs> + Sync,
    ) -> Result<Outputs> {
        let names = self.columns(task);
        let give = |(values, source): &(Vec<Scalar>, T)| {
            let place = names.iter().cloned().zip(values.iter().cloned()).collect();
            let group = Group { task, rows: rows(source)?, place };
            let outputs = run(&group, source);
            let outputs = if names.is_empty() { outputs } else { outputs.with_context(|| describe(&group.place)) };
            Ok(outputs?.tables.into_iter().map(|(name, table)| Stacked::new(name, table)).collect())
        };
        let at_once = (groups.len() / AT_ONCE).clamp(1, AT_ONCE);
        let some = groups.par_chunks(at_once).map(|groups| Stacked::all(groups.iter().map(give))).collect::<Vec<_>>();
        let mut outputs = Outputs::new(Table::default());
        for Stacked { name, first, mut table, lengths } in Stacked::all(some.into_iter())? {
            for (position, name) in names.iter().enumerate().filter(|(_, name)| first.stored(name).is_none()) {
                let runs = groups.iter().map(|group| Some(&group.0[position])).zip(lengths.iter().copied());
                table = table.with_column(name, repeat_each(&runs.collect_vec())?)?;
            }
            let columns = names.iter().map(String::as_str).chain(first.columns().map(|(name, _)| name));
            outputs = outputs.with_table(name, table.project(columns)?);
        }
        Ok(outputs)
    }
}

/// One table of the results of some groups.
struct Stacked {
    name: &'static str,
    table: Table,
    /// That of the first group, whose columns are kept.
    first: Table,
    /// The rows of each group.
    lengths: Vec<usize>,
}

impl Stacked {
    fn new(name: &'static str, table: Table) -> Self {
        Self { name, first: table.clone(), lengths: vec![table.rows()], table }
    }

    /// Stacks the tables of the same place in each list.
    fn all(lists: impl Iterator<Item = Result<Vec<Self>>>) -> Result<Vec<Self>> {
        let mut lists: Vec<_> = lists.map_ok(Vec::into_iter).try_collect()?;
        let (first, rest) = lists.split_first_mut().context("the input has no rows")?;
        let stack = |mut own: Self| {
            let mut tables = vec![own.table];
            for other in rest.iter_mut().filter_map(Iterator::next) {
                tables.push(other.table);
                own.lengths.extend(other.lengths);
            }
            Ok(Self { table: Table::concat(&tables)?, ..own })
        };
        first.map(stack).collect()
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
