//! `derive`: columns computed from others, with their errors.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_array::Array;

use super::{Expression, Table, error_of, number_column};

/// New columns by name. No expression uses another of the new columns.
pub type Derived = BTreeMap<String, Expression>;

impl Table {
    /// Adds derived columns. Errors are carried to first order, as if those of different columns were independent.
    /// A null gives a null, and so does a result that is not finite.
    pub fn derive(&self, derived: &Derived) -> Result<Self> {
        let mut table = self.clone();
        for (name, expression) in derived {
            let read = |name: &str| {
                let numbers = self.nullable_numbers(name)?;
                let value = |row| if numbers.is_valid(row) { numbers.value(row) } else { f64::NAN };
                Ok((0..self.rows).map(value).collect::<Vec<f64>>())
            };
            let columns = expression.names().iter().map(|name| read(name)).collect::<Result<Vec<_>>>()?;
            let errors = expression.names().iter().map(|name| error_of(name)).enumerate();
            let errors = errors.filter(|(_, name)| self.has(name)).map(|(position, name)| Ok((position, read(&name)?)));
            let errors = errors.collect::<Result<Vec<_>>>()?;

            let mut point = vec![0.0; columns.len()];
            let (values, spreads): (Vec<f64>, Vec<f64>) = (0..self.rows)
                .map(|row| {
                    point.iter_mut().zip(&columns).for_each(|(value, column)| *value = column[row]);
                    let shifts =
                        errors.iter().map(|(position, error)| shift(expression, &mut point, *position, error[row]));
                    let variance: f64 = shifts.map(|shift| shift * shift).sum();
                    (expression.evaluate(&point), variance.sqrt())
                })
                .unzip();
            table = table.with_column(name, number_column(values))?;
            // An error that the user derives is theirs to define.
            if !errors.is_empty() && !derived.contains_key(&error_of(name)) {
                table = table.with_column(error_of(name), number_column(spreads))?;
            }
        }
        Ok(table)
    }
}

/// The slope along one variable, times that variable's error.
fn shift(expression: &Expression, point: &mut [f64], position: usize, error: f64) -> f64 {
    if error == 0.0 {
        return 0.0;
    }
    let centre = point[position];
    let step = 1e-6 * if centre == 0.0 { error } else { centre.abs() };
    let [above, below] = [centre + step, centre - step].map(|value| {
        point[position] = value;
        expression.evaluate(point)
    });
    point[position] = centre;
    (above - below) / (2.0 * step) * error
}

#[cfg(test)]
mod tests {
    use crate::table::table_of;

    #[test]
    fn errors_add_in_quadrature_and_nulls_stay_null() {
        let table =
            table_of(&[("a", &[2.0, f64::NAN]), ("a_err", &[0.06, 0.1]), ("b", &[5.0; 2]), ("b_err", &[0.2; 2])]);
        let table = table.with_constants([("L", 10.0.into())]);
        let table = table.derive(&[("c".to_owned(), "L * a * b".parse().unwrap())].into()).unwrap();
        assert_eq!(table.scalars("c").unwrap(), [Some(100.0.into()), None]);
        // 3% and 4% make 5%.
        assert!((table.nullable_numbers("c_err").unwrap().value(0) - 5.0).abs() < 1e-6);
    }
}
