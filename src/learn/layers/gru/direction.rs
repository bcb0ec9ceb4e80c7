//! One direction of a GRU, frame by frame. A frame's matrices are small, so its products and gates stay in the cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};

use super::ahead::{Ahead, Sum};
use super::gates::{self, Slopes};
use crate::learn::layers::{Flow, Mode, Pass};
use crate::learn::matrix::{LANES, Matrix};
use crate::learn::optimizer::{Step, Weights};
use crate::learn::product::{Rows, add_product, product, transposed_product};

/// The weights' gradients are summed over a stretch of frames with about this many rows at once. With fewer, the sums
/// are too short to repay storing them; with more, the stretch leaves the cache.
const STRETCH: usize = 64;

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
    /// For each frame: r, z, n and h Uₙ + cₙ, side by side.
    gates: Vec<Matrix>,
    /// h, and h U + c.
    state: Matrix,
    recalled: Matrix,
    slopes: Slopes,
    /// The gradient with respect to x W + b, for all frames.
    inflow: Matrix,
}

impl Direction {
    pub fn new(units: usize, reversed: bool) -> Self {
        Self { units, reversed, ..Self::default() }
    }

    /// Some frames in the order of reading.
    pub fn order(&self, frames: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let (reversed, Range { start, end }) = (self.reversed, frames);
        (start..end).map(move |frame| if reversed { start + end - 1 - frame } else { frame })
    }

    /// Its part of the layer's output.
    fn columns(&self) -> Range<usize> {
        let first = usize::from(self.reversed) * self.units;
        first..first + self.units
    }

    /// The directions take turns at `y`, since one panel may hold units of both.
    pub fn forward(&mut self, weights: &[Weights; 4], x: &Matrix, y: &Mutex<&mut Matrix>, pass: Pass) {
        let (rows, units, room) = (pass.batch.samples(), self.units, self.units.next_multiple_of(LANES));
        for (padded, Weights { value, .. }) in self.padded.iter_mut().zip(weights) {
            padded.reshape(value.rows(), 3 * room);
            (0..3).for_each(|gate| padded.paste([0, gate * room], value, [0, gate * units], [value.rows(), units]));
        }
        // Only learning needs to remember the frames.
        let kept = if pass.mode == Mode::Learn { pass.batch.frames } else { 1 };
        self.gates.resize_with(kept.max(self.gates.len()), Matrix::default);
        self.state.clear(rows, units);
        let (columns, order) = (self.columns(), self.order(0..pass.batch.frames));
        let Self { padded: [w, u, b, c], state, recalled, .. } = self;
        for frame in order {
            let gates = &mut self.gates[frame % kept];
            product(Rows::of(x, frame * rows..(frame + 1) * rows), w, Some(b), gates);
            product(&*state, u, Some(c), recalled);
            gates.reshape(rows, 4 * room);
            dispatch!(Level::new(), simd => gates::forward(simd, gates, recalled, state));
            let mut y = y.lock().unwrap_or_else(PoisonError::into_inner);
            y.paste([frame * rows, columns.start], state, [0, 0], [rows, units]);
        }
    }

    /// Moves the weights, and leaves `dx` to [`Direction::pass_back`].
    pub fn backward(&mut self, weights: &mut [Weights; 4], flow: &Flow, pass: Pass, step: &Step) {
        let (rows, units, room) = (pass.batch.samples(), self.units, self.units.next_multiple_of(LANES));
        for (gradient, padded) in self.gradients.iter_mut().zip(&self.padded) {
            gradient.clear(padded.rows(), padded.columns());
        }
        for (padded, transposed) in self.padded.iter().zip(&mut self.transposed).skip(usize::from(flow.first)) {
            padded.transpose_into(transposed);
        }
        self.slopes.state.clear(rows, units);
        if !flow.first {
            self.inflow.reshape(flow.x.rows(), 3 * room);
        }
        let (frames, each) = (pass.batch.frames, STRETCH.div_ceil(rows));
        let stretches = self.order(0..frames.div_ceil(each)).rev();
        let mut stretches = stretches.map(|index| index * each..frames.min((index + 1) * each)).peekable();
        while let Some(stretch) = stretches.next() {
            self.prepare(flow, rows, &stretch);
            self.take_back(flow, rows, stretch, stretches.peek().cloned().unwrap_or_default());
        }
        for (weights, padded) in weights.iter_mut().zip(&self.gradients) {
            let (gradient, rows) = (&mut self.recalled, padded.rows());
            gradient.reshape(rows, 3 * units);
            (0..3).for_each(|gate| gradient.paste([0, gate * units], padded, [0, gate * room], [rows, units]));
            weights.descend(gradient, step);
        }
    }

    /// The forward direction fills `dx`, and then the reversed one adds to it.
    pub fn pass_back(&self, dx: &mut Matrix) {
        let [w_t, _] = &self.transposed;
        if self.reversed { add_product(&self.inflow, w_t, dx) } else { product(&self.inflow, w_t, None, dx) }
    }

    /// Copies what a stretch of frames needs of the layer's output.
    fn prepare(&mut self, flow: &Flow, rows: usize, stretch: &Range<usize>) {
        let (columns, size) = (self.columns(), [rows, self.units]);
        let slopes = &mut self.slopes;
        slopes.reshape(stretch.len() * rows, self.units);
        slopes.output.paste([0, 0], flow.dy, [stretch.start * rows, columns.start], [stretch.len() * rows, self.units]);
        for (place, frame) in stretch.clone().enumerate() {
            let earlier = if self.reversed { Some(frame + 1) } else { frame.checked_sub(1) };
            match earlier.filter(|earlier| earlier * rows < flow.y.rows()) {
                Some(earlier) => slopes.before.paste([place * rows, 0], flow.y, [earlier * rows, columns.start], size),
                None => slopes.before.clear_rows(place * rows..(place + 1) * rows),
            }
        }
    }

    /// Passes the gradient back through a stretch of frames.
    fn take_back(&mut self, flow: &Flow, rows: usize, stretch: Range<usize>, next: Range<usize>) {
        let (order, block) = (self.order(stretch.clone()).rev(), stretch.start * rows..stretch.end * rows);
        let columns = self.columns();
        let Self { gradients: [dw, du, db, dc], transposed: [_, u_t], slopes, .. } = self;
        for frame in order {
            let (gates, first) = (&self.gates[frame], (frame - stretch.start) * rows);
            dispatch!(Level::new(), simd => gates::backward(simd, gates, first, slopes, [&mut *db, &mut *dc]));
            add_product(Rows::of(&slopes.recalled, first..first + rows), u_t, &mut slopes.state);
        }
        // The next stretch has left the nearer caches since the forward pass.
        let gates = self.gates[next.clone()].iter().flat_map(|gates| (0..gates.panels()).map(|p| gates.panel(p)));
        let own = columns.start / LANES..columns.end.div_ceil(LANES);
        let blocks = [(flow.dy, own.clone()), (flow.y, own), (flow.x, 0..flow.x.panels())];
        let panels = blocks.into_iter().flat_map(|(matrix, panels)| panels.map(|panel| matrix.panel(panel)));
        let mut ahead = Ahead::new(gates.chain(panels.map(|lines| &lines[next.start * rows..next.end * rows])));
        transposed_product(&slopes.before, &slopes.recalled, &mut Sum(du.block(), &mut ahead));
        transposed_product(Rows::of(flow.x, block.clone()), &slopes.input, &mut Sum(dw.block(), &mut ahead));
        if !flow.first {
            self.inflow.paste([block.start, 0], &slopes.input, [0, 0], [block.len(), slopes.input.columns()]);
        }
    }
}
