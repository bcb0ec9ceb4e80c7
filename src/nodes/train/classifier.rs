//! `train: classifier`.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interface;
use super::learning::{CURVE, Design, Learning, curve_shape};
use super::split::{Data, Split};
use super::trained::{Notes, Trained};
use crate::learn::{Head, Model, Optimizer, Transform, likeliest};
use crate::nodes::{Cost, Files, Given, Invalid, Kind, Load, MAIN, Method, Output, Outputs, Reference, Shape, Task};
use crate::table::Scalar;

const SCORES: [&str; 2] = ["accuracy", "loss"];
const MOST_CLASSES: usize = 256;

/// A dense network that gives the probability of each class. The defaults are the architecture of Silva Neto et al.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Classifier {
    /// The axis or column whose values are the classes.
    label: String,
    /// Makes two classes of the label: `below` this value, and `above` or at it.
    threshold: Option<Given>,
    /// The label's values in the order of `rho_1`, `rho_2` and so on. By default they are sorted, and only two have
    /// columns of their own.
    #[serde(default)]
    #[schemars(length(max = MOST_CLASSES))]
    classes: Vec<String>,
    /// The widths of the hidden layers.
    #[serde(default = "layers")]
    #[schemars(length(max = 64), inner(range(min = 1)))]
    layers: Vec<usize>,
    /// How gradients become steps.
    #[serde(default = "adam")]
    optimizer: Optimizer,
    /// The factor of Σ|w| over the hidden layers in the loss.
    #[serde(default)]
    #[schemars(range(min = 0))]
    l1: f64,
    /// The factor of Σw² over the hidden layers in the loss.
    #[serde(default = "l2")]
    #[schemars(range(min = 0))]
    l2: f64,
    #[serde(flatten)]
    data: Data,
    #[serde(flatten)]
    learning: Learning,
}

fn layers() -> Vec<usize> {
    vec![128, 64]
}

fn adam() -> Optimizer {
    Optimizer::Adam
}

fn l2() -> f64 {
    1e-4
}

impl Method for Classifier {
    const KIND: Kind = Kind::Train;
    const NAME: &'static str = "classifier";
    const VERSION: u32 = 1;
    const SEEDED: bool = true;

    fn prepare(&mut self, _: &Files) -> Result<(), Invalid> {
        if self.data.features.contains(&self.label) {
            let message = format!("`{}` is both a feature and the label", self.label);
            return Err(Invalid::new("features", message, "take it out of `features`"));
        }
        if let Some(threshold) = &self.threshold {
            threshold.check("threshold", false)?;
            if !self.classes.is_empty() {
                return Err(Invalid::new("classes", "a `threshold` makes its own two classes", "remove `classes`"));
            }
        }
        if self.classes.len() == 1 || !self.classes.iter().all_unique() {
            return Err(Invalid::new("classes", "these are not two or more different classes", "list each class once"));
        }
        self.data.keep_sign(std::slice::from_ref(&self.label))?;
        self.data.check().and(self.learning.check())
    }

    fn reads(&self) -> Vec<(&'static str, &str)> {
        [self.data.reads(self.learning.holdout), vec![("label", &self.label)]].concat()
    }

    fn gathers(&self) -> Vec<&str> {
        vec![&self.label]
    }

    fn references(&self) -> Vec<(&'static str, &Reference)> {
        self.threshold.iter().filter_map(|threshold| Some(("threshold", threshold.reference()?))).collect()
    }

    fn outputs(&self, _: &Shape) -> Vec<Output> {
        vec![(MAIN, Split::shape(SCORES)), curve_shape(self.design(2).head)]
    }

    fn cost(&self, input: &Load) -> Cost {
        self.learning.cost(&self.design(2), input)
    }

    fn interface(&self) -> Option<Interface> {
        let (features, columns) = (self.data.features.clone(), Trained::class_columns(self.classes.len().max(2)));
        Some(Interface { features, conditions: Vec::new(), columns, holdout: self.learning.holdout })
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        let split = Split::new(task, &self.data, self.learning.holdout)?;
        let (classes, labels) = self.labels(task)?;
        self.check_classes(&classes, split.train.iter().map(|&row| labels[row]))?;
        let (mut network, curve) = self.learning.train(&self.design(classes.len()), task, &split, &labels, &[])?;
        network.calibrate(&split.samples(&split.train, &labels, &[]), &split.transforms)?;

        let scored = split.samples(split.scored(), &labels, &[]);
        let rho = network.predict(&scored, &Transform::IDENTITY)?;
        let score = |(rho, &label): (&[f32], &u32)| {
            let loss = -libm::log(rho[label as usize].max(f32::MIN_POSITIVE).into());
            (f64::from(likeliest(rho.iter().copied()) == label as usize), loss)
        };
        let (right, losses): (Vec<f64>, Vec<f64>) = rho.chunks(classes.len()).zip(&scored.labels).map(score).unzip();
        let means = split.means(split.scored(), [right, losses]);
        let scores = split.scores(SCORES, [0, 1].map(|score| means.estimate(|means| means[score])))?;
        let trained = Trained { model: Model::Network(network), notes: Notes { classes, ..Notes::default() } };
        Ok(trained.outputs(scores)?.with_table(CURVE, curve))
    }
}

impl Classifier {
    fn design(&self, classes: usize) -> Design<'_> {
        let head = Head::Classifier { classes };
        Design { layers: &self.layers, head, optimizer: self.optimizer, l1: self.l1, l2: self.l2 }
    }

    /// The classes, and each row's place among them.
    fn labels(&self, task: &Task) -> Result<(Vec<Scalar>, Vec<u32>)> {
        let name = &self.label;
        if let Some(threshold) = &self.threshold {
            let threshold = threshold.estimate(task, false)?.value;
            let labels = task.input().numbers(name)?.iter().map(|&value| u32::from(value >= threshold)).collect();
            return Ok((vec!["below".into(), "above".into()], labels));
        }
        let cells: Option<Vec<Scalar>> = task.input().scalars(name)?.into_iter().collect();
        let cells = cells.with_context(|| format!("some rows have no `{name}`; leave them out with `where`"))?;
        let mut classes = cells.iter().unique().take(MOST_CLASSES + 1).sorted().cloned().collect_vec();
        ensure!(classes.len() <= MOST_CLASSES, "`{name}` has over {MOST_CLASSES} values; cut it with a `threshold`");
        if !self.classes.is_empty() {
            let found = |listed: &String| classes.iter().find(|class| class.to_string() == *listed).cloned();
            classes = self.classes.iter().map(|listed| found(listed).unwrap_or(listed.as_str().into())).collect();
        }
        let place = |cell: &Scalar| {
            let place = classes.iter().position(|class| class == cell).map(|place| place as u32);
            place.with_context(|| format!("`{name}` is {cell} in some rows; add it to `classes`, or use `where`"))
        };
        let labels = cells.iter().map(place).try_collect()?;
        Ok((classes, labels))
    }

    /// A class without training rows would never be predicted.
    fn check_classes(&self, classes: &[Scalar], labels: impl Iterator<Item = u32>) -> Result<()> {
        let (name, seen) = (&self.label, labels.map(|label| label as usize).unique().collect_vec());
        if let [only] = seen[..] {
            let fix =
                if self.threshold.is_some() { "move `threshold` inside its range" } else { "give it several values" };
            bail!("all training rows have one class, with `{name}` {}; {fix}", classes[only]);
        }
        match (0..classes.len()).find(|class| !seen.contains(class)) {
            Some(class) => bail!("no training row has `{name}` {}; add chains of that class", classes[class]),
            None => Ok(()),
        }
    }
}
