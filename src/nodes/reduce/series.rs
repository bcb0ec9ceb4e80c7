//! The rows of one point as a time series: its chains, each in the order of time.

use std::sync::Arc;

use anyhow::Result;

use crate::stats::{Doubt, Stored, Values};
use crate::store::{Reel, Tape};
use crate::table::{Coordinates, Scalar, Table};

/// The chains of one point, such as one realisation of a network.
pub(super) struct Series<'a> {
    pub place: Coordinates,
    pub lengths: Vec<usize>,
    /// Whether each row is of a later chain than the one before, or of the same chain and later.
    pub is_in_order: bool,
    reels: Vec<Reel<'a>>,
    settings: Vec<Setting>,
    /// The chain and the time of the last row.
    last: (Option<Scalar>, f64),
    /// The first and the last time of the first chain, where rows have times.
    span: Option<[f64; 2]>,
}

struct Setting {
    name: String,
    first: Option<Scalar>,
    differs: bool,
}

impl Stored for Reel<'_> {
    fn read(&self, first: usize, out: &mut [f64]) {
        self.read(first, out);
    }
}

pub(super) fn values<'a>(reel: &'a Reel) -> Values<'a> {
    reel.held().map_or(Values::Stored(reel, 0, reel.len()), Values::Held)
}

impl<'a> Series<'a> {
    /// A series without rows, and the settings of its first.
    pub fn new(
        place: Coordinates,
        reels: Vec<Reel<'a>>,
        first: impl Iterator<Item = (String, Option<Scalar>)>,
    ) -> Self {
        let settings = first.map(|(name, first)| Setting { name, first, differs: false }).collect();
        Self { place, lengths: Vec::new(), is_in_order: true, reels, settings, last: (None, 0.0), span: None }
    }

    /// Forgets its rows, to take them in another order.
    pub fn restart(&mut self, tape: &Arc<Tape<'a>>) {
        self.reels.fill_with(|| tape.reel());
        (self.lengths, self.is_in_order, self.span) = (Vec::new(), true, None);
    }

    /// Hears the settings of further rows.
    pub fn note<'s>(&mut self, cells: impl Iterator<Item = &'s Option<Scalar>>) {
        self.settings.iter_mut().zip(cells).for_each(|(setting, cell)| setting.differs |= setting.first != *cell);
    }

    /// Hears where further rows of one chain stand. `copies` may share a time.
    pub fn place_rows(&mut self, chain: Option<&Scalar>, times: Option<&[f64]>, rows: usize, copies: bool) {
        let goes_on = !self.lengths.is_empty() && self.last.0.as_ref() == chain;
        if !goes_on {
            self.is_in_order &= self.lengths.is_empty() || self.last.0.as_ref() < chain;
            self.last.0 = chain.cloned();
            self.lengths.push(0);
        }
        let chains = self.lengths.len();
        self.lengths[chains - 1] += rows;
        let Some(times) = times else { return };
        let follows = |before: f64, after: f64| (before < after) | (copies & (before == after));
        let first = !goes_on || follows(self.last.1, times[0]);
        self.is_in_order &= times.iter().zip(&times[1..]).fold(first, |all, (&a, &b)| all & follows(a, b));
        self.last.1 = times[rows - 1];
        if chains == 1 {
            self.span.get_or_insert([times[0]; 2])[1] = self.last.1;
        }
    }

    /// Adds the values of those rows to each column.
    pub fn extend<'v>(&mut self, columns: impl Iterator<Item = &'v [f64]>) {
        self.reels.iter_mut().zip(columns).for_each(|(reel, values)| reel.extend(values));
    }

    pub fn spill(&mut self) -> Result<()> {
        Ok(self.reels.iter_mut().try_for_each(Reel::spill)?)
    }

    /// The columns that were asked for.
    pub fn columns(&self) -> Vec<Values<'_>> {
        self.reels.iter().map(values).collect()
    }

    /// Adds the settings of its first row to a table of one.
    pub fn settings(&self, row: Table) -> Result<Table> {
        self.settings.iter().try_fold(row, |row, Setting { name, first, .. }| {
            row.with_column(name, Scalar::column([first.as_ref()].into_iter()))
        })
    }

    /// Whether its rows differ in one of the settings.
    pub fn differs_in(&self, name: &str) -> bool {
        self.settings.iter().any(|setting| setting.name == name && setting.differs)
    }

    /// The time from one row to the next, where rows have times.
    fn step(&self) -> Option<f64> {
        self.span.filter(|_| self.lengths[0] > 1).map(|[first, last]| (last - first) / (self.lengths[0] - 1) as f64)
    }

    /// A number of rows as a time.
    pub fn time(&self, rows: f64) -> f64 {
        rows * self.step().unwrap_or(1.0)
    }

    /// Puts a doubt about a column in words, with its cure.
    pub fn explain(&self, doubt: Doubt, name: &str, tau: f64) -> String {
        let unit = if self.step().is_some() { "sweeps" } else { "rows" };
        let about = |rows: f64| format!("about {} {unit}", two_digits(self.time(rows)));
        match doubt {
            Doubt::Disagree { lowest, highest, needed } => format!(
                "the chains disagree, with means of `{name}` from {lowest:.3} to {highest:.3}: some may be stuck, as in \
                 stripes; use `start: ordered`, or give each chain {} or more",
                about(needed)
            ),
            Doubt::Drift { early, late, discard } => format!(
                "`{name}` drifts, from {early:.4} in the first quarter of the chains to {late:.4} after it; \
                 add {} to `burn_in`, or under a schedule follow it with `by: [t]`",
                about(discard)
            ),
            Doubt::Short { needed } => format!(
                "the chains are short against tau, which is {} or more, so the errors may be too small; \
                 give each chain {}",
                about(tau),
                about(needed)
            ),
        }
    }
}

/// Rounds up to two significant digits, and to a whole number.
fn two_digits(x: f64) -> f64 {
    let unit = libm::exp10((libm::log10(x).floor() - 1.0).max(0.0)).round();
    (x / unit).ceil() * unit
}
