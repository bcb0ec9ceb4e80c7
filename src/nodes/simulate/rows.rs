//! The table of one point: a row for each sample of each chain.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array, Float64Array, Int32Array, Int64Array, UInt8Array};
use arrow_schema::Field;

use super::Simulate;
use super::control::Parameter;
use super::history::Chain;
use super::models::ModelSettings;
use crate::nodes::{Cell, Shape, scalar_settings};
use crate::physics::Snapshots;
use crate::table::{Coordinates, Table};

impl<M: ModelSettings> Simulate<M> {
    pub(super) fn shape(&self) -> Shape {
        let parameters = M::Parameter::READINGS.iter().map(|reading| reading.0);
        Shape::default()
            .keys(["chain", "t"])
            .columns(parameters.filter(|_| self.control.is_scheduled()))
            .columns(["m"])
            .columns(self.model.model().is_two_sided().then_some("m_signed"))
            .columns(self.sampling.records_state().then_some("state"))
            .constants(self.constants().into_keys())
    }

    /// The size of a row in memory.
    pub(super) fn row_bytes(&self) -> f64 {
        let model = self.model.model();
        let numbers = 2 + usize::from(model.is_two_sided());
        let parameters = if self.control.is_scheduled() { M::Parameter::READINGS.len() } else { 0 };
        (4 + 8 * (numbers + parameters)) as f64 + self.state_cell().map_or(0.0, |state| state.bytes)
    }

    pub(super) fn state_cell(&self) -> Option<Cell> {
        let width = self.geometry.outline().sites as f64;
        let bytes = width * if self.model.model().states().is_some() { 1.0 } else { 4.0 };
        self.sampling.records_state().then_some(Cell { name: "state", width, bytes })
    }

    fn constants(&self) -> Coordinates {
        let (model, mut constants) = (self.model.model(), scalar_settings(self));
        // How an edge list was spelt must not reach the table.
        constants.remove("file");
        let mut add = |name: &str, value| constants.insert(name.to_owned(), value);
        add("model", M::NAME.into());
        add("N", (self.geometry.outline().sites as f64).into());
        add("symmetry", if model.is_two_sided() { "flip" } else { "permutation" }.into());
        if let Some(states) = model.states() {
            add("states", f64::from(states).into());
        }
        for (name, reading) in M::Parameter::READINGS.iter().filter(|_| !self.control.is_scheduled()) {
            add(name, reading(self.control.schedule().first).into());
        }
        constants
    }

    pub(super) fn table(&self, histories: Vec<Chain>) -> Result<Table> {
        let (samples, every) = (self.sampling.samples, self.sampling.every);
        let times: Vec<i64> = (1..=samples as i64).map(|sample| sample * every as i64).collect();
        let mut chains = Vec::with_capacity(samples * histories.len());
        (0..histories.len() as i32).for_each(|chain| chains.extend(std::iter::repeat_n(chain, samples)));
        let mut columns: Vec<(&str, ArrayRef)> = vec![
            ("chain", Arc::new(Int32Array::from(chains))),
            ("t", Arc::new(Int64Array::from(times.repeat(histories.len())))),
        ];
        for &(name, reading) in M::Parameter::READINGS.iter().filter(|_| self.control.is_scheduled()) {
            let values =
                histories.iter().flat_map(|history| times.iter().map(|&t| reading(history.course.at(t as u64))));
            columns.push((name, Arc::new(Float64Array::from(values.collect::<Vec<_>>()))));
        }
        let signed = Float64Array::from(histories.iter().map(|history| &history.m[..]).collect::<Vec<_>>().concat());
        if self.model.model().is_two_sided() {
            columns.extend([
                ("m", Arc::new(signed.unary(f64::abs) as Float64Array) as _),
                ("m_signed", Arc::new(signed) as _),
            ]);
        } else {
            columns.push(("m", Arc::new(signed)));
        }
        if let Some(snapshots) = histories.into_iter().filter_map(|history| history.snapshots).reduce(Snapshots::join) {
            let sites: ArrayRef = match snapshots {
                Snapshots::Continuous(opinions) => Arc::new(Float32Array::from(opinions)),
                Snapshots::Discrete(states) => Arc::new(UInt8Array::from(states)),
            };
            let site = Arc::new(Field::new_list_field(sites.data_type().clone(), false));
            let width = self.geometry.outline().sites as i32;
            columns.push(("state", Arc::new(FixedSizeListArray::try_new(site, width, sites, None)?)));
        }
        Ok(Table::new(columns)?.with_constants(self.constants()))
    }
}
