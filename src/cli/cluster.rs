//! The options of `run --executor slurm`, and the command that its jobs run.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Exit, Session};
use crate::checkpoint::Checkpoints;
use crate::device::Device;
use crate::run::slurm::{self, Slurm};

#[derive(clap::Args)]
#[command(next_help_heading = "On a cluster, where --jobs and --memory are each job's")]
pub(super) struct Cluster {
    /// Where the tasks run
    #[arg(long, default_value = "local")]
    executor: Executor,
    /// The partition to submit to
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// The partition for jobs that need a GPU [default: that of --partition]
    #[arg(long, value_name = "NAME")]
    gpu_partition: Option<String>,
    /// What those jobs ask for, as in gpu:a100:1 [default: gpu:1]
    #[arg(long, value_name = "RESOURCE")]
    gres: Option<String>,
    /// The account to charge
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Each job's time limit, as in 2h or 2:00:00 [default: from the estimates, up to 4 hours]
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    time: Option<Duration>,
    /// The most jobs in the queue at once [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_jobs: Option<u32>,
    /// How long to wait for a file that another machine has written
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    latency: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Executor {
    /// On this machine
    Local,
    /// As Slurm jobs
    Slurm,
}

impl Cluster {
    pub fn slurm(self, session: &Session) -> Result<Option<Slurm>> {
        let Self { executor, partition, gpu_partition, gres, account, time, max_jobs, latency } = self;
        let device = session.shared.device;
        ensure!(
            gpu_partition.is_none() && gres.is_none() || executor == Executor::Slurm && !device.is_cpu(),
            "--gpu-partition and --gres are for a cluster's GPUs; give --executor slurm and --device cuda"
        );
        if executor == Executor::Local {
            // Else a forgotten flag would start the whole study on a login node.
            let is_plain = partition.is_none() && account.is_none() && time.is_none() && max_jobs.is_none();
            ensure!(is_plain, "--partition, --account, --time and --max-jobs are for a cluster; add --executor slurm");
            return Ok(None);
        }
        let (threads, most_jobs) = (session.shared.jobs.map_or(1, usize::from), max_jobs.unwrap_or(200) as usize);
        ensure!(!matches!(device, Device::Cuda(1..)), "Slurm chooses each job's GPU; write --device cuda");
        let gres = gres.unwrap_or("gpu:1".to_owned());
        Ok(Some(Slurm { partition, gpu_partition, gres, account, time, threads, most_jobs, latency }))
    }
}

/// A time as `sbatch` takes it, or with units.
fn time_limit(text: &str) -> Result<Duration> {
    let as_slurm = || {
        let (days, clock) = text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
        let parts: Vec<u32> = days.into_iter().chain(clock.split(':')).map(str::parse).try_collect().ok()?;
        let units: &[u64] = match (days, parts.len()) {
            (Some(_), ..=4) => &[86_400, 3600, 60, 1],
            (None, ..=2) => &[60, 1],
            (None, 3) => &[3600, 60, 1],
            _ => return None,
        };
        Some(Duration::from_secs(parts.iter().zip(units).map(|(&count, unit)| u64::from(count) * unit).sum()))
    };
    let time = as_slurm().or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| !time.is_zero()).context("write a time as in 2h, 90m, 2:00:00 or 1-12")
}

#[derive(clap::Args)]
pub(super) struct Job {
    /// The array's folder in the cache
    folder: PathBuf,
    /// The job's place in the array
    #[arg(long, env = "SLURM_ARRAY_TASK_ID")]
    index: usize,
}

pub(super) fn job(session: &Session, job: &Job) -> Result<Exit> {
    let checkpoints = Checkpoints::default();
    super::signals::listen(checkpoints.clone()).context("cannot listen for signals")?;
    Ok(if slurm::work(&job.folder, job.index, session.registry, checkpoints)? { Exit::Done } else { Exit::Failed })
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_mean_what_they_do_to_sbatch() {
        let seconds = |text| super::time_limit(text).ok().map(|time| time.as_secs());
        let times = ["90", "1:30", "2:00:05", "1-12", "1-0:30", "1-0:0:1", "2h"].map(seconds);
        assert_eq!(times, [5400, 90, 7205, 129_600, 88_200, 86_401, 7200].map(Some));
        assert_eq!(["0", "1:2:3:4", "soon"].map(seconds), [None; 3]);
    }
}
