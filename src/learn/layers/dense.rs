//! A fully connected layer.

use candle_core::{Module, Tensor};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rand::{Rng, RngExt};

use super::{Flow, Layer, Pass};
use crate::crew::share;
use crate::learn::block::Cut;
use crate::learn::matrix::Matrix;
use crate::learn::optimizer::{Role, Step, Weights};
use crate::learn::product::{Sink, product, transposed_product};

/// `y = x · kernel + bias`.
pub struct Dense {
    weights: [Weights; 2],
    transposed: [Matrix; 2],
}

impl Dense {
    /// `role` is the kernel's.
    pub fn new(inputs: usize, outputs: usize, role: Role, rng: &mut impl Rng) -> Self {
        let kernel = Weights::new("kernel", role, glorot(inputs, outputs, rng));
        Self { weights: [kernel, Weights::row("bias", Role::Free, outputs, 0.0)], transposed: Default::default() }
    }
}

/// A kernel's starting values, from Glorot's uniform distribution.
pub fn glorot(inputs: usize, outputs: usize, rng: &mut impl Rng) -> Matrix {
    let limit = (6.0 / (inputs + outputs) as f32).sqrt();
    let kernel: Vec<f32> = (0..inputs * outputs).map(|_| limit * (2.0 * rng.random::<f32>() - 1.0)).collect();
    Matrix::from_values(inputs, outputs, &kernel)
}

impl Layer for Dense {
    fn weights(&self) -> &[Weights] {
        &self.weights
    }

    fn weights_mut(&mut self) -> &mut [Weights] {
        &mut self.weights
    }

    fn plain(&self, x: &Tensor, weights: &[Tensor], _: Pass) -> candle_core::Result<(Tensor, Option<Tensor>)> {
        Ok((candle_nn::Linear::new(weights[0].t()?, Some(weights[1].clone())).forward(x)?, None))
    }

    fn forward(&mut self, x: &Matrix, y: &mut Matrix, _: Pass) -> f64 {
        let [kernel, bias] = &self.weights;
        product(x, &kernel.value, Some(&bias.value), y);
        0.0
    }

    fn backward(&mut self, Flow { x, dy, dx, first, .. }: Flow, _: Pass, step: &Step) {
        let [kernel, bias] = &mut self.weights;
        if !first {
            pass_back(dy, &kernel.value, dx, &mut self.transposed);
        }
        let cut = Cut::of_product(&kernel.value, x.rows());
        share(kernel.descents(step, cut), |mut kernel| transposed_product(x, dy, &mut kernel));
        let cut = Cut::panels(dy, 1.5);
        share(bias.descents(step, cut), |bias| dispatch!(Level::new(), simd => sum_rows(simd, dy, bias)));
    }
}

/// `dx = dy · kernelᵀ`, by transposing the kernel or both gradients, whichever is less. The sums are the same.
fn pass_back(dy: &Matrix, kernel: &Matrix, dx: &mut Matrix, [factor, result]: &mut [Matrix; 2]) {
    if kernel.rows() * kernel.columns() < dy.rows() * (kernel.rows() + kernel.columns()) {
        kernel.transpose_into(factor);
        product(dy, factor, None, dx);
    } else {
        dy.transpose_into(factor);
        product(kernel, factor, None, result);
        result.transpose_into(dx);
    }
}

/// Hands the sum of the rows of `dy` to a bias.
#[inline(always)]
pub fn sum_rows<S: Simd>(simd: S, dy: &Matrix, mut bias: impl Sink) {
    for panel in bias.block().panels.clone() {
        let mut sum = f32x16::splat(simd, 0.0);
        for line in dy.panel(panel) {
            sum += line.load(simd);
        }
        bias.take(simd, panel, 0, [sum]);
    }
}
