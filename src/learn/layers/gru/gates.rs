//! What a GRU does to one frame between its products. Each gate has as many panels as the state.

use fearless_simd::{f32x16, prelude::*};
use itertools::izip;

use crate::learn::layers::tanh::tanh;
use crate::learn::matrix::{LANES, Matrix};

/// Turns x W + b, in the first three quarters of `gates`, and `recalled` = h U + c into the gates and the next state.
#[inline(always)]
pub fn forward<S: Simd>(simd: S, gates: &mut Matrix, recalled: &Matrix, before: &Matrix, after: &mut Matrix) {
    let panels = before.panels();
    // In a loop of their own, the logistic functions of several rows overlap.
    for panel in 0..2 * panels {
        for (gate, recalled) in gates.panel_mut(panel).iter_mut().zip(recalled.panel(panel)) {
            gate.store(tanh(simd, (gate.load(simd) + recalled.load(simd)) * 0.5).mul_add(0.5, 0.5));
        }
    }
    for panel in 0..panels {
        let [r, z, n, memory] = gates.panels_mut([0, 1, 2, 3].map(|gate| gate * panels + panel));
        let (recalled, before, after) =
            (recalled.panel(2 * panels + panel), before.panel(panel), after.panel_mut(panel));
        for (r, z, n, memory, recalled, before, after) in izip!(r, z, n, memory, recalled, before, after) {
            let new = tanh(simd, r.load(simd).mul_add(recalled.load(simd), n.load(simd)));
            n.store(new);
            *memory = *recalled;
            after.store(z.load(simd).mul_add(before.load(simd) - new, new));
        }
    }
}

/// The loss's gradients at one frame.
#[derive(Default)]
pub struct Slopes {
    /// With respect to the state, through the frames that were read later.
    pub state: Matrix,
    /// With respect to x W + b.
    pub input: Matrix,
    /// With respect to h U + c.
    pub recalled: Matrix,
}

impl Slopes {
    pub fn clear(&mut self, rows: usize, units: usize) {
        self.state.clear(rows, units);
        self.input.reshape(rows, 3 * units.next_multiple_of(LANES));
        self.recalled.reshape(rows, self.input.columns());
    }
}

/// Takes `slopes` one frame back, but for what flows through U, and adds to the gradients of the two biases.
#[inline(always)]
pub fn backward<S: Simd>(
    simd: S,
    gates: &Matrix,
    before: &Matrix,
    dy: &Matrix,
    slopes: &mut Slopes,
    [db, dc]: [&mut Matrix; 2],
) {
    let (panels, rows) = (before.panels(), before.rows());
    for panel in 0..panels {
        let places = [0, 1, 2].map(|gate| gate * panels + panel);
        let [r, z, n, memory] = [0, 1, 2, 3].map(|gate| &gates.panel(gate * panels + panel)[..rows]);
        let (before, dy, state) = (before.panel(panel), dy.panel(panel), slopes.state.panel_mut(panel));
        let ([input_r, input_z, input_n], [recalled_r, recalled_z, recalled_n]) =
            (slopes.input.panels_mut(places), slopes.recalled.panels_mut(places));
        let [mut sum_r, mut sum_z, mut sum_n, mut sum_memory] = [f32x16::splat(simd, 0.0); 4];
        for row in 0..rows {
            let (r, z, n) = (r[row].load(simd), z[row].load(simd), n[row].load(simd));
            let dh = state[row].load(simd) + dy[row].load(simd);
            let kept = dh * z;
            let dn = (dh - kept) * (1.0 - n * n);
            let dz = kept * (1.0 - z) * (before[row].load(simd) - n);
            let d_memory = dn * r;
            let dr = d_memory * (1.0 - r) * memory[row].load(simd);
            state[row].store(kept);
            input_r[row].store(dr);
            input_z[row].store(dz);
            input_n[row].store(dn);
            recalled_r[row].store(dr);
            recalled_z[row].store(dz);
            recalled_n[row].store(d_memory);
            (sum_r, sum_z, sum_n, sum_memory) = (sum_r + dr, sum_z + dz, sum_n + dn, sum_memory + d_memory);
        }
        for (bias, sums) in [(&mut *db, [sum_r, sum_z, sum_n]), (&mut *dc, [sum_r, sum_z, sum_memory])] {
            for (lines, sum) in bias.panels_mut(places).into_iter().zip(sums) {
                lines[0].store(lines[0].load(simd) + sum);
            }
        }
    }
}
