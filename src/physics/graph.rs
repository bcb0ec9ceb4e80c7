//! Who neighbours whom.

use super::Outline;
use super::stream::Draws;

/// The most sites a graph may have.
pub const MAX_SITES: usize = 1 << 28;
/// The most edges a network may have.
pub const MAX_EDGES: usize = 1 << 27;

/// Room for a lattice's steps. No byte can point past it, which spares the kernels a check.
pub(super) const STEPS: usize = 256 + 8;

/// An undirected graph: a periodic lattice, a complete graph or a network.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(super) sites: usize,
    pub(super) max_degree: usize,
    pub(super) links: Links,
    /// The number of unit cells along each periodic axis, slowest first. A network has none.
    pub(super) periods: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Links {
    /// Sites differ only in which edges of the box they touch, so a byte a site says where its `max_degree` steps
    /// begin, and the cache is left to the chains.
    Periodic {
        kinds: Vec<u8>,
        steps: Box<[u32; STEPS]>,
    },
    /// The neighbours of site `i` are `ends[starts[i]..starts[i + 1]]`.
    Listed {
        starts: Vec<u32>,
        ends: Vec<u32>,
    },
    Complete,
}

impl Graph {
    /// A network from its edges, each listed once, between different nodes below `nodes`.
    pub fn from_edges(nodes: usize, edges: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; nodes + 1];
        for &(a, b) in edges {
            starts[a as usize] += 1;
            starts[b as usize] += 1;
        }
        let max_degree = starts.iter().copied().max().unwrap_or(0) as usize;
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut ends = vec![0; 2 * edges.len()];
        for (from, to) in edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
            starts[from as usize] -= 1;
            ends[starts[from as usize] as usize] = to;
        }
        // The order in which the edges were listed must not matter.
        for range in starts.windows(2) {
            ends[range[0] as usize..range[1] as usize].sort_unstable();
        }
        Self { sites: nodes, max_degree, links: Links::Listed { starts, ends }, periods: Vec::new() }
    }

    /// The number of sites, N.
    pub fn sites(&self) -> usize {
        self.sites
    }

    /// Its size.
    pub fn outline(&self) -> Outline {
        let mean_degree = match &self.links {
            Links::Listed { ends, .. } => ends.len() as f64 / self.sites as f64,
            _ => self.max_degree as f64,
        };
        Outline { sites: self.sites, mean_degree, max_degree: self.max_degree, complete: self.is_complete() }
    }

    pub(super) fn is_complete(&self) -> bool {
        matches!(self.links, Links::Complete)
    }

    pub(super) fn is_isolated(&self, site: usize) -> bool {
        matches!(&self.links, Links::Listed { starts, .. } if starts[site] == starts[site + 1])
    }

    /// Turns a random word for each site into one of its neighbours, or into the site itself if it has none. The sites
    /// come in whole vectors.
    #[inline(always)]
    pub(super) fn choose_partners(&self, sites: &[u32], words: &mut [u32]) {
        let below = |word: u32, n: u32| ((u64::from(word) * u64::from(n)) >> 32) as u32;
        let degree = self.max_degree as u32;
        match &self.links {
            Links::Periodic { kinds, steps } => {
                let (kinds, steps) = (&kinds[..], &**steps);
                // The first pass runs in vectors, and the second is unrolled.
                for word in words.iter_mut() {
                    *word = below(*word, degree);
                }
                for (sites, words) in sites.as_chunks::<8>().0.iter().zip(words.as_chunks_mut::<8>().0) {
                    for (&site, word) in sites.iter().zip(words) {
                        *word = site.wrapping_add(steps[usize::from(kinds[site as usize].wrapping_add(*word as u8))]);
                    }
                }
            }
            Links::Listed { starts, ends } => {
                for (&site, word) in sites.iter().zip(words) {
                    let (first, last) = (starts[site as usize], starts[site as usize + 1]);
                    *word = if first == last { site } else { ends[(first + below(*word, last - first)) as usize] };
                }
            }
            Links::Complete => {
                for (&site, word) in sites.iter().zip(words) {
                    let other = below(*word, degree);
                    *word = other + u32::from(other >= site);
                }
            }
        }
    }

    /// A translation drawn evenly from those that map the graph onto itself.
    pub(super) fn draw_shift(&self, draws: &mut Draws) -> Vec<usize> {
        self.periods.iter().map(|&period| draws.below(period)).collect()
    }

    /// Moves a configuration by a translation.
    pub(super) fn translate<T>(&self, configuration: &mut [T], shift: &[usize]) {
        let mut span = self.sites;
        for (period, cells) in self.periods.iter().zip(shift) {
            let stride = span / period;
            configuration.chunks_exact_mut(span).for_each(|line| line.rotate_left(cells * stride));
            span = stride;
        }
    }
}
