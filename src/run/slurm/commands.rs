//! Slurm's own commands. `sacct` is not among them, since many clusters keep no database for it.

use std::collections::HashMap;
use std::fmt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Slurm;
use super::batch::{Batch, Folder, SCRIPT};

/// The states in which a job is over. Any other, also one of a later Slurm, is waited out.
const ENDED: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

/// Parts of the reasons for which a job stays pending however empty the cluster gets.
const HOPELESS: [&str; 13] = [
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "BadConstraints",
    "MaxMemPerLimit",
    "MaxWallDurationPerJob",
    "MaxCpuPerJob",
    "MaxMemoryPerJob",
    "MaxMemPerJob",
    "InvalidAccount",
    "InvalidQOS",
    "NotAllowed",
    "launch failed",
];

/// Slurm turned a request down.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub(super) String);

/// A job as `squeue` lists it.
pub(super) struct Listed {
    id: String,
    pub state: String,
    pub reason: String,
}

/// Jobs by their name and their index in its array. Those that were cancelled together may have no index.
#[derive(Default)]
pub(super) struct Queue(HashMap<(String, Option<usize>), Listed>);

impl Queue {
    pub fn get(&self, name: &str, index: usize) -> Option<&Listed> {
        [Some(index), None].into_iter().find_map(|index| self.0.get(&(name.to_owned(), index)))
    }
}

impl Listed {
    pub fn is_active(&self) -> bool {
        !ENDED.contains(&&*self.state)
    }

    pub fn is_hopeless(&self) -> bool {
        self.state == "PENDING" && HOPELESS.iter().any(|part| self.reason.contains(part))
    }
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.state.to_lowercase())?;
        if self.reason == "None" { Ok(()) } else { write!(f, " ({})", self.reason) }
    }
}

/// The most jobs that one array may have.
pub(super) fn array_limit() -> Result<usize> {
    let settings = ask(Command::new("scontrol").args(["show", "config"]))?;
    let limit = settings
        .lines()
        .find_map(|line| line.strip_prefix("MaxArraySize")?.trim_start_matches([' ', '=']).parse().ok());
    limit.filter(|&limit| limit > 0).context("this cluster takes no job arrays")
}

/// Submits a batch, and returns the number of its array.
pub(super) fn submit(folder: &Folder, batch: &Batch, slurm: &Slurm) -> Result<String> {
    let request = batch.request;
    let mut command = Command::new("sbatch");
    command.current_dir(&folder.0).args([
        "--parsable",
        "--no-requeue",
        "--export=ALL",
        "--output=/dev/null",
        "--ntasks=1",
    ]);
    command.args([
        format!("--job-name={}", folder.name()),
        format!("--array=0-{}", batch.jobs.len() - 1),
        format!("--time={}", request.time.as_secs().div_ceil(60).max(1)),
        format!("--mem={}M", request.memory.div_ceil(1 << 20)),
        format!("--cpus-per-task={}", request.threads),
    ]);
    let partition = slurm.gpu_partition.as_ref().filter(|_| request.gpu).or(slurm.partition.as_ref());
    command.args(partition.map(|name| format!("--partition={name}")));
    command.args(request.gpu.then(|| format!("--gres={}", slurm.gres)));
    command.args(slurm.account.iter().map(|name| format!("--account={name}")));
    command.arg(SCRIPT.0).arg(std::env::current_exe()?).args([
        "job",
        "--verbose",
        &format!("--jobs={}", request.threads),
    ]);
    // On a federation the cluster's name follows the number.
    Ok(ask(command.arg(&folder.0))?.trim().split(';').next().unwrap_or_default().to_owned())
}

/// The jobs of these names that Slurm still knows. Asked for by number, a forgotten one would be an error.
pub(super) fn queue(names: &[&str]) -> Result<Queue> {
    if names.is_empty() {
        return Ok(Queue::default());
    }
    let mut command = Command::new("squeue");
    command.args(["--noheader", "--all", "--array", "--states=all", "--format=%j|%K|%i|%T|%r"]);
    // The user's own defaults for `squeue` could hide jobs.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SQUEUE_")) {
        command.env_remove(name);
    }
    let job = |line: &str| {
        let (name, index, id, state, reason) = line.splitn(5, '|').map(str::to_owned).collect_tuple()?;
        Some(((name, index.parse().ok()), Listed { id, state, reason }))
    };
    Ok(Queue(ask(command.arg(format!("--name={}", names.join(","))))?.lines().filter_map(job).collect()))
}

pub(super) fn cancel(job: &Listed) -> Result<()> {
    ask(Command::new("scancel").arg(&job.id)).map(drop)
}

fn ask(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.with_context(|| format!("cannot run `{name}`; use --executor slurm on a cluster's login node"))?;
    ensure!(output.status.success(), "`{name}` says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
