//! The one kernel of all models that update a site from its neighbours' counts.

use fearless_simd::{prelude::*, u8x16};

use super::coins::{Coins, Table};
use super::lanes::{Cell, Job, Width};
use super::noise::{Generators, Noise, ROUND};
use super::order::Visits;
use crate::physics::graph::{Graph, Links};

/// How a site chooses its next state. It may use one even pick and one toss of a biased coin.
pub trait Rule: Copy {
    /// States are numbered from 0.
    fn states(self) -> usize;

    /// [`Site::pick`] is below this.
    fn picks(self) -> usize;

    /// The number of coins that a site of this degree chooses among.
    fn coins(self, degree: usize) -> usize;

    /// The chance that a coin shows heads, at a value of the control parameter.
    fn chance(self, coin: usize, control: f64) -> f64;

    fn next<S: Simd, X: Site<S>>(self, site: &X) -> X::Lanes;
}

/// What a [`Rule`] can ask about a site, in all chains at once.
pub trait Site<S: Simd> {
    type Lanes: SimdInt<S>;

    /// A constant.
    fn all(&self, value: i8) -> Self::Lanes;

    /// The site's state.
    fn own(&self) -> Self::Lanes;

    /// How many neighbours are in each of the given states.
    fn count<const N: usize>(&self, states: [Self::Lanes; N]) -> [Self::Lanes; N];

    /// How many neighbours are in each state.
    fn count_all<const STATES: usize>(&self) -> [Self::Lanes; STATES];

    /// A whole number drawn evenly below [`Rule::picks`].
    fn pick(&self) -> Self::Lanes;

    /// Whether a coin shows heads.
    fn toss(&self, coin: Self::Lanes) -> <Self::Lanes as SimdBase<S>>::Mask;

    /// The entries of a small table.
    fn look_up(&self, table: [u8; 16], index: Self::Lanes) -> Self::Lanes;
}

/// A batch of updates under a rule.
pub struct Vote<'a, R, C> {
    pub rule: R,
    pub graph: &'a Graph,
    pub states: &'a mut [C],
    /// On a complete graph, the number of sites by state and lane. Otherwise empty.
    pub totals: &'a mut [C],
    pub noise: &'a mut Generators,
    pub coins: &'a Coins,
    pub visits: &'a Visits,
}

impl<R: Rule, C: Cell> Job for Vote<'_, R, C> {
    #[inline(always)]
    fn run<S: Simd, W: Width<S>>(self, simd: S) {
        let bytes = size_of::<C>() == 1;
        match &self.graph.links {
            Links::Periodic { kinds, steps } if bytes => match self.graph.max_degree {
                2 => self.over::<S, W>(simd, Steps::<2>(kinds, steps)),
                3 => self.over::<S, W>(simd, Steps::<3>(kinds, steps)),
                4 => self.over::<S, W>(simd, Steps::<4>(kinds, steps)),
                _ => self.over::<S, W>(simd, Steps::<6>(kinds, steps)),
            },
            Links::Listed { starts, ends } => self.over::<S, W>(simd, Lists(starts, ends)),
            Links::Complete if !bytes => self.over::<S, W>(simd, Everyone),
            _ => unreachable!("lattices have bytes for cells, and complete graphs words"),
        }
    }
}

impl<R: Rule, C: Cell> Vote<'_, R, C> {
    #[inline(always)]
    fn over<S: Simd, W: Width<S>>(self, simd: S, around: impl Around) {
        let Self { rule, graph, states, totals, visits, .. } = self;
        let (coins, picks, complete) = (self.coins.table(), rule.picks(), around.is_everyone());
        let mut noise = Noise::<S, W, C>::load(simd, self.noise);
        let zero = C::Lanes::<S, W>::splat(simd, C::from(0));
        for (sites, dice) in visits.sites().chunks(ROUND).zip(visits.dice().chunks(ROUND)) {
            let draws = noise.cells();
            let nibbles = if picks > 1 { noise.nibbles() } else { [zero; ROUND] };
            for (((&site, &die), &draw), &nibble) in sites.iter().zip(dice).zip(&draws).zip(&nibbles) {
                // The shared die makes the pick exactly even, and what is left of it serves the coin.
                let scaled = u64::from(die) * picks as u64;
                let pick = look_up::<S, W, C>(PICKS[picks][(scaled >> 32) as usize], nibble);
                let neighbours = around.of(site);
                let degree = if complete { graph.max_degree } else { neighbours.len() };
                let (die, totals_now) = (scaled as u32, complete.then_some(&*totals));
                let view = View::<S, W, C, _, _> {
                    rule,
                    states,
                    totals: totals_now,
                    site,
                    neighbours,
                    degree,
                    coins,
                    draw,
                    die,
                    pick,
                };
                let (old, new) = (view.own(), rule.next(&view));
                if complete {
                    for state in 0..rule.states() as u32 {
                        let (total, this) = (W::load(simd, totals, state), zero + C::truncate(state as i32));
                        W::store(totals, state, tally(total, new, this) - tally(zero, old, this));
                    }
                }
                W::store(states, site, new);
            }
        }
        noise.store(self.noise);
    }
}

/// A kind of neighbourhood that the kernel is compiled for.
trait Around: Copy {
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone;

    fn is_everyone(self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
struct Steps<'a, const DEGREE: usize>(&'a [u8], &'a [u32; crate::physics::graph::STEPS]);

impl<const DEGREE: usize> Around for Steps<'_, DEGREE> {
    #[inline(always)]
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.1[self.0[site as usize].into()..][..DEGREE].iter().map(move |&step| site.wrapping_add(step))
    }
}

#[derive(Clone, Copy)]
struct Lists<'a>(&'a [u32], &'a [u32]);

impl Around for Lists<'_> {
    #[inline(always)]
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.1[self.0[site as usize] as usize..self.0[site as usize + 1] as usize].iter().copied()
    }
}

/// The neighbours on a complete graph, who are counted from running totals.
#[derive(Clone, Copy)]
struct Everyone;

impl Around for Everyone {
    fn of(self, _: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        std::iter::empty()
    }

    fn is_everyone(self) -> bool {
        true
    }
}

/// `PICKS[n][shared][own]` is even in `0..n` when `shared` is, and hangs mostly on a lane's `own` nibble.
static PICKS: [[[u8; 16]; 64]; 64] = {
    let mut table = [[[0; 16]; 64]; 64];
    let mut entry = 0;
    while entry < 64 * 64 * 16 {
        let (n, shared, own) = (entry / (64 * 16), entry / 16 % 64, entry % 16);
        table[n][shared][own] = ((own * n + shared) / 16) as u8;
        entry += 1;
    }
    table
};

#[inline(always)]
fn look_up<S: Simd, W: Width<S>, C: Cell>(table: [u8; 16], index: C::Lanes<S, W>) -> C::Lanes<S, W> {
    let table = W::Raw::block_splat(u8x16::load_array(index.token(), table));
    table.swizzle_dyn_within_blocks(index.to_bytes()).bitcast::<C::Lanes<S, W>>() & C::truncate(0xff)
}

/// Adds one to `count` where `a` and `b` agree.
#[inline(always)]
pub(super) fn tally<S: Simd, V: SimdInt<S>>(count: V, a: V, b: V) -> V {
    a.simd_eq(b).select(count + V::Element::from(true), count)
}

struct View<'a, S: Simd, W: Width<S>, C: Cell, R, I> {
    rule: R,
    states: &'a [C],
    totals: Option<&'a [C]>,
    site: u32,
    neighbours: I,
    degree: usize,
    coins: Table<'a, C>,
    draw: C::Lanes<S, W>,
    die: u32,
    pick: C::Lanes<S, W>,
}

impl<S: Simd, W: Width<S>, C: Cell, R: Rule, I: Iterator<Item = u32> + Clone> Site<S> for View<'_, S, W, C, R, I> {
    type Lanes = C::Lanes<S, W>;

    #[inline(always)]
    fn all(&self, value: i8) -> Self::Lanes {
        SimdBase::splat(self.draw.token(), C::from(value))
    }

    #[inline(always)]
    fn own(&self) -> Self::Lanes {
        W::load(self.draw.token(), self.states, self.site)
    }

    #[inline(always)]
    fn count<const N: usize>(&self, states: [Self::Lanes; N]) -> [Self::Lanes; N] {
        let (simd, mut counts) = (self.draw.token(), [self.all(0); N]);
        if let Some(totals) = self.totals {
            for (count, &wanted) in counts.iter_mut().zip(&states) {
                for state in 0..self.rule.states() {
                    *count = wanted.simd_eq(self.all(state as i8)).select(W::load(simd, totals, state as u32), *count);
                }
                *count -= tally(self.all(0), self.own(), wanted);
            }
            return counts;
        }
        for neighbour in self.neighbours.clone() {
            let theirs = W::load(simd, self.states, neighbour);
            for (count, &wanted) in counts.iter_mut().zip(&states) {
                *count = tally(*count, theirs, wanted);
            }
        }
        counts
    }

    #[inline(always)]
    fn count_all<const STATES: usize>(&self) -> [Self::Lanes; STATES] {
        let (simd, mut counts) = (self.draw.token(), [self.all(0); STATES]);
        if let Some(totals) = self.totals {
            for (state, count) in counts.iter_mut().enumerate() {
                *count = W::load::<Self::Lanes>(simd, totals, state as u32)
                    - tally(self.all(0), self.own(), self.all(state as i8));
            }
            return counts;
        }
        // Sums are cheaper than comparisons. That of min(s, k) grows with k by the number of states s ≥ k.
        let mut sums = counts;
        for neighbour in self.neighbours.clone() {
            let theirs: Self::Lanes = W::load(simd, self.states, neighbour);
            for (cap, sum) in sums.iter_mut().enumerate().skip(1) {
                *sum += if cap + 1 == STATES { theirs } else { theirs.min(self.all(cap as i8)) };
            }
        }
        let mut rest = self.all(0) + C::truncate(self.degree as i32);
        for state in 1..STATES {
            let above = sums[state] - sums[state - 1];
            (counts[state - 1], rest) = (rest - above, above);
        }
        counts[STATES - 1] = rest;
        counts
    }

    #[inline(always)]
    fn pick(&self) -> Self::Lanes {
        self.pick
    }

    #[inline(always)]
    fn toss(&self, coin: Self::Lanes) -> <Self::Lanes as SimdBase<S>>::Mask {
        self.coins.toss::<S, W, _>(coin, self.rule.coins(self.degree), self.draw, self.die)
    }

    #[inline(always)]
    fn look_up(&self, table: [u8; 16], index: Self::Lanes) -> Self::Lanes {
        look_up::<S, W, C>(table, index)
    }
}
