//! `spinodal check`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, Session, plural, print_json, print_styled};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The experiment's YAML file
    file: PathBuf,
}

pub(super) fn check(session: &Session, arguments: &Arguments) -> Result<Exit> {
    let plan = session.plan(&arguments.file)?;
    let (nodes, tasks) = (plan.nodes.len(), plan.task_count());
    if session.shared.json {
        print_json(&serde_json::json!({"errors": [], "nodes": nodes, "tasks": tasks}))?;
    } else {
        print_styled(&format!(
            "{} is valid: {}, {}\n",
            arguments.file.display(),
            plural(nodes, "node"),
            plural(tasks, "task")
        ))?;
    }
    Ok(Exit::Done)
}
