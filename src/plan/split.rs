//! Follows the column `split` from node to node, so that no training row passes for a held-out one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use itertools::izip;

use super::{Plan, Task, TaskId};
use crate::experiment::{Mistakes, Span};
use crate::nodes::train::Holdout;
use crate::nodes::{Kind, Role, SPLIT, Shape};

/// The training rows of the models with one holdout, or those that a file or a script names.
type Share = Option<Holdout>;

/// The training rows in a table.
#[derive(Default)]
struct Learnt {
    /// Those that it may hold, each with the node that marked them.
    held: BTreeMap<Share, usize>,
    /// Those that its `split` still marks.
    marked: BTreeSet<Share>,
}

impl Learnt {
    fn mark(&mut self, share: Share, node: usize) {
        self.held.insert(share, node);
        self.marked.insert(share);
    }
}

#[derive(Default)]
pub(super) struct Splits(HashMap<TaskId, Rc<Learnt>>);

impl Splits {
    /// Refuses a task that would leave out training rows, and can no longer tell them.
    pub fn check(&mut self, plan: &Plan, task: &Task, span: Span, mistakes: &mut Mistakes) -> Option<()> {
        let otherwise = match task.recipe.method.role() {
            Role::Judges { held_out: true } => "; `rows: all` takes them on purpose",
            Role::Calibrates => "",
            _ => return Some(()),
        };
        let Learnt { held, marked } = self.input(plan, task);
        let Some((_, &node)) = held.iter().find(|(share, _)| !marked.contains(share)) else { return Some(()) };
        let name = &plan.nodes[node].name;
        mistakes.add(
            span,
            format!("the `{SPLIT}` of `{name}` does not reach this node, so its training rows would count too"),
            format!(
                "keep that column under its name, or choose `{SPLIT}: test` with `where` before it is lost{otherwise}"
            ),
        )
    }

    /// Those among the rows that a task reads.
    fn input(&mut self, plan: &Plan, task: &Task) -> Learnt {
        let (wiring, mut all) = (&task.wiring, Learnt::default());
        for (place, parts, table) in izip!(0.., task.passed_on(), &wiring.tables) {
            let renamed = wiring.input.rename.get(place).and_then(|names| names.get(SPLIT));
            let name = renamed.map_or(SPLIT, String::as_str);
            let is_chosen = place < wiring.joined && chooses(task, name);
            for &part in parts.iter() {
                let learnt = self.output(plan, part);
                let declared = plan.task(part).wiring.declared.iter().find(|output| output.0 == *table);
                let marks = |share: &Share| {
                    declared.is_some_and(|(_, shape)| has_split(shape)) && learnt.marked.contains(share)
                };
                all.held.extend(learnt.held.iter().filter(|(share, _)| !(is_chosen && marks(share))));
                all.marked.extend(learnt.marked.iter().filter(|share| renamed.is_none() && marks(share)));
            }
        }
        all
    }

    /// Those among the rows that a task gives.
    fn output(&mut self, plan: &Plan, id: TaskId) -> Rc<Learnt> {
        if let Some(known) = self.0.get(&id) {
            return Rc::clone(known);
        }
        let task = plan.task(id);
        let (wiring, kind, mut learnt) = (&task.wiring, task.recipe.kind, Learnt::default());
        match (task.recipe.method.role(), kind) {
            (Role::Encodes(encode), _) => encode.holdouts().for_each(|holdout| learnt.mark(Some(holdout), task.node)),
            // Their rows are results, and no longer samples.
            (Role::Judges { .. }, _) | (_, Kind::Train | Kind::Fit) => {}
            _ => learnt = self.input(plan, task),
        }
        let is_own = matches!(kind, Kind::Load | Kind::Script) && learnt.marked.is_empty();
        if is_own && wiring.declared.iter().any(|output| has_split(&output.1)) && !chooses(task, SPLIT) {
            learnt.mark(None, task.node);
        }
        Rc::clone(self.0.entry(id).or_insert(learnt.into()))
    }
}

fn has_split(shape: &Shape) -> bool {
    shape.columns.iter().any(|name| name == SPLIT)
}

/// Whether its `where` tests this column of every row that it keeps.
fn chooses(task: &Task, name: &str) -> bool {
    task.wiring.input.selection.alternatives().all(|one| one.conditions().any(|condition| condition.0 == name))
}
