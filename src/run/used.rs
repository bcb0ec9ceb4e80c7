//! The tasks that experiments ask for: under each profile, on each device and on each git branch.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Run;
use crate::device::Device;
use crate::experiment::{Experiment, Overrides};
use crate::git::{self, Switch};
use crate::nodes::Registry;
use crate::plan::Plan;
use crate::store::{Call, Digest, Store};

#[derive(Default)]
pub(super) struct Used {
    /// Each with whether all its users could do without its tables.
    pub keys: HashMap<Digest, bool>,
    /// What those gave whose records have been read.
    pub outputs: HashMap<Digest, Vec<Digest>>,
}

type Load<'a> = &'a dyn Fn(&Overrides) -> Result<Experiment>;

pub(super) struct Marker<'a> {
    store: &'a Store,
    registry: &'a Registry,
    used: &'a mut Used,
    /// The calls and texts that were planned with the data files on the disk, each with those files.
    planned: HashMap<(Call, BTreeMap<PathBuf, String>), Vec<PathBuf>>,
}

impl<'a> Marker<'a> {
    pub fn new(store: &'a Store, registry: &'a Registry, used: &'a mut Used) -> Self {
        Self { store, registry, used, planned: HashMap::new() }
    }

    /// Marks an experiment as each local branch has it: with that branch's data files and scripts, and with those on the
    /// disk, since an edit that is not committed goes along from branch to branch.
    pub fn branches(&mut self, file: &Path) -> Result<()> {
        let folder = file.parent().unwrap_or(file);
        for commit in git::branches(folder) {
            let read = |path: &Path| git::read(folder, &commit, path)?.context("it is not there");
            for switch in [None, Some(Arc::new(Switch::to(folder, &commit)?))] {
                self.profiles(&|overrides| {
                    Ok(Experiment { switch: switch.clone(), ..Experiment::load_with(file, overrides, &read)? })
                })?;
            }
        }
        Ok(())
    }

    /// Marks an experiment under each of its profiles, and says whether it could be planned without one.
    pub fn profiles(&mut self, load: Load) -> Result<bool> {
        let Ok(own) = load(&Overrides::default()) else { return Ok(false) };
        // A profile may need files that only another machine has. If it ran here, its last run counts.
        for name in own.profiles.clone() {
            self.call(load, &Overrides { profile: Some(name), ..Overrides::default() })?;
        }
        self.experiment(own, load)
    }

    /// Marks an experiment under these overrides, if it can be planned so.
    pub fn call(&mut self, load: Load, overrides: &Overrides) -> Result<()> {
        load(overrides).map_or(Ok(()), |experiment| self.experiment(experiment, load).map(drop))
    }

    fn experiment(&mut self, experiment: Experiment, load: Load) -> Result<bool> {
        let (Overrides { profile, set, device }, switch) = (experiment.overrides.clone(), experiment.switch.clone());
        let name = (Call { experiment: experiment.path.clone(), profile, set, device }, experiment.texts.clone());
        let are_on_disk = |files: &[PathBuf]| switch.as_ref().is_none_or(|switch| !switch.touches(files));
        if self.planned.get(&name).is_some_and(|files| are_on_disk(files)) {
            return Ok(true);
        }
        let Ok(plan) = Plan::new(experiment, self.registry) else { return Ok(false) };
        let files = plan.data.keys().map(|file| plan.folder().join(file)).collect_vec();
        self.planned.extend(are_on_disk(&files).then_some((name, files)));
        self.devices(&plan, load).map(|()| true)
    }

    /// Marks a plan for the processor, and its like for each GPU. Only devices that have trained one of its networks
    /// count, or the raw samples would be kept for networks that nobody means to train.
    fn devices(&mut self, own: &Plan, load: Load) -> Result<()> {
        let networks = (0..own.task_count()).filter(|&id| own.task(id).recipe.uses_gpu).collect_vec();
        let gpus = Device::KINDS.into_iter().filter(|device| !device.is_cpu() && !networks.is_empty());
        let on = |device| anyhow::Ok(Plan::new(load(&Overrides { device, ..own.overrides.clone() })?, self.registry)?);
        let others: Vec<_> = gpus.map(on).try_collect()?;
        let mut runs =
            [own].into_iter().chain(&others).map(|plan| Run::new(plan, self.store, Vec::new())).collect_vec();
        runs.iter_mut().try_for_each(Run::look_up_all)?;
        let has_trained = |run: &Run| networks.iter().any(|&id| run.done(id).is_some());
        let none_has = !runs.iter().any(has_trained);
        runs.iter().filter(|run| none_has || has_trained(run)).for_each(|run| self.used.add(run));
        Ok(())
    }
}

impl Used {
    fn add(&mut self, run: &Run) {
        let plan = run.plan;
        for id in (0..plan.task_count()).filter(|&id| run.is_ready(id)) {
            let node = &plan.nodes[plan.task(id).node];
            let mut readers = plan.dependants(id).peekable();
            // Claims are tested anew by every run.
            let is_spent = node.kinds.iter().all(|kind| kind.is_bulk())
                && node.claims.is_empty()
                && readers.peek().is_some()
                && readers.all(|reader| run.done(reader).is_some());
            *self.keys.entry(run.key(id)).or_insert(true) &= is_spent;
            self.outputs.extend(run.done(id).map(|(key, record)| (key, record.digests().collect())));
        }
    }
}
