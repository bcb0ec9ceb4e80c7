//! Estimates of what a task needs, made before anything is computed.

/// About how much a task is given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load<'a> {
    /// The rows of its input.
    pub rows: f64,
    /// How many numbers of a row it reads. A wide column, such as `state`, counts by its length.
    pub width: f64,
    /// The cost of the first task that its settings name, such as the one that trains its model.
    pub referenced: Option<&'a Cost>,
}

/// About what a task needs and gives. The runner adds the reading of its input.
#[derive(Clone, Debug, Default)]
pub struct Cost {
    /// Time on one core.
    pub seconds: f64,
    /// Rows of the main table.
    pub rows: f64,
    /// Room in the cache.
    pub bytes: f64,
    /// The most bytes that it holds at once, with its output.
    pub memory: f64,
    /// The wide columns of its main table. For a model, those that it gives when it is applied.
    pub cells: Vec<Cell>,
}

/// The size of a wide column in one row.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// The column.
    pub name: &'static str,
    /// How many numbers it holds.
    pub width: f64,
    /// The memory that they take.
    pub bytes: f64,
}

impl Cell {
    /// A model's code of this many numbers.
    pub fn code(width: usize) -> Self {
        Self { name: "code", width: width as f64, bytes: 4.0 * width as f64 }
    }
}
