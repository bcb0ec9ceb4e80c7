//! The rows that a model learns from or is applied to, and their symmetries.

use fearless_simd::{Level, dispatch};

use super::Error;
use super::matrix::{LANES, Line, Matrix};

/// One configuration or code, borrowed from wherever it is stored.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// Real numbers, used as they are.
    Real(&'a [f32]),
    /// States from 0 to the given number less one, spread evenly over [−1, 1].
    States(&'a [u8], u8),
}

impl Row<'_> {
    /// The number of values.
    pub fn width(&self) -> usize {
        match self {
            Self::Real(values) => values.len(),
            Self::States(states, _) => states.len(),
        }
    }

    /// Adds the values, as a model sees them, to `values`.
    pub fn append_to(&self, values: &mut Vec<f32>) {
        match *self {
            Self::Real(real) => values.extend_from_slice(real),
            Self::States(states, n) => values.extend(states.iter().map(|&state| level(state, n))),
        }
    }

    /// The transformed values in whole lines. They are copied to `buffer` only if need be.
    pub(super) fn padded<'b>(&'b self, transform: &Transform, buffer: &'b mut [Line]) -> &'b [[f32; LANES]] {
        match self {
            Self::Real(values) if *transform == Transform::IDENTITY && values.len() % LANES == 0 => {
                values.as_chunks().0
            }
            _ => {
                dispatch!(Level::new(), _ => for (panel, line) in buffer.iter_mut().enumerate() {
                    *line = self.line(transform, panel);
                });
                bytemuck::cast_slice(buffer)
            }
        }
    }

    #[inline(always)]
    fn line(self, transform: &Transform, panel: usize) -> Line {
        match (self, transform) {
            (Self::Real(values), &Transform::Sign(sign)) => Line::of(values, panel, |value| sign * value),
            (Self::Real(values), Transform::Colours(_)) => Line::of(values, panel, |value| value),
            (Self::States(states, n), &Transform::Sign(sign)) => Line::of(states, panel, |s| sign * level(s, n)),
            (Self::States(states, n), &Transform::Colours(shift)) => {
                Line::of(states, panel, |s| level(if s < n - shift { s + shift } else { s - (n - shift) }, n))
            }
        }
    }
}

/// One of the changes that leave a model's physics as it was.
#[derive(Clone, Debug, PartialEq)]
pub enum Transform {
    /// Every value times 1 or −1.
    Sign(f32),
    /// Every state s becomes (s + this) mod the number of states. Real numbers have no colours, and stay.
    Colours(u8),
}

impl Transform {
    /// No change.
    pub const IDENTITY: Self = Self::Sign(1.0);

    /// The identity and the inversion.
    pub fn signs() -> Vec<Self> {
        vec![Self::IDENTITY, Self::Sign(-1.0)]
    }

    /// The cyclic permutations of the states, starting with the identity. They give each colour every role.
    pub fn colourings(states: u8) -> Vec<Self> {
        (0..states).map(Self::Colours).collect()
    }
}

#[inline(always)]
fn level(state: u8, states: u8) -> f32 {
    2.0 * f32::from(state) / (f32::from(states) - 1.0) - 1.0
}

/// Rows of one width, with whatever else a network needs to know about each.
#[derive(Clone, Debug, Default)]
pub struct Samples<'a> {
    /// The configurations.
    pub rows: Vec<Row<'a>>,
    /// Each row's class, or nothing.
    pub labels: Vec<u32>,
    /// Equally many numbers for each row, row after row.
    pub conditions: Vec<f32>,
}

/// Samples as a network reads them.
#[derive(Default)]
pub struct Batch {
    pub input: Matrix,
    pub labels: Vec<u32>,
    pub conditions: Vec<f32>,
}

impl Samples<'_> {
    pub(super) fn check_width(&self, expected: usize) -> Result<(), Error> {
        match self.rows.iter().find(|row| row.width() != expected) {
            Some(row) => Err(Error::Width { expected, found: row.width() }),
            None => Ok(()),
        }
    }

    /// Fills `batch` with the rows at these indices, transforming each as it is copied.
    pub(super) fn gather<'t>(&self, picks: impl Iterator<Item = (usize, &'t Transform)>, batch: &mut Batch) {
        let picks: Vec<_> = picks.collect();
        let conditions = self.conditions.len() / self.rows.len().max(1);
        batch.labels.clear();
        batch.labels.extend(picks.iter().filter_map(|pick| self.labels.get(pick.0)));
        batch.conditions.clear();
        batch.conditions.extend(picks.iter().flat_map(|pick| &self.conditions[pick.0 * conditions..][..conditions]));
        let rows: Vec<_> = picks.into_iter().map(|(index, transform)| (self.rows[index], transform)).collect();
        batch.input.reshape(rows.len(), self.rows.first().map_or(0, Row::width));
        dispatch!(Level::new(), _ => copy(&rows, &mut batch.input));
    }

    /// Visits all rows in their order, a batch at a time.
    pub(super) fn scan(&self, transform: &Transform, mut visit: impl FnMut(&mut Batch)) {
        const ROWS: usize = 128;
        let mut batch = Batch::default();
        for first in (0..self.rows.len()).step_by(ROWS) {
            self.gather((first..self.rows.len().min(first + ROWS)).map(|index| (index, transform)), &mut batch);
            visit(&mut batch);
        }
    }
}

/// Shuffled rows come from far apart in memory, so several are read side by side, and their delays overlap.
#[inline(always)]
fn copy(rows: &[(Row, &Transform)], matrix: &mut Matrix) {
    const ABREAST: usize = 8;
    for (group, rows) in rows.chunks(ABREAST).enumerate() {
        for panel in 0..matrix.panels() {
            for (line, (row, transform)) in matrix.panel_mut(panel)[group * ABREAST..].iter_mut().zip(rows) {
                *line = row.line(transform, panel);
            }
        }
    }
}
