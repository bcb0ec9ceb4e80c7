//! A restricted Boltzmann machine: two layers of units, each independent given the other.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::block::{Block, Cut};
use super::layers::tanh;
use super::matrix::Matrix;
use super::product::product;
use crate::crew::share;

/// The values that a layer's units take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Units {
    /// On or off.
    #[default]
    Bernoulli,
    /// Real numbers, with normal noise about their mean.
    Gaussian,
}

#[derive(Serialize, Deserialize)]
pub struct Rbm {
    pub visible: Units,
    pub hidden: Units,
    /// A row for each hidden unit, so that the few which are on can be picked out.
    pub kernel: Matrix,
    pub visible_bias: Matrix,
    pub hidden_bias: Matrix,
    #[serde(skip)]
    transposed: Matrix,
    #[serde(skip)]
    fields: Matrix,
}

impl Rbm {
    pub fn new([visible, hidden]: [Units; 2], [kernel, visible_bias, hidden_bias]: [Matrix; 3]) -> Self {
        Self {
            visible,
            hidden,
            kernel,
            visible_bias,
            hidden_bias,
            transposed: Matrix::default(),
            fields: Matrix::default(),
        }
    }

    /// A machine with normal weights, whose visible units have these means while no hidden one is on.
    pub fn start(units: [Units; 2], means: &[f32], width: usize, sd: f32, bias: f32, rng: &mut impl Rng) -> Self {
        let logit = |mean: f32| libm::logf(mean / (1.0 - mean));
        let field = |&mean: &f32| if units[0] == Units::Gaussian { mean } else { logit(mean.clamp(1e-4, 1.0 - 1e-4)) };
        let kernel: Vec<f32> = (0..width * means.len()).map(|_| sd * rng.sample::<f32, _>(StandardNormal)).collect();
        let kernel = Matrix::from_values(width, means.len(), &kernel);
        let biases = [means.iter().map(field).collect(), vec![bias; width]];
        let [visible_bias, hidden_bias] = biases.map(|row| Matrix::from_values(1, row.len(), &row));
        Self::new(units, [kernel, visible_bias, hidden_bias])
    }

    /// Its arrays, in the order that [`Rbm::new`] takes them.
    pub fn arrays(&self) -> [&Matrix; 3] {
        [&self.kernel, &self.visible_bias, &self.hidden_bias]
    }

    /// The hidden units' means, as units of this kind, for each row of `v`.
    pub fn up(&mut self, v: &Matrix, units: Units, h: &mut Matrix) {
        let mut fields = std::mem::take(&mut self.fields);
        self.fields(v, &mut fields);
        self.hidden_means(&fields, units, h);
        self.fields = fields;
    }

    /// What the hidden units get from `v`: a row for each unit, and a column for each row of `v`.
    pub fn fields(&mut self, v: &Matrix, fields: &mut Matrix) {
        v.transpose_into(&mut self.transposed);
        product(&self.kernel, &self.transposed, None, fields);
    }

    /// The rest of [`Rbm::up`], after [`Rbm::fields`].
    pub fn hidden_means(&self, fields: &Matrix, units: Units, h: &mut Matrix) {
        fields.transpose_into(h);
        respond(units, &self.hidden_bias, h);
    }

    /// The visible units' means, as units of this kind, for each row of `h`.
    pub fn down(&self, h: &Matrix, units: Units, v: &mut Matrix) {
        product(h, &self.kernel, None, v);
        respond(units, &self.visible_bias, v);
    }
}

/// Turns what units get from the other layer into their means.
pub fn respond(units: Units, bias: &Matrix, fields: &mut Matrix) {
    let cut = Cut::panels(fields, 4.0);
    share(fields.blocks(cut), |fields| dispatch!(Level::new(), simd => respond_at(simd, units, bias, fields)));
}

#[inline(always)]
fn respond_at<S: Simd>(simd: S, units: Units, bias: &Matrix, mut fields: Block) {
    for panel in fields.panels.clone() {
        let bias = bias.panel(panel)[0].load(simd);
        for line in fields.panel(panel) {
            let field = line.load(simd) + bias;
            line.store(if units == Units::Bernoulli { logistic(simd, field) } else { field });
        }
    }
}

#[inline(always)]
pub fn logistic<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // Rounding might otherwise leave it just below 0.
    tanh(simd, x * 0.5).mul_add(0.5, 0.5).abs()
}
