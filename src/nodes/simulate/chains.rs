//! Runs the chains of several points, in bundles that fill the processor's vectors.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rayon::prelude::*;

use super::history::Chain;
use super::sampling::{Sampling, SiteOrder};
use super::shards::{self, SHARD_BYTES};
use crate::checkpoint::Halt;
use crate::nodes::Task;
use crate::nodes::saving::Event;
use crate::physics::{Bundle, CHAINS_PER_ORDER, Graph, Model, Stream};

/// Progress is told, and a checkpoint considered, after about this many updates of a bundle.
const STRIDE: u64 = 1 << 21;

/// Finished bundles are saved together once they hold this share of an interval's work. A running one has the rest.
const PILE: f64 = 0.1;

/// The most memory that the rows of a call's finished chains may take.
pub const PILE_BYTES: usize = 64 << 20;

/// Finished chains that no checkpoint holds yet.
#[derive(Default)]
struct Pile<'a> {
    chains: Vec<&'a mut Chain>,
    work: Duration,
    /// How many of them have had their rows moved to shards, and the memory that the others' take.
    spilled: usize,
    bytes: usize,
}

/// What the points of a call have in common.
pub struct Ensemble<'a> {
    pub model: Model,
    pub graph: &'a Graph,
    pub sampling: &'a Sampling,
    /// The source of the site orders that chains share.
    pub orders: Stream,
    /// The task of each point.
    pub tasks: &'a [&'a Task<'a>],
}

impl Ensemble<'_> {
    /// Takes the chains of each point from wherever they are to their end.
    pub fn run(&self, points: &mut [Vec<Chain>]) -> Result<(), Halt> {
        let (first, sweeps) = (self.tasks[0], self.sampling.sweeps());
        let total = points.iter().map(Vec::len).sum::<usize>() as f64 * sweeps as f64;
        let done = AtomicU64::new(points.iter().flatten().map(|chain| chain.sweeps).sum());
        let tell = |more| first.progress((done.fetch_add(more, Ordering::Relaxed) + more) as f64 / total);

        let block = |chain: &Chain| chain.index() / CHAINS_PER_ORDER;
        let mut open = points.iter_mut().flatten().filter(|chain| chain.sweeps < sweeps).collect_vec();
        open.sort_by_key(|chain| (block(chain), chain.sweeps));
        let capacity = self.sampling.chains_per_bundle(self.model, self.graph.outline());
        let blocks = open.chunk_by_mut(|a, b| block(a) == block(b));
        let bundles = blocks.flat_map(|block| block.chunks_mut(capacity)).collect_vec();

        let pile = Mutex::new(Pile::default());
        let lock = || pile.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let ran = bundles.into_par_iter().with_max_len(1).try_for_each(|chains| {
            first.check_interrupt()?;
            let unsaved = self.bundle(chains, &tell)?;
            let pile = &mut *lock();
            pile.work += unsaved;
            pile.bytes += chains.iter().map(|chain| chain.tail.bytes()).sum::<usize>();
            pile.chains.extend(chains.iter_mut().map(|chain| &mut **chain));
            if pile.work >= first.saving.checkpoints.interval.mul_f64(PILE) {
                shards::save(self.tasks, std::mem::take(pile).chains)?;
            } else if pile.bytes > PILE_BYTES {
                shards::spill(self.tasks, pile.chains[pile.spilled..].iter_mut().map(|chain| &mut **chain))?;
                (pile.spilled, pile.bytes) = (pile.chains.len(), 0);
            }
            Ok(())
        });
        if ran.is_err() {
            shards::save(self.tasks, std::mem::take(&mut lock().chains))?;
        }
        ran
    }

    /// Runs chains that are sorted by how far they have come, and returns the time since they were last saved.
    ///
    /// The lane of a chain that is ahead of the first idles until the bundle has caught up with it.
    fn bundle(&self, chains: &mut [&mut Chain], tell: &(dyn Fn(u64) + Sync)) -> Result<Duration, Halt> {
        let &Self { model, graph, sampling, tasks, .. } = self;
        let (mut since, interval) = (Instant::now(), tasks[0].saving.checkpoints.interval.mul_f64(1.0 - PILE));
        let streams = chains.iter().map(|chain| chain.stream).collect_vec();
        let order = match sampling.site_order {
            SiteOrder::Shared => self.orders.child("block", (chains[0].index() / CHAINS_PER_ORDER) as u64),
            SiteOrder::Own => streams[0].child("order", 0),
        };
        let mut bundle = Bundle::new(model, graph, sampling.start, &order, &streams);
        let (stride, end) = (STRIDE.div_ceil(graph.sites() as u64), sampling.sweeps());
        loop {
            let now = chains[0].sweeps;
            let (running, ahead) = chains.split_at_mut(chains.partition_point(|chain| chain.sweeps == now));
            bundle.thaw(running.iter_mut().enumerate().filter_map(|(lane, chain)| Some((lane, chain.state.take()?))));
            let until = ahead.first().map_or(end, |chain| chain.sweeps).min(now + stride);
            self.advance(&mut bundle, running, until);
            tell((until - now) * running.len() as u64);
            for point in running.iter().map(|chain| chain.point).dedup() {
                tasks[point].log(Event::Reached, format_args!("sweep {until}"));
            }
            if until == end {
                for (lane, chain) in running.iter_mut().enumerate().filter(|(_, chain)| chain.keeps_end) {
                    chain.state = Some(bundle.freeze(lane));
                }
                return Ok(since.elapsed());
            }
            let go_on = tasks[0].check_interrupt();
            if go_on.is_err() || since.elapsed() >= interval {
                running.iter_mut().enumerate().for_each(|(lane, chain)| chain.state = Some(bundle.freeze(lane)));
                shards::save(tasks, running.iter_mut().map(|chain| &mut **chain))?;
                running.iter_mut().for_each(|chain| chain.state = None);
                since = Instant::now();
            } else if running[0].tail.bytes() >= SHARD_BYTES {
                shards::spill(tasks, running.iter_mut().map(|chain| &mut **chain))?;
            }
            go_on?;
        }
    }

    /// Sweeps and samples the chains in the first lanes of a bundle.
    fn advance(&self, bundle: &mut Bundle, chains: &mut [&mut Chain], until: u64) {
        let (sampling, now) = (self.sampling, chains[0].sweeps);
        let (burn_in, settled) = (sampling.burn_in(), chains.iter().map(|chain| chain.course.settles()).max());
        let (changing, mut sample) = (1..=settled.unwrap_or(0), sampling.samples_after(now) + 1);
        let mut next = sampling.sweeps_for(sample);
        bundle.set_controls(chains.iter().map(|chain| chain.course.at(now.saturating_sub(burn_in))));
        for sweep in now + 1..until + 1 {
            let time = sweep.saturating_sub(burn_in);
            if changing.contains(&time) {
                bundle.set_controls(chains.iter().map(|chain| chain.course.at(time)));
            }
            bundle.sweep();
            if sweep == next {
                let fills = sampling.bin.is_some_and(|bin| sample.is_multiple_of(bin));
                (sample, next) = (sample + 1, next + sampling.every);
                chains.iter_mut().zip(bundle.measure()).for_each(|(chain, &m)| chain.add(m, sampling.bin, fills));
                for (lane, chain) in chains.iter_mut().enumerate() {
                    chain.tail.snapshots.iter_mut().for_each(|snapshots| bundle.snapshot(lane, snapshots));
                }
            }
        }
        chains.iter_mut().for_each(|chain| chain.sweeps = until);
    }
}
