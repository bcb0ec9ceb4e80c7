//! Turns one node into tasks: each of its own points with each group of its inputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use petgraph::graph::NodeIndex;

use super::axes::{Pairing, union};
use super::gather::{self, Group, Upstream};
use super::models::Models;
use super::recipe::Point;
use super::seeds::Seeds;
use super::split::Splits;
use super::wiring::{self, Wirings};
use super::{Node, Plan, Task, bill, node_and_output};
use crate::experiment::{self, Mistakes, Span, Variant};
use crate::nodes::{Kind, MAIN, Output, Shape};
use crate::store::Digest;
use crate::table::{Coordinates, Scalar, at, suggest};

/// What planning carries from node to node.
#[derive(Default)]
pub(super) struct Planner {
    wirings: Wirings,
    models: Models,
    splits: Splits,
    seeds: Seeds,
    /// The node that each set of random streams belongs to, where it is written, and where it is named.
    streams: HashMap<Digest, (usize, Span, Span)>,
}

/// Turns a name in a node's own file into the name in the plan.
type KnownAs<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

impl Planner {
    /// Adds a node, unless it or one that it reads has a mistake that leaves its tasks unknown.
    pub fn add(
        &mut self,
        plan: &mut Plan,
        node: &experiment::Node,
        points: Vec<Point>,
        known_as: &KnownAs,
        mistakes: &mut Mistakes,
    ) -> Option<()> {
        // Points that read the same tasks in the same way share their groups.
        let mut demands: BTreeMap<_, Vec<&Point>> = BTreeMap::new();
        for point in &points {
            let references =
                point.recipe.method.references().into_iter().map(|(_, reference)| &reference.node).collect_vec();
            demands.entry((std::ptr::from_ref(point.variant), gathered(point), references)).or_default().push(point);
        }
        let (mut tasks, mut axes) = (Vec::new(), Vec::new());
        let mut sound = !points.is_empty();
        let own_axes = points.iter().flat_map(|point| point.coordinates.keys()).unique().collect_vec();
        for ((_, gathered, _), alike) in demands {
            let inputs = upstream(plan, alike[0], known_as, mistakes)?;
            axes.extend(
                inputs.iter().flat_map(|input| &input.node.axes).filter(|axis| !gathered.contains(axis)).cloned(),
            );
            let demand = Demand { plan, node, all: &points, own_axes: &own_axes, alike, inputs, gathered };
            sound &= demand.tasks(self, &mut tasks, mistakes).is_some();
        }
        if sound && tasks.is_empty() {
            return mistakes.add(points[0].variant.rows.span, "`where` leaves this node nothing to do", "widen it");
        }
        sound.then_some(())?;

        for variant in &node.variants {
            axes.extend(variant.bundles.iter().map(|(axis, _)| axis.text.clone()));
            axes.extend(variant.sweeps.iter().map(|(sweep, _)| sweep.key.clone()));
        }
        let axes =
            axes.iter().chain(tasks.iter().flat_map(|task| task.coordinates.keys())).unique().cloned().collect_vec();
        tasks.sort_by(|a, b| {
            axes.iter().map(|axis| a.coordinates.get(axis)).cmp(axes.iter().map(|axis| b.coordinates.get(axis)))
        });
        self.check_streams(plan, node, &tasks, mistakes);
        let outputs = all_outputs(&tasks);
        for claim in &node.claims {
            let main = outputs.iter().find(|(name, _)| *name == MAIN).map(|(_, shape)| shape)?;
            claim.names().for_each(|name| _ = wiring::require(main, &name.text, name.span, "the result", mistakes));
        }

        let (first, kinds) = (plan.task_count(), tasks.iter().map(|task| task.recipe.kind).unique().collect());
        for task in tasks {
            let inputs = task.inputs().collect_vec();
            let id = plan.graph.add_node(task);
            inputs.into_iter().for_each(|input| _ = plan.graph.add_edge(NodeIndex::new(input), id, ()));
        }
        let (name, claims) = (node.name.text.clone(), node.claims.clone());
        plan.nodes.push(Node { name, axes, tasks: first..plan.task_count(), kinds, outputs, claims });
        Some(())
    }

    /// Two nodes with the same chains, such as a training and a test set, would pass for independent data.
    fn check_streams(&mut self, plan: &Plan, node: &experiment::Node, tasks: &[Task], mistakes: &mut Mistakes) {
        let own = (plan.nodes.len(), node.origin, node.name.span);
        let sources = tasks.iter().filter(|task| task.sources.is_empty());
        let mut owners =
            sources.filter_map(|task| Some((task, *self.streams.entry(task.recipe.stream?).or_insert(own))));
        // A file that is used with two sets of params brings one simulation along twice.
        let is_brought_along = |name: Span| name == node.origin;
        let is_other = |(position, origin, name): (usize, Span, Span)| {
            position != own.0 && !(origin == node.origin && (is_brought_along(name) || is_brought_along(own.2)))
        };
        if let Some((task, (other, ..))) = owners.find(|(_, owner)| is_other(*owner)) {
            let at = at(&task.coordinates);
            let message =
                format!("`{}` would repeat the very chains of `{}`{at}", node.name.text, plan.nodes[other].name);
            mistakes.note(
                node.name.span,
                message,
                "give this node its own `seed`, or read the other node in its place",
            );
        }
    }
}

/// The names that a point gathers where they are axes. A derived name stands for those that it is made of.
fn gathered(point: &Point) -> Vec<String> {
    let named = point.recipe.method.gathers().into_iter().flat_map(|name| match point.variant.derived.get(name) {
        Some(expression) => expression.names().to_vec(),
        None => vec![name.to_owned()],
    });
    named.chain(point.variant.over.iter().map(|axis| axis.text.clone())).sorted().dedup().collect()
}

/// What a point reads: its `from`, then its references.
fn upstream<'a>(
    plan: &'a Plan,
    point: &Point,
    known_as: &KnownAs,
    mistakes: &mut Mistakes,
) -> Option<Vec<Upstream<'a>>> {
    let (variant, kind) = (point.variant, point.recipe.kind);
    let references = point.recipe.method.references();
    match variant.from.first() {
        Some(from) if kind.is_source() => {
            return mistakes.add(from.span, format!("a `{}` node reads no other node", kind.key()), "remove `from`");
        }
        None if kind == Kind::Script && point.recipe.method.reads().is_empty() => {}
        None if !kind.is_source() && (references.is_empty() || !point.recipe.method.reads().is_empty()) => {
            return mistakes.add(
                point.span,
                "`from` is missing",
                "add `from`, with the name of the node that this one reads",
            );
        }
        _ => {}
    }
    if let Some(twice) = variant.from.iter().duplicates_by(|name| &name.text).next() {
        return mistakes.add(twice.span, format!("`{}` is named twice", twice.text), "remove one of the two");
    }
    let from = variant.from.iter().map(|name| (&name.text, None, name.span));
    let references =
        references.iter().map(|(setting, to)| (&to.node, to.column.as_ref(), variant.span_of(setting, point.span)));
    let find = |(text, column, span): (&String, Option<&String>, Span)| {
        let (name, output) = node_and_output(text);
        let node = known_as(name).and_then(|name| plan.nodes.iter().find(|node| node.name == name))?;
        let Some((output, shape)) = node.outputs.iter().find(|(known, _)| *known == output) else {
            let names = node.outputs.iter().map(|(name, _)| name);
            return mistakes.add(span, format!("`{name}` has no table `{output}`"), suggest(output, names));
        };
        if let Some(column) = column {
            wiring::require(shape, column, span, &format!("`{name}`"), mistakes);
        }
        Some(Upstream { node, output, text: text.clone(), span })
    };
    from.chain(references).map(find).collect()
}

/// Some of a node's points, and the inputs that they share.
struct Demand<'a> {
    plan: &'a Plan,
    node: &'a experiment::Node,
    all: &'a [Point<'a>],
    /// The axes that any of all the points has.
    own_axes: &'a [&'a String],
    alike: Vec<&'a Point<'a>>,
    inputs: Vec<Upstream<'a>>,
    gathered: Vec<String>,
}

impl Demand<'_> {
    fn tasks(&self, planner: &mut Planner, tasks: &mut Vec<Task>, mistakes: &mut Mistakes) -> Option<()> {
        let (plan, variant, span) = (self.plan, self.alike[0].variant, self.node.name.span);
        self.check_axes(variant, mistakes)?;
        let selection = &variant.rows.selection;
        let is_kept = |place: &Coordinates| selection.keeps_all() || !selection.given(place, |_| false).keeps_none();
        let points = self.alike.iter().filter(|point| is_kept(&point.coordinates)).collect_vec();
        if points.is_empty() {
            return Some(());
        }
        let groups = gather::groups(plan, variant, &self.inputs, &self.gathered, mistakes)?;

        let places = groups.iter().map(|group| &group.coordinates).collect_vec();
        let own = points.iter().map(|point| &point.coordinates).collect_vec();
        let pairing = Pairing::new(&own, &places);
        let (name, inputs) = (&*self.node.name.text, self.inputs.iter().map(|input| &input.text).join("` and `"));
        match pairing.unpaired(own.len(), places.len()) {
            [Some(alone), _] => return gather::no_partner(own[alone], &places, [name, &inputs], span, mistakes),
            // Another variant may be the partner.
            [_, Some(_)] => {
                let all = self.all.iter().map(|point| &point.coordinates).collect_vec();
                if let [_, Some(alone)] = Pairing::new(&all, &places).unpaired(all.len(), places.len()) {
                    return gather::no_partner(places[alone], &all, [&inputs, name], span, mistakes);
                }
            }
            _ => {}
        }
        gather::within_limit(plan.task_count() + tasks.len() + pairing.len(), span, mistakes)?;

        let axes = self.input_places().flat_map(Coordinates::keys).chain(self.own_axes.iter().copied());
        let axes: HashSet<&str> = axes.map(String::as_str).collect();
        for (point, group) in pairing.pairs() {
            let (point, Group { coordinates, sources }) = (points[point], &groups[group]);
            let point = &planner.seeds.inherit(point, coordinates);
            let coordinates = union(coordinates, &point.coordinates);
            let point = &planner.models.prepare(plan, point, sources, mistakes)?;
            let point = &bill::present(plan, point, sources);
            let site = wiring::Site {
                plan,
                point,
                inputs: &self.inputs,
                sources,
                gathered: &self.gathered,
                axes: &axes,
                coordinates: &coordinates,
            };
            let Some(wiring) = planner.wirings.wire(&site, mistakes).ok()? else { continue };
            sources.iter().try_for_each(|parts| gather::check_independence(plan, point, parts, mistakes))?;
            let cost = plan.estimate(&point.recipe, &wiring, sources, |input| plan.task(input).cost.rows, 1.0);
            let recipe = Arc::clone(&point.recipe);
            let task = Task { node: plan.nodes.len(), coordinates, recipe, wiring, sources: sources.clone(), cost };
            planner.splits.check(plan, &task, point.span, mistakes)?;
            tasks.push(task);
        }
        Some(())
    }

    /// The node's own points, and those of its inputs.
    fn places(&self) -> impl Iterator<Item = &Coordinates> {
        self.all.iter().map(|point| &point.coordinates).chain(self.input_places())
    }

    fn input_places(&self) -> impl Iterator<Item = &Coordinates> {
        self.inputs.iter().flat_map(|input| input.node.tasks.clone()).map(|id| &self.plan.task(id).coordinates)
    }

    /// `over` must name axes, and `where` values that they have.
    fn check_axes(&self, variant: &Variant, mistakes: &mut Mistakes) -> Option<()> {
        let before = mistakes.reports();
        let axes = self.inputs.iter().flat_map(|input| &input.node.axes).collect_vec();
        for name in variant.over.iter().filter(|name| !axes.contains(&&name.text)) {
            mistakes.note(
                name.span,
                format!("`{}` is not an axis of the input", name.text),
                suggest(&name.text, &axes),
            );
        }
        for entry in variant
            .rows
            .entries
            .iter()
            .unique_by(|entry| entry.span)
            .filter(|entry| !matches!(entry.value.data, experiment::Data::Map(_)))
        {
            // A name that some tasks hold in a column or a constant may have other values there.
            let is_only_axis = self
                .inputs
                .iter()
                .flat_map(|input| input.node.tasks.clone().map(|id| (self.plan.task(id), input.output)))
                .all(|(task, output)| {
                    task.coordinates.contains_key(&entry.key)
                        || task.wiring.output(output).is_none_or(|shape| !shape.has(&entry.key))
                });
            let values: Vec<&Scalar> =
                self.places().filter_map(|place| place.get(&entry.key)).unique().sorted().collect();
            let is_missing =
                |item: &&experiment::Value| values.iter().all(|value| value.to_string() != item.label().to_string());
            for item in entry.value.items().iter().filter(|_| is_only_axis && !values.is_empty()).filter(is_missing) {
                let help = match item.label() {
                    Scalar::Text(text) => suggest(&text, values.iter().map(ToString::to_string)),
                    Scalar::Number(_) => format!("its values are {}", values.iter().take(40).join(", ")),
                };
                mistakes.note(item.span, format!("`{}` is never {}", entry.key, item.label()), help);
            }
        }
        let combinations = variant.rows.selection.alternatives().collect_vec();
        if combinations.len() > 1 && mistakes.reports() == before {
            for one in combinations {
                let is_own = self.all.iter().any(|point| !one.given(&point.coordinates, |_| false).keeps_none());
                if !is_own || self.inputs.iter().any(|input| gather::select(self.plan, input, &one).is_empty()) {
                    mistakes.note(variant.rows.span, format!("no point has {one}"), "mend or remove this combination");
                }
            }
        }
        (mistakes.reports() == before).then_some(())
    }
}

/// Each table that any of the tasks gives, with every name that it has in any of them.
fn all_outputs(tasks: &[Task]) -> Vec<Output> {
    let outputs = tasks
        .iter()
        .map(|task| &task.wiring)
        .unique_by(|wiring| Arc::as_ptr(wiring))
        .flat_map(|wiring| &wiring.outputs);
    let outputs = outputs.collect_vec();
    let merged = |name| (name, Shape::union(outputs.iter().filter(|output| output.0 == name).map(|output| &output.1)));
    outputs.iter().map(|output| output.0).unique().map(merged).collect()
}
