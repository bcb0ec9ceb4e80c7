//! The rows that a model learns from or is applied to, and their batches.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::Error;
use super::block::{Block, Cut};
use super::feed::{Feed, Source};
use super::matrix::Matrix;
use super::row::{Row, Transform};
use super::rows::Rows;
use crate::crew::share;
use crate::prefetch::prefetch;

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
        share(batch.input.blocks(cut), |block| dispatch!(Level::new(), simd => copy(simd, &rows, shape, block)));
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

/// Shuffled rows come from far apart in memory. Several are read side by side, and the next ones asked for meanwhile,
/// so that their delays overlap.
#[inline(always)]
fn copy<S: Simd>(simd: S, rows: &[(Row, &Transform)], [frames, width]: [usize; 2], mut block: Block) {
    const ABREAST: usize = 8;
    for (group, abreast) in rows.chunks(ABREAST).enumerate() {
        let first = group * ABREAST;
        for frame in 0..frames {
            let mut parts = [(abreast[0].0, abreast[0].0, abreast[0].1); ABREAST];
            for (place, (part, &(row, transform))) in parts.iter_mut().zip(abreast).enumerate() {
                let next = rows.get(first + ABREAST + place).map_or(row, |next| next.0);
                *part = (row.frame(frame, width), next.frame(frame, width), transform);
            }
            for panel in block.panels.clone() {
                let lines = &mut block.panel(panel)[frame * rows.len() + first..][..abreast.len()];
                for (line, (part, next, transform)) in lines.iter_mut().zip(&parts) {
                    prefetch(simd, next.address(panel));
                    part.write(transform, panel, line);
                }
            }
        }
    }
}
