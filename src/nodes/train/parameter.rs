//! What the networks that learn a control parameter share.

use anyhow::{Result, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interface;
use super::learning::{CURVE, Design, Learning, curve_shape};
use super::split::{Data, Split};
use super::trained::{Notes, PREDICTED, Trained};
use crate::learn::{Head, Model, Optimizer, Transform};
use crate::nodes::{Cost, Invalid, Load, MAIN, Output, Outputs, Task};
use crate::table::Table;

const SCORES: [&str; 1] = ["rmse"];
/// Every head's answer to so many rows is held at once, to balance the heads.
const MOST_BALANCED: usize = 1 << 16;

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Parameter {
    /// The axis or column of numbers that is learnt, such as the temperature.
    pub label: String,
    /// The factor of Σw² over the hidden layers in the loss.
    #[serde(default = "l2")]
    #[schemars(range(min = 0))]
    l2: f64,
    #[serde(flatten)]
    pub data: Data,
    #[serde(flatten)]
    learning: Learning,
}

fn l2() -> f64 {
    1e-4
}

impl Parameter {
    pub fn prepare(&mut self) -> Result<(), Invalid> {
        self.data.learn(&self.label)?;
        self.data.check().and(self.learning.check())
    }

    pub fn reads(&self) -> Vec<(&'static str, &str)> {
        [self.data.reads(self.learning.holdout), vec![("label", &self.label)]].concat()
    }

    pub fn outputs() -> Vec<Output> {
        vec![(MAIN, Split::shape(SCORES)), curve_shape(Head::Regression)]
    }

    pub fn cost(&self, design: &Design, input: &Load) -> Cost {
        self.learning.cost(design, input)
    }

    pub fn interface(&self) -> Interface {
        let (features, columns) = (self.data.features.clone(), vec![PREDICTED.to_owned()]);
        Interface { features, columns, holdout: self.learning.holdout, ..Interface::default() }
    }

    /// The input's column of the label.
    pub fn labels(&self, task: &Task) -> Result<Table> {
        task.columns(&[&self.label])
    }

    /// The split, and the label's values among its training rows, in rising order.
    pub fn split(&self, task: &Task) -> Result<(Split, Vec<f64>)> {
        let (split, name) = (Split::new(task, &self.data, self.learning.holdout)?, &self.label);
        let labels = self.labels(task)?.numbers(name)?;
        let values = split.train.iter().map(|&row| labels[row]).dedup().sorted_by(f64::total_cmp).dedup().collect_vec();
        ensure!(values.len() > 1, "all training rows have one value of `{name}`; sweep it");
        Ok((split, values))
    }

    /// Trains a network towards each row's target, and scores its predictions of the label.
    pub fn train(&self, task: &Task, split: &Split, design: &Design, notes: Notes, targets: &[f32]) -> Result<Outputs> {
        let (mut network, curve) = self.learning.train(design, task, split, &[], targets)?;
        if let Head::Thresholds { .. } = design.head {
            let some = split.train.iter().copied().step_by(split.train.len().div_ceil(MOST_BALANCED)).collect_vec();
            network.balance(&split.samples(&some, &[], targets), &split.transforms)?;
        }
        let (mut trained, scored) = (Trained { model: Model::Network(network), notes }, split.scored());
        let predicted = trained.apply(&split.samples(scored, &[], &[]), &Transform::IDENTITY)?.numbers(PREDICTED)?;
        let labels = self.labels(task)?.numbers(&self.label)?;
        let misses = std::iter::zip(scored, &predicted).map(|(&row, predicted)| predicted - labels[row]);
        let rmse = split.means(scored, [misses.map(|miss| miss * miss).collect()]).estimate(|means| means[0].sqrt());
        Ok(trained.outputs(split.scores(SCORES, [rmse])?)?.with_table(CURVE, curve))
    }

    pub fn design<'a>(&self, layers: &'a [usize], head: Head) -> Design<'a> {
        Design { recurrent: None, layers, head, optimizer: Optimizer::Adam, l1: 0.0, l2: self.l2 }
    }
}
