//! A number with its error.

use super::{mean, square, variance};

/// A value and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The best value.
    pub value: f64,
    /// One standard error, or NaN where the data cannot give one.
    pub error: f64,
}

impl Estimate {
    /// A value without uncertainty.
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The plain average over independent realisations or seeds.
    ///
    /// Their spread holds both their own errors and whatever differs between them. A few can agree by luck, so the
    /// result is never more precise than their own errors allow.
    pub fn average(estimates: &[Self]) -> Self {
        let n = estimates.len() as f64;
        let values: Vec<f64> = estimates.iter().map(|estimate| estimate.value).collect();
        let own = estimates.iter().map(|estimate| square(estimate.error)).sum::<f64>() / n;
        Self { value: mean(&values), error: (variance(&values).max(own) / n).sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_average_has_the_larger_of_the_spread_and_the_own_errors() {
        let pair = |error| Estimate::average(&[Estimate { value: 1.0, error }, Estimate { value: 3.0, error }]);
        assert_eq!(pair(0.1), Estimate { value: 2.0, error: 1.0 });
        assert_eq!(pair(f64::NAN), Estimate { value: 2.0, error: 1.0 });
        assert_eq!(pair(4.0), Estimate { value: 2.0, error: 8f64.sqrt() });
        let alone = Estimate { value: 1.0, error: 0.5 };
        assert_eq!(Estimate::average(&[alone]), alone);
    }
}
