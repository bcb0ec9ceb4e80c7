//! Geometries, models, schedules and the vector kernels that simulate them.
