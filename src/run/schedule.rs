//! Starts each task once its inputs are there, the longest path first.
//!
//! No worker ever waits for another, which could deadlock rayon: the one that ends a call starts the next ones.

use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::pack::pack;
use super::progress::Progress;
use super::{End, Options, Run};
use crate::plan::TaskId;
use crate::store::{Digest, Record};
use crate::table::describe;

/// A table is held up to three times over: as it is read or made, gathered, and encoded.
const COPIES: f64 = 3.0;

/// Computes the needed tasks that have not ended.
pub(super) fn run(run: &mut Run, options: &Options) {
    let missing = (0..run.ends.len()).filter(|&id| run.needed[id] && run.ends[id].get().is_none()).collect_vec();
    if missing.is_empty() {
        return;
    }
    let plan = run.plan;
    let (mut waiting, mut ranks) = (vec![0; run.ends.len()], vec![0.0; run.ends.len()]);
    for &id in missing.iter().rev() {
        waiting[id] = plan.task(id).inputs().filter(|&input| run.done(input).is_none()).count();
        ranks[id] = plan.task(id).cost.seconds + plan.dependants(id).map(|next| ranks[next]).fold(0.0, f64::max);
    }
    let ready = missing.iter().copied().filter(|&id| waiting[id] == 0).collect();
    let scheduler = Scheduler {
        run,
        ranks,
        threads: rayon::current_num_threads(),
        memory: options.memory.map_or(f64::INFINITY, |bytes| bytes as f64),
        progress: Progress::new(plan, &missing, options.progress),
        state: Mutex::new(State { waiting, ..State::default() }),
    };
    scheduler.admit(&mut scheduler.state(), ready);
    rayon::in_place_scope(|scope| scheduler.dispatch(scope));
    scheduler.progress.finish();
    let computed = std::mem::take(&mut scheduler.state().computed);
    computed.into_iter().for_each(|id| run.computed[id] = true);
}

struct Scheduler<'a> {
    run: &'a Run<'a>,
    /// Seconds from a task's start to the end of the longest path after it.
    ranks: Vec<f64>,
    threads: usize,
    memory: f64,
    progress: Progress<'a>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many inputs each task still lacks.
    waiting: Vec<usize>,
    /// Calls by rank in microseconds, and then in the order of the plan.
    queue: BinaryHeap<(u64, std::cmp::Reverse<Vec<TaskId>>)>,
    /// The key of each queued or running task, and the other tasks with that key.
    keys: HashMap<TaskId, Digest>,
    twins: HashMap<Digest, Vec<TaskId>>,
    running: usize,
    bytes: f64,
    computed: Vec<TaskId>,
}

impl Scheduler<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Queues tasks whose inputs are all there, unless the cache has them after all.
    fn admit(&self, state: &mut State, mut ready: Vec<TaskId>) {
        let mut missing = Vec::new();
        while let Some(id) = ready.pop() {
            match self.run.look_up(id) {
                Ok(Some(key)) => match state.twins.entry(key) {
                    Entry::Occupied(mut twins) => twins.get_mut().push(id),
                    Entry::Vacant(twins) => {
                        twins.insert(Vec::new());
                        state.keys.insert(id, key);
                        missing.push(id);
                    }
                },
                Ok(None) => {
                    self.progress.drop_task(id);
                    self.release(state, id, &mut ready);
                }
                Err(error) => self.run.end(id, End::Failed(error.into())),
            }
        }
        for call in pack(self.run.plan, missing.into_iter().sorted()) {
            let others: f64 = call[1..].iter().map(|&id| self.run.plan.task(id).cost.seconds).sum();
            state.queue.push((((self.ranks[call[0]] + others) * 1e6) as u64, std::cmp::Reverse(call)));
        }
    }

    /// Adds to `ready` the tasks that waited only for this one.
    fn release(&self, state: &mut State, id: TaskId, ready: &mut Vec<TaskId>) {
        for next in self.run.plan.dependants(id).filter(|&next| self.run.needed[next]) {
            state.waiting[next] -= 1;
            ready.extend((state.waiting[next] == 0).then_some(next));
        }
    }

    fn bytes(&self, call: &[TaskId]) -> f64 {
        let plan = self.run.plan;
        COPIES
            * call
                .iter()
                .flat_map(|&id| plan.task(id).inputs().chain([id]))
                .map(|id| plan.task(id).cost.bytes)
                .sum::<f64>()
    }

    fn dispatch<'s>(&'s self, scope: &rayon::Scope<'s>) {
        let mut state = self.state();
        while let Some(bytes) = state.queue.peek().map(|(_, call)| self.bytes(&call.0)) {
            if state.running >= self.threads || (state.running > 0 && state.bytes + bytes > self.memory) {
                break;
            }
            let Some((_, std::cmp::Reverse(call))) = state.queue.pop() else { break };
            state.running += 1;
            state.bytes += bytes;
            scope.spawn(move |scope| {
                let records = self.execute(&call);
                self.conclude(&call, records, bytes);
                self.dispatch(scope);
            });
        }
    }

    fn execute(&self, call: &[TaskId]) -> Result<Vec<Record>> {
        let (plan, start) = (self.run.plan, Instant::now());
        let node = &plan.nodes[plan.task(call[0]).node].name;
        let places = || call.iter().map(|&id| describe(&plan.task(id).coordinates)).join("; ");
        tracing::debug!("{node} [{}] starts", places());
        let share = self.progress.start(call);
        let records = self.run.execute(call, &|done| share.set(done));
        share.finish();
        let verb = if records.is_ok() { "computed" } else { "failed" };
        tracing::info!("{node} [{}] {verb} in {:.3?}", places(), start.elapsed());
        records
    }

    fn conclude(&self, call: &[TaskId], records: Result<Vec<Record>>, bytes: f64) {
        let mut state = self.state();
        state.running -= 1;
        state.bytes -= bytes;
        let message = records.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
        let (records, mut error) = match records {
            Ok(records) => (records, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let mut ready = Vec::new();
        for (position, &id) in call.iter().enumerate() {
            let Some(key) = state.keys.remove(&id) else { continue };
            let twins = state.twins.remove(&key).unwrap_or_default();
            twins.iter().for_each(|&twin| self.progress.drop_task(twin));
            state.computed.extend(records.get(position).map(|_| id));
            for id in twins.into_iter().chain([id]) {
                match records.get(position) {
                    Some(record) => {
                        self.run.end(id, End::Done { key, record: record.clone() });
                        self.release(&mut state, id, &mut ready);
                    }
                    // An error cannot be cloned, so one task has it and the others its text.
                    None => self.run.end(id, End::Failed(error.take().unwrap_or_else(|| anyhow!("{message}")))),
                }
            }
        }
        self.admit(&mut state, ready);
    }
}
