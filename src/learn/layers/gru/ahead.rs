//! Memory that is loaded while a product keeps the arithmetic units busy.

use fearless_simd::{f32x16, prelude::*};

use crate::learn::block::Block;
use crate::learn::matrix::Line;
use crate::learn::product::Sink;
use crate::prefetch::prefetch;

/// The lines that are asked for after each tile. Many more would stall the processor.
const BURST: usize = 6;

/// What will be needed next. It changes no result.
pub struct Ahead<'a, I> {
    now: &'a [Line],
    later: I,
}

impl<'a, I: Iterator<Item = &'a [Line]>> Ahead<'a, I> {
    pub fn new(later: I) -> Self {
        Self { now: &[], later }
    }
}

/// Adds a product to a matrix, and loads ahead meanwhile.
pub struct Sum<'s, 'a, I>(pub Block<'s>, pub &'s mut Ahead<'a, I>);

impl<'a, I: Iterator<Item = &'a [Line]>> Sink for Sum<'_, 'a, I> {
    fn block(&self) -> &Block<'_> {
        &self.0
    }

    #[inline(always)]
    fn take<S: Simd, const R: usize>(&mut self, simd: S, panel: usize, row: usize, lines: [f32x16<S>; R]) {
        let Self(sums, ahead) = self;
        for (sum, line) in sums.tile::<R>(panel, row).iter_mut().zip(lines) {
            sum.store(sum.load(simd) + line);
        }
        if ahead.now.is_empty() {
            ahead.now = ahead.later.next().unwrap_or_default();
        }
        let (burst, rest) = ahead.now.split_at(BURST.min(ahead.now.len()));
        burst.iter().for_each(|line| prefetch(simd, line));
        ahead.now = rest;
    }
}
