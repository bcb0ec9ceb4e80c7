//! `simulate`: chains of a model on a graph.

mod chains;
mod control;
mod geometry;
mod models;
mod rows;
mod sampling;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::chains::Point;
use self::control::Control;
use self::geometry::Geometry;
use self::models::ModelSettings;
pub(super) use self::models::{Bchs, Ising, MajorityVote, Potts};
use self::sampling::Sampling;
use super::{Cost, Files, Invalid, Kind, Lanes, Load, Method, Output, Outputs, Shape, Task};
use crate::physics::Stream;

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
        let (sampling, outline) = (&self.sampling, self.geometry.outline());
        let (model, rows) = (self.model.model(), sampling.rows());
        let lanes = sampling.chains_per_bundle(model, outline);
        let sweeps = sampling.chains as f64 * sampling.sweeps() as f64 / lanes as f64;
        let bytes = rows * self.row_bytes();
        let seconds = 1e-3 + sweeps * outline.sweep_seconds(model, lanes) + 3e-9 * bytes;
        Cost { seconds, rows, bytes, memory: 2.0 * bytes, cells: self.state_cell().into_iter().collect() }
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

    fn run(&self, task: &Task) -> Result<Outputs> {
        Ok(Self::run_together(&[(self, task)])?.remove(0))
    }

    fn run_together(tasks: &[(&Self, &Task)]) -> Result<Vec<Outputs>> {
        let Some(&(first, context)) = tasks.first() else { return Ok(Vec::new()) };
        let point = |&(this, task): &(&Self, &Task)| Point {
            stream: Stream(task.seed()),
            schedule: this.control.schedule(),
            chains: this.sampling.chains,
            snapshots: this.sampling.records_state(),
        };
        let points: Vec<Point> = tasks.iter().map(point).collect();
        let ensemble = chains::Ensemble {
            model: first.model.model(),
            graph: &first.geometry.graph(),
            sampling: &first.sampling,
            orders: Stream(context.shared_seed()).child(&first.geometry.identity().to_string(), 0),
        };
        let histories = ensemble.run(&points, &|share| context.progress(share));
        let outputs = tasks.iter().zip(histories).map(|(&(this, task), histories)| {
            this.geometry.notes().for_each(|note| task.warn(note));
            Ok(Outputs::new(this.table(histories)?))
        });
        outputs.collect()
    }
}
