//! Contrastive divergence: raises the probability of the data, and lowers that of what a short Gibbs chain makes of it.
//!
//! A step has five matrix products. In a wide layer few hidden units are on, and three of the five then only add rows.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::layers::sum_rows;
use super::matrix::{LANES, Line, Matrix};
use super::product::{Sink, transposed_product};
use super::rbm::{Rbm, Units, respond};

/// The standard deviation of a Gaussian hidden unit, as in Valle and Ruz.
const GAUSSIAN_NOISE: f32 = 0.5;
/// Below this share of units that are on, adding rows is quicker than a product.
const SPARSE: f64 = 0.2;

/// How a machine learns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Contrast {
    /// The length of the Gibbs chain: the k of CD-k.
    pub steps: usize,
    /// The learning rate.
    pub rate: f32,
    /// The share of the last change that the next one keeps.
    pub momentum: f32,
    /// The gradient of each weight loses this multiple of the weight.
    pub weight_decay: f32,
}

/// The hidden layer at one end of the chain.
#[derive(Default)]
struct Hidden {
    means: Matrix,
    /// A draw of Gaussian units.
    values: Matrix,
    /// A draw of Bernoulli units: the row and the unit of each that is on, nearly in the order of the units.
    on: Vec<[u32; 2]>,
}

/// What a machine's training keeps from step to step.
#[derive(Serialize, Deserialize)]
pub struct Learner {
    contrast: Contrast,
    /// For each of the machine's arrays, its next change without the next gradient.
    velocities: [Matrix; 3],
    #[serde(skip)]
    ends: [Hidden; 2],
    #[serde(skip)]
    rebuilt: Matrix,
}

impl Learner {
    pub fn new(rbm: &Rbm, contrast: Contrast) -> Self {
        let velocities = rbm.arrays().map(|array| Matrix::zeros(array.rows(), array.columns()));
        Self { contrast, velocities, ends: Default::default(), rebuilt: Matrix::default() }
    }

    /// Takes one step on the rows of `data`. Returns the mean square by which the chain's end missed them.
    pub fn learn(&mut self, rbm: &mut Rbm, data: &Matrix, key: u64) -> f64 {
        let (Self { contrast, ends: [first, last], rebuilt, .. }, units) = (&mut *self, rbm.hidden);
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(key);
        rbm.up(data, units, &mut first.means);
        first.draw(units, rng);
        let cells = (data.rows() * rbm.kernel.rows()) as f64;
        let is_sparse = units == Units::Bernoulli && (first.on.len() as f64) < SPARSE * cells;
        for step in 0..contrast.steps {
            if step == 0 { &*first } else { &*last }.rebuild(rbm, rebuilt);
            rbm.up(rebuilt, units, &mut last.means);
            if is_sparse || step + 1 < contrast.steps {
                last.draw(units, rng);
            }
        }
        dispatch!(Level::new(), simd => {
            self.update(simd, rbm, data, is_sparse);
            mean_square_gap(simd, data, &self.rebuilt)
        })
    }

    /// Where few units are on, their draws stand for their means. The gradient is the same on average.
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, rbm: &mut Rbm, data: &Matrix, is_sparse: bool) {
        let Contrast { rate, momentum, weight_decay, .. } = self.contrast;
        let [kernel, visible_bias, hidden_bias] = &mut self.velocities;
        let factor = rate / data.rows() as f32;
        let ends = [(data, &self.ends[0], factor), (&self.rebuilt, &self.ends[1], -factor)];
        for (visible, hidden, factor) in ends {
            sum_rows(simd, visible, Push { velocity: visible_bias, factor });
            sum_rows(simd, &hidden.means, Push { velocity: hidden_bias, factor });
            if !is_sparse {
                transposed_product(&hidden.means, visible, &mut Push { velocity: kernel, factor });
            }
        }
        // A panel is finished while it is in the cache.
        for panel in 0..kernel.panels() {
            let velocity = kernel.panel_mut(panel);
            for (visible, hidden, factor) in ends.into_iter().filter(|_| is_sparse) {
                let visible = visible.panel(panel);
                for &[row, unit] in &hidden.on {
                    let line = &mut velocity[unit as usize];
                    line.store(visible[row as usize].load(simd).mul_add(factor, line.load(simd)));
                }
            }
            advance(simd, rbm.kernel.panel_mut(panel), velocity, momentum, rate * weight_decay);
        }
        for (bias, velocity) in [(&mut rbm.visible_bias, visible_bias), (&mut rbm.hidden_bias, hidden_bias)] {
            for panel in 0..bias.panels() {
                advance(simd, bias.panel_mut(panel), velocity.panel_mut(panel), momentum, 0.0);
            }
        }
    }
}

impl Hidden {
    fn draw(&mut self, units: Units, rng: &mut Xoshiro256PlusPlus) {
        let Self { means, values, on } = self;
        if units == Units::Bernoulli {
            return dispatch!(Level::new(), simd => toss(simd, means, rng, on));
        }
        values.reshape(means.rows(), means.columns());
        for panel in 0..means.panels() {
            for (value, mean) in values.panel_mut(panel).iter_mut().zip(means.panel(panel)) {
                *value = Line(mean.0.map(|mean| mean + GAUSSIAN_NOISE * rng.sample::<f32, _>(StandardNormal)));
            }
        }
    }

    /// The visible units' means, given the draw.
    fn rebuild(&self, rbm: &Rbm, visible: &mut Matrix) {
        if rbm.hidden == Units::Gaussian {
            return rbm.down(&self.values, rbm.visible, visible);
        }
        visible.reshape(self.means.rows(), rbm.kernel.columns());
        dispatch!(Level::new(), simd => add_rows(simd, &self.on, &rbm.kernel, visible));
        respond(rbm.visible, &rbm.visible_bias, visible);
    }
}

/// Turns each unit on with its chance.
#[inline(always)]
fn toss<S: Simd>(simd: S, chances: &Matrix, rng: &mut Xoshiro256PlusPlus, on: &mut Vec<[u32; 2]>) {
    on.clear();
    for panel in 0..chances.panels() {
        for (row, line) in chances.panel(panel).iter().enumerate() {
            let bits: [u32; LANES] = bytemuck::cast(rng.random::<[u64; LANES / 2]>());
            let uniform = f32x16::load_array(simd, bits.map(|bits| (bits >> 8) as f32 / (1 << 24) as f32));
            let mut lanes = uniform.simd_lt(chances.without_padding(simd, panel, line.load(simd))).to_bitmask();
            while lanes != 0 {
                on.push([row as u32, (panel * LANES) as u32 + lanes.trailing_zeros()]);
                lanes &= lanes - 1;
            }
        }
    }
}

/// Each row of `sums` becomes the sum of the kernel's rows that are on in it.
#[inline(always)]
fn add_rows<S: Simd>(simd: S, on: &[[u32; 2]], kernel: &Matrix, sums: &mut Matrix) {
    for panel in 0..kernel.panels() {
        let (kernel, sums) = (kernel.panel(panel), sums.panel_mut(panel));
        sums.fill(Line::default());
        for &[row, unit] in on {
            let sum = &mut sums[row as usize];
            sum.store(sum.load(simd) + kernel[unit as usize].load(simd));
        }
    }
}

/// Adds a multiple of a product to a velocity.
struct Push<'a> {
    velocity: &'a mut Matrix,
    factor: f32,
}

impl Sink for Push<'_> {
    #[inline(always)]
    fn take<S: Simd, const R: usize>(&mut self, simd: S, panel: usize, row: usize, lines: [f32x16<S>; R]) {
        for (velocity, line) in self.velocity.tile_mut::<R>(panel, row).iter_mut().zip(lines) {
            velocity.store(line.mul_add(self.factor, velocity.load(simd)));
        }
    }
}

/// Moves the values by their velocities, and starts the next step's velocities.
#[inline(always)]
fn advance<S: Simd>(simd: S, values: &mut [Line], velocities: &mut [Line], momentum: f32, decay: f32) {
    for (value, velocity) in values.iter_mut().zip(velocities) {
        let moved = value.load(simd) + velocity.load(simd);
        value.store(moved);
        // The velocities of a unit that stays off fade for ever, and subnormal numbers are very slow.
        velocity.store(moved.mul_add(-decay, velocity.load(simd).mul_add(momentum, 1e-30)));
    }
}

#[inline(always)]
fn mean_square_gap<S: Simd>(simd: S, a: &Matrix, b: &Matrix) -> f64 {
    let mut sum = 0.0;
    for panel in 0..a.panels() {
        let mut squares = f32x16::splat(simd, 0.0);
        for (a, b) in a.panel(panel).iter().zip(b.panel(panel)) {
            let gap = a.load(simd) - b.load(simd);
            squares = gap.mul_add(gap, squares);
        }
        sum += f64::from(a.without_padding(simd, panel, squares).reduce_sum());
    }
    sum / (a.rows() * a.columns()) as f64
}

#[cfg(test)]
mod tests;
