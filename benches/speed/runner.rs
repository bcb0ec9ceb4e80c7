//! What the runner itself costs on one thread: tasks that do next to nothing, beside Snakemake.

use anyhow::Result;

use crate::sheet::{Sheet, beside_time, count, time};
use crate::study::{Study, best, output, timed};
use crate::{Cases, peer};

/// `commands` goes on to 100,000, which would take Snakemake most of an hour.
const TASKS: usize = 1000;

/// Half of the tasks simulate one sweep of nine sites, and each of the others reads one of those.
pub fn nodes(tasks: usize) -> String {
    let noises = format!("{{from: 0, to: 1, count: {}}}", tasks / 2);
    format!(
        "runs: {{simulate: bchs, L: 3, chains: 1, burn_in: 0, samples: 1, every: 1, sweep: {{q: {noises}}}}}
         rows: {{reduce: table, from: runs, derive: {{square: m^2}}}}"
    )
}

/// The same graph, with Python in place of a shell, which is Snakemake's quickest way.
fn snakefile(tasks: usize) -> String {
    format!(
        "rule all:
    input: expand('rows/{{i}}', i=range({}))
rule runs:
    output: 'runs/{{i}}'
    run: open(output[0], 'w').write('1')
rule rows:
    input: 'runs/{{i}}'
    output: 'rows/{{i}}'
    run: open(output[0], 'w').write(open(input[0]).read())
",
        tasks / 2
    )
}

pub fn measure(_: &Cases) -> Result<()> {
    let study = Study::new()?;
    study.nodes(&nodes(TASKS))?;
    let ours = first_and_idle(|| study.call("run --jobs 1"))?;
    // A small run first fills Python's bytecode cache.
    let theirs =
        peer::has("Snakemake", "snakemake").then(|| snakemake(2).and_then(|_| snakemake(TASKS))).transpose()?;
    let mut sheet = Sheet::new([&format!("{} tasks", count(TASKS)), "Time", "Snakemake", "Ratio"]);
    for (turn, name) in ["From an empty cache", "With nothing to do"].into_iter().enumerate() {
        let beside = beside_time(ours[turn], theirs.map(|theirs| theirs[turn]));
        sheet.row(name, itertools::chain([time(ours[turn])], beside));
    }
    Ok(())
}

fn snakemake(tasks: usize) -> Result<[f64; 2]> {
    let (study, mut command) = (Study::new()?, peer::python());
    study.write("Snakefile", snakefile(tasks))?;
    let words = "-m snakemake --cores 1 --force-use-threads --scheduler greedy --quiet all";
    command.current_dir(study.folder()).args(words.split(' '));
    first_and_idle(|| Ok(timed(|| output(&mut command))?.0))
}

fn first_and_idle(mut run: impl FnMut() -> Result<f64>) -> Result<[f64; 2]> {
    Ok([run()?, best(run)?])
}
