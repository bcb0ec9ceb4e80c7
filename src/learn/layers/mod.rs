//! The layers that networks are made of. Each has a plain form in candle's operations and a fused form for the CPU.

mod dense;
mod gru;
mod latent;
mod pool;
mod rectify;
mod softmax;
mod tanh;
mod targets;

use candle_core::Tensor;

pub use self::pool::{Pool, Pooling};
pub use self::targets::{Sigmoids, Squares};
pub use self::{dense::Dense, gru::Gru, latent::Latent, rectify::Rectify, softmax::Softmax, tanh::Tanh};
pub use self::{dense::sum_rows, tanh::tanh};
use super::matrix::Matrix;
use super::optimizer::{Step, Weights};
use super::samples::Batch;

/// Why a batch goes through the network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// To learn from it: with noise, and normalised by its own statistics.
    Learn,
    /// As for learning, but to pool its statistics with those of the `seen` rows before it.
    Measure { seen: usize },
    /// To get the network's answer, which then depends on nothing but the row.
    Apply,
}

/// One batch on its way through one layer.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub batch: &'a Batch,
    pub mode: Mode,
    /// Decides the layer's noise, alike in both forms.
    pub key: u64,
}

impl Pass<'_> {
    /// The pass as the layer at `index` sees it.
    pub fn at(self, index: usize) -> Self {
        Self { key: self.key.wrapping_add((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)), ..self }
    }
}

/// A step of a network. Losses are layers too: the network's loss is the sum of its layers', as a mean over rows.
pub trait Layer: Send {
    fn weights(&self) -> &[Weights] {
        &[]
    }

    fn weights_mut(&mut self) -> &mut [Weights] {
        &mut []
    }

    /// The output and the loss, from tensors that stand for [`Layer::weights`].
    fn plain(&self, x: &Tensor, weights: &[Tensor], pass: Pass) -> candle_core::Result<(Tensor, Option<Tensor>)>;

    /// What the plain form adds to that loss, if its output stands for the network's input.
    fn plain_miss(&self, _y: &Tensor, _input: &Tensor) -> candle_core::Result<Option<Tensor>> {
        Ok(None)
    }

    /// Writes the output to `y`, and returns the loss.
    fn forward(&mut self, x: &Matrix, y: &mut Matrix, pass: Pass) -> f64;

    /// Follows [`Layer::forward`]: passes the gradient back, and then moves the weights.
    fn backward(&mut self, flow: Flow, pass: Pass, step: &Step);
}

/// A layer's input and output, and the loss's gradients with respect to them.
pub struct Flow<'a> {
    pub x: &'a Matrix,
    pub y: &'a Matrix,
    /// Meaningless for the last layer.
    pub dy: &'a Matrix,
    /// To be filled; it has the shape of `x`.
    pub dx: &'a mut Matrix,
    /// Nothing reads the first layer's `dx`, so it may skip the work.
    pub first: bool,
}
