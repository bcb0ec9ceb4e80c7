//! Networks, each described once as a list of layers.

use std::collections::HashMap;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Error;
use super::layers::{
    Dense, Flow, Gru, Latent, Layer, Mode, Pass, Pool, Pooling, Rectify, Sigmoids, Softmax, Squares, Tanh,
};
use super::matrix::Matrix;
use super::optimizer::{Role, Step, Weights};
use super::samples::{Batch, Samples};

/// The shape of a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    /// The width of a configuration.
    pub inputs: usize,
    /// The layers that read a sequence of configurations, if the network takes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recurrent: Option<Recurrent>,
    /// The widths of the hidden layers. Each is dense, then ReLU, batch normalisation and dropout. The last two go to
    /// the recurrent layers instead, if there are any.
    pub hidden: Vec<usize>,
    /// Whether hidden layers are normalised.
    pub batch_norm: bool,
    /// The share of hidden units dropped in training.
    pub dropout: f32,
    /// What follows the hidden layers.
    pub head: Head,
}

/// Layers of gated recurrent units, which turn a sequence into one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recurrent {
    /// The units in each direction of each layer.
    pub layers: Vec<usize>,
    /// Whether each layer also reads backwards.
    pub bidirectional: bool,
    /// What stands for the last layer's states.
    pub pooling: Pooling,
}

impl Recurrent {
    fn directions(&self) -> usize {
        1 + usize::from(self.bidirectional)
    }

    /// The width of each layer's output.
    pub fn widths(&self) -> impl Iterator<Item = usize> {
        self.layers.iter().map(|units| units * self.directions())
    }

    /// The width of the row that stands for a sequence.
    pub fn width(&self) -> usize {
        self.widths().last().unwrap_or(0)
    }
}

/// What a network is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Head {
    /// Probabilities of classes.
    Classifier {
        /// How many.
        classes: usize,
    },
    /// One number, which learns to be the row's one condition.
    Regression,
    /// The probabilities that the row's one condition is above 0, above 1 and so on.
    Thresholds {
        /// How many, up to 1,023.
        count: usize,
    },
    /// A latent variable, and a decoder that mirrors the hidden layers.
    Vae {
        /// The dimensions of the latent variable.
        latent: usize,
        /// How many numbers the decoder is given beside it.
        conditions: usize,
    },
}

type Layers = Vec<Box<dyn Layer>>;

impl Architecture {
    fn layers(&self, rng: &mut impl Rng) -> Layers {
        let (mut layers, mut inputs) = (Layers::new(), self.inputs);
        let (mut batch_norm, mut dropout) = (self.batch_norm, self.dropout);
        if let Some(recurrent) = &self.recurrent {
            for (&units, width) in recurrent.layers.iter().zip(recurrent.widths()) {
                layers.push(Box::new(Gru::new(inputs, units, recurrent.bidirectional, rng)));
                layers.push(Box::new(Rectify::new(width, batch_norm, dropout).without_relu()));
                inputs = width;
            }
            layers.push(Box::new(Pool { pooling: recurrent.pooling, forward: inputs / recurrent.directions() }));
            (batch_norm, dropout) = (false, 0.0);
        }
        let mut stack = |inputs: usize, hidden: &mut dyn Iterator<Item = &usize>, outputs: usize| {
            let (mut layers, mut width) = (Layers::new(), inputs);
            for &next in hidden {
                layers.push(Box::new(Dense::new(width, next, Role::Penalised, rng)));
                layers.push(Box::new(Rectify::new(next, batch_norm, dropout)));
                width = next;
            }
            layers.push(Box::new(Dense::new(width, outputs, Role::Free, rng)));
            layers
        };
        match self.head {
            Head::Classifier { classes } => {
                layers.extend(stack(inputs, &mut self.hidden.iter(), classes));
                layers.push(Box::new(Softmax));
            }
            Head::Regression => {
                layers.extend(stack(inputs, &mut self.hidden.iter(), 1));
                layers.push(Box::new(Squares));
            }
            Head::Thresholds { count } => {
                layers.extend(stack(inputs, &mut self.hidden.iter(), count));
                layers.push(Box::new(Sigmoids));
            }
            Head::Vae { latent, conditions } => {
                layers.extend(stack(inputs, &mut self.hidden.iter(), 2 * latent));
                layers.push(Box::new(Latent { dimensions: latent, conditions }));
                layers.extend(stack(latent + conditions, &mut self.hidden.iter().rev(), self.inputs));
                layers.push(Box::new(Tanh));
            }
        }
        layers
    }

    /// About how many bytes the recurrent layers keep of a batch: ten numbers for each unit, frame and padded row.
    pub fn remembered(&self, batch: usize, frames: usize) -> f64 {
        let each = |all: &Recurrent| self.inputs + 10 * all.widths().map(|width| width.max(32)).sum::<usize>();
        4.0 * (batch as f64 + 16.0) * frames as f64 * self.recurrent.as_ref().map_or(0, each) as f64
    }

    /// About how many weights the network has.
    pub fn size(&self) -> f64 {
        let (last, passes) = match self.head {
            Head::Classifier { classes: count } | Head::Thresholds { count } => (count as f64, 1.0),
            Head::Regression => (1.0, 1.0),
            Head::Vae { latent, .. } => (2.0 * latent as f64, 2.0),
        };
        let (mut inputs, mut gates) = (self.inputs, 0.0);
        for (&units, width) in self.recurrent.iter().flat_map(|all| all.layers.iter().zip(all.widths())) {
            gates += 3.0 * width as f64 * (inputs + units) as f64;
            inputs = width;
        }
        let widths: Vec<f64> = [inputs].iter().chain(&self.hidden).map(|&w| w as f64).chain([last]).collect();
        gates + passes * widths.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>()
    }
}

/// A network with its weights, and the buffers of its fused form.
pub struct Network {
    architecture: Architecture,
    pub(super) layers: Layers,
    /// What each layer made of the last batch.
    pub(super) outputs: Vec<Matrix>,
    gradients: [Matrix; 2],
    /// Where its plain form runs in place of the fused one.
    pub(super) device: Option<candle_core::Device>,
}

impl Network {
    /// An untrained network.
    pub fn new(architecture: Architecture, seed: u64) -> Self {
        let layers = architecture.layers(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        Self {
            architecture,
            outputs: vec![Matrix::default(); layers.len()],
            layers,
            gradients: Default::default(),
            device: None,
        }
    }

    /// Its shape.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    pub(super) fn weights(&self) -> impl Iterator<Item = &Weights> {
        self.layers.iter().flat_map(|layer| layer.weights())
    }

    pub(super) fn weights_mut(&mut self) -> impl Iterator<Item = &mut Weights> {
        self.layers.iter_mut().flat_map(|layer| layer.weights_mut())
    }

    /// Refuses samples that do not fit the network.
    pub(super) fn check(&self, samples: &Samples) -> Result<(), Error> {
        let rows = samples.rows.len();
        let fits = match self.architecture.head {
            Head::Classifier { classes } => {
                [0, rows].contains(&samples.labels.len()) && samples.labels.iter().all(|&l| (l as usize) < classes)
            }
            Head::Regression | Head::Thresholds { .. } => [0, rows].contains(&samples.conditions.len()),
            Head::Vae { conditions, .. } => samples.conditions.len() == rows * conditions,
        };
        let fits = fits && (rows == 0 || samples.frame.is_some() == self.architecture.recurrent.is_some());
        if fits { samples.check_width(self.architecture.inputs) } else { Err(Error::Mismatch) }
    }

    /// Runs the fused form and returns the loss, without the penalties.
    pub(super) fn forward(&mut self, batch: &Batch, mode: Mode, key: u64) -> f64 {
        let (mut x, mut loss) = (&batch.input, 0.0);
        for (index, (layer, y)) in self.layers.iter_mut().zip(&mut self.outputs).enumerate() {
            loss += layer.forward(x, y, Pass { batch, mode, key }.at(index));
            x = y;
        }
        loss
    }

    /// Takes one step with the fused form, and returns the loss before it.
    pub(super) fn learn(&mut self, batch: &Batch, key: u64, step: &Step) -> f64 {
        let loss = self.forward(batch, Mode::Learn, key);
        let [dy, dx] = &mut self.gradients;
        for (index, layer) in self.layers.iter_mut().enumerate().rev() {
            let x = index.checked_sub(1).map_or(&batch.input, |before| &self.outputs[before]);
            dx.reshape(x.rows(), x.columns());
            let flow = Flow { x, y: &self.outputs[index], dy, dx, first: index == 0 };
            layer.backward(flow, Pass { batch, mode: Mode::Learn, key }.at(index), step);
            std::mem::swap(dy, dx);
        }
        loss
    }

    /// The weights, under names such as `0.kernel`, where the number counts layers.
    pub(super) fn arrays(&self) -> Vec<(String, &Matrix)> {
        let layers = self.layers.iter().enumerate();
        layers
            .flat_map(|(i, layer)| layer.weights().iter().map(move |w| (format!("{i}.{}", w.name), &w.value)))
            .collect()
    }

    /// The inverse of [`Network::arrays`].
    pub(super) fn from_arrays(architecture: Architecture, mut arrays: HashMap<String, Matrix>) -> Result<Self, Error> {
        let mut network = Self::new(architecture, 0);
        let names: Vec<String> = network.arrays().into_iter().map(|(name, _)| name).collect();
        for (name, weights) in names.into_iter().zip(network.weights_mut()) {
            let shape = |matrix: &Matrix| (matrix.rows(), matrix.columns());
            let array = arrays.remove(&name).filter(|array| shape(array) == shape(&weights.value));
            weights.value = array.ok_or_else(|| Error::missing(&name))?;
        }
        Ok(network)
    }
}
