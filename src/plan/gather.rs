//! Selecting, gathering and joining the tasks of a node's inputs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::axes::{Pairing, shared_part, union};
use super::recipe::Point;
use super::{Node, Plan, TaskId};
use crate::experiment::{MAX_TASKS, Mistakes, Span, Variant};
use crate::nodes::Kind;
use crate::table::{Coordinates, Selection, describe};

/// A table of an earlier node that a node reads.
#[derive(Clone)]
pub(super) struct Upstream<'a> {
    pub node: &'a Node,
    pub output: &'static str,
    /// The name as written, and where.
    pub text: String,
    pub span: Span,
}

/// What goes to one task: its place on the axes that are not gathered, and the tasks behind each input.
#[derive(Clone, Default)]
pub(super) struct Group {
    pub coordinates: Coordinates,
    pub sources: Vec<Arc<[TaskId]>>,
}

/// The groups that these inputs make. The first of them are the variant's `from`, and the rest references.
pub(super) fn groups(
    plan: &Plan,
    variant: &Variant,
    inputs: &[Upstream],
    gathered: &[String],
    mistakes: &mut Mistakes,
) -> Option<Vec<Group>> {
    let selected = inputs.iter().map(|input| select(plan, input, &variant.rows.selection)).collect_vec();
    if let Some(position) = selected.iter().position(Vec::is_empty) {
        return mistakes.add(
            variant.rows.span,
            format!("`where` keeps nothing of `{}`", inputs[position].text),
            "widen it",
        );
    }
    // Values of gathered axes need partners too, since their rows are joined.
    for [a, b] in (0..variant.from.len()).array_combinations() {
        let places = [a, b].map(|side| selected[side].iter().map(|&id| &plan.task(id).coordinates).collect_vec());
        pair(&places, [&inputs[a].text, &inputs[b].text], inputs[b].span, mistakes)?;
    }

    let mut groups = vec![Group::default()];
    for (position, (input, tasks)) in inputs.iter().zip(selected).enumerate() {
        let mut by_place: BTreeMap<Coordinates, Vec<TaskId>> = BTreeMap::new();
        for id in tasks {
            let flowing = plan.task(id).coordinates.iter().filter(|(axis, _)| !gathered.contains(axis));
            by_place.entry(flowing.map(|(axis, value)| (axis.clone(), value.clone())).collect()).or_default().push(id);
        }
        // The order of the parts must not follow that of the file, or reordering keys would change a key.
        let in_order =
            |ids: &Vec<TaskId>| ids.iter().copied().sorted_by_key(|&id| &plan.task(id).coordinates).collect();
        let parts: Vec<Arc<[TaskId]>> = by_place.values().map(in_order).collect();
        let places = [groups.iter().map(|group| &group.coordinates).collect(), by_place.keys().collect()];
        let earlier = inputs[..position].iter().map(|input| &input.text).join("` and `");
        let pairing = pair(&places, [&earlier, &input.text], input.span, mistakes)?;
        within_limit(pairing.len(), input.span, mistakes)?;
        let join = |(left, right): (usize, usize)| Group {
            coordinates: union(places[0][left], places[1][right]),
            sources: groups[left].sources.iter().chain([&parts[right]]).cloned().collect(),
        };
        groups = pairing.pairs().map(join).collect();
    }
    Some(groups)
}

/// Refuses to average simulations that hold the same chains, which would pass for independent ones and shrink the error.
pub(super) fn check_independence(plan: &Plan, point: &Point, parts: &[TaskId], mistakes: &mut Mistakes) -> Option<()> {
    if point.recipe.kind != Kind::Reduce || !point.recipe.resamples || parts.len() < 2 {
        return Some(());
    }
    let lone_input = |&id: &TaskId| plan.task(id).inputs().exactly_one().ok();
    let (reads, mut seen) = (point.recipe.method.reads(), HashMap::new());
    for &part in parts {
        let origin = std::iter::successors(Some(part), lone_input).last()?;
        let Some(stream) = plan.task(origin).recipe.stream else { continue };
        // An axis in `by` keeps its values apart.
        let group = reads.iter().map(|read| plan.task(part).coordinates.get(read.1)).collect_vec();
        let first = *seen.entry((stream, group)).or_insert(origin);
        if first != origin {
            let [a, b] = [first, origin].map(|id| describe(&plan.task(id).coordinates));
            let message = format!("this would average the same chains twice: those at {a} and those at {b}");
            return mistakes.add(
                point.span,
                message,
                "sweep `seed` for independent repeats, or do not gather this axis",
            );
        }
    }
    Some(())
}

/// The tasks of an input that may have rows which the selection keeps.
pub(super) fn select(plan: &Plan, input: &Upstream, selection: &Selection) -> Vec<TaskId> {
    let may_be_kept = |&id: &TaskId| {
        let task = plan.task(id);
        let Some(shape) = task.wiring.output(input.output) else { return false };
        let is_null = |name: &str| input.node.axes.iter().any(|axis| axis == name) && !shape.has(name);
        selection.keeps_all() || !selection.given(&task.coordinates, is_null).keeps_none()
    };
    input.node.tasks.clone().filter(may_be_kept).collect()
}

/// Pairs two sides, each place of which must find a partner.
fn pair(places: &[Vec<&Coordinates>; 2], names: [&str; 2], span: Span, mistakes: &mut Mistakes) -> Option<Pairing> {
    let pairing = Pairing::new(&places[0], &places[1]);
    match pairing.unpaired(places[0].len(), places[1].len()) {
        [Some(alone), _] => no_partner(places[0][alone], &places[1], names, span, mistakes),
        [_, Some(alone)] => no_partner(places[1][alone], &places[0], [names[1], names[0]], span, mistakes),
        _ => Some(pairing),
    }
}

pub(super) fn no_partner<T>(
    alone: &Coordinates,
    others: &[&Coordinates],
    names: [&str; 2],
    span: Span,
    mistakes: &mut Mistakes,
) -> Option<T> {
    let message =
        format!("{} in `{}` has no partner in `{}`", describe(&shared_part(alone, others)), names[0], names[1]);
    mistakes.add(
        span,
        message,
        "axes of the same name are joined: give both the same values, or choose some with `where`",
    )
}

pub(super) fn within_limit(tasks: usize, span: Span, mistakes: &mut Mistakes) -> Option<()> {
    if tasks <= MAX_TASKS {
        return Some(());
    }
    mistakes.add(
        span,
        format!("this makes {tasks} tasks, and the limit is {MAX_TASKS}"),
        "sweep fewer values, or gather an axis with `over`",
    )
}
