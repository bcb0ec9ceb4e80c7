//! B-splines (de Boor, J. Approx. Theory 1972): smooth curves of a chosen flexibility.

use super::least_squares::DesignRow;

/// A basis of cubic splines, or of polynomials where it has fewer than four terms. Beyond its ends, the outer pieces
/// carry on.
#[derive(Clone, Debug)]
pub(super) struct Spline {
    degree: usize,
    /// The ends stand `degree + 1` times.
    knots: Vec<f64>,
}

impl Spline {
    /// A basis of at least two `terms` for data at the sorted places `x`. Its knots follow the density of the data, and
    /// with as many terms as places it interpolates.
    pub fn new(x: &[f64], terms: usize) -> Self {
        let (degree, last) = (3.min(terms - 1), x.len() - 1);
        let inner = (2..terms.saturating_sub(2)).map(|knot| {
            let place = (knot * last) as f64 / (terms - 1) as f64;
            let below = place as usize;
            x[below] + (x[below + 1] - x[below]) * (place - below as f64)
        });
        let end = |x| std::iter::repeat_n(x, degree + 1);
        Self { degree, knots: end(x[0]).chain(inner).chain(end(x[last])).collect() }
    }

    pub fn terms(&self) -> usize {
        self.knots.len() - self.degree - 1
    }

    /// The basis functions at `x`, each times `factor`, by de Boor's recurrence.
    pub fn row(&self, x: f64, factor: f64) -> DesignRow {
        // With a constant degree the loops unroll.
        match self.degree {
            1 => self.row_of::<1>(x, factor),
            2 => self.row_of::<2>(x, factor),
            _ => self.row_of::<3>(x, factor),
        }
    }

    /// A row for each cubic piece. The squares of their values add up to the integral of the square of the third
    /// derivative, over a range that is scaled to one.
    pub fn penalty(&self) -> impl Iterator<Item = DesignRow> {
        let range = self.knots[self.knots.len() - 1] - self.knots[0];
        let piece = move |first: usize| {
            let span = |from: usize, to: usize| (self.knots[first + to] - self.knots[first + from]) / range;
            // The coefficients of a spline's derivative are divided differences of its own.
            let third = |mut values: [f64; 4]| {
                for order in (1..=3).rev() {
                    for i in 0..order {
                        values[i] = order as f64 * (values[i + 1] - values[i]) / span(i + 4 - order, i + 4);
                    }
                }
                values[0]
            };
            let of_term = |term| third(std::array::from_fn(|i| f64::from(i == term))) * span(3, 4).sqrt();
            DesignRow::default().with(first, &[0, 1, 2, 3].map(of_term))
        };
        (0..self.terms().saturating_sub(3)).map(piece)
    }

    fn row_of<const DEGREE: usize>(&self, x: f64, factor: f64) -> DesignRow {
        let first = self.knots[DEGREE + 1..self.terms()].partition_point(|&knot| knot <= x);
        let knots = &self.knots[first + 1..][..2 * DEGREE];
        let mut values = [factor, 0.0, 0.0, 0.0];
        for order in 1..DEGREE + 1 {
            let mut carried = 0.0;
            for (i, value) in values[..order].iter_mut().enumerate() {
                let (left, right) = (knots[DEGREE + i - order], knots[DEGREE + i]);
                let share = *value / (right - left);
                *value = carried + (right - x) * share;
                carried = (x - left) * share;
            }
            values[order] = carried;
        }
        DesignRow::default().with(first, &values[..=DEGREE])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::curve::DataPoint;
    use super::super::least_squares::Linear;
    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]
        #[test]
        fn any_basis_holds_every_cubic(gaps in prop::collection::vec(0.1..1.0, 12), terms in 4..=12usize, at in -1.0..9.0) {
            let x: Vec<f64> = (1..=12).map(|count| gaps[..count].iter().sum()).collect();
            let cubic = |x: f64| 1.0 + x * (2.0 - x * (0.5 - 0.1 * x));
            let spline = Spline::new(&x, terms);
            let rows: Vec<DesignRow> = x.iter().map(|&x| spline.row(x, 1.0)).collect();
            let points: Vec<DataPoint> = x.iter().map(|&x| DataPoint { x, y: cubic(x), error: 1.0, row: 0, raised: 1.0 }).collect();
            let fit = Linear::fit(&rows, terms, &points).unwrap();
            prop_assert!((spline.row(at, 1.0).dot(&fit.coefficients) - cubic(at)).abs() < 1e-7);
            let integral: f64 = spline.penalty().map(|row| row.dot(&fit.coefficients).powi(2)).sum();
            prop_assert!((integral / (0.6 * (x[11] - x[0]).powi(3)).powi(2) - 1.0).abs() < 1e-6);
        }
    }
}
