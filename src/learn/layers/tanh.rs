//! An autoencoder's last layer.

use candle_core::Tensor;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::{Flow, Layer, Pass};
use crate::learn::matrix::Matrix;
use crate::learn::optimizer::Step;

/// The reconstruction, in [−1, 1]. The loss is its squared distance from the network's input, summed over sites: against
/// a mean over sites the divergence wins, and the decoder gives zero.
pub struct Tanh;

impl Layer for Tanh {
    fn plain(&self, x: &Tensor, _: &[Tensor], _: Pass) -> candle_core::Result<(Tensor, Option<Tensor>)> {
        Ok((x.tanh()?, None))
    }

    fn plain_miss(&self, y: &Tensor, input: &Tensor) -> candle_core::Result<Option<Tensor>> {
        (y - input)?.sqr()?.sum(1)?.mean(0).map(Some)
    }

    fn forward(&mut self, x: &Matrix, y: &mut Matrix, pass: Pass) -> f64 {
        y.reshape(x.rows(), x.columns());
        dispatch!(Level::new(), simd => forward(simd, x, &pass.batch.input, y)) / x.rows() as f64
    }

    fn backward(&mut self, Flow { y, dx, .. }: Flow, pass: Pass, _: &Step) {
        dispatch!(Level::new(), simd => backward(simd, y, &pass.batch.input, dx));
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, x: &Matrix, target: &Matrix, y: &mut Matrix) -> f64 {
    let mut loss = 0.0;
    for panel in 0..x.panels() {
        let mut squares = f32x16::splat(simd, 0.0);
        for ((x, target), y) in x.panel(panel).iter().zip(target.panel(panel)).zip(y.panel_mut(panel)) {
            y.store(tanh(simd, x.load(simd)));
            let miss = y.load(simd) - target.load(simd);
            squares += miss * miss;
        }
        loss += f64::from(x.without_padding(simd, panel, squares).reduce_sum());
    }
    loss
}

#[inline(always)]
fn backward<S: Simd>(simd: S, y: &Matrix, target: &Matrix, dx: &mut Matrix) {
    let factor = 2.0 / y.rows() as f32;
    for panel in 0..y.panels() {
        for ((y, target), dx) in y.panel(panel).iter().zip(target.panel(panel)).zip(dx.panel_mut(panel)) {
            let y = y.load(simd);
            dx.store((y - target.load(simd)) * (1.0 - y * y) * factor);
        }
    }
}

/// Lambert's continued fraction at x/2, then the doubling formula. Good to 3 × 10⁻⁷, and NaN stays NaN.
#[inline(always)]
pub fn tanh<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    let half = x.abs().simd_gt(9.0).select(f32x16::splat(simd, 9.0).copysign(x), x) * 0.5;
    let u = half * half;
    let above = half * (u + 378.0).mul_add(u, 17_325.0).mul_add(u, 135_135.0);
    let below = u.mul_add(28.0, 3150.0).mul_add(u, 62_370.0).mul_add(u, 135_135.0);
    2.0 * above * below / above.mul_add(above, below * below)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_matches_the_library() {
        let ours = |x: f32| dispatch!(Level::new(), simd => tanh(simd, f32x16::splat(simd, x))[0]);
        for x in (-3000..3000).map(|i| i as f32 / 200.0).chain([1e30, f32::NEG_INFINITY]) {
            assert!((ours(x) - libm::tanhf(x)).abs() < 3e-7, "at {x}");
        }
        assert!(ours(f32::NAN).is_nan());
    }
}
