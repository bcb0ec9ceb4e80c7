//! The order of the nodes, and the mistakes that leave them without one.

use std::collections::HashMap;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, EdgeRef};

use super::recipe::Point;
use crate::experiment::{Mistakes, Node, Span};
use crate::nodes::MAIN;
use crate::table::suggest;

/// Splits `NODE` or `NODE.OUTPUT`.
pub(crate) fn node_and_output(text: &str) -> (&str, &str) {
    text.split_once('.').unwrap_or((text, MAIN))
}

/// The positions of the nodes, each after those that it reads.
pub(super) fn order(nodes: &[Node], points: &[Vec<Point>], mistakes: &mut Mistakes) -> Vec<usize> {
    // An edge runs from a node to one that it reads.
    let mut graph = DiGraph::<&str, Span>::new();
    let index: HashMap<&str, NodeIndex> =
        nodes.iter().map(|node| (&*node.name.text, graph.add_node(&node.name.text))).collect();
    for (node, points) in nodes.iter().zip(points) {
        let from = node
            .variants
            .iter()
            .flat_map(|variant| &variant.from)
            .map(|name| (node_and_output(&name.text).0, name.span));
        let references = points.iter().flat_map(|point| {
            let references = point.recipe.method.references().into_iter();
            references.map(|(setting, reference)| (reference.node.as_str(), point.variant.span_of(setting, point.span)))
        });
        for (name, span) in from.chain(references).unique() {
            match index.get(name) {
                Some(&source) => _ = graph.add_edge(index[&*node.name.text], source, span),
                None => mistakes.note(span, format!("there is no node `{name}`"), suggest(name, graph.node_weights())),
            }
        }
    }

    for circle in kosaraju_scc(&graph) {
        let edges = circle
            .iter()
            .flat_map(|&node| graph.edges(node))
            .filter(|edge| circle.contains(&edge.target()))
            .collect_vec();
        if let Some(span) = edges.iter().map(|edge| *edge.weight()).min() {
            let steps = edges.iter().sorted_by_key(|edge| edge.weight());
            let steps =
                steps.map(|edge| format!("`{}` reads `{}`", graph[edge.source()], graph[edge.target()])).join(", ");
            mistakes.note(span, format!("the nodes form a cycle: {steps}"), "make one of them read an earlier node");
        }
    }

    let mut order = Vec::new();
    let mut search = DfsPostOrder::empty(&graph);
    for node in graph.node_indices() {
        search.move_to(node);
        order.extend(std::iter::from_fn(|| search.next(&graph)).map(NodeIndex::index));
    }
    order
}
