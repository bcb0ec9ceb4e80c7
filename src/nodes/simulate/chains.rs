//! Runs the chains of several points, in bundles that fill the processor's vectors.

use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use rayon::prelude::*;

use super::sampling::{Sampling, SiteOrder};
use crate::physics::{Bundle, CHAINS_PER_ORDER, Course, Graph, Model, Schedule, Snapshots, Stream};

/// Progress is told after about this many updates of a bundle.
const STRIDE: u64 = 1 << 21;

/// What the points of a call have in common.
pub struct Ensemble<'a> {
    pub model: Model,
    pub graph: &'a Graph,
    pub sampling: &'a Sampling,
    /// The source of the site orders that chains share.
    pub orders: Stream,
}

/// What a point has of its own.
pub struct Point {
    pub stream: Stream,
    pub schedule: Schedule,
    pub chains: usize,
    pub snapshots: bool,
}

/// What is kept of one chain.
pub struct History {
    pub course: Course,
    /// The order parameter, with its sign if it has one.
    pub m: Vec<f64>,
    pub snapshots: Option<Snapshots>,
}

/// A chain: the position of its point in the call, and its own in the point.
type Place = (usize, usize);

impl Ensemble<'_> {
    /// The history of each chain of each point.
    pub fn run(&self, points: &[Point], progress: &(dyn Fn(f64) + Sync)) -> Vec<Vec<History>> {
        let block = |&(_, chain): &Place| chain / CHAINS_PER_ORDER;
        let places =
            points.iter().enumerate().flat_map(|(index, point)| (0..point.chains).map(move |chain| (index, chain)));
        let places = places.sorted_by_key(block).collect_vec();
        let capacity = self.sampling.chains_per_bundle(self.model, self.graph.outline());
        let bundles =
            places.chunk_by(|a, b| block(a) == block(b)).flat_map(|block| block.chunks(capacity)).collect_vec();

        let (done, total) = (AtomicU64::new(0), bundles.len() as f64 * self.sampling.sweeps() as f64);
        let advance = |sweeps| progress((done.fetch_add(sweeps, Ordering::Relaxed) + sweeps) as f64 / total);
        let bundles = bundles.par_iter().with_max_len(1).map(|places| self.bundle(points, places, &advance));

        let mut histories = points.iter().map(|_| Vec::new()).collect_vec();
        for (&(point, _), history) in places.iter().zip(bundles.collect::<Vec<_>>().into_iter().flatten()) {
            histories[point].push(history);
        }
        histories
    }

    fn bundle(&self, points: &[Point], places: &[Place], advance: &(dyn Fn(u64) + Sync)) -> Vec<History> {
        let &Self { model, graph, sampling, .. } = self;
        let streams =
            places.iter().map(|&(point, chain)| points[point].stream.child("chain", chain as u64)).collect_vec();
        let order = match sampling.site_order {
            SiteOrder::Shared => self.orders.child("block", (places[0].1 / CHAINS_PER_ORDER) as u64),
            SiteOrder::Own => streams[0].child("order", 0),
        };
        let begin = |(&(point, _), stream): (&Place, &Stream)| History {
            course: points[point].schedule.course(stream),
            m: Vec::with_capacity(sampling.samples),
            snapshots: points[point].snapshots.then(|| Snapshots::new(model, sampling.samples * graph.sites())),
        };
        let mut histories = places.iter().zip(&streams).map(begin).collect_vec();
        let settled = histories.iter().map(|history| history.course.settles()).max().unwrap_or(0);

        let mut bundle = Bundle::new(model, graph, sampling.start, &order, &streams);
        let (stride, mut untold) = (STRIDE.div_ceil(graph.sites() as u64), 0);
        let mut sweep = |bundle: &mut Bundle| {
            bundle.sweep();
            untold += 1;
            if untold == stride {
                advance(std::mem::take(&mut untold));
            }
        };
        bundle.set_controls(histories.iter().map(|history| history.course.at(0)));
        (0..sampling.burn_in()).for_each(|_| sweep(&mut bundle));
        for sample in 0..sampling.samples as u64 {
            for time in sample * sampling.every + 1..=(sample + 1) * sampling.every {
                if time <= settled {
                    bundle.set_controls(histories.iter().map(|history| history.course.at(time)));
                }
                sweep(&mut bundle);
            }
            histories.iter_mut().zip(bundle.measure()).for_each(|(history, &m)| history.m.push(m));
            for (chain, history) in histories.iter_mut().enumerate() {
                history.snapshots.iter_mut().for_each(|snapshots| bundle.snapshot(chain, snapshots));
            }
        }
        advance(untold);
        histories
    }
}
