//! Finding what the cache has, and computing the rest in parallel.

mod execute;
mod pack;
mod progress;
mod results;
mod schedule;
mod status;

use std::sync::OnceLock;

use anyhow::Result;
use rayon::prelude::*;

use crate::plan::{Plan, TaskId};
use crate::store::{self, Digest, Record, RunRecord, Store};
pub use status::NodeStatus;

/// How to run. None of it changes a result.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The nodes to compute, with all that they need. None means all.
    pub nodes: Vec<String>,
    /// Bytes that the running tasks may take together, by their estimates. A larger task runs alone.
    pub memory: Option<u64>,
    /// Whether to draw progress bars, if standard error is a terminal.
    pub progress: bool,
}

/// What became of a task.
#[derive(Debug)]
enum End {
    Done { key: Digest, record: Record },
    Failed(anyhow::Error),
}

/// A plan, and what the cache holds of it.
pub struct Run<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) store: &'a Store,
    needed: Vec<bool>,
    /// Empty for a task that has not run, or cannot since an input failed.
    ends: Vec<OnceLock<End>>,
    computed: Vec<bool>,
}

/// How many tasks ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Counts {
    /// Run now.
    pub computed: usize,
    /// Found in the cache.
    pub cached: usize,
    /// Run, with an error.
    pub failed: usize,
    /// Not run, since they need a task that failed.
    pub skipped: usize,
}

impl<'a> Run<'a> {
    /// Looks up every task whose inputs are in the cache. Computes and writes nothing.
    pub fn survey(plan: &'a Plan, store: &'a Store, nodes: &[String]) -> Result<Self> {
        let count = plan.task_count();
        let mut run =
            Self { plan, store, needed: plan.needed_for(nodes)?, ends: Vec::new(), computed: vec![false; count] };
        run.look_up_all()?;
        Ok(run)
    }

    /// Computes what is missing, on rayon's current pool, and passes the run to `finish`. Whatever either of them
    /// finds damaged in the cache is computed again. A task that fails stops only those that need it.
    pub fn complete<T>(
        plan: &'a Plan,
        store: &'a Store,
        options: &Options,
        finish: impl Fn(&Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let mut run = Self::survey(plan, store, &options.nodes)?;
        store.create()?;
        // Each pass can uncover damage one node further up.
        let mut passes_left = plan.nodes.len() + 1;
        loop {
            schedule::run(&mut run, options);
            let damaged = run.ends.iter().any(|end| matches!(end.get(), Some(End::Failed(error)) if is_damage(error)));
            if !damaged || passes_left == 0 {
                run.remember()?;
                match finish(&run) {
                    Err(error) if is_damage(&error) && passes_left > 0 => {}
                    finished => return Ok((run, finished?)),
                }
            }
            tracing::warn!("part of the cache was missing or damaged, and is computed again");
            passes_left -= 1;
            run.look_up_all()?;
        }
    }

    /// The counts of each node that was asked for or needed.
    pub fn counts(&self) -> impl Iterator<Item = (&str, Counts)> {
        let nodes = self.plan.nodes.iter().map(|node| {
            let mut counts = Counts::default();
            for id in node.tasks.clone().filter(|&id| self.needed[id]) {
                *match self.ends[id].get() {
                    Some(End::Done { .. }) if self.computed[id] => &mut counts.computed,
                    Some(End::Done { .. }) => &mut counts.cached,
                    Some(End::Failed(_)) => &mut counts.failed,
                    None => &mut counts.skipped,
                } += 1;
            }
            (node.name.as_str(), counts)
        });
        nodes.filter(|(_, counts)| *counts != Counts::default())
    }

    pub(crate) fn is_needed(&self, id: TaskId) -> bool {
        self.needed[id]
    }

    pub(crate) fn done(&self, id: TaskId) -> Option<(Digest, &Record)> {
        match self.ends[id].get()? {
            End::Done { key, record } => Some((*key, record)),
            End::Failed(_) => None,
        }
    }

    pub(crate) fn failure(&self, id: TaskId) -> Option<&anyhow::Error> {
        match self.ends[id].get()? {
            End::Done { .. } => None,
            End::Failed(error) => Some(error),
        }
    }

    fn manifest(&self, id: TaskId) -> String {
        self.plan.manifest(id, |input| Some(self.done(input)?.1))
    }

    fn is_ready(&self, id: TaskId) -> bool {
        self.plan.task(id).inputs().all(|input| self.done(input).is_some())
    }

    /// Ends a ready task if the cache has it, and otherwise gives its key.
    fn look_up(&self, id: TaskId) -> Result<Option<Digest>, store::Error> {
        let key = Digest::of(self.manifest(id).as_bytes());
        let Some(record) = self.store.record(key)? else { return Ok(Some(key)) };
        self.end(id, End::Done { key, record });
        Ok(None)
    }

    fn look_up_all(&mut self) -> Result<(), store::Error> {
        self.ends = (0..self.plan.task_count()).map(|_| OnceLock::new()).collect();
        self.plan.nodes.iter().try_for_each(|node| {
            node.tasks
                .clone()
                .into_par_iter()
                .filter(|&id| self.is_ready(id))
                .try_for_each(|id| self.look_up(id).map(drop))
        })
    }

    fn end(&self, id: TaskId, end: End) {
        let first = self.ends[id].set(end).is_ok();
        debug_assert!(first, "a task ends once");
    }

    /// Stores the keys of this run for `status`. A task that is not done keeps the key that it last had.
    fn remember(&self) -> Result<()> {
        let (path, profile) = (&self.plan.path, self.plan.profile.as_deref());
        let is_whole = (0..self.ends.len()).all(|id| self.done(id).is_some());
        let mut last = if is_whole { RunRecord::new() } else { self.store.last_run(path, profile)? };
        let nodes = self.plan.nodes.iter().map(|node| {
            let old: std::collections::HashMap<_, _> = last.remove(&node.name).into_iter().flatten().collect();
            let entry = |id| {
                let coordinates = &self.plan.task(id).coordinates;
                Some((coordinates.clone(), self.done(id).map(|done| done.0).or_else(|| old.get(coordinates).copied())?))
            };
            (node.name.clone(), node.tasks.clone().filter_map(entry).collect())
        });
        self.store.put_run(path, profile, &nodes.collect())
    }
}

fn is_damage(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(store::Error::Damaged(_)))
}
