//! A decision as a task. The planner makes it, so it is in no registry and no file can name it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{Inputs, Sources};
use super::policy::{self, Situation};
use super::rounds;
use crate::nodes::{Kind, Method, Output, Outputs, Reference, Shape, Task};

/// The file in which the task gives its [`Decision`](rounds::Decision).
pub const DECISION: &str = "json";

/// Decides what comes after one round of the search for a precision.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Decide {
    precision: BTreeMap<String, f64>,
    budget: String,
    /// One for each node that it reads.
    #[serde(skip)]
    references: Vec<Reference>,
    /// The planner puts this in the key as the task's fact.
    #[serde(skip)]
    pub round: Option<(Situation, Sources)>,
}

impl Decide {
    pub fn new(situation: Situation, sources: Sources, nodes: usize) -> Self {
        Self {
            precision: situation.goals.iter().map(|goal| (goal.name.clone(), goal.asked)).collect(),
            budget: rounds::duration(situation.budget),
            references: (0..nodes).map(|node| node.to_string().into()).collect(),
            round: Some((situation, sources)),
        }
    }
}

impl Method for Decide {
    const KIND: Kind = Kind::Reduce;
    const NAME: &'static str = "rounds";
    const VERSION: u32 = 4;

    fn references(&self) -> Vec<(&'static str, &Reference)> {
        self.references.iter().map(|reference| ("precision", reference)).collect()
    }

    fn outputs(&self, _: &Shape) -> Vec<Output> {
        rounds::shape().main()
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        let (situation, sources) = self.round.as_ref().context("the planner has made no round")?;
        let parts = task.references.iter().flat_map(|(_, source)| source.parts.iter().copied()).collect();
        let evidence =
            Inputs { store: task.store, parts }.evidence(sources, &situation.goals, &situation.design.points)?;
        let decision = policy::decide(situation, evidence);
        let table =
            rounds::table(&situation.goals, &[&situation.rounds[..], std::slice::from_ref(&decision.round)].concat())?;
        Ok(Outputs::new(table).with_file(DECISION, serde_json::to_vec(&decision)?))
    }
}
