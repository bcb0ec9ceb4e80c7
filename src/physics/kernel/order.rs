//! The random sequence of sites that a bundle's chains share.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};

use super::noise::Generators;
use crate::physics::{Graph, Stream};

/// The most updates that are drawn together. Like the generators' number, it is part of what a stream means.
const BATCH: usize = 512;
const GENERATORS: usize = 32;

/// What the chains share in a batch of updates.
#[repr(align(64))]
pub struct Visits {
    sites: [u32; BATCH],
    partners: [u32; BATCH],
    dice: [u32; BATCH],
    len: usize,
}

impl Visits {
    pub fn new() -> Box<Self> {
        Box::new(Self { sites: [0; BATCH], partners: [0; BATCH], dice: [0; BATCH], len: 0 })
    }

    #[inline(always)]
    pub fn sites(&self) -> &[u32] {
        &self.sites[..self.len]
    }

    /// A random neighbour of each site.
    #[inline(always)]
    pub fn partners(&self) -> &[u32] {
        &self.partners[..self.len]
    }

    /// A random word for each update, for [`Coins`](super::Coins).
    #[inline(always)]
    pub fn dice(&self) -> &[u32] {
        &self.dice[..self.len]
    }
}

/// Draws sites with replacement.
#[derive(Clone, Debug)]
pub struct Order {
    generators: Generators,
    partners: bool,
    dice: bool,
}

impl Order {
    /// An order that also draws `partners` and `dice` where they are asked for.
    pub fn new(stream: &Stream, partners: bool, dice: bool) -> Self {
        let streams: Vec<_> = (0..GENERATORS as u64).map(|index| stream.child("generator", index)).collect();
        Self { generators: Generators::new(&streams), partners, dice }
    }

    /// Hands one sweep to `update`, batch by batch.
    pub fn sweep(&mut self, level: Level, graph: &Graph, visits: &mut Visits, mut update: impl FnMut(&Visits)) {
        for done in (0..graph.sites()).step_by(BATCH) {
            visits.len = BATCH.min(graph.sites() - done);
            self.draw(level, graph, visits);
            update(visits);
        }
    }

    fn draw(&mut self, level: Level, graph: &Graph, visits: &mut Visits) {
        dispatch!(level, simd => self.draw_with(simd, graph, visits));
    }

    #[inline(always)]
    fn draw_with<S: Simd>(&mut self, simd: S, graph: &Graph, visits: &mut Visits) {
        let drawn = visits.len.next_multiple_of(GENERATORS);
        let (sites, partners) = (&mut visits.sites[..drawn], &mut visits.partners[..drawn]);
        self.fill(simd, sites);
        self.fill(simd, partners);
        // Two words make a 64-bit fraction of N. Its whole part is the site, and what is left is a fresh word.
        let count = u64::from(graph.sites() as u32);
        for (high, low) in sites.iter_mut().zip(partners.iter_mut()) {
            let scaled = u64::from(*high) * count + ((u64::from(*low) * count) >> 32);
            (*high, *low) = ((scaled >> 32) as u32, scaled as u32);
        }
        if self.partners {
            graph.choose_partners(sites, partners);
        }
        if self.dice {
            self.fill(simd, &mut visits.dice[..drawn]);
        }
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, words: &mut [u32]) {
        let (mut first, mut second) = (self.generators.load(simd, 0), self.generators.load(simd, 1));
        for part in words.as_chunks_mut::<GENERATORS>().0 {
            u32x16::store_slice(&first.next(), &mut part[..16]);
            u32x16::store_slice(&second.next(), &mut part[16..]);
        }
        self.generators.store(0, first);
        self.generators.store(1, second);
    }
}
