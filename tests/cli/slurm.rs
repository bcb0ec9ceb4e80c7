//! `run --executor slurm`: against the real Slurm that `.ci/slurm` starts, and against stand-ins for what that cannot do.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use crate::project::{FILE, Outcome, Project, says};
use crate::running::{Running, same_files};

const SLURM: [&str; 2] = ["--executor", "slurm"];

const STUDY: &str = "
nodes:
  runs: {simulate: bchs, sweep: {L: [4, 8], q: [0.15, 0.2, 0.25, 0.3]}, chains: 5, burn_in: 200, samples: 1000}
  states: {simulate: ising, L: 4, sweep: {T: [1, 5]}, chains: 5, burn_in: 10, samples: 40, record: state}
  model: {train: classifier, from: states, label: T, layers: [8], epochs: 2}
  moments: {reduce: moments, from: runs}
  both: {reduce: table, from: [model, critical]}
  critical: {fit: crossing, from: moments, x: q, y: U, size: L}
  binder: {plot: lines, from: moments, x: q, y: U, color: L}
";

/// One task that would take days.
const ENDLESS: &str = "nodes: {runs: {simulate: bchs, L: 32, sweep: {q: [0.2]}, burn_in: 1e10}}";

fn finished(experiment: &str) -> Project {
    let project = Project::new(experiment);
    project.run(&[]);
    project
}

fn on_slurm(project: &Project, arguments: &[&str]) -> Outcome {
    project.call("run", &[&SLURM, arguments].concat())
}

fn start(project: &Project, arguments: &[&str]) -> Running {
    Running::start(project, &[&SLURM, arguments].concat())
}

/// A line of `sh`, in which `$names` are those of the project's jobs.
fn slurm(project: &Project, line: &str) -> String {
    project.shell(&format!("names=$(ls cache/jobs | paste -s -d ,); {line}")).stdout
}

/// Waits until a job has begun its work, and returns the number of that job.
fn running_job(project: &Project) -> String {
    loop {
        let job = slurm(project, r#"squeue -h -t running --name="$names" -o '%i %j'"#);
        if let Some((id, name)) = job.trim().split_once(' ')
            && fs::read_to_string(project.path(format!("cache/jobs/{name}/0.log"))).is_ok()
        {
            return id.to_owned();
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn an_experiment_gives_the_bytes_of_a_local_run() {
    let (project, folder) = (Project::new(""), "it's 100%j $(é)");
    project.write(&format!("{folder}/{FILE}"), STUDY);
    let outcome = project.spinodal(&["run", &format!("{folder}/{FILE}"), "--executor", "slurm", "--jobs", "2"]);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    says(&outcome.stdout, &["22 computed, 0 cached"]);
    // One for each simulation with all that follows it alone, and one for the node that reads both.
    assert_eq!(outcome.stderr.matches("submitted array").count(), 3, "{}", outcome.stderr);
    for name in ["cache", "results"] {
        fs::rename(project.path(folder).join(name), project.path(name)).unwrap();
    }
    same_files(&project, &finished(STUDY), &["results", "cache/data", "cache/records"]);
    assert!(project.files("cache/jobs/*/*").is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn many_tasks_share_jobs_within_the_limit_of_an_array() {
    let project = Project::new(&ENDLESS.replace("[0.2]", "{from: 0.1, to: 0.3, count: 101}"));
    let stopped = start(&project, &["--partition", "closed"]).until("submitted", 1).stop("INT");
    says(&stopped.stderr, &["Jobs: 4; tasks: 101"]);
    slurm(&project, r#"scancel --name="$names""#);
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_can_be_left_and_rejoined_and_its_jobs_ignore_later_edits() {
    let study = "nodes: {runs: {simulate: bchs, L: 4, q: 0.1}, moments: {reduce: moments, from: runs}}";
    let project = Project::new(study);
    let left = start(&project, &["--partition", "closed"]).until("submitted", 1).stop("INT");
    assert_eq!(left.status, 130);
    says(&left.stderr, &["go on", "rejoins", "scancel --name=spinodal-"]);

    let rejoined = start(&project, &["--partition", "closed"]).until("rejoining", 1);
    project.write(FILE, "nonsense");
    slurm(&project, r#"scontrol update JobId="$(squeue -h --name="$names" -o %F)" Partition=all"#);
    let rejoined = rejoined.finish();
    assert!(rejoined.status == 0 && !rejoined.stderr.contains("submitted"), "{rejoined:?}");
    same_files(&project, &finished(study), &["results", "cache/data"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_near_its_time_limit_saves_its_work_and_is_submitted_again() {
    let study = ENDLESS.replace("1e10", "4e5");
    let project = Project::new(&study);
    let outcome = on_slurm(&project, &["--time", "700ms"]);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    says(&outcome.stderr, &["has saved its work"]);
    same_files(&project, &finished(&study), &["cache/data"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_is_cancelled_or_killed_is_tried_three_times() {
    let project = Project::new(ENDLESS);
    let mut run = start(&project, &[]).until("submitted", 1);
    slurm(&project, &format!("scancel {}", running_job(&project)));
    run = run.until("submitted", 1);
    slurm(&project, &format!("scancel --full --signal=KILL {}", running_job(&project)));
    run = run.until("submitted", 1);
    slurm(&project, &format!("scancel {}", running_job(&project)));
    let outcome = run.finish();
    assert_eq!(outcome.status, 1);
    says(&outcome.stderr, &["runs at q = 0.2: 3 Slurm jobs ended without its result", "CANCELLED", "0.log"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_cancelled_while_it_waits_is_no_success() {
    let project = Project::new(ENDLESS);
    let mut run = start(&project, &["--partition", "closed"]);
    for _ in 0..3 {
        run = run.until("submitted", 1);
        slurm(&project, "for name in $(ls cache/jobs); do scancel --name=$name; done");
    }
    let outcome = run.finish();
    assert_eq!(outcome.status, 1);
    says(&outcome.stderr, &["runs at q = 0.2", "CANCELLED", "it left no log"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_request_that_is_refused_or_could_never_start_fails_with_the_reason() {
    let cases: [(&[&str], &str); 4] = [
        (&["--partition", "absent"], "nvalid partition"),
        (&["--memory", "1T"], "Memory specification"),
        (&["--jobs", "64"], "PartitionConfig"),
        (&["--partition", "brief", "--time", "5"], "never start its job (Partition"),
    ];
    for (arguments, reason) in cases {
        let project = Project::new(ENDLESS);
        let outcome = on_slurm(&project, arguments);
        assert_eq!(outcome.status, 1, "{outcome:?}");
        says(&outcome.stderr, &["runs", "q = 0.2", reason]);
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_task_that_fails_in_a_job_is_named_with_its_log_and_not_tried_again() {
    let project = Project::new(
        "nodes: {runs: {simulate: bchs, L: 4, q: 0.1}, none: {reduce: table, from: runs, where: {m: {min: 2}}}}",
    );
    let outcome = on_slurm(&project, &[]);
    assert_eq!((outcome.status, outcome.stderr.matches("submitted").count()), (1, 1));
    says(&outcome.stdout, &["1 computed, 0 cached, 1 failed"]);
    says(&outcome.stderr, &["none: no row has", "0.log"]);
    says(&fs::read_to_string(&project.files("cache/jobs/*/0.log")[0]).unwrap(), &["no row has"]);
}

/// Runs on a cluster whose queue forgets each job at once, and whose `sbatch` does this with the job's command in `$@`.
/// `$asked` holds all that it was given, and further options may follow the `latency`.
pub fn on_stand_in(project: &Project, sbatch: &str, latency: &str) -> Outcome {
    let sbatch = format!(
        r#"asked=$*; while [ "$1" != job.sh ]; do shift; done; export SLURM_ARRAY_TASK_ID=0; echo 7; {sbatch}"#
    );
    for (name, script) in [("scontrol", "echo 'MaxArraySize = 1001'"), ("squeue", ""), ("sbatch", &sbatch)] {
        project.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(project.path("bin").join(name), fs::Permissions::from_mode(0o755)).expect(name);
    }
    project.shell(&format!(r#"PATH="$PWD/bin:$PATH" "$0" run study.yaml --executor slurm --latency {latency}"#))
}

const SMALL: &str = "nodes: {runs: {simulate: bchs, L: 4, q: 0.1}}";

#[test]
fn a_file_that_appears_late_is_waited_for() {
    let hide = r#"sh "$@"; cd ../..; mv data hidden; (sleep 2; mv hidden data) >/dev/null 2>&1 &"#;
    let outcome = on_stand_in(&Project::new(SMALL), hide, "1m");
    assert_eq!((outcome.status, outcome.stderr.matches("submitted").count()), (0, 1), "{outcome:?}");
}

#[test]
fn a_job_that_is_lost_is_tried_three_times() {
    let outcome = on_stand_in(&Project::new(SMALL), "", "100ms");
    assert_eq!((outcome.status, outcome.stderr.matches("submitted").count()), (1, 3));
    says(&outcome.stderr, &["runs: 3 Slurm jobs ended without its result", "lost"]);
}

#[test]
fn a_data_file_that_is_edited_while_its_job_waits_is_not_stored() {
    let project = Project::new("nodes: {data: {load: table, file: a.csv}}");
    project.write("a.csv", "x\n1\n");
    let outcome = on_stand_in(&project, r#"echo 2 >> ../../../a.csv; sh "$@" || true"#, "1m");
    assert_eq!(outcome.status, 1);
    says(&outcome.stderr, &["has changed since the job was submitted"]);
    assert!(project.files("cache/records/*/*").is_empty());
}

#[test]
fn options_for_a_cluster_start_nothing_here() {
    says(&Project::new(SMALL).refusal(&["--partition", "long"]), &["add --executor slurm"]);
}
