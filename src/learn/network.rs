//! Networks, each described once as a list of layers.

use std::collections::HashMap;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Error;
use super::layers::{Dense, Flow, Latent, Layer, Mode, Pass, Rectify, Softmax, Tanh};
use super::matrix::Matrix;
use super::optimizer::{Role, Step, Weights};
use super::samples::{Batch, Samples};

/// The shape of a network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    /// The width of a configuration.
    pub inputs: usize,
    /// The widths of the hidden layers. Each is dense, then ReLU, batch normalisation and dropout.
    pub hidden: Vec<usize>,
    /// Whether hidden layers are normalised.
    pub batch_norm: bool,
    /// The share of hidden units dropped in training.
    pub dropout: f32,
    /// What follows the hidden layers.
    pub head: Head,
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
        let mut stack = |inputs: usize, hidden: &mut dyn Iterator<Item = &usize>, outputs: usize| {
            let (mut layers, mut width) = (Layers::new(), inputs);
            for &next in hidden {
                layers.push(Box::new(Dense::new(width, next, Role::Penalised, rng)));
                layers.push(Box::new(Rectify::new(next, self.batch_norm, self.dropout)));
                width = next;
            }
            layers.push(Box::new(Dense::new(width, outputs, Role::Free, rng)));
            layers
        };
        let mut layers;
        match self.head {
            Head::Classifier { classes } => {
                layers = stack(self.inputs, &mut self.hidden.iter(), classes);
                layers.push(Box::new(Softmax));
            }
            Head::Vae { latent, conditions } => {
                layers = stack(self.inputs, &mut self.hidden.iter(), 2 * latent);
                layers.push(Box::new(Latent { dimensions: latent, conditions }));
                layers.extend(stack(latent + conditions, &mut self.hidden.iter().rev(), self.inputs));
                layers.push(Box::new(Tanh));
            }
        }
        layers
    }

    /// About how many weights the network has.
    pub fn size(&self) -> f64 {
        let (last, passes) = match self.head {
            Head::Classifier { classes } => (classes as f64, 1.0),
            Head::Vae { latent, .. } => (2.0 * latent as f64, 2.0),
        };
        let widths: Vec<f64> = [self.inputs].iter().chain(&self.hidden).map(|&w| w as f64).chain([last]).collect();
        passes * widths.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>()
    }
}

/// A network with its weights, and the buffers of its fused form.
pub struct Network {
    architecture: Architecture,
    pub(super) layers: Layers,
    /// What each layer made of the last batch.
    pub(super) outputs: Vec<Matrix>,
    gradients: [Matrix; 2],
}

impl Network {
    /// An untrained network.
    pub fn new(architecture: Architecture, seed: u64) -> Self {
        let layers = architecture.layers(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { architecture, outputs: vec![Matrix::default(); layers.len()], layers, gradients: Default::default() }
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
            Head::Vae { conditions, .. } => samples.conditions.len() == rows * conditions,
        };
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
            weights.value = array.ok_or_else(|| Error::Weights(format!("`{name}` is missing or has another shape")))?;
        }
        Ok(network)
    }
}
