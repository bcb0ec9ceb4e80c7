//! A node's result: the tables of all its tasks as one.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::Run;
use crate::nodes::{MAIN, Source};
use crate::plan::{Node, node_and_output};
use crate::store::{Digest, Record};
use crate::table::Table;

impl Run<'_> {
    /// The table `NODE` or `NODE.OUTPUT`, with the node's axes as its first columns. Every task must be in the cache.
    pub fn table(&self, name: &str) -> Result<Table> {
        let (node, output) = node_and_output(name);
        let node = self.plan.node(node)?;
        node.output(output)?;
        gather(self, &self.node_source(node, output)?, node, &[], true)
    }

    /// Like [`Run::table`] without wide columns, and with the named constants as columns. It is kept in the cache,
    /// so that a run with nothing to do reads one file for a node and not one for each task.
    pub(crate) fn summary(&self, node: &Node, output: &str, constants: &[String]) -> Result<Table> {
        let source = self.node_source(node, output)?;
        let parts = source.parts.iter().map(|part| (part.coordinates, part.record.tables.get(output))).collect_vec();
        let manifest = format!(r#"{{"gathered":"{}"}}"#, Digest::of_json(&(&node.axes, constants, parts)));
        let key = Digest::of(manifest.as_bytes());
        self.gathered.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(key);
        let stored = self.store.record(key)?.and_then(|record| record.tables.get(MAIN).copied());
        if let Some(Ok(table)) = stored.map(|stored| self.store.table(stored.digest, |_| false)) {
            return Ok(table);
        }
        let table = gather(self, &source, node, constants, false)?;
        if source.parts.len() > 1 && table.rows() < 1000 * source.parts.len() {
            let put = |stored| {
                self.store
                    .put_record(&manifest, Record { tables: [(MAIN.to_owned(), stored)].into(), ..Record::default() })
            };
            // It only saves time, so a full or read-only cache does without.
            self.store.put_table(&table).and_then(put).ok();
        }
        Ok(table)
    }

    /// The rows of a node's table, if all its tasks are in the cache.
    pub(crate) fn rows(&self, node: &Node, output: &str) -> Option<usize> {
        node.tasks.clone().map(|id| Some(self.done(id)?.1.tables.get(output).map_or(0, |table| table.rows))).sum()
    }

    fn node_source<'s>(&'s self, node: &Node, output: &'s str) -> Result<Source<'s>> {
        let missing = node.tasks.clone().filter(|&id| self.done(id).is_none()).count();
        let (name, all) = (&node.name, node.tasks.len());
        ensure!(
            missing == 0,
            "{missing} of the {all} tasks of `{name}` are not computed; `spinodal run` computes them"
        );
        self.source(output, node.tasks.clone().filter(|&id| self.plan.task(id).wiring.output(output).is_some()))
    }
}

fn gather(run: &Run, source: &Source, node: &Node, constants: &[String], wide: bool) -> Result<Table> {
    let tables = source.tables(run.store, &|_| wide)?;
    let all = Table::concat(&tables)?;
    let axes = node.axes.iter().map(String::as_str);
    let columns = tables.iter().flat_map(|table| table.columns().map(|(name, _)| name));
    all.project(axes.chain(columns).chain(constants.iter().map(String::as_str)).unique().filter(|name| all.has(name)))
}
