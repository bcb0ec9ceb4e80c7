//! A simulation's checkpoints: shards of samples, each written once, and the chains' latest states, which are replaced.
//!
//! Both are kept chain by chain, so that they serve however the chains are bundled the next time.

use itertools::Itertools;

use super::history::{Chain, Stretch};
use super::sampling::Sampling;
use crate::checkpoint::Halt;
use crate::nodes::Task;
use crate::nodes::saving::Event;
use crate::physics::ChainState;
use crate::store::Digest;

const SAMPLES: &str = "samples";
const STATES: &str = "states";

/// Saves chains that have all come equally far, each under the task of its point.
pub fn save(tasks: &[&Task], mut chains: Vec<&Chain>) -> Result<(), Halt> {
    chains.sort_by_key(|chain| (chain.point, chain.index));
    for chains in chains.chunk_by(|a, b| a.point == b.point) {
        let (task, sweeps) = (tasks[chains[0].point], chains[0].sweeps);
        let shard = chains.iter().map(|chain| chain.unsaved()).filter(|stretch| !stretch.m.is_empty()).collect_vec();
        if !shard.is_empty() {
            let places = Digest::of_json(&shard.iter().map(|stretch| (stretch.chain, stretch.first)).collect_vec());
            task.save(&format!("{SAMPLES}-{sweeps:013}-{places}"), &shard)?;
        }
        let which = Digest::of_json(&chains.iter().map(|chain| chain.index).collect_vec());
        let states = chains.iter().map(|chain| (chain.index, &chain.state)).collect_vec();
        task.save(&format!("{STATES}-{which}"), &(sweeps, states))?;
        task.log(Event::Saved, place(sweeps, chains.len()));
    }
    Ok(())
}

/// Takes each chain of a task to the latest state that was saved with all the samples before it.
pub fn resume(task: &Task, sampling: &Sampling, chains: &mut [Chain]) {
    // The names sort shards by where they end, so one that would leave a gap is of no use later either.
    for stretch in task.saved::<Vec<Stretch>>(SAMPLES).flatten() {
        chains[stretch.chain].extend(stretch);
    }
    for (sweeps, states) in task.saved::<(u64, Vec<(usize, Option<ChainState>)>)>(STATES) {
        for (index, state) in states {
            let chain = &mut chains[index];
            if sweeps > chain.sweeps && sampling.samples_after(sweeps) <= chain.m.len() {
                (chain.sweeps, chain.state) = (sweeps, state);
            }
        }
    }
    for chain in chains.iter_mut() {
        chain.saved = sampling.samples_after(chain.sweeps);
        chain.truncate(chain.saved);
    }
    let begun = chains.iter().map(|chain| chain.sweeps).filter(|&sweeps| sweeps > 0);
    for (count, sweeps) in begun.sorted().dedup_with_count() {
        task.log(Event::Resumed, place(sweeps, count));
    }
}

fn place(sweeps: u64, chains: usize) -> String {
    format!("sweep {sweeps} ({chains} chain{})", if chains == 1 { "" } else { "s" })
}
