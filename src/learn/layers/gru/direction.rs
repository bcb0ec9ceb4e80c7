//! One direction of a GRU, frame by frame. A frame's matrices are small, so its products and gates stay in the cache.

use fearless_simd::{Level, dispatch};

use super::gates::{self, Slopes};
use crate::learn::layers::{Flow, Mode, Pass};
use crate::learn::matrix::{LANES, Matrix};
use crate::learn::optimizer::{Step, Weights};
use crate::learn::product::{Sum, add_product, product, transposed_product};

#[derive(Default)]
pub struct Direction {
    units: usize,
    reversed: bool,
    /// W, U, b and c, with zeros that make each gate start a panel.
    padded: [Matrix; 4],
    /// Their gradients.
    gradients: [Matrix; 4],
    /// Wᵀ and Uᵀ.
    transposed: [Matrix; 2],
    /// For each frame in the order of reading: r, z, n and h Uₙ + cₙ, side by side.
    gates: Vec<Matrix>,
    /// The state before each frame.
    states: Vec<Matrix>,
    slopes: Slopes,
    /// One frame of the input, of h U + c, and of the gradients of the input and the output.
    x: Matrix,
    recalled: Matrix,
    dx: Matrix,
    dy: Matrix,
}

impl Direction {
    pub fn new(units: usize, reversed: bool) -> Self {
        Self { units, reversed, ..Self::default() }
    }

    /// The frames in the order of reading.
    pub fn order(&self, frames: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + use<> {
        let reversed = self.reversed;
        (0..frames).map(move |place| if reversed { frames - 1 - place } else { place })
    }

    /// The first of its columns in the layer's output.
    fn column(&self) -> usize {
        usize::from(self.reversed) * self.units
    }

    pub fn forward(&mut self, weights: &[Weights; 4], x: &Matrix, y: &mut Matrix, pass: Pass) {
        let (rows, units, room) = (pass.batch.samples(), self.units, self.units.next_multiple_of(LANES));
        for (padded, Weights { value, .. }) in self.padded.iter_mut().zip(weights) {
            padded.reshape(value.rows(), 3 * room);
            (0..3).for_each(|gate| padded.paste([0, gate * room], value, [0, gate * units], [value.rows(), units]));
        }
        // Only learning needs to remember the frames.
        let kept = if pass.mode == Mode::Learn { pass.batch.frames + 1 } else { 2 };
        for list in [&mut self.gates, &mut self.states] {
            list.resize_with(kept.max(list.len()), Matrix::default);
        }
        self.states[0].clear(rows, units);
        self.x.reshape(rows, x.columns());
        let [w, u, b, c] = &self.padded;
        for (place, frame) in self.order(pass.batch.frames).enumerate() {
            let (column, gates) = (self.column(), &mut self.gates[place % kept]);
            let [before, after] = self.states.get_disjoint_mut([place % kept, (place + 1) % kept]).expect("two states");
            self.x.paste([0, 0], x, [frame * rows, 0], [rows, x.columns()]);
            product(&self.x, w, Some(b), gates);
            product(before, u, Some(c), &mut self.recalled);
            gates.reshape(rows, 4 * room);
            after.reshape(rows, units);
            dispatch!(Level::new(), simd => gates::forward(simd, gates, &self.recalled, before, after));
            y.paste([frame * rows, column], after, [0, 0], [rows, units]);
        }
    }

    /// The forward direction fills `dx`, and the reversed one adds to it.
    pub fn backward(&mut self, weights: &mut [Weights; 4], flow: &mut Flow, pass: Pass, step: &Step) {
        let (rows, units, room) = (pass.batch.samples(), self.units, self.units.next_multiple_of(LANES));
        let (inputs, column) = (flow.x.columns(), self.column());
        for (gradient, padded) in self.gradients.iter_mut().zip(&self.padded) {
            gradient.clear(padded.rows(), padded.columns());
        }
        for (padded, transposed) in self.padded.iter().zip(&mut self.transposed).skip(usize::from(flow.first)) {
            padded.transpose_into(transposed);
        }
        self.slopes.clear(rows, units);
        self.dy.clear(rows, units);
        self.dx.reshape(rows, inputs);
        for (place, frame) in self.order(pass.batch.frames).enumerate().rev() {
            let ([dw, du, db, dc], [w_t, u_t]) = (&mut self.gradients, &self.transposed);
            let (gates, before, slopes) = (&self.gates[place], &self.states[place], &mut self.slopes);
            self.dy.paste([0, 0], flow.dy, [frame * rows, column], [rows, units]);
            dispatch!(Level::new(), simd => gates::backward(simd, gates, before, &self.dy, slopes, [&mut *db, &mut *dc]));
            // The first state is zero, whatever the weights.
            if place > 0 {
                add_product(&slopes.recalled, u_t, &mut slopes.state);
                transposed_product(before, &slopes.recalled, &mut Sum(du));
            }
            self.x.paste([0, 0], flow.x, [frame * rows, 0], [rows, inputs]);
            transposed_product(&self.x, &slopes.input, &mut Sum(dw));
            if flow.first {
                continue;
            }
            if self.reversed {
                self.dx.paste([0, 0], flow.dx, [frame * rows, 0], [rows, inputs]);
                add_product(&slopes.input, w_t, &mut self.dx);
            } else {
                product(&slopes.input, w_t, None, &mut self.dx);
            }
            flow.dx.paste([frame * rows, 0], &self.dx, [0, 0], [rows, inputs]);
        }
        for (weights, padded) in weights.iter_mut().zip(&self.gradients) {
            let (gradient, rows) = (&mut self.recalled, padded.rows());
            gradient.reshape(rows, 3 * units);
            (0..3).for_each(|gate| gradient.paste([0, gate * units], padded, [0, gate * room], [rows, units]));
            weights.descend(gradient, step);
        }
    }
}
