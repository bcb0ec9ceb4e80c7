//! Tells each `encode` task of the model that it applies, and keeps held-out chains from every earlier model.

use std::any::Any;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::recipe::Point;
use super::{Plan, Recipe, TaskId};
use crate::experiment::Mistakes;
use crate::nodes::encode::{Applied, Encode};
use crate::nodes::train::Holdout;
use crate::nodes::{Invalid, Kind};
use crate::store::Digest;

/// Where the rows of a task come from.
#[derive(Default)]
struct Lineage {
    /// The simulations and files whose chains they are.
    origins: HashSet<Digest>,
    /// The `train` tasks whose models have shaped them.
    models: BTreeSet<TaskId>,
}

#[derive(Default)]
pub(super) struct Models {
    lineages: HashMap<TaskId, Rc<Lineage>>,
    /// Tasks that share a recipe share their wiring. Each entry holds the recipe of its key, so the address stays its own.
    recipes: HashMap<(*const Recipe, Applied), [Arc<Recipe>; 2]>,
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
        if let Some(encode) = (method as &dyn Any).downcast_ref::<Encode>() {
            let name = &encode.encode;
            let models = &sources[from.len()];
            let Some(interface) = plan.task(models[0]).recipe.method.interface() else {
                return mistakes.add(point.span, format!("`{name}` trains no model"), "name a `train` node");
            };
            if models.len() > 1 {
                let help = "leave its axes out of `over`, and gather the encoded rows in a later node";
                return mistakes.add(point.span, format!("one task would apply several models of `{name}`"), help);
            }
            let holdouts = self.trained_on(plan, from, Some(models[0])).into_iter().map(|seen| seen.1).collect();
            let follows_model = !self.merge(plan, from, None).models.is_empty();
            return match self.applying(&point.recipe, encode, Applied { interface, holdouts, follows_model }) {
                Ok(recipe) => Some(Cow::Owned(Point { recipe, ..point.clone() })),
                Err(no) => mistakes.add(point.variant.span_of(&no.setting, point.span), no.message, no.help),
            };
        }
        if let Some(interface) = method.interface() {
            // With one encoder for each class, a network learns to tell the encoders apart.
            let encoders = self.merge(plan, from, None).models;
            for label in method.gathers() {
                let values =
                    encoders.iter().filter_map(|&id| Some((plan.task(id).node, plan.task(id).coordinates.get(label)?)));
                if let Some(node) = values.unique().map(|(node, _)| node).duplicates().next() {
                    let name = &plan.nodes[node].name;
                    let message =
                        format!("`{name}` has a model for each `{label}`, so its output gives `{label}` away");
                    return mistakes.add(point.span, message, format!("add `over: [{label}]` to `{name}`"));
                }
            }
            let earlier = self.trained_on(plan, from, None);
            if let Some((model, holdout)) = earlier.iter().find(|(_, holdout)| !holdout.covers(interface.holdout)) {
                let (name, own) = (&plan.nodes[plan.task(*model).node].name, interface.holdout);
                return mistakes.add(
                    point.variant.span_of("holdout", point.span),
                    format!("this node would hold out chains that `{name}`, with `holdout: {holdout}`, was trained on"),
                    format!("give `{name}` `holdout: {own}` too, or train it on another simulation"),
                );
            }
        }
        Some(Cow::Borrowed(point))
    }

    fn applying(&mut self, recipe: &Arc<Recipe>, encode: &Encode, applied: Applied) -> Result<Arc<Recipe>, Invalid> {
        let json = serde_json::to_string(&applied).expect("names and numbers are JSON");
        let manifest = format!(r#"{},"model":{json}"#, recipe.manifest);
        let method = Box::new(encode.applying(applied.clone())?);
        let both = || [Arc::clone(recipe), Arc::new(Recipe { method, manifest, ..**recipe })];
        Ok(Arc::clone(&self.recipes.entry((Arc::as_ptr(recipe), applied)).or_insert_with(both)[1]))
    }

    /// Those of the models behind `from` and `model` that were trained on chains of `from`, with their holdouts.
    fn trained_on(&mut self, plan: &Plan, from: &[Arc<[TaskId]>], model: Option<TaskId>) -> Vec<(TaskId, Holdout)> {
        let rows = self.merge(plan, from, model);
        let mut has_seen = |model| {
            let seen = self.lineage(plan, model);
            !seen.origins.is_disjoint(&rows.origins)
        };
        let holdout = |model| Some((model, plan.task(model).recipe.method.interface()?.holdout));
        rows.models.iter().copied().filter(|&model| has_seen(model)).filter_map(holdout).collect_vec()
    }

    /// The lineage of the rows of `from`, once `model` has been applied to them.
    fn merge(&mut self, plan: &Plan, from: &[Arc<[TaskId]>], model: Option<TaskId>) -> Lineage {
        let mut all = Lineage::default();
        for &part in from.iter().flat_map(|parts| parts.iter()) {
            let part = self.lineage(plan, part);
            all.origins.extend(&part.origins);
            all.models.extend(&part.models);
        }
        if let Some(model) = model {
            all.models.extend(&self.lineage(plan, model).models);
        }
        all
    }

    fn lineage(&mut self, plan: &Plan, id: TaskId) -> Rc<Lineage> {
        if let Some(known) = self.lineages.get(&id) {
            return Rc::clone(known);
        }
        let task = plan.task(id);
        let (recipe, (from, named)) = (&task.recipe, task.sources.split_at(task.wiring.joined));
        // A script may pass on the rows of any of its inputs.
        let from = if recipe.kind == Kind::Script { &task.sources } else { from };
        let mut lineage = self.merge(plan, from, (recipe.kind == Kind::Encode).then(|| named[0][0]));
        if task.sources.is_empty() {
            // A file holds the same chains however it is read, but each array of an archive has its own.
            let settings = || recipe.method.settings().ok();
            let file = || settings().and_then(|all| Some(Digest::of_json(&(all.get("file")?, all.get("array")))));
            lineage
                .origins
                .insert(recipe.stream.or_else(file).unwrap_or_else(|| Digest::of(recipe.manifest.as_bytes())));
        }
        lineage.models.extend((recipe.kind == Kind::Train).then_some(id));
        Rc::clone(self.lineages.entry(id).or_insert(lineage.into()))
    }
}
