//! The experiment file: from YAML to located settings, with params, profiles, sweeps and variants resolved.

mod claim;
mod conform;
mod mistake;
mod node;
mod params;
mod selection;
mod sweep;
mod value;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(crate) use claim::{Claim, Tolerance};
pub(crate) use conform::{conform, properties, require};
pub use mistake::Mistakes;
pub(crate) use mistake::Span;
pub(crate) use node::{Node, RUNNER_KEYS, Variant};
use params::Params;
pub(crate) use selection::Where;
pub(crate) use value::{Data, Entry, Value, find, unknown_key};

/// The most tasks that an experiment may have.
pub const MAX_TASKS: usize = 1_000_000;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What a call changes in the file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The name of a profile.
    pub profile: Option<String>,
    /// Assignments such as `sizes=[16, 32]`.
    pub set: Vec<String>,
}

/// An experiment as read. The planner adds to its mistakes, and reports them all at once.
#[derive(Debug)]
pub struct Experiment {
    pub(crate) path: PathBuf,
    pub(crate) overrides: Overrides,
    /// The names of all its profiles.
    pub(crate) profiles: Vec<String>,
    pub(crate) title: Option<String>,
    pub(crate) seed: u64,
    pub(crate) nodes: Vec<Node>,
    pub(crate) mistakes: Mistakes,
}

impl Experiment {
    /// Reads an experiment's file. It is an error only if the file cannot be read at all.
    pub fn load(path: &Path, overrides: &Overrides) -> Result<Self> {
        let read = || {
            ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "it is larger than {} MB", MAX_FILE_BYTES >> 20);
            let bytes = std::fs::read(path)?;
            let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!malformed, "it is not UTF-8 text; save it as UTF-8");
            Ok((text.into_owned(), Self::locate(path)?))
        };
        let (text, absolute) = read().with_context(|| format!("cannot read the experiment {}", path.display()))?;
        let mut mistakes = Mistakes::default();
        let origin = Span { length: 0, ..mistakes.source(path.display().to_string(), &text) };
        let (profiles, nodes) = Default::default();
        let mut experiment =
            Self { path: absolute, overrides: overrides.clone(), profiles, title: None, seed: 0, nodes, mistakes };
        if let Some(file) = yaml::parse(&text, origin, &mut experiment.mistakes) {
            experiment.read(&file, overrides);
        }
        // Text pasted from a page has these, and what they cause says nothing of them.
        if let Some(start) = text.chars().position(|c| c == '\u{a0}').filter(|_| !experiment.mistakes.is_empty()) {
            let help = "YAML does not take it for a space; outside titles and comments, type plain spaces";
            experiment.mistakes.note(Span { start, length: 1, ..origin }, "this is a no-break space", help);
        }
        Ok(experiment)
    }

    /// The path that an experiment is known by. The file's own name stays, so that results lie beside a link and not
    /// beside its target.
    pub fn locate(path: &Path) -> Result<PathBuf> {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).context("a folder is no experiment")?;
        Ok(folder.canonicalize().unwrap_or_else(|_| folder.to_owned()).join(name))
    }

    fn read(&mut self, file: &Value, overrides: &Overrides) {
        let mistakes = &mut self.mistakes;
        let fields =
            file.fields(&["title", "seed", "params", "profiles", "nodes"], "nodes: {runs: {simulate: bchs}}", mistakes);
        let mut params = Params::resolve(fields, overrides, mistakes);
        if let Some(Data::Map(profiles)) = find(fields, "profiles").map(|profiles| &profiles.data) {
            self.profiles = profiles.iter().map(|profile| profile.key.clone()).collect();
        }
        let [title, nodes] = ["title", "nodes"].map(|key| {
            let mut value = find(fields, key)?.clone();
            params.substitute(&mut value, false, mistakes);
            Some(value)
        });
        self.seed = params.seed(mistakes);
        let title = title.filter(|title| !matches!(title.data, Data::Null));
        self.title = title.and_then(|title| title.scalar(mistakes)).map(|title| title.to_string());
        let nodes = nodes.as_ref().map_or(&[][..], |nodes| nodes.entries("runs: {simulate: bchs}", mistakes));
        self.nodes = nodes.iter().map(|node| Node::read(node, mistakes)).collect();
        if self.nodes.is_empty() && mistakes.is_empty() {
            mistakes.note(
                file.span,
                "the experiment has no nodes",
                "add them under `nodes:`, as in `runs: {simulate: bchs}`",
            );
        }
    }
}

/// Nodes and profiles give their names to files, and a dot reaches into a node.
fn check_name(entry: &Entry, what: &str, mistakes: &mut Mistakes) {
    let is_plain = entry.key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if !is_plain || entry.key.starts_with('-') || !(1..=80).contains(&entry.key.len()) {
        let help = "use up to 80 letters, digits, `_` and `-`, and do not start with `-`";
        mistakes.note(entry.span, format!("`{}` cannot be the name of {what}", entry.key), help);
    }
}
