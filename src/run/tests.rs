use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::*;
use crate::experiment::{Experiment, Overrides};
use crate::nodes::{Kind, Method, Output, Outputs, Registry, Shape, Task};
use crate::table::table_of;

/// Panics at 3 and fails at 7.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Fragile {
    n: u8,
}

impl Method for Fragile {
    const KIND: Kind = Kind::Simulate;
    const NAME: &'static str = "fragile";
    const VERSION: u32 = 1;

    fn outputs(&self, _: &Shape) -> Vec<Output> {
        Shape::default().columns(["m"]).main()
    }

    fn run(&self, _: &Task) -> Result<Outputs> {
        assert!(self.n != 3, "three is too many");
        anyhow::ensure!(self.n != 7, "seven is unlucky");
        Ok(Outputs::new(table_of(&[("m", &[self.n.into()])])))
    }
}

#[test]
fn a_panic_and_an_error_among_ten_tasks_are_both_told_and_the_other_eight_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("study.yaml");
    std::fs::write(&path, "nodes: {runs: {simulate: fragile, sweep: {n: {from: 1, to: 10, step: 1}}}}").unwrap();
    let experiment = Experiment::load(&path, &Overrides::default()).unwrap();
    let plan = Plan::new(experiment, &Registry::default().with::<Fragile>()).unwrap();
    let store = Store::open(folder.path().join("cache")).unwrap();
    for (computed, cached) in [(8, 0), (0, 8)] {
        let (run, ()) = Run::complete(&plan, &store, &Options::default(), |_| Ok(())).unwrap();
        assert_eq!(run.counts().collect_vec(), [("runs", Counts { computed, cached, failed: 2, skipped: 0 })]);
        let failures = (0..10).filter_map(|id| Some(run.failure(id)?.to_string())).collect_vec();
        assert_eq!(failures, ["the method panicked, which is a bug in it: three is too many", "seven is unlucky"]);
    }
    assert!(store.verify().unwrap().1.is_empty());
}
