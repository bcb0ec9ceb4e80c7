//! The rows that a model learns from or is applied to, and their symmetries.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::Error;
use super::block::{Block, Cut};
use super::feed::{Feed, Source};
use super::matrix::{LANES, Line, Matrix};
use super::rows::Rows;
use crate::crew::share;

/// One configuration or code, borrowed from wherever it is stored.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// Real numbers, used as they are.
    Real(&'a [f32]),
    /// States from 0 to the given number less one, spread evenly over [−1, 1].
    States(&'a [u8], u8),
    /// Consecutive frames of the samples' source.
    Stored {
        /// The number of the first.
        first: usize,
        /// How many there are.
        frames: u32,
        /// The values of each.
        width: u32,
    },
}

impl Row<'_> {
    /// The number of values.
    pub fn width(&self) -> usize {
        match self {
            Self::Real(values) => values.len(),
            Self::States(states, _) => states.len(),
            Self::Stored { frames, width, .. } => *frames as usize * *width as usize,
        }
    }

    /// Adds the values, as a model sees them, to `values`.
    pub fn append_to(&self, values: &mut Vec<f32>) {
        match *self {
            Self::Real(real) => values.extend_from_slice(real),
            Self::States(states, n) => values.extend(states.iter().map(|&state| level(state, n))),
            Self::Stored { .. } => unfetched(),
        }
    }

    /// One of its parts of this width.
    fn frame(self, frame: usize, width: usize) -> Self {
        match self {
            Self::Real(values) => Self::Real(&values[frame * width..][..width]),
            Self::States(states, n) => Self::States(&states[frame * width..][..width], n),
            Self::Stored { .. } => unfetched(),
        }
    }

    /// The transformed values in as many lines as `buffer` has, with the last apart. They are copied only if need be.
    pub(super) fn padded<'b>(&'b self, transform: &Transform, buffer: &'b mut [Line]) -> (&'b [[f32; LANES]], Line) {
        let last = buffer.len() - 1;
        let whole = match self {
            Self::Real(values) if *transform == Transform::IDENTITY => values.as_chunks().0,
            _ => {
                dispatch!(Level::new(), _ => for (panel, line) in buffer[..last].iter_mut().enumerate() {
                    *line = self.line(transform, panel);
                });
                bytemuck::cast_slice(buffer)
            }
        };
        (&whole[..last], self.line(transform, last))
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
            (Self::Stored { .. }, _) => unfetched(),
        }
    }
}

#[cold]
fn unfetched() -> ! {
    unreachable!("stored rows are read through a feed")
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
    pub rows: Rows<'a>,
    /// Each row's class, or nothing.
    pub labels: Vec<u32>,
    /// Equally many numbers for each row, row after row.
    pub conditions: Vec<f32>,
    /// Where each row is a sequence of frames, the width of one. Only training needs sequences of one length.
    pub frame: Option<usize>,
    /// Where the rows are, if they are all stored.
    pub source: Option<Arc<dyn Source>>,
}

/// Samples as a network reads them.
#[derive(Default)]
pub struct Batch {
    /// The first frame of every sample, then the second, and so on.
    pub input: Matrix,
    /// 1 unless the samples are sequences.
    pub frames: usize,
    pub labels: Vec<u32>,
    pub conditions: Vec<f32>,
}

impl Batch {
    pub fn samples(&self) -> usize {
        self.input.rows() / self.frames
    }
}

impl<'a> Samples<'a> {
    /// The rows that one thread takes at a time: whole batches, and enough to repay a copy of a model.
    pub const PIECE: usize = 4096;

    /// Rows of real numbers that follow each other in memory.
    pub fn real(values: &'a [f32], width: usize) -> Self {
        Self { rows: values.chunks(width).map(Row::Real).collect(), ..Self::default() }
    }

    pub(super) fn check_width(&self, expected: usize) -> Result<(), Error> {
        match self
            .rows
            .widths()
            .into_iter()
            .map(|(_, width)| self.frame.unwrap_or(width))
            .find(|&found| found != expected)
        {
            Some(found) => Err(Error::Width { expected, found }),
            None => Ok(()),
        }
    }

    /// Fills `batch` with the rows at these indices, transforming each as it is copied.
    pub(super) fn gather<'t>(
        &self,
        feed: &Feed,
        picks: impl Iterator<Item = (usize, &'t Transform)>,
        batch: &mut Batch,
    ) {
        let picks: Vec<_> = picks.collect();
        let conditions = self.conditions.len() / self.rows.len().max(1);
        batch.labels.clear();
        batch.labels.extend(picks.iter().filter_map(|pick| self.labels.get(pick.0)));
        batch.conditions.clear();
        batch.conditions.extend(picks.iter().flat_map(|pick| &self.conditions[pick.0 * conditions..][..conditions]));
        let rows: Vec<_> = picks.into_iter().map(|(index, transform)| (feed.row(index), transform)).collect();
        let whole = rows.first().map_or(0, |(row, _)| row.width());
        batch.frames = self.frame.map_or(1, |width| whole / width);
        batch.input.reshape(rows.len() * batch.frames, whole / batch.frames);
        let (cut, shape) = (Cut::panels(&batch.input, 10.0), [batch.frames, batch.input.columns()]);
        share(batch.input.blocks(cut), |block| dispatch!(Level::new(), _ => copy(&rows, shape, block)));
    }

    /// Visits all rows in their order, a batch at a time.
    pub(super) fn scan(&self, transform: &Transform, mut visit: impl FnMut(&mut Batch)) -> Result<(), Error> {
        const ROWS: usize = 128;
        /// Fewer sequences make a batch, to keep its memory near that of training.
        const SEQUENCES: usize = 16;
        let (mut batch, mut feed) = (Batch::default(), Feed::new(self));
        let size = if self.frame.is_some() { SEQUENCES } else { ROWS };
        let counts = |(rows, _): (usize, usize)| (0..rows).step_by(size).map(move |done| size.min(rows - done));
        let batches = self.rows.widths().into_iter().flat_map(counts);
        let batches = batches.scan(0, |end, rows| Some(std::mem::replace(end, *end + rows)..*end));
        let batches: Vec<Range<usize>> = batches.collect();
        for (load, rows) in batches.iter().enumerate() {
            feed.turn_to(load, |load| Some(batches.get(load)?.clone().collect()))?;
            self.gather(&feed, rows.clone().map(|index| (index, transform)), &mut batch);
            visit(&mut batch);
        }
        Ok(())
    }

    /// The pieces that threads share, of which there is at least one. They do not depend on the threads.
    pub fn pieces(&self) -> Vec<Range<usize>> {
        let count = self.rows.len();
        (0..count.max(1)).step_by(Self::PIECE).map(|first| first..count.min(first + Self::PIECE)).collect()
    }

    /// Some of the samples.
    pub fn piece(&self, rows: Range<usize>) -> Self {
        let conditions = self.conditions.len() / self.rows.len().max(1);
        Self {
            labels: self.labels.get(rows.clone()).unwrap_or_default().to_vec(),
            conditions: self.conditions[rows.start * conditions..rows.end * conditions].to_vec(),
            rows: self.rows.part(rows),
            frame: self.frame,
            source: self.source.clone(),
        }
    }
}

/// Shuffled rows come from far apart in memory, so several are read side by side, and their delays overlap.
#[inline(always)]
fn copy(rows: &[(Row, &Transform)], [frames, width]: [usize; 2], mut block: Block) {
    const ABREAST: usize = 8;
    let count = rows.len();
    for (group, rows) in rows.chunks(ABREAST).enumerate() {
        for frame in 0..frames {
            let mut parts = [rows[0]; ABREAST];
            for (part, &(row, transform)) in parts.iter_mut().zip(rows) {
                *part = (row.frame(frame, width), transform);
            }
            for panel in block.panels.clone() {
                let lines = &mut block.panel(panel)[frame * count + group * ABREAST..][..rows.len()];
                for (line, (part, transform)) in lines.iter_mut().zip(&parts) {
                    *line = part.line(transform, panel);
                }
            }
        }
    }
}
