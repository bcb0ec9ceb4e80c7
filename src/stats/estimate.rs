//! A number with its error.

/// A value and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The best value.
    pub value: f64,
    /// One standard error, or NaN where the data cannot give one.
    pub error: f64,
}

impl Estimate {
    /// No number.
    pub const NONE: Self = Self { value: f64::NAN, error: f64::NAN };

    /// A value without uncertainty.
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }
}
