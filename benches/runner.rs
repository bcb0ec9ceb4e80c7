//! What the runner itself costs: tasks that do next to nothing, through the command, beside Snakemake if it is on PATH.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

const SPINODAL: &str = env!("CARGO_BIN_EXE_spinodal");

/// Snakemake is timed at this size only, since the largest would take it most of an hour.
const PEER_TASKS: usize = 1_000;

/// Half of the tasks simulate one sweep of nine sites, and each of the others reads one of those.
fn experiment(tasks: usize) -> String {
    let noises = format!("{{from: 0, to: 1, count: {}}}", tasks / 2);
    format!(
        "nodes:
  runs: {{simulate: bchs, L: 3, chains: 1, burn_in: 0, samples: 1, every: 1, sweep: {{q: {noises}}}}}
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

fn seconds(folder: &Path, program: &str, arguments: &[&str]) -> Result<f64> {
    let start = Instant::now();
    let output = Command::new(program).args(arguments).current_dir(folder).env_remove("SPINODAL_CACHE").output()?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed().as_secs_f64())
}

/// The first run, and the median of the next three, which have nothing to do. On one thread the time bounds the CPU's.
fn first_and_idle(file: &str, text: &str, program: &str, arguments: &[&str]) -> Result<[f64; 2]> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(file), text)?;
    let mut times = (0..4).map(|_| seconds(folder.path(), program, arguments)).collect::<Result<Vec<_>>>()?;
    times[1..].sort_by(f64::total_cmp);
    Ok([times[0], times[2]])
}

fn main() -> Result<()> {
    let show = |name: &str, tasks: usize, [first, idle]: [f64; 2]| {
        println!("{name:<10} {tasks:>7} {:>16.3} {:>18.1}", 1e3 * first / tasks as f64, 1e3 * idle);
    };
    println!("{:<10} {:>7} {:>16} {:>18}", "", "tasks", "ms for each task", "ms, nothing to do");
    for tasks in [PEER_TASKS, 10_000, 100_000] {
        let ours = first_and_idle("study.yaml", &experiment(tasks), SPINODAL, &["run", "study.yaml", "--jobs", "1"])?;
        show("spinodal", tasks, ours);
        if tasks == PEER_TASKS && Command::new("snakemake").arg("--version").output().is_ok() {
            let arguments = ["--cores", "1", "--force-use-threads", "--scheduler", "greedy", "--quiet", "all"];
            let theirs = first_and_idle("Snakefile", &snakefile(tasks), "snakemake", &arguments)?;
            show("Snakemake", tasks, theirs);
            println!("{:<18} {:>15.0}× {:>17.0}×", "ratio", theirs[0] / ours[0], theirs[1] / ours[1]);
        }
    }
    Ok(())
}
