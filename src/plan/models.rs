//! Tells each task what it must know of the models before it, and keeps held-out chains from every one of them.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::ancestry::Ancestries;
use super::recipe::Point;
use super::{Plan, Recipe, TaskId};
use crate::device::Device;
use crate::experiment::Mistakes;
use crate::nodes::encode::{Applied, Encode};
use crate::nodes::train::is_model_column;
use crate::nodes::{Invalid, Kind, Role, SPLIT};

#[derive(Default)]
pub(super) struct Models {
    /// Whether a `train` task has been planned. Until then no rows need tracing.
    has_any: bool,
    ancestries: Ancestries,
    /// Tasks that share a recipe share their wiring. Each entry holds the recipe of its key, so the address stays its own.
    recipes: HashMap<(*const Recipe, Applied, Device), [Arc<Recipe>; 2]>,
    /// Likewise.
    averages: HashMap<(*const Recipe, usize), [Arc<Recipe>; 2]>,
}

impl Models {
    /// The point as the task that reads these sources runs it, or nothing after a mistake.
    pub fn prepare<'p, 'a>(
        &mut self,
        plan: &Plan,
        point: &'p Point<'a>,
        sources: &[Arc<[TaskId]>],
        mistakes: &mut Mistakes,
    ) -> Option<Cow<'p, Point<'a>>> {
        let method = &*point.recipe.method;
        let from = &sources[..point.variant.from.len()];
        self.has_any |= point.recipe.kind == Kind::Train;
        if let Role::Encodes(encode) = method.role() {
            let name = &encode.encode;
            let models = &sources[from.len()];
            let Some(interface) = plan.task(models[0]).recipe.method.interface() else {
                return mistakes.add(point.span, format!("`{name}` trains no model"), "name a `train` node");
            };
            if models.len() > 1 {
                let help = "leave its axes out of `over`, and gather the encoded rows in a later node";
                return mistakes.add(point.span, format!("one task would apply several models of `{name}`"), help);
            }
            let holdouts =
                self.ancestries.trained_on(plan, from, Some(models[0])).into_iter().map(|seen| seen.1).collect();
            let follows_model = !self.ancestries.merge(plan, from, None).models.is_empty();
            let (applied, device) =
                (Applied { interface, holdouts, follows_model }, plan.task(models[0]).recipe.device);
            return match self.applying(&point.recipe, encode, applied, device) {
                Ok(recipe) => Some(Cow::Owned(Point { recipe, ..point.clone() })),
                Err(no) => mistakes.add(point.variant.span_of(&no.setting, point.span), no.message, no.help),
            };
        }
        if self.has_any && matches!(method.role(), Role::Averages) {
            return Some(self.averaging(plan, point, from));
        }
        if let Some(interface) = method.interface() {
            // With one encoder for each class, a network learns to tell the encoders apart.
            let encoders = differing(plan, &self.ancestries.merge(plan, from, None).models);
            for label in method.gathers() {
                let parts = point.variant.derived.get(label).map_or(&[][..], |derived| derived.names());
                let tells = |axis: &str| axis == label || parts.iter().any(|part| part == axis);
                if let Some((name, axis)) = encoders.iter().find(|(_, axis)| tells(axis)) {
                    let message = format!("`{name}` has a model for each `{axis}`, so its output gives `{label}` away");
                    return mistakes.add(point.span, message, format!("add `over: [{axis}]` to `{name}`"));
                }
            }
            let earlier = self.ancestries.trained_on(plan, from, None);
            if let Some((model, holdout)) = earlier.iter().find(|(_, holdout)| !holdout.covers(interface.holdout)) {
                let (name, own) = (&plan.nodes[plan.task(*model).node].name, interface.holdout);
                // A calibration is fitted on chains that the model held out, so equal shares would leave it none.
                let help = if matches!(method.role(), Role::Calibrates) && !holdout.is_none() {
                    format!("write `holdout: {}` here, half of that", f64::from(*holdout) / 2.0)
                } else {
                    format!("give `{name}` `holdout: {own}` too, or train it on another simulation")
                };
                return mistakes.add(
                    point.variant.span_of("holdout", point.span),
                    format!("this node would hold out chains that `{name}`, with `holdout: {holdout}`, was trained on"),
                    help,
                );
            }
        }
        self.check_mixing(plan, point, from, mistakes)?;
        Some(Cow::Borrowed(point))
    }

    /// Refuses to measure distances between the outputs of different models or maps, and to count a chain once for each
    /// model that has read it. `by` keeps them apart.
    fn check_mixing(
        &mut self,
        plan: &Plan,
        point: &Point,
        from: &[Arc<[TaskId]>],
        mistakes: &mut Mistakes,
    ) -> Option<()> {
        let method = &*point.recipe.method;
        let counts = match method.role() {
            Role::Judges { .. } => true,
            Role::Maps => false,
            _ => return Some(()),
        };
        let (rows, reads) = (self.ancestries.merge(plan, from, None), method.reads());
        let is_mixed = |(_, axis): &(&str, &str)| !reads.contains(&("by", *axis));
        let features = reads.iter().filter(|read| read.0 == "features").map(|read| read.1).collect_vec();
        let is_on_map = features.iter().any(|name| name.starts_with("tsne_"));
        let mut spaces = Vec::new();
        if is_on_map {
            spaces.extend(differing(plan, &rows.maps));
            // A map for each value of a column, unless one value is chosen.
            let is_chosen =
                |name: &str| name == SPLIT || point.variant.rows.entries.iter().any(|entry| entry.key == name);
            for map in rows.maps.iter().map(|&id| plan.task(id)) {
                let groups = map.recipe.method.reads().into_iter().filter(|read| read.0 == "by" && !is_chosen(read.1));
                let groups = groups.filter(|read| !map.coordinates.contains_key(read.1));
                spaces.extend(groups.map(|read| (&*plan.nodes[map.node].name, read.1)));
            }
        } else if features.iter().any(|name| is_model_column(name)) {
            spaces.extend(differing(plan, &rows.models));
        }
        if let Some((name, axis)) = spaces.into_iter().find(is_mixed) {
            let message =
                format!("`{name}` has a space of its own for each `{axis}`, and distances between them mean nothing");
            return mistakes.add(
                point.span,
                message,
                format!("make one for all with `over: [{axis}]` in `{name}`, or keep them apart here"),
            );
        }
        // The reductions know that seeds may share their chains.
        let repeats = |(_, axis): &(&str, &str)| counts && *axis != "seed" && !rows.axes.contains(*axis);
        let Some((name, axis)) = differing(plan, &rows.models).into_iter().filter(is_mixed).find(repeats) else {
            return Some(());
        };
        let message = format!("this would count each chain once for each `{axis}` of `{name}`");
        mistakes.add(point.span, message, format!("leave `{axis}` out of `over`, or add `by: [{axis}]`"))
    }

    /// Models that read the same chains share their noise, which no average over them lessens.
    fn averaging<'p, 'a>(&mut self, plan: &Plan, point: &'p Point<'a>, from: &[Arc<[TaskId]>]) -> Cow<'p, Point<'a>> {
        let (recipe, reads) = (&point.recipe, point.recipe.method.reads());
        let readers = from.iter().map(|parts| {
            self.ancestries.readers(plan, parts.iter().copied(), |axis| !reads.iter().any(|read| read.1 == axis))
        });
        let Some(readers) = readers.max().filter(|&readers| readers > 1) else { return Cow::Borrowed(point) };
        let [_, recipe] = self.averages.entry((Arc::as_ptr(recipe), readers)).or_insert_with(|| {
            let manifest = format!(r#"{},"readers":{readers}"#, recipe.manifest);
            [Arc::clone(recipe), Arc::new(Recipe { readers, manifest, ..Recipe::clone(recipe) })]
        });
        Cow::Owned(Point { recipe: Arc::clone(recipe), ..point.clone() })
    }

    /// A model is applied where it was trained.
    fn applying(
        &mut self,
        recipe: &Arc<Recipe>,
        encode: &Encode,
        applied: Applied,
        device: Device,
    ) -> Result<Arc<Recipe>, Invalid> {
        let json = serde_json::to_string(&applied).expect("names and numbers are JSON");
        let manifest = format!(r#"{},"model":{json}"#, recipe.manifest);
        let method = Arc::new(encode.applying(applied.clone())?);
        let both = || [Arc::clone(recipe), Arc::new(Recipe { method, manifest, ..**recipe }.on(device))];
        Ok(Arc::clone(&self.recipes.entry((Arc::as_ptr(recipe), applied, device)).or_insert_with(both)[1]))
    }
}

/// Each node that several of these tasks belong to, with each axis on which they differ.
fn differing<'a>(plan: &'a Plan, tasks: &BTreeSet<TaskId>) -> Vec<(&'a str, &'a str)> {
    let values = tasks.iter().map(|&id| plan.task(id)).flat_map(|task| {
        task.coordinates.iter().map(move |(axis, value)| (&*plan.nodes[task.node].name, axis.as_str(), value))
    });
    values.unique().map(|(node, axis, _)| (node, axis)).duplicates().collect()
}
