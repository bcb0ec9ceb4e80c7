//! What a run leaves for people: the results folder, the verdicts on claims, and tables fit to read.

mod claims;
mod compare;
mod folder;
mod pretty;

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use crate::nodes::plot::PANELS;
use crate::nodes::{Kind, MAIN};
use crate::run::Run;
use crate::table::{Coordinates, Table, describe};
pub use claims::Verdict;
pub use compare::compare;
use folder::Folder;
pub use folder::Unwritten;
pub use pretty::pretty;

/// A table with more rows is left to `show`.
const MAX_CSV_ROWS: usize = 100_000;

/// A warning or an error of one task.
#[derive(Debug, Serialize)]
pub struct Note {
    /// The task's node.
    pub node: String,
    /// The task's place on the axes.
    pub at: Coordinates,
    /// The cause and the fix.
    pub message: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let at = if self.at.is_empty() { String::new() } else { format!(" at {}", describe(&self.at)) };
        write!(f, "{}{at}: {}", self.node, self.message)
    }
}

/// The results of a run.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The folder that holds the figures and tables.
    pub results: PathBuf,
    /// The figures in it, as PNG.
    pub figures: Vec<String>,
    /// The table of each fit, and of each other small node that nothing reads.
    #[serde(skip)]
    pub tables: Vec<(String, Table)>,
    /// The verdict on each claim of a node that is whole.
    pub claims: Vec<Verdict>,
    /// What the tasks had to say, computed or cached.
    pub warnings: Vec<Note>,
    /// Why tasks failed.
    pub failures: Vec<Note>,
}

impl Report {
    /// Tests the claims, and brings the results folder up to date. Only a node whose tasks are all done has results.
    pub fn write(run: &Run) -> Result<Self> {
        let plan = run.plan;
        let (mut folder, mut warnings) = (Folder::of(plan), String::new());
        let mut report = Self { results: folder.path().to_owned(), ..Self::default() };
        for node in &plan.nodes {
            let note =
                |id, message: String| Note { node: node.name.clone(), at: plan.task(id).coordinates.clone(), message };
            let is_needed = node.tasks.clone().any(|id| run.is_needed(id));
            for id in node.tasks.clone() {
                report.failures.extend(run.failure(id).map(|error| note(id, format!("{error:#}"))));
                for text in run.done(id).into_iter().flat_map(|(_, record)| &record.warnings) {
                    // The file covers all that the folder holds, and not just the nodes that were asked for.
                    warnings += &format!("{}\n", note(id, text.clone()));
                    report.warnings.extend(run.is_needed(id).then(|| note(id, text.clone())));
                }
            }
            if run.rows(node, MAIN).is_none() {
                continue;
            }
            if is_needed && !node.claims.is_empty() {
                let names = node.claims.iter().flat_map(|claim| claim.names()).map(|name| name.text);
                let table = run.summary(node, MAIN, &names.sorted().dedup().collect_vec())?;
                report.claims.extend(node.claims.iter().map(|claim| claims::judge(node, claim, &table)));
            }

            let is_bulk = node.is_bulk();
            for (output, _) in
                node.outputs.iter().filter(|(output, _)| !is_bulk && run.rows(node, output) <= Some(MAX_CSV_ROWS))
            {
                let (table, mut csv) = (run.summary(node, output, &[])?, Vec::new());
                table.write_csv(&mut csv)?;
                folder.add(
                    if *output == MAIN { format!("{}.csv", node.name) } else { format!("{}.{output}.csv", node.name) },
                    csv.into(),
                );
                let is_last = || node.tasks.clone().all(|id| plan.dependants(id).next().is_none());
                if is_needed
                    && *output == MAIN
                    && !node.kinds.contains(&Kind::Plot)
                    && (node.kinds.contains(&Kind::Fit) || is_last())
                {
                    report.tables.push((node.name.clone(), table));
                }
            }
            for id in node.tasks.clone().filter(|&id| plan.task(id).recipe.kind == Kind::Plot) {
                let Some((key, record)) = run.done(id) else { continue };
                for (extension, &digest) in record.files.iter().filter(|(extension, _)| *extension != PANELS) {
                    let name = folder::figure_name(node, &plan.task(id).coordinates, extension);
                    report.figures.extend((is_needed && extension == "png").then(|| name.clone()));
                    folder.add(name, run.store.or_forget(key, run.store.file(digest))?);
                }
            }
        }
        if !warnings.is_empty() {
            folder.add("warnings.txt".to_owned(), warnings.into());
        }
        folder.write()?;
        Ok(report)
    }
}
