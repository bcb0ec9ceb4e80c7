//! Sorts the input into the series of each group, batch by batch. What outgrows a batch waits in a scratch file.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_ord::sort::{SortColumn, lexsort_to_indices};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::series::{Series, values};
use crate::nodes::columns::{CHAIN, TIME};
use crate::nodes::groups::{By, Group};
use crate::nodes::{Outputs, Task};
use crate::stats::Values;
use crate::store::{Reel, Tape};
use crate::table::{Coordinates, Scalar, Table, error_of, gap};

/// What a reduction needs of each series.
#[derive(Default)]
pub(super) struct Needs {
    /// Columns of numbers.
    pub columns: Vec<String>,
    /// Whether it takes the magnitude of the first.
    pub magnitude: bool,
    /// Whether it also needs the first for all rows, in their order.
    pub whole: bool,
    /// Columns or constants that should have one value in a series.
    pub settings: Vec<String>,
}

/// One series for each group and each value of the keys that stand before `chain` and `t`, such as gathered axes.
pub(super) struct Gathering<'a> {
    task: &'a Task<'a>,
    by: &'a By,
    needs: Needs,
    /// The columns of `by`, and then those that tell a group's series apart.
    names: Vec<String>,
    /// Those of `chain` and `t` that vary within a series.
    order: Vec<&'static str>,
    /// Whether a key such as that of augmented copies lets a chain have several rows at one time.
    copies: bool,
    tape: Arc<Tape<'a>>,
    whole: Reel<'a>,
    /// In the order of their first rows.
    series: Vec<Series<'a>>,
    places: FxHashMap<Vec<Scalar>, usize>,
}

impl<'a> Gathering<'a> {
    pub fn new(task: &'a Task<'a>, by: &'a By, mut needs: Needs) -> Result<Self> {
        let (keys, mut names) = (task.keys(), by.columns(task));
        let is_column = |name: &str| task.input().columns().any(|column| column.0 == name);
        let varies = |name: &str| is_column(name) && !by.by.iter().any(|own| own == name);
        let (outer, inner) =
            keys.split_at(keys.iter().position(|key| key == CHAIN || key == TIME).unwrap_or(keys.len()));
        names.extend(outer.iter().filter(|key| varies(key)).cloned());
        // A derived result may use a setting that differs between the groups.
        let is_measured = |name: &str| needs.columns.iter().any(|own| own == name || error_of(own) == name);
        let operands = task.derived().values().flat_map(|expression| expression.names());
        needs.settings.extend(operands.filter(|name| is_column(name) && !is_measured(name)).cloned().collect_vec());
        let (order, tape) = ([CHAIN, TIME].into_iter().filter(|name| varies(name)).collect(), Tape::new(task.store));
        let (copies, whole) = (inner.iter().any(|key| key != CHAIN && key != TIME), tape.reel());
        let (series, places) = Default::default();
        let mut this = Self { task, by, needs, names, order, copies, tape, whole, series, places };
        this.read()?;
        Ok(this)
    }

    /// The first column for all rows, if it was asked for.
    pub fn whole(&self) -> Values<'_> {
        values(&self.whole)
    }

    /// Stacks what each group gives of its series. The group has only its first row, and of that only the settings.
    pub fn each(&self, run: &(dyn Fn(&Group, &[&Series]) -> Result<Outputs> + Sync)) -> Result<Outputs> {
        let (width, places) = (self.by.columns(self.task).len(), self.places.iter().sorted_unstable().collect_vec());
        let groups = places.chunk_by(|a, b| a.0[..width] == b.0[..width]).map(|own| (own[0].0[..width].to_vec(), own));
        let rows = |places: &&[(_, &usize)]| {
            let first = places.iter().map(|place| *place.1).min().unwrap_or_default();
            self.series[first].settings(self.task.input().constant_rows(1))
        };
        let outputs = self.by.stack(self.task, &groups.collect_vec(), rows, |group, places| {
            let series = places.iter().map(|place| &self.series[*place.1]).collect_vec();
            ensure!(
                series.iter().all(|series| series.is_in_order),
                "several rows of one chain have the same `{TIME}`; name what tells them apart in `by`, \
                 or call that column `{CHAIN}` if they are independent runs of one system"
            );
            run(group, &series)
        });
        self.tape.check()?;
        outputs
    }

    fn read(&mut self) -> Result<()> {
        let names = self.names.iter().chain(&self.needs.columns).chain(&self.needs.settings).cloned().collect_vec();
        let names = names.iter().map(String::as_str).chain(self.order.iter().copied()).collect_vec();
        let mut grown: Vec<usize> = Vec::new();
        for batch in self.task.batches(&names) {
            // Only now is it known that there is more, so an input of one batch needs no file.
            grown.into_iter().try_for_each(|series| self.series[series].spill())?;
            self.whole.spill()?;
            grown = self.add(&batch?)?;
        }
        ensure!(!self.series.is_empty(), "the input has no rows");
        if self.series.iter().all(|series| series.is_in_order) {
            return Ok(());
        }
        let table = self.task.columns(&names)?;
        // Last comes the position, which makes the sort stable.
        let positions: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..table.rows() as u64));
        let columns = self.order.iter().map(|name| table.column(name)).chain([Ok(positions)]);
        let columns: Vec<_> = columns.map_ok(|values| SortColumn { values, options: None }).try_collect()?;
        let sorted = lexsort_to_indices(&columns, None)?.values().iter().map(|&row| row as usize).collect_vec();
        self.series.iter_mut().for_each(|series| series.restart(&self.tape));
        self.needs.whole = false;
        self.add(&table.take(&sorted)?).map(drop)
    }

    /// Returns the series that have grown.
    fn add(&mut self, batch: &Table) -> Result<Vec<usize>> {
        let (needs, names, order) = (&self.needs, &self.names, &self.order);
        for name in order {
            let is_full = batch.column(name)?.null_count() == 0;
            ensure!(is_full, "some rows have no `{CHAIN}` or no `{TIME}`; leave them out with `where`");
        }
        let times = order.contains(&TIME).then(|| batch.numbers(TIME)).transpose()?;
        let mut columns: Vec<_> = needs.columns.iter().map(|name| batch.numbers(name)).try_collect()?;
        if needs.magnitude && columns[0].iter().fold(false, |signed, &m| signed | (m < 0.0)) {
            columns[0] = columns[0].iter().map(|m| m.abs()).collect();
        }
        if needs.whole {
            self.whole.extend(&columns[0]);
        }
        let steady = names.iter().chain(&needs.settings).map(String::as_str);
        let (runs, cells) = batch.runs(&steady.chain(order.contains(&CHAIN).then_some(CHAIN)).collect_vec())?;
        let (keys, rest) = cells.split_at(names.len());
        let (settings, chains) = rest.split_at(needs.settings.len());
        let (mut grown, mut key, outer) = (Vec::new(), Vec::new(), self.by.columns(self.task).len());
        for (run, rows) in runs.into_iter().enumerate() {
            key.clear();
            for (name, cells) in names.iter().zip(keys) {
                key.push(cells[run].clone().ok_or_else(|| gap(name))?);
            }
            let settings = settings.iter().map(|cells| &cells[run]);
            let index = self.places.get(&key).copied().unwrap_or(self.series.len());
            if index == self.series.len() {
                let place: Coordinates = names.iter().cloned().zip(key.iter().cloned()).skip(outer).collect();
                let reels = columns.iter().map(|_| self.tape.reel()).collect();
                self.series.push(Series::new(
                    place,
                    reels,
                    needs.settings.iter().cloned().zip(settings.clone().cloned()),
                ));
                self.places.insert(key.clone(), index);
            }
            let (series, chain) = (&mut self.series[index], chains.first().and_then(|chains| chains[run].as_ref()));
            series.note(settings);
            series.place_rows(chain, times.as_ref().map(|times| &times[rows.clone()]), rows.len(), self.copies);
            series.extend(columns.iter().map(|column| &column[rows.clone()]));
            grown.push(index);
        }
        Ok(grown)
    }
}
