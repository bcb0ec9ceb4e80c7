//! Running tasks as Slurm jobs, on a file system that the jobs share with this process.
//!
//! Slurm schedules, and the cache says what is done. This process submits what is ready, and again what a job left.

mod batch;
mod bundle;
mod commands;
mod job;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressDrawTarget};
use itertools::Itertools;

use super::{End, Options, Run, progress};
use crate::plan::TaskId;
use crate::store::Digest;
use batch::{Batch, Ending, Folder};
pub use commands::Refused;
use commands::{Listed, Queue};
pub(crate) use job::work;

/// How often a task is submitted without getting further.
const ATTEMPTS: u8 = 3;
/// The shortest and the longest time between two looks at the queue.
const POLL: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(30)];
/// How long the controller may be out of reach, as while it restarts.
const OUTAGE: Duration = Duration::from_secs(300);

/// What to ask of Slurm. None of it changes a result.
#[derive(Clone, Debug)]
pub struct Slurm {
    /// The partition, if not the cluster's default.
    pub partition: Option<String>,
    /// That of the jobs which need a GPU, if it is another.
    pub gpu_partition: Option<String>,
    /// What those jobs ask for, as in `gpu:1`.
    pub gres: String,
    /// The account, if not the user's default.
    pub account: Option<String>,
    /// Each job's time limit. None takes it from the estimates.
    pub time: Option<Duration>,
    /// Each job's threads.
    pub threads: usize,
    /// The most jobs in the queue at once.
    pub most_jobs: usize,
    /// How much later a network file system may show one machine's file to another.
    pub latency: Duration,
}

/// One job of an array, until it is known what became of its tasks.
struct Job {
    folder: Folder,
    index: usize,
    tasks: Vec<TaskId>,
    /// Whether it was in the queue during this run. How an earlier one ended is not held against its tasks.
    is_current: bool,
    left_queue: Option<Instant>,
}

struct Driver<'r, 'a> {
    run: &'r mut Run<'a>,
    slurm: &'r Slurm,
    memory: Option<u64>,
    identities: Vec<Digest>,
    jobs: Vec<Job>,
    /// The batches that have been looked at, and those whose logs tell of trouble.
    known: HashSet<String>,
    troubled: HashSet<String>,
    attempts: Vec<u8>,
    bar: ProgressBar,
}

/// Has Slurm compute the needed tasks that have not ended.
pub(super) fn run(run: &mut Run, options: &Options, slurm: &Slurm) -> Result<()> {
    let missing = run.missing().count();
    if missing == 0 {
        return Ok(());
    }
    let slurm = &Slurm { most_jobs: slurm.most_jobs.min(commands::array_limit()?), ..slurm.clone() };
    let bar = progress::bar(missing as u64, "Slurm", 5, "{pos}/{len} tasks  {elapsed} gone  {msg}");
    if options.progress {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    let (identities, attempts) = (run.plan.identities(), vec![0; run.ends.len()]);
    let (jobs, known, troubled) = Default::default();
    let mut driver = Driver { run, slurm, memory: options.memory, identities, jobs, known, troubled, attempts, bar };
    let ended = driver.drive();
    driver.bar.finish_and_clear();
    if !driver.jobs.is_empty() {
        let names = driver.names().iter().map(|name| format!("scancel --name={name}")).join("; ");
        tracing::warn!("the jobs in Slurm's queue go on. The same command rejoins them, and `{names}` ends them");
    }
    ended
}

impl Driver<'_, '_> {
    fn drive(&mut self) -> Result<()> {
        let (mut changed, mut answered, mut is_due) = (Instant::now(), Instant::now(), true);
        while self.run.checkpoints.check_interrupt().is_ok() {
            // Two runs of one experiment take turns, so that each sees what the other has submitted.
            if let Some(_turn) = self.run.store.try_hold(Digest::of(b"slurm")) {
                self.adopt();
                match commands::queue(&self.names()) {
                    Ok(queue) => {
                        answered = Instant::now();
                        if self.review(&queue)? | std::mem::take(&mut is_due) {
                            self.submit()?;
                            changed = Instant::now();
                        }
                        if self.jobs.is_empty() {
                            break;
                        }
                    }
                    Err(error) if answered.elapsed() > OUTAGE => return Err(error),
                    Err(error) => self.bar.set_message(format!("{error:#}")),
                }
            } else {
                self.bar.set_message("another run on this cache is talking to Slurm");
            }
            // The controller serves a whole cluster, so it is asked less often the longer nothing happens.
            let until = Instant::now() + (changed.elapsed() / 10).clamp(POLL[0], POLL[1]);
            while Instant::now() < until && self.run.checkpoints.check_interrupt().is_ok() {
                std::thread::sleep(Duration::from_millis(100));
                self.bar.tick();
            }
        }
        Ok(())
    }

    fn names(&self) -> Vec<&str> {
        self.jobs.iter().map(|job| job.folder.name()).unique().collect()
    }

    /// Takes up the jobs that other runs submitted for tasks of this one.
    fn adopt(&mut self) {
        let new =
            Folder::all(self.run.store).filter(|folder| self.known.insert(folder.name().to_owned())).collect_vec();
        let wanted = self.run.missing().filter(|_| !new.is_empty()).into_group_map_by(|&id| self.identities[id]);
        for (folder, batch) in new.into_iter().filter_map(|folder| Some((folder.clone(), folder.batch().ok()?))) {
            // Its own experiment follows every job, so as to clear the folder away after the last.
            let is_own = batch.call == self.run.plan.call();
            for (index, identities) in batch.jobs.iter().enumerate() {
                let tasks = identities.iter().filter_map(|one| wanted.get(one)).flatten().copied().collect_vec();
                if is_own || !tasks.is_empty() {
                    self.jobs.push(Job { folder: folder.clone(), index, tasks, is_current: false, left_queue: None });
                }
            }
        }
    }

    /// Settles the jobs that have ended or will never start, and says whether there were any.
    fn review(&mut self, queue: &Queue) -> Result<bool> {
        let (mut states, mut ended, mut rejoined) = (Vec::new(), Vec::new(), 0);
        for mut job in std::mem::take(&mut self.jobs) {
            let listed = queue.get(job.folder.name(), job.index);
            if !job.is_current && listed.is_some_and(Listed::is_active) {
                (job.is_current, rejoined) = (true, rejoined + 1);
            }
            let is_settled = match listed.filter(|listed| listed.is_active()) {
                Some(listed) if listed.is_hopeless() => {
                    commands::cancel(listed)?;
                    let why = format!(
                        "Slurm would never start its job ({}); change --time, --memory, --jobs, --partition or --account",
                        listed.reason
                    );
                    self.unfinished(&job)?.into_iter().for_each(|id| self.run.end(id, End::Failed(anyhow!("{why}"))));
                    true
                }
                // A job whose tasks an edit has made needless is not waited for.
                Some(_) if job.tasks.is_empty() => {
                    self.troubled.insert(job.folder.name().to_owned());
                    true
                }
                Some(listed) => {
                    states.push(listed.to_string());
                    false
                }
                None => self.settle(&mut job, listed)?,
            };
            if is_settled { &mut ended } else { &mut self.jobs }.push(job);
        }
        if rejoined > 0 {
            self.say(&format!("rejoining the jobs of an earlier run: {rejoined}"));
        }
        for Job { folder, .. } in ended.iter().unique_by(|job| job.folder.name()) {
            if !self.troubled.contains(folder.name()) && !self.names().contains(&folder.name()) {
                folder.remove(&self.run.plan.call());
            }
        }
        let counts = states.into_iter().sorted().dedup_with_count();
        self.bar.set_message(counts.map(|(count, state)| format!("{count} {state}")).join(", "));
        Ok(!ended.is_empty())
    }

    /// Judges a job that has left the queue by what the cache holds. Says no while its files may yet appear.
    fn settle(&mut self, job: &mut Job, listed: Option<&Listed>) -> Result<bool> {
        let (outcome, mut unfinished) = (job.folder.outcome(job.index), self.unfinished(job)?);
        if unfinished.is_empty() || !job.is_current {
            return Ok(true);
        }
        let log = job.folder.log(job.index);
        let log = if log.exists() { format!("its log is {}", log.display()) } else { "it left no log".to_owned() };
        let failures = outcome.as_ref().map(|outcome| &outcome.failures);
        unfinished.retain(|&id| {
            let Some(message) = failures.and_then(|all| all.get(&self.identities[id].to_string())) else { return true };
            self.troubled.insert(job.folder.name().to_owned());
            self.run.end(id, End::Failed(anyhow!("{message} (in a Slurm job; {log})")));
            false
        });
        let state = listed.map_or("lost", |listed| &listed.state);
        let cause = match outcome.map(|outcome| outcome.ending) {
            _ if unfinished.is_empty() => return Ok(true),
            Some(Ending::Paused) => {
                self.say("a job has saved its work before its time limit, and is submitted again");
                unfinished.iter().for_each(|&id| self.attempts[id] = 0);
                return Ok(true);
            }
            Some(Ending::OutOfTime) => "out of time with nothing to save; raise --time".to_owned(),
            Some(Ending::Stopped) => format!("stopped by a signal ({state})"),
            None if !matches!(state, "COMPLETED" | "lost") => state.to_owned(),
            _ if job.left_queue.get_or_insert_with(Instant::now).elapsed() < self.slurm.latency => return Ok(false),
            _ => format!("{state}, and nothing came into the cache; see that the compute nodes share its folder"),
        };
        self.troubled.insert(job.folder.name().to_owned());
        self.say(&format!("a job of {} ended without its results: {cause}; {log}", self.run.name(unfinished[0])));
        for id in unfinished {
            self.attempts[id] += 1;
            if self.attempts[id] >= ATTEMPTS {
                let error = anyhow!("{ATTEMPTS} Slurm jobs ended without its result, the last: {cause}; {log}");
                self.run.end(id, End::Failed(error));
            }
        }
        Ok(true)
    }

    /// Ends those of a job's tasks that the cache has, and returns the others that could have run.
    fn unfinished(&mut self, job: &Job) -> Result<Vec<TaskId>> {
        let mut unfinished = Vec::new();
        for &id in &job.tasks {
            if self.run.ends[id].get().is_none() && self.run.is_ready(id) {
                // The record may show before the tables do.
                self.run.dropped[id] = true;
                match self.run.look_up(id)? {
                    Some(_) => unfinished.push(id),
                    None => {
                        self.run.computed[id] = job.is_current;
                        self.bar.inc(1);
                    }
                }
            }
        }
        Ok(unfinished)
    }

    /// Submits the tasks that can start and are in no job.
    fn submit(&mut self) -> Result<()> {
        let taken: HashSet<Digest> =
            self.jobs.iter().flat_map(|job| &job.tasks).map(|&id| self.identities[id]).collect();
        let mut open = Vec::new();
        for id in self.run.missing().filter(|&id| !taken.contains(&self.identities[id])) {
            match self.run.is_ready(id) && self.run.look_up(id)?.is_none() {
                true => self.bar.inc(1),
                false => open.push(id),
            }
        }
        let twins: HashMap<_, _> = open.iter().copied().into_group_map_by(|&id| self.identities[id]);
        open.retain(|&id| twins[&self.identities[id]][0] == id);
        for array in bundle::arrays(self.run, self.slurm, self.memory, &open, self.jobs.len()) {
            let plan = self.run.plan;
            let jobs =
                array.jobs.iter().map(|tasks| tasks.iter().map(|&id| self.identities[id]).collect()).collect_vec();
            let (call, texts, checkpoint) = (plan.call(), plan.texts.clone(), self.run.checkpoints.interval);
            let batch = Batch { call, texts, jobs, request: array.request, checkpoint, latency: self.slurm.latency };
            let (folder, first) = (Folder::create(self.run.store, &batch)?, self.run.name(array.jobs[0][0]));
            let number = commands::submit(&folder, &batch, self.slurm)
                .with_context(|| commands::Refused(format!("Slurm did not take the jobs of {first}")))?;
            let (jobs, tasks) = (batch.jobs.len(), batch.jobs.iter().map(Vec::len).sum::<usize>());
            self.say(&format!(
                "submitted array {number}, from {first}. Jobs: {jobs}; tasks: {tasks}; {}",
                batch.request
            ));
            self.known.insert(folder.name().to_owned());
            self.jobs.extend(batch.jobs.iter().enumerate().map(|(index, identities)| {
                let tasks = identities.iter().flat_map(|one| &twins[one]).copied().sorted().collect();
                Job { folder: folder.clone(), index, tasks, is_current: true, left_queue: None }
            }));
        }
        Ok(())
    }

    fn say(&self, text: &str) {
        use std::io::Write;
        self.bar.suspend(|| writeln!(std::io::stderr(), "{text}").ok());
    }
}
