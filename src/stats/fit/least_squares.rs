//! Linear least squares, and nonlinear least squares by the Levenberg–Marquardt method.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{Cholesky, DMatrix, DVector, Dyn, Owned};

use super::curve::DataPoint;
use crate::stats::square;

/// The basis functions that are not zero at one point: four of a cubic spline and three of a correction at most.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DesignRow {
    terms: [(usize, f64); 7],
    count: usize,
}

impl DesignRow {
    /// Adds the values of the basis functions from `first` on, which follow those already there.
    pub fn with(mut self, first: usize, values: &[f64]) -> Self {
        for (term, &value) in (first..).zip(values) {
            self.terms[self.count] = (term, value);
            self.count += 1;
        }
        self
    }

    pub fn dot(&self, coefficients: &[f64]) -> f64 {
        self.terms[..self.count].iter().map(|&(term, value)| value * coefficients[term]).sum()
    }
}

/// The best combination of basis functions.
#[derive(Clone)]
pub(super) struct Linear {
    pub coefficients: Vec<f64>,
    /// In units of the errors.
    pub residuals: Vec<f64>,
    normal: Cholesky<f64, Dyn>,
}

impl Linear {
    /// Fits `terms` basis functions, whose values at each point are its row, to the points' y.
    pub fn fit(rows: &[DesignRow], terms: usize, points: &[DataPoint]) -> Option<Self> {
        let mut normal = vec![0.0; terms * terms];
        for (row, point) in rows.iter().zip(points) {
            let (row, weight) = (&row.terms[..row.count], 1.0 / square(point.error));
            for (at, &(i, a)) in row.iter().enumerate() {
                row[at..].iter().for_each(|&(j, b)| normal[i * terms + j] += weight * a * b);
            }
        }
        // A basis function that meets no point gets a coefficient of zero.
        normal.iter_mut().step_by(terms + 1).filter(|diagonal| **diagonal == 0.0).for_each(|diagonal| *diagonal = 1.0);
        let normal = DMatrix::from_vec(terms, terms, normal).cholesky()?;
        let mut fit = Self { coefficients: vec![0.0; terms], residuals: Vec::new(), normal };
        fit.move_to(rows, points);
        Some(fit)
    }

    /// Fits other values of y, with the same rows and errors.
    pub fn move_to(&mut self, rows: &[DesignRow], points: &[DataPoint]) {
        self.coefficients = self.refit(rows, points);
        self.residuals.clear();
        self.residuals.extend(rows.iter().zip(points).map(|(row, p)| (p.y - row.dot(&self.coefficients)) / p.error));
    }

    /// Just the coefficients of such a fit.
    pub fn refit(&self, rows: &[DesignRow], points: &[DataPoint]) -> Vec<f64> {
        let mut right = DVector::zeros(self.coefficients.len());
        for (row, point) in rows.iter().zip(points) {
            let weighted = point.y / square(point.error);
            row.terms[..row.count].iter().for_each(|&(term, value)| right[term] += weighted * value);
        }
        self.normal.solve_mut(&mut right);
        right.data.into()
    }

    /// The variance of the fitted value of a row.
    pub fn variance(&self, row: &DesignRow) -> f64 {
        let mut column = DVector::zeros(self.coefficients.len());
        row.terms[..row.count].iter().for_each(|&(term, value)| column[term] = value);
        self.normal.solve_mut(&mut column);
        row.dot(column.as_slice())
    }

    /// That of the normal equations.
    pub fn log_determinant(&self) -> f64 {
        self.normal.l_dirty().diagonal().iter().map(|&root| 2.0 * libm::log(root)).sum()
    }

    pub fn chi_squared(&self) -> f64 {
        self.residuals.iter().map(|&residual| square(residual)).sum()
    }
}

/// The parameters near `start` that minimise the squares of `residuals`. They should be of order one.
pub(super) fn minimise(start: &[f64], residuals: impl Fn(&[f64]) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
    if start.is_empty() {
        return Some(Vec::new());
    }
    let solver = LevenbergMarquardt::new().with_ftol(1e-4).with_xtol(1e-8).with_stepbound(0.3).with_patience(15);
    let problem = Problem { current: residuals(start), offsets: vec![0.0; start.len()], start, residuals: &residuals };
    // The caller judges the result by its χ² and its errors, so a search that reached its step limit is accepted.
    let (problem, report) = solver.with_scale_diag(false).minimize(problem);
    report.objective_function.is_finite().then(|| problem.position())
}

type Residuals<'a> = &'a dyn Fn(&[f64]) -> Option<Vec<f64>>;

/// The derivatives of `residuals`, which are `current` at `position`: a column for each parameter.
pub(super) fn jacobian(position: &[f64], current: &[f64], residuals: Residuals) -> Option<DMatrix<f64>> {
    const STEP: f64 = 1e-6;
    let mut slopes = Vec::with_capacity(current.len() * position.len());
    for parameter in 0..position.len() {
        let mut moved = position.to_vec();
        moved[parameter] += STEP;
        slopes.extend(residuals(&moved)?.iter().zip(current).map(|(new, old)| (new - old) / STEP));
    }
    Some(DMatrix::from_vec(current.len(), position.len(), slopes))
}

/// The solver sees offsets from the start, which makes the bound on its first step an absolute one.
struct Problem<'a> {
    start: &'a [f64],
    offsets: Vec<f64>,
    current: Option<Vec<f64>>,
    residuals: Residuals<'a>,
}

impl Problem<'_> {
    fn position(&self) -> Vec<f64> {
        self.start.iter().zip(&self.offsets).map(|(start, offset)| start + offset).collect()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Problem<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, offsets: &DVector<f64>) {
        self.offsets.copy_from_slice(offsets.as_slice());
        // Where the model cannot be evaluated, a huge misfit turns the solver back.
        let wall = || self.current.as_ref().map(|current| vec![1e100; current.len()]);
        self.current = (self.residuals)(&self.position()).filter(|all| all.iter().all(|r| r.is_finite())).or_else(wall);
    }

    fn params(&self) -> DVector<f64> {
        DVector::from_column_slice(&self.offsets)
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        self.current.as_deref().map(DVector::from_column_slice)
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        jacobian(&self.position(), self.current.as_deref()?, self.residuals)
    }
}
