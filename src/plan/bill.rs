//! Tells each `reduce: cost` task what the tasks behind it cost.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::recipe::Point;
use super::{Plan, Recipe, TaskId};
use crate::nodes::{Kind, Role};

/// The point as the task that reads these sources runs it.
pub(super) fn present<'p, 'a>(plan: &Plan, point: &'p Point<'a>, sources: &[Arc<[TaskId]>]) -> Cow<'p, Point<'a>> {
    let Role::Bills(costs) = point.recipe.method.role() else { return Cow::Borrowed(point) };
    let (mut behind, mut next) = (HashSet::new(), sources.concat());
    while let Some(id) = next.pop() {
        if behind.insert(id) {
            next.extend(plan.task(id).inputs());
        }
    }
    let mut costs = costs.clone();
    costs.seconds = [true, false].map(|simulates| {
        let tasks = behind.iter().map(|&id| plan.task(id));
        let tasks = tasks.filter(|task| (task.recipe.kind == Kind::Simulate) == simulates);
        // Sorted, so that the order of the nodes changes no bit. An estimate deserves two digits.
        let sum = tasks.map(|task| task.cost.seconds).sorted_by(f64::total_cmp).fold(0.0, |sum, one| sum + one);
        format!("{sum:.1e}").parse().unwrap_or(sum)
    });
    let manifest = format!(r#"{},"seconds":{}"#, point.recipe.manifest, serde_json::json!(costs.seconds));
    let recipe = Arc::new(Recipe { method: Arc::new(costs), manifest, ..*point.recipe });
    Cow::Owned(Point { recipe, ..point.clone() })
}
