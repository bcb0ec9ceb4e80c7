//! `simulate`: chains of a model on a graph.

mod chains;
mod control;
mod geometry;
mod history;
mod inherit;
mod models;
mod rows;
mod sampling;
mod shards;

use anyhow::Result;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::control::Control;
use self::geometry::Geometry;
use self::history::Chain;
use self::models::ModelSettings;
pub(super) use self::models::{Bchs, Ising, MajorityVote, Potts};
use self::sampling::Sampling;
use super::{Cost, Files, Invalid, Kind, Lanes, Load, Method, Output, Outputs, Shape, Task};
use crate::physics::{Bundle, Snapshots, Stream};
use crate::store::Relative;

// The settings of one point of a sweep. The model's own doc comment describes the method.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(bound = "")]
#[schemars(bound = "M: ModelSettings")]
pub(super) struct Simulate<M: ModelSettings> {
    #[serde(flatten)]
    model: M,
    #[serde(flatten)]
    control: Control<M::Parameter>,
    #[serde(flatten)]
    geometry: Geometry,
    #[serde(flatten)]
    sampling: Sampling,
}

impl<M: ModelSettings> Method for Simulate<M> {
    const KIND: Kind = Kind::Simulate;
    const NAME: &'static str = M::NAME;
    const VERSION: u32 = 2;
    const SEEDED: bool = true;

    fn prepare(&mut self, files: &Files) -> Result<(), Invalid> {
        self.control.prepare()?;
        self.geometry.prepare(files)?;
        self.sampling.prepare(&self.geometry, self.row_bytes())
    }

    fn outputs(&self, _input: &Shape) -> Vec<Output> {
        self.shape().main()
    }

    fn cost(&self, _: &Load) -> Cost {
        let (sampling, model, outline) = (&self.sampling, self.model.model(), self.geometry.outline());
        let (rows, chains) = (sampling.rows(), sampling.chains);
        let kept = if self.keeps_ends(chains, sampling.samples) { chains } else { 0 };
        let (table, running) = (rows * self.row_bytes(), chains.min(sampling.chains_per_bundle(model, outline)));
        let bytes = table + kept as f64 * self.end_bytes();
        // A checkpoint copies the running chains out of their bundle.
        let memory = 2.0 * table + (running + running.max(kept)) as f64 * Bundle::chain_bytes(model, outline);
        let seconds = 1e-3 + self.sweeping_seconds() + 3e-9 * bytes;
        Cost { seconds, rows, bytes, memory, cells: self.state_cell().into_iter().collect() }
    }

    fn stream(&self) -> Option<Value> {
        Some(json!([self.model, self.control, self.geometry.identity(), self.sampling.identity()]))
    }

    fn lanes(&self) -> Option<Lanes> {
        let sampling = &self.sampling;
        let group = json!([self.model, self.geometry.identity(), sampling.identity(), sampling.samples]).to_string();
        let width = sampling.chains_per_bundle(self.model.model(), self.geometry.outline());
        Some(Lanes { group, used: sampling.chains, width })
    }

    fn extents(&self) -> &'static [&'static str] {
        if self.has_lineage() { &["chains", "samples"] } else { &[] }
    }

    fn share_left(&self, relatives: &[Relative]) -> f64 {
        self.share_not_in(relatives)
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        Ok(Self::run_together(&[(self, task)])?.remove(0))
    }

    fn run_together(tasks: &[(&Self, &Task)]) -> Result<Vec<Outputs>> {
        let Some(&(first, context)) = tasks.first() else { return Ok(Vec::new()) };
        let begin = |(point, &(this, task)): (usize, &(&Self, &Task))| this.begin(point, task);
        let mut points: Vec<_> = tasks.iter().enumerate().map(begin).try_collect()?;
        let ensemble = chains::Ensemble {
            model: first.model.model(),
            graph: &first.geometry.graph(),
            sampling: &first.sampling,
            orders: Stream(context.shared_seed()).child(&first.geometry.identity().to_string(), 0),
            tasks: &tasks.iter().map(|&(_, task)| task).collect_vec(),
        };
        ensemble.run(&mut points)?;
        let outputs = tasks.iter().zip(points).map(|(&(this, task), mut chains)| {
            this.geometry.notes().for_each(|note| task.warn(note));
            task.keep_end(&chains.iter_mut().map(|chain| chain.state.take()).collect_vec())?;
            Ok(Outputs::new(this.table(chains)?))
        });
        outputs.collect()
    }
}

impl<M: ModelSettings> Simulate<M> {
    fn sweeping_seconds(&self) -> f64 {
        let (sampling, outline, model) = (&self.sampling, self.geometry.outline(), self.model.model());
        let lanes = sampling.chains_per_bundle(model, outline);
        sampling.chains as f64 * sampling.sweeps() as f64 / lanes as f64 * outline.sweep_seconds(model, lanes)
    }

    /// The chains of a point, each as far as earlier simulations and checkpoints have taken it.
    fn begin(&self, point: usize, task: &Task) -> Result<Vec<Chain>> {
        let (sampling, schedule, sites) = (&self.sampling, self.control.schedule(), self.geometry.outline().sites);
        let keeps_end = self.keeps_ends(sampling.chains, sampling.samples);
        let chain = |index: usize| {
            let stream = Stream(task.seed()).child("chain", index as u64);
            let (course, m) = (schedule.course(&stream), Vec::with_capacity(sampling.samples));
            let snapshots =
                sampling.records_state().then(|| Snapshots::new(self.model.model(), sampling.samples * sites));
            Chain { point, index, stream, course, sites, keeps_end, sweeps: 0, state: None, m, snapshots, saved: 0 }
        };
        let mut chains = (0..sampling.chains).map(chain).collect_vec();
        self.inherit(task, &mut chains)?;
        shards::resume(task, sampling, &mut chains);
        Ok(chains)
    }
}
