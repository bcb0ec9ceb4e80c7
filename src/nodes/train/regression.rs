//! `train: regression`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interface;
use super::parameter::Parameter;
use super::trained::Notes;
use crate::learn::Head;
use crate::nodes::{Cost, Files, Invalid, Kind, Load, Method, Output, Outputs, Shape, Task};

/// A dense network that predicts a number, by least squares.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Regression {
    #[serde(flatten)]
    parameter: Parameter,
    /// The widths of the hidden layers. A deeper network learns the number better, and shows a transition less well.
    #[serde(default = "layers")]
    #[schemars(length(max = 64), inner(range(min = 1)))]
    layers: Vec<usize>,
}

fn layers() -> Vec<usize> {
    vec![16]
}

impl Method for Regression {
    const KIND: Kind = Kind::Train;
    const NAME: &'static str = "regression";
    const VERSION: u32 = 1;
    const SEEDED: bool = true;
    const USES_GPU: bool = true;

    fn prepare(&mut self, _: &Files) -> Result<(), Invalid> {
        self.parameter.prepare()
    }

    fn reads(&self) -> Vec<(&'static str, &str)> {
        self.parameter.reads()
    }

    fn gathers(&self) -> Vec<&str> {
        vec![&self.parameter.label]
    }

    fn streams(&self) -> Option<&str> {
        self.parameter.data.streams()
    }

    fn reads_batches(&self) -> bool {
        self.parameter.data.streams().is_some()
    }

    fn outputs(&self, _: &Shape) -> Vec<Output> {
        Parameter::outputs()
    }

    fn cost(&self, input: &Load) -> Cost {
        self.parameter.cost(&self.parameter.design(&self.layers, Head::Regression), input)
    }

    fn interface(&self) -> Option<Interface> {
        Some(self.parameter.interface())
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        let (split, values) = self.parameter.split(task)?;
        let notes = Notes { ranges: vec![(values[0], values[values.len() - 1])], ..Notes::default() };
        let targets = notes.conditions(&self.parameter.labels(task)?, std::slice::from_ref(&self.parameter.label))?;
        let design = self.parameter.design(&self.layers, Head::Regression);
        self.parameter.train(task, &split, &design, notes, &targets)
    }
}
