//! The list of a model's rows, which takes next to no memory where they are stored.

use std::ops::Range;

use itertools::Itertools;

use super::Row;

/// A list of numbers, most of which are one above the one before.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// The place in the list at which each run starts, and the number there.
    starts: Vec<(usize, usize)>,
    count: usize,
}

impl Runs {
    /// The number at a place.
    pub fn get(&self, place: usize) -> usize {
        assert!(place < self.count, "the list has no place {place}");
        let (start, number) = self.starts[self.starts.partition_point(|run| run.0 <= place) - 1];
        number + (place - start)
    }
}

impl Extend<usize> for Runs {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, numbers: I) {
        for number in numbers {
            if self.starts.last().is_none_or(|(start, first)| first + (self.count - start) != number) {
                self.starts.push((self.count, number));
            }
            self.count += 1;
        }
    }
}

impl FromIterator<usize> for Runs {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut this = Self::default();
        this.extend(numbers);
        this
    }
}

/// Rows in their order. Collect them from any [`Row`]s.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    /// One by one.
    Listed(Vec<Row<'a>>),
    /// Equally many consecutive frames of a source in each.
    Stored {
        /// The first frame of each.
        firsts: Runs,
        /// The frames of a row.
        frames: u32,
        /// The values of a frame.
        width: u32,
    },
}

impl Default for Rows<'_> {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl<'a> FromIterator<Row<'a>> for Rows<'a> {
    fn from_iter<I: IntoIterator<Item = Row<'a>>>(rows: I) -> Self {
        Self::Listed(rows.into_iter().collect())
    }
}

impl<'a> Rows<'a> {
    /// How many there are.
    pub fn len(&self) -> usize {
        match self {
            Self::Listed(rows) => rows.len(),
            Self::Stored { firsts, .. } => firsts.count,
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row at an index.
    #[inline]
    pub fn get(&self, index: usize) -> Row<'a> {
        match *self {
            Self::Listed(ref rows) => rows[index],
            Self::Stored { ref firsts, frames, width } => Row::Stored { first: firsts.get(index), frames, width },
        }
    }

    /// The number of values in the first row, or zero.
    pub fn width(&self) -> usize {
        if self.is_empty() { 0 } else { self.get(0).width() }
    }

    /// The length and the width of each run of rows that are equally wide.
    pub(super) fn widths(&self) -> Vec<(usize, usize)> {
        match self {
            Self::Listed(rows) => rows.iter().map(Row::width).dedup_with_count().collect(),
            Self::Stored { .. } => (!self.is_empty()).then(|| (self.len(), self.width())).into_iter().collect(),
        }
    }

    pub(super) fn part(&self, indices: Range<usize>) -> Self {
        indices.map(|index| self.get(index)).collect()
    }
}
