//! Autocorrelation, resampling and finite-size scaling.
