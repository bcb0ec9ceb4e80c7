//! `train: confusion`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parameter::Parameter;
use super::trained::Notes;
use super::{Interface, MOST_CLASSES};
use crate::learn::Head;
use crate::nodes::{Cost, Files, Invalid, Kind, Load, Method, Output, Outputs, Shape, Task};

/// The plan does not know how many values the label has.
const USUAL: Head = Head::Thresholds { count: 63 };

/// One network with a head for each trial threshold between the label's values, which learns on which side a row lies.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Confusion {
    #[serde(flatten)]
    parameter: Parameter,
    /// The widths of the hidden layers.
    #[serde(default = "layers")]
    #[schemars(length(max = 64), inner(range(min = 1)))]
    layers: Vec<usize>,
}

fn layers() -> Vec<usize> {
    vec![32, 16]
}

impl Method for Confusion {
    const KIND: Kind = Kind::Train;
    const NAME: &'static str = "confusion";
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
        self.parameter.cost(&self.parameter.design(&self.layers, USUAL), input)
    }

    fn interface(&self) -> Option<Interface> {
        Some(self.parameter.interface())
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        let ((split, values), name) = (self.parameter.split(task)?, &self.parameter.label);
        ensure!(
            values.len() <= MOST_CLASSES,
            "`{name}` has over {MOST_CLASSES} values; keep fewer with `where`, or use `train: regression`"
        );
        let place = |label: &f64| values.partition_point(|value| value < label) as f32;
        let places = self.parameter.labels(task)?.numbers(name)?.iter().map(place).collect_vec();
        let notes = Notes { classes: values.iter().map(|&value| value.into()).collect(), ..Notes::default() };
        let design = self.parameter.design(&self.layers, Head::Thresholds { count: values.len() - 1 });
        self.parameter.train(task, &split, &design, notes, &places)
    }
}
