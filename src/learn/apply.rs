//! What a trained network says about rows.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::layers::Mode;
use super::matrix::Matrix;
use super::network::{Head, Network};
use super::samples::{Samples, Transform};
use super::{Error, finite};

/// How a configuration s compares with its reconstruction r. All are means over sites.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reconstruction {
    /// (s − r)².
    pub mse: f32,
    /// The binary cross-entropy, with both mapped from [−1, 1] to [0, 1].
    pub bce: f32,
    /// s².
    pub square: f32,
    /// s·r.
    pub overlap: f32,
    /// s.
    pub real: f32,
    /// r.
    pub reconstructed: f32,
}

impl Network {
    /// The last layer's output, row after row: for a classifier, the probability of each class.
    pub fn predict(&mut self, samples: &Samples, transform: &Transform) -> Result<Vec<f32>, Error> {
        self.check(samples)?;
        let mut values = Vec::new();
        samples.scan(transform, |batch| {
            self.forward(batch, Mode::Apply, 0);
            values.extend(self.outputs[self.outputs.len() - 1].values());
        })?;
        finite(values)
    }

    /// A recurrent network's probabilities of the classes, and the pooled states that they follow from.
    pub fn summarise(&mut self, samples: &Samples, transform: &Transform) -> Result<[Vec<f32>; 2], Error> {
        self.check(samples)?;
        // Each recurrent layer is followed by its normalisation, and the last by the pooling.
        let pool = 2 * self.architecture().recurrent.as_ref().ok_or(Error::Mismatch)?.layers.len();
        let (mut probabilities, mut states) = (Vec::new(), Vec::new());
        samples.scan(transform, |batch| {
            self.forward(batch, Mode::Apply, 0);
            probabilities.extend(self.outputs[self.outputs.len() - 1].values());
            states.extend(self.outputs[pool].values());
        })?;
        Ok([finite(probabilities)?, finite(states)?])
    }

    /// An autoencoder's codes, row after row, and how well each row is rebuilt from its code.
    pub fn reconstruct(
        &mut self,
        samples: &Samples,
        transform: &Transform,
    ) -> Result<(Vec<f32>, Vec<Reconstruction>), Error> {
        self.check(samples)?;
        let Head::Vae { latent, .. } = self.architecture().head else { return Err(Error::Mismatch) };
        let (mut codes, mut measures, mut transposed) = (Vec::new(), Vec::new(), <[Matrix; 3]>::default());
        // The decoder mirrors the encoder, and the tanh follows it.
        let (last, waist) = (self.outputs.len() - 1, self.outputs.len() / 2 - 1);
        samples.scan(transform, |batch| {
            self.forward(batch, Mode::Apply, 0);
            codes.extend((0..batch.input.rows()).flat_map(|row| self.outputs[waist].row(row).take(latent)));
            // Transposed, each lane sums the sites of one row.
            for (from, to) in [&batch.input, &self.outputs[last - 1], &self.outputs[last]].iter().zip(&mut transposed) {
                from.transpose_into(to);
            }
            dispatch!(Level::new(), simd => compare(simd, &transposed, &mut measures));
        })?;
        Ok((finite(codes)?, measures))
    }
}

/// Compares the columns of the configurations `s` with those of `r` = tanh `z`.
#[inline(always)]
fn compare<S: Simd>(simd: S, [s, z, r]: &[Matrix; 3], measures: &mut Vec<Reconstruction>) {
    const STRETCH: usize = 64;
    for panel in 0..s.panels() {
        let mut means = [f32x16::splat(simd, 0.0); 6];
        let [s_lines, z_lines, r_lines] = [s, z, r].map(|matrix| matrix.panel(panel).chunks(STRETCH));
        for lines in itertools::izip!(s_lines, z_lines, r_lines) {
            // The cross-entropy is |z| − s z + ln(2/(1 + |r|)), which stays finite where r rounds to ±1. One logarithm
            // serves the product over a stretch of sites.
            let (mut sums, mut product) = ([f32x16::splat(simd, 0.0); 6], f32x16::splat(simd, 1.0));
            for (s, z, r) in itertools::izip!(lines.0, lines.1, lines.2) {
                let (s, z, r) = (s.load(simd), z.load(simd), r.load(simd));
                for (sum, term) in sums.iter_mut().zip([(s - r) * (s - r), z.abs() - s * z, s * s, s * r, s, r]) {
                    *sum += term;
                }
                product *= r.abs().mul_add(0.5, 0.5);
            }
            sums[1] -= f32x16::load_array(simd, product.to_array().map(libm::logf));
            for (mean, sum) in means.iter_mut().zip(sums) {
                *mean += sum / s.rows() as f32;
            }
        }
        let lanes = means[0].len().min(s.columns() - panel * means[0].len());
        measures.extend((0..lanes).map(|lane| {
            let [mse, bce, square, overlap, real, reconstructed] = means.map(|mean| mean[lane]);
            Reconstruction { mse, bce, square, overlap, real, reconstructed }
        }));
    }
}
