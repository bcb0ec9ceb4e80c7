//! Weights, and the rules that move them. The constants are Keras's, which the papers used.

use candle_core::Tensor;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::block::{Block, Cut};
use super::matrix::Matrix;
use super::product::Sink;
use crate::crew::share;

const EPSILON: f32 = 1e-7;
/// Adam's memory of the gradient.
const MOMENTUM: f32 = 0.9;

/// How gradients become steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// Adam, with β₁ = 0.9 and β₂ = 0.999.
    Adam,
    /// RMSprop, with ρ = 0.9.
    Rmsprop,
}

impl Optimizer {
    /// The memory of the squared gradient.
    fn memory(self) -> f32 {
        match self {
            Self::Adam => 0.999,
            Self::Rmsprop => 0.9,
        }
    }
}

/// What training does to an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Learned, and subject to the penalties.
    Penalised,
    /// Learned.
    Free,
    /// Measured on the data, as batch normalisation's mean and variance are.
    Measured,
}

/// An array of a layer, with the optimiser's memory of it.
#[derive(Clone, Debug)]
pub struct Weights {
    pub name: &'static str,
    pub role: Role,
    pub value: Matrix,
    pub momentum: Matrix,
    square: Matrix,
}

impl Weights {
    pub fn new(name: &'static str, role: Role, value: Matrix) -> Self {
        Self { name, role, value, momentum: Matrix::default(), square: Matrix::default() }
    }

    /// One row that holds `value` throughout.
    pub fn row(name: &'static str, role: Role, columns: usize, value: f32) -> Self {
        Self::new(name, role, Matrix::from_values(1, columns, &vec![value; columns]))
    }

    /// All that training changes.
    pub fn state(&self) -> [&Matrix; 3] {
        [&self.value, &self.momentum, &self.square]
    }

    pub fn set_state(&mut self, state: [Matrix; 3]) {
        [self.value, self.momentum, self.square] = state;
    }

    /// Where to send each block of the gradient, so that the weights move without its ever being stored.
    pub fn descents(&mut self, step: &Step, cut: Cut) -> impl Iterator<Item = Descent<'_>> {
        let (rows, columns) = (self.value.rows(), self.value.columns());
        self.square.reshape(rows, columns);
        if step.optimizer == Optimizer::Adam {
            self.momentum.reshape(rows, columns);
        }
        let step = if self.role == Role::Penalised { *step } else { Step { l1: 0.0, l2: 0.0, ..*step } };
        let blocks = itertools::izip!(self.value.blocks(cut), self.momentum.blocks(cut), self.square.blocks(cut));
        blocks.map(move |(value, momentum, square)| Descent { value, momentum, square, step })
    }

    /// Takes a step down a gradient that had to be stored.
    pub fn descend(&mut self, gradient: &Matrix, step: &Step) {
        share(self.descents(step, Cut::panels(gradient, 5.0)), |mut descent| {
            dispatch!(Level::new(), simd => for panel in descent.value.panels.clone() {
                for (row, line) in gradient.panel(panel).iter().enumerate() {
                    descent.take(simd, panel, row, [line.load(simd)]);
                }
            });
        });
    }
}

/// One step of an optimiser.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    optimizer: Optimizer,
    rate: f32,
    /// The loss gains `l1 · Σ|w|`.
    pub l1: f32,
    /// The loss gains `l2 · Σw²`.
    pub l2: f32,
}

impl Step {
    /// The step that follows `taken` earlier ones.
    pub fn new(optimizer: Optimizer, taken: usize, rate: f64, l1: f64, l2: f64) -> Self {
        let filled = |memory: f32| 1.0 - libm::pow(f64::from(memory), taken as f64 + 1.0);
        let rate = match optimizer {
            Optimizer::Adam => rate * filled(optimizer.memory()).sqrt() / filled(MOMENTUM),
            Optimizer::Rmsprop => rate,
        };
        Self { optimizer, rate: rate as f32, l1: l1 as f32, l2: l2 as f32 }
    }

    /// The plain form: updates the memory and returns what to subtract from the weights.
    pub fn plain(&self, gradient: &Tensor, [momentum, square]: &mut [Tensor; 2]) -> candle_core::Result<Tensor> {
        let blend =
            |old: &Tensor, new: &Tensor, memory: f32| (old * f64::from(memory))? + new * f64::from(1.0 - memory);
        *square = blend(square, &gradient.sqr()?, self.optimizer.memory())?;
        let direction = match self.optimizer {
            Optimizer::Adam => {
                *momentum = blend(momentum, gradient, MOMENTUM)?;
                (&*momentum / (square.sqrt()? + f64::from(EPSILON))?)?
            }
            Optimizer::Rmsprop => (gradient / (&*square + f64::from(EPSILON))?.sqrt()?)?,
        };
        direction * f64::from(self.rate)
    }
}

/// The fused form of a step on one block of an array.
pub struct Descent<'a> {
    value: Block<'a>,
    momentum: Block<'a>,
    square: Block<'a>,
    step: Step,
}

impl Sink for Descent<'_> {
    fn block(&self) -> &Block<'_> {
        &self.value
    }

    #[inline(always)]
    fn take<S: Simd, const R: usize>(&mut self, simd: S, panel: usize, row: usize, gradients: [f32x16<S>; R]) {
        let Step { optimizer, rate, l1, l2 } = self.step;
        let (memory, l1) = (optimizer.memory(), f32x16::splat(simd, l1));
        let values = self.value.tile::<R>(panel, row);
        let squares = self.square.tile::<R>(panel, row);
        let mut momenta = (optimizer == Optimizer::Adam).then(|| self.momentum.tile::<R>(panel, row));
        for (r, gradient) in gradients.into_iter().enumerate() {
            let value = values[r].load(simd);
            let gradient = value.mul_add(2.0 * l2, gradient + l1.copysign(value));
            // The weights of a dead unit decay for ever, and subnormal numbers are very slow on many processors.
            let square = squares[r].load(simd).mul_add(memory, (gradient * (1.0 - memory)).mul_add(gradient, 1e-30));
            squares[r].store(square);
            let direction = if let Some(momenta) = &mut momenta {
                let momentum = momenta[r].load(simd).mul_add(MOMENTUM, gradient.mul_add(1.0 - MOMENTUM, 1e-22));
                momenta[r].store(momentum);
                momentum / (square.sqrt() + EPSILON)
            } else {
                gradient / (square + EPSILON).sqrt()
            };
            values[r].store(direction.mul_add(-rate, value));
        }
    }
}
