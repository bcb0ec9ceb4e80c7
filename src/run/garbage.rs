//! What no experiment uses any more.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::Run;
use crate::device::Device;
use crate::experiment::{Experiment, Overrides};
use crate::git;
use crate::nodes::Registry;
use crate::plan::{Plan, Recipe};
use crate::store::{Call, Digest, Entry, Store, Uses};

/// What to count as garbage.
#[derive(Debug, Default)]
pub struct Sweep {
    /// Experiments to keep, besides those that have run on the cache.
    pub keep: Vec<PathBuf>,
    /// Experiments to let go.
    pub forget: Vec<PathBuf>,
    /// Whether raw samples and encoded rows go too, once all that reads them is computed.
    pub bulk: bool,
}

/// The entries that can go.
#[derive(Debug, Default)]
pub struct Garbage {
    /// Records of tasks that no experiment has.
    pub records: Vec<Entry>,
    /// How many of them each method has.
    pub methods: BTreeMap<String, usize>,
    /// What only those tasks gave or saved.
    pub data: Vec<Entry>,
    /// Raw samples and encoded rows whose records stay.
    pub bulk: Vec<Entry>,
    /// The experiments that are kept.
    pub experiments: BTreeSet<PathBuf>,
    /// The number of runs in progress.
    pub running: usize,
    /// What the runs that were cut short use.
    pub unfinished: Vec<Uses>,
    forgotten: Vec<PathBuf>,
}

/// The keys in use, each with whether all its users could do without its tables.
type Used = HashMap<Digest, bool>;

impl Garbage {
    /// Finds the garbage, and removes nothing.
    pub fn find(store: &Store, registry: &Registry, sweep: &Sweep) -> Result<Self> {
        // First, so that a run which ends meanwhile is known in one way or the other.
        let running = store.runs_in_progress()?;
        let (data, records) = (store.all_data()?, store.all_records()?);
        let mut garbage = Self { running: running.len(), ..Self::default() };
        let mut used = garbage.used(store, registry, sweep)?;
        // A checkpoint holds only what its task has added to an earlier simulation.
        let lineages = running.iter().chain(&garbage.unfinished).flat_map(|uses| &uses.lineages).unique();
        used.extend(lineages.flat_map(|&lineage| store.relatives(lineage)).map(|relative| (relative.key, false)));

        let contents = records.par_iter().map(|entry| store.record_and_manifest(entry.name));
        let contents: Vec<_> = contents.collect::<Result<_, _>>()?;
        let (mut kept, mut bulk, mut freed) = (HashSet::new(), HashSet::new(), HashSet::new());
        for (entry, content) in records.into_iter().zip(contents) {
            let (record, manifest) = content.unwrap_or_default();
            let is_in = |runs: &[Uses]| {
                runs.iter().any(|uses| Recipe::candidates(&manifest).any(|recipe| uses.recipes.contains(&recipe)))
            };
            match used.get(&entry.name) {
                _ if is_in(&running) => kept.extend(record.digests()),
                Some(true) if sweep.bulk => bulk.extend(record.digests()),
                Some(_) => kept.extend(record.digests()),
                None if is_in(&garbage.unfinished) => kept.extend(record.digests()),
                None => {
                    if let Some((method, _)) =
                        manifest.strip_prefix(r#"{"method":""#).and_then(|rest| rest.split_once('"'))
                    {
                        *garbage.methods.entry(method.to_owned()).or_default() += 1;
                    }
                    freed.extend(record.digests());
                    garbage.records.push(entry);
                }
            }
        }
        for entry in data.into_iter().filter(|entry| !kept.contains(&entry.name)) {
            if bulk.contains(&entry.name) {
                garbage.bulk.push(entry);
            // A run writes its data before the record that names it.
            } else if running.is_empty() || freed.contains(&entry.name) {
                garbage.data.push(entry);
            }
        }
        garbage.add_states(store, &used, sweep.bulk);
        Ok(garbage)
    }

    /// Checkpoints and end states go with their tasks. A run that has not finished may have some that no plan names yet.
    fn add_states(&mut self, store: &Store, used: &Used, bulk: bool) {
        let gone: HashSet<_> = self.records.iter().map(|entry| entry.name).collect();
        for entry in [store.all_checkpoints(), store.all_ends()].concat() {
            match used.get(&entry.name) {
                None if self.running + self.unfinished.len() == 0 || gone.contains(&entry.name) => {
                    self.data.push(entry)
                }
                Some(true) if bulk && self.running == 0 => self.bulk.push(entry),
                _ => {}
            }
        }
    }

    /// Removes it, the records first, so that none is left to name data that is gone.
    pub fn remove(&self, store: &Store) -> Result<()> {
        let entries = itertools::chain!(&self.records, &self.data, &self.bulk).map(|entry| &entry.path);
        self.forgotten.iter().chain(entries).try_for_each(|path| store.remove(path))?;
        if self.running == 0 {
            store.remove_empty_state_folders();
        }
        Ok(())
    }

    /// The keys of each experiment as it last ran, and under every profile as it is now and on each git branch.
    fn used(&mut self, store: &Store, registry: &Registry, sweep: &Sweep) -> Result<Used> {
        let (mut calls, mut last) = (Vec::new(), Vec::new());
        let forget: Vec<_> = sweep.forget.iter().map(|file| Experiment::locate(file)).try_collect()?;
        let mut unknown: BTreeSet<_> = forget.iter().collect();
        let past_runs = store.past_runs()?;
        anyhow::ensure!(
            !sweep.keep.is_empty() || (!past_runs.is_empty() && past_runs.iter().all(|past| past.call.is_some())),
            "the cache does not know all its experiments, as after runs of release 0.1.0, so nothing is removed; \
             name each one that uses it, as in `spinodal cache gc a.yaml b.yaml`"
        );
        for past in past_runs {
            if let Some(call) = past.call.as_ref().filter(|call| forget.contains(&call.experiment)) {
                unknown.remove(&call.experiment);
                self.forgotten.extend(past.files);
            } else {
                self.experiments.extend(past.call.iter().map(|call| call.experiment.clone()));
                calls.extend(past.call.filter(|call| !call.set.is_empty()));
                last.extend(past.keys);
                self.unfinished.extend(past.unfinished);
            }
        }
        if let Some(file) = unknown.first() {
            anyhow::bail!("{} has not run on this cache; `spinodal cache size` lists those that have", file.display());
        }
        for file in &sweep.keep {
            self.experiments.insert(Experiment::locate(file)?);
        }

        let mut used = Used::new();
        for file in &self.experiments {
            if file.exists() {
                let cannot = || {
                    let file = file.display();
                    format!("cannot tell what {file} uses, so nothing is removed; mend it, or let it go with --forget")
                };
                let own = plan(Experiment::load(file, &Overrides::default()), registry).with_context(cannot)?;
                mark_profiles(own, |overrides| plan(Experiment::load(file, overrides), registry), store, &mut used)?;
            }
            let folder = file.parent().unwrap_or(file);
            for commit in git::branches(folder) {
                let read = |path: &Path| git::read(folder, &commit, path)?.context("it is not there");
                let there = |overrides: &Overrides| plan(Experiment::load_with(file, overrides, &read), registry);
                there(&Overrides::default()).map_or(Ok(()), |own| mark_profiles(own, there, store, &mut used))?;
            }
        }
        for Call { experiment, profile, set, .. } in calls.into_iter().unique() {
            let under = |overrides: &Overrides| plan(Experiment::load(&experiment, overrides), registry);
            under(&Overrides { profile, set, device: Device::Cpu })
                .map_or(Ok(()), |plan| mark(&plan, under, store, &mut used))?;
        }
        last.into_iter().for_each(|key| _ = used.entry(key).or_insert(false));
        Ok(used)
    }
}

fn plan(experiment: Result<Experiment>, registry: &Registry) -> Result<Plan> {
    Plan::new(experiment?, registry).map_err(|_| anyhow::anyhow!("`spinodal check` finds mistakes in it"))
}

fn mark_profiles(own: Plan, under: impl Fn(&Overrides) -> Result<Plan>, store: &Store, used: &mut Used) -> Result<()> {
    mark(&own, &under, store, used)?;
    // A profile may need files that only another machine has. If it ran here, its last run counts.
    let mut others =
        own.profiles.into_iter().flat_map(|name| under(&Overrides { profile: Some(name), ..Overrides::default() }));
    others.try_for_each(|plan| mark(&plan, &under, store, used))
}

/// Marks a plan for the processor, and its like for each GPU. Only devices that have trained one of its networks
/// count, or the raw samples would be kept for networks that nobody means to train.
fn mark(own: &Plan, under: impl Fn(&Overrides) -> Result<Plan>, store: &Store, used: &mut Used) -> Result<()> {
    let networks = (0..own.task_count()).filter(|&id| own.task(id).recipe.uses_gpu).collect_vec();
    let gpus = Device::KINDS.into_iter().filter(|device| !device.is_cpu() && !networks.is_empty());
    let others = gpus.map(|device| under(&Overrides { device, ..own.overrides.clone() }));
    let others: Vec<_> = others.try_collect()?;
    let mut runs = [own].into_iter().chain(&others).map(|plan| Run::new(plan, store, Vec::new())).collect_vec();
    runs.iter_mut().try_for_each(Run::look_up_all)?;
    let has_trained = |run: &Run| networks.iter().any(|&id| run.done(id).is_some());
    let none_has = !runs.iter().any(has_trained);
    runs.iter().filter(|run| none_has || has_trained(run)).for_each(|run| mark_run(run, used));
    Ok(())
}

fn mark_run(run: &Run, used: &mut Used) {
    let plan = run.plan;
    for id in (0..plan.task_count()).filter(|&id| run.is_ready(id)) {
        let node = &plan.nodes[plan.task(id).node];
        let mut readers = plan.dependants(id).peekable();
        // Claims are tested anew by every run.
        let is_spent = node.kinds.iter().all(|kind| kind.is_bulk())
            && node.claims.is_empty()
            && readers.peek().is_some()
            && readers.all(|reader| run.done(reader).is_some());
        *used.entry(run.key(id)).or_insert(true) &= is_spent;
    }
}
