//! The covariance of rows under a symmetry, as a matrix or as its action on vectors.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::Error;
use super::feed::Feed;
use super::matrix::{LANES, Line};
use super::samples::{Row, Samples, Transform};

/// Rows whose sums are formed in single precision before they are added up in double.
const STRETCH: usize = 512;
/// Stretches whose sums wait for each other, while the threads share them.
const ROUND: usize = 64;
/// Rows that are read side by side.
const GROUP: usize = 4;

/// Rows with all their transformed copies, which are never stored.
pub struct Covariance<'a> {
    samples: &'a Samples<'a>,
    transforms: &'a [Transform],
    width: usize,
    /// Padded with zeros to whole lines.
    mean: Vec<Line>,
}

impl<'a> Covariance<'a> {
    pub fn new(samples: &'a Samples<'a>, transforms: &'a [Transform], width: usize) -> Result<Self, Error> {
        let mut this = Self {
            samples,
            transforms: &[Transform::IDENTITY],
            width,
            mean: vec![Line::default(); width.div_ceil(LANES)],
        };
        // With its inverse beside each row the mean is zero, and the two have the same products.
        if transforms == Transform::signs() {
            return Ok(this);
        }
        this.transforms = transforms;
        let (mut sums, mut buffer) = (vec![0.0; width], this.mean.clone());
        this.each_stretch(|rows, transform| {
            for row in rows {
                let values = row.padded(transform, &mut buffer).as_flattened();
                dispatch!(Level::new(), _ => add(&mut sums, values));
            }
        })?;
        let copies = this.copies();
        for (mean, sum) in bytemuck::cast_slice_mut::<_, f32>(&mut this.mean).iter_mut().zip(sums) {
            *mean = (sum / copies) as f32;
        }
        Ok(this)
    }

    pub fn mean(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.mean)[..self.width]
    }

    /// How many rows a product reads.
    pub fn copies(&self) -> f64 {
        (self.samples.rows.len() * self.transforms.len()) as f64
    }

    fn stretches(&self) -> usize {
        self.samples.rows.len().div_ceil(STRETCH)
    }

    /// What `work` makes of one stretch under each transform.
    fn stretch<T>(&self, stretch: usize, mut work: impl FnMut(&[Row], &Transform) -> T) -> Result<Vec<T>, Error> {
        let indices = stretch * STRETCH..self.samples.rows.len().min((stretch + 1) * STRETCH);
        let feed = Feed::of(self.samples, indices.clone())?;
        let rows: Vec<Row> = indices.map(|index| feed.row(index)).collect();
        Ok(self.transforms.iter().map(|transform| work(&rows, transform)).collect())
    }

    fn each_stretch(&self, mut work: impl FnMut(&[Row], &Transform)) -> Result<(), Error> {
        (0..self.stretches()).try_for_each(|stretch| self.stretch(stretch, &mut work).map(drop))
    }

    pub fn matrix(&self) -> Result<Mat<f64>, Error> {
        let (width, mut buffer) = (self.width, self.mean.clone());
        let (mut centred, mut part) = (Mat::<f32>::zeros(width, STRETCH), Mat::<f32>::zeros(width, width));
        let mut sum = Mat::<f64>::zeros(width, width);
        self.each_stretch(|rows, transform| {
            for (column, row) in rows.iter().enumerate() {
                let values = row.padded(transform, &mut buffer).as_flattened();
                for ((centred, value), mean) in centred.col_as_slice_mut(column).iter_mut().zip(values).zip(self.mean())
                {
                    *centred = value - mean;
                }
            }
            let (x, full) = (centred.subcols(0, rows.len()), BlockStructure::Rectangular);
            let lower = BlockStructure::TriangularLower;
            triangular::matmul(&mut part, lower, Accum::Replace, x, full, x.transpose(), full, 1.0, Par::Seq);
            for j in 0..width {
                add(&mut sum.col_as_slice_mut(j)[j..], &part.col_as_slice(j)[j..]);
            }
        })?;
        Ok(Mat::from_fn(width, width, |i, j| sum[(i.max(j), i.min(j))] / self.copies()))
    }

    /// The matrix times one or two columns, in a single pass over the rows.
    pub fn times(&self, columns: MatRef<f64>) -> Result<Mat<f64>, Error> {
        let mut vectors = vec![[Line::default(); 2]; self.mean.len()];
        for (j, column) in columns.col_iter().enumerate() {
            for (i, &value) in column.iter().enumerate() {
                vectors[i / LANES][j].0[i % LANES] = value as f32;
            }
        }
        let product = |rows: &[Row], transform: &Transform| {
            let mut buffers = [(); GROUP].map(|()| self.mean.clone());
            let mut sums = vec![[Line::default(); 2]; self.mean.len()];
            for rows in rows.chunks(GROUP) {
                // The mean fills up the last group, since it adds nothing.
                let mut group = [bytemuck::cast_slice(&self.mean); GROUP];
                for ((place, row), buffer) in group.iter_mut().zip(rows).zip(&mut buffers) {
                    *place = row.padded(transform, buffer);
                }
                dispatch!(Level::new(), simd => add_group(simd, group, &self.mean, &vectors, &mut sums));
            }
            sums
        };
        let mut total = Mat::zeros(self.width, columns.ncols());
        for first in (0..self.stretches()).step_by(ROUND) {
            let round = (first..self.stretches().min(first + ROUND)).into_par_iter();
            // Added in order, whichever thread formed them.
            for stretch in round.map(|stretch| self.stretch(stretch, product)).collect::<Vec<_>>() {
                for (sums, j) in itertools::iproduct!(&stretch?, 0..columns.ncols()) {
                    for (total, sums) in total.col_as_slice_mut(j).chunks_mut(LANES).zip(sums) {
                        add(total, &sums[j].0);
                    }
                }
            }
        }
        Ok(total * faer::Scale(1.0 / self.copies()))
    }
}

#[inline(always)]
fn add(sums: &mut [f64], values: &[f32]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += f64::from(value);
    }
}

/// Adds x (x · v) to `sums`, for each centred row x and both vectors v.
#[inline(always)]
fn add_group<S: Simd>(
    simd: S,
    rows: [&[[f32; LANES]]; GROUP],
    mean: &[Line],
    vectors: &[[Line; 2]],
    sums: &mut [[Line; 2]],
) {
    let rows = rows.map(|row| &row[..mean.len()]);
    let mut dots = [[0.0; 2]; GROUP];
    // AVX2 has registers for the sums of two rows.
    for (pair, dots) in rows.as_chunks::<2>().0.iter().zip(dots.as_chunks_mut::<2>().0) {
        let mut sums = [[f32x16::splat(simd, 0.0); 2]; 2];
        for (i, (mean, [u, v])) in mean.iter().zip(vectors).enumerate() {
            for (row, sums) in pair.iter().zip(&mut sums) {
                let x = f32x16::load_array_ref(simd, &row[i]) - mean.load(simd);
                *sums = [x.mul_add(u.load(simd), sums[0]), x.mul_add(v.load(simd), sums[1])];
            }
        }
        for (dot, sum) in dots.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *dot = sum.reduce_sum();
        }
    }
    for (i, (mean, [u, v])) in mean.iter().zip(sums).enumerate() {
        let mut sums = [u.load(simd), v.load(simd)];
        for (row, dots) in rows.iter().zip(&dots) {
            let x = f32x16::load_array_ref(simd, &row[i]) - mean.load(simd);
            sums = [x.mul_add(dots[0], sums[0]), x.mul_add(dots[1], sums[1])];
        }
        u.store(sums[0]);
        v.store(sums[1]);
    }
}
