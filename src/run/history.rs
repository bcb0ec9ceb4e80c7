//! What a run tells the cache of itself, for `status` and `gc`.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use tempfile::NamedTempFile;

use super::Run;
use crate::store::{self, RunRecord, Uses};

impl Run<'_> {
    /// Keeps `gc` from all that the run uses: while the file is held, and if it has work to do, until it has finished.
    pub(super) fn announce(&self, has_work: bool) -> Result<NamedTempFile, store::Error> {
        let recipes = (0..self.ends.len()).map(|id| &self.plan.task(id).recipe).unique_by(|one| Arc::as_ptr(one));
        let recipes = recipes.map(|recipe| recipe.digest()).collect();
        let continuable = self.missing().filter(|&id| !self.plan.task(id).recipe.method.extents().is_empty());
        let uses = Uses { recipes, lineages: continuable.filter_map(|id| self.saving(id).lineage).collect() };
        let presence = self.store.announce(&uses)?;
        if !self.is_job {
            self.store.put_call(&self.plan.call(), has_work.then_some(&uses))?;
        }
        Ok(presence)
    }

    /// Stores the keys of this run for `status` and `gc`. A task that is not done keeps the key that it last had.
    pub(super) fn remember(&self, has_finished: bool) -> Result<()> {
        if self.is_job {
            return Ok(());
        }
        let call = self.plan.call();
        let is_whole = (0..self.ends.len()).all(|id| self.done(id).is_some());
        let mut last = if is_whole { RunRecord::new() } else { self.store.last_run(&call)? };
        let nodes = self.plan.nodes.iter().map(|node| {
            let old: HashMap<_, _> = last.remove(&node.name).into_iter().flatten().collect();
            let entry = |id| {
                let coordinates = &self.plan.task(id).coordinates;
                Some((coordinates.clone(), self.done(id).map(|done| done.0).or_else(|| old.get(coordinates).copied())?))
            };
            (node.name.clone(), node.tasks.clone().filter_map(entry).collect())
        });
        // No node has an empty name.
        let gathered = crate::lock(&self.gathered);
        let gathered = (String::new(), gathered.iter().map(|&key| (Default::default(), key)).collect());
        self.store.put_run(&call, &nodes.chain([gathered]).collect())?;
        if has_finished || is_whole {
            self.store.put_finished(&call)?;
        }
        Ok(())
    }
}
