//! Reads a node: its variants, and in each the keys that belong to the runner.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::value::{Entry, Name, Value, find};
use super::{Claim, Mistakes, Span, Where, conform, sweep};
use crate::table::{Coordinates, Derived, Expression, Scalar};

/// The keys of a node that are not its method's.
pub(crate) const RUNNER_KEYS: [&str; 9] =
    ["from", "over", "where", "on", "derive", "sweep", "variants", "expect", "seed"];

const MAX_VARIANTS: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Node {
    pub name: Name,
    /// A node without `variants` has one.
    pub variants: Vec<Variant>,
    pub claims: Vec<Claim>,
    /// Whether the runner's keys were read without a mistake.
    pub sound: bool,
}

/// A node's keys, with one bundle from each axis of its `variants` laid over them.
#[derive(Debug)]
pub(crate) struct Variant {
    /// The bundles' axes and names, in the order written.
    pub bundles: Vec<(Name, Scalar)>,
    /// The method's name, its settings and `seed`.
    pub settings: Vec<Entry>,
    pub sweeps: Vec<(Entry, Vec<Value>)>,
    pub from: Vec<Name>,
    pub over: Vec<Name>,
    pub on: Vec<Name>,
    pub rows: Where,
    /// Each expression as written, which may use the others.
    pub definitions: BTreeMap<String, (Span, Expression)>,
    /// The same, with the others put in place.
    pub derived: Derived,
}

/// The keys gathered on the way from a node to one of its variants.
#[derive(Clone, Default)]
struct Draft {
    bundles: Vec<(Name, Scalar)>,
    entries: Vec<Entry>,
    sweeps: Vec<Entry>,
    /// Axes of variants still to choose from.
    pending: Vec<Entry>,
}

impl Node {
    pub(super) fn read(entry: &Entry, mistakes: &mut Mistakes) -> Self {
        super::check_name(entry, "a node", mistakes);
        let before = mistakes.reports();
        let mut node = Self { name: entry.name(), variants: Vec::new(), claims: Vec::new(), sound: true };
        node.expand(Draft::default(), &entry.value, mistakes);
        node.sound = mistakes.reports() == before;
        // A mistake in a claim leaves the node's tasks as they are.
        node.read_claims(&entry.value, &Coordinates::new(), mistakes);
        node
    }

    /// Lays a bundle over a draft, and then each bundle of the next axis over that.
    fn expand(&mut self, mut draft: Draft, bundle: &Value, mistakes: &mut Mistakes) {
        let entries = bundle.entries("simulate: bchs", mistakes);
        let swept = find(entries, "sweep").map_or(&[][..], |sweep| sweep.entries("L: [16, 32]", mistakes));
        for twice in swept.iter().filter(|sweep| find(entries, &sweep.key).is_some()) {
            mistakes.note(twice.span, format!("`{}` is both set and swept", twice.key), "remove one of the two");
        }
        let is_replaced = |old: &Entry| find(entries, &old.key).or(find(swept, &old.key)).is_some();
        draft.entries.retain(|old| !is_replaced(old));
        draft.sweeps.retain(|old| !is_replaced(old));
        draft
            .entries
            .extend(entries.iter().filter(|entry| !["sweep", "variants", "expect"].contains(&&*entry.key)).cloned());
        draft.sweeps.extend_from_slice(swept);
        draft.pending.extend_from_slice(axes_of_variants(entries, mistakes));

        if draft.pending.is_empty() {
            return self.variants.push(Variant::read(draft, mistakes));
        }
        let axis = draft.pending.remove(0);
        let bundles = axis.value.entries("square: {lattice: square}", mistakes);
        if bundles.is_empty() {
            mistakes.note(
                axis.span,
                format!("`{}` has no variants", axis.key),
                "add one, as in `square: {lattice: square}`",
            );
        }
        for bundle in bundles {
            if self.variants.len() >= MAX_VARIANTS {
                return mistakes.note(
                    self.name.span,
                    format!("this node has over {MAX_VARIANTS} variants"),
                    "use `sweep`",
                );
            }
            let mut draft = draft.clone();
            draft.bundles.push((axis.name(), bundle_name(bundle)));
            self.expand(draft, &bundle.value, mistakes);
        }
    }

    fn read_claims(&mut self, bundle: &Value, variant: &Coordinates, mistakes: &mut Mistakes) {
        let entries = bundle.entries("simulate: bchs", mistakes);
        self.claims
            .extend(find(entries, "expect").into_iter().flat_map(|expect| Claim::read_all(expect, variant, mistakes)));
        for axis in axes_of_variants(entries, mistakes) {
            for bundle in axis.value.entries("square: {lattice: square}", mistakes) {
                let variant = variant.clone().into_iter().chain([(axis.key.clone(), bundle_name(bundle))]).collect();
                self.read_claims(&bundle.value, &variant, mistakes);
            }
        }
    }
}

fn axes_of_variants<'a>(entries: &'a [Entry], mistakes: &mut Mistakes) -> &'a [Entry] {
    find(entries, "variants")
        .map_or(&[], |axes| axes.entries("method: {dbn: {train: dbn}, pca: {train: pca}}", mistakes))
}

/// A bundle named by a number can be drawn and fitted along its axis.
fn bundle_name(bundle: &Entry) -> Scalar {
    let number = bundle.key.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Number);
    number.filter(|number| number.to_string() == bundle.key).unwrap_or_else(|| bundle.key.as_str().into())
}

impl Variant {
    fn read(draft: Draft, mistakes: &mut Mistakes) -> Self {
        let Draft { bundles, entries, sweeps, .. } = draft;
        let axes = bundles.iter().map(|(axis, _)| axis.clone()).chain(sweeps.iter().map(Entry::name));
        for twice in axes.collect_vec().iter().duplicates_by(|axis| &axis.text) {
            mistakes.note(
                twice.span,
                format!("two axes are named `{}`", twice.text),
                "rename the axis of the variants",
            );
        }
        let [from, over, on] =
            ["from", "over", "on"].map(|key| find(&entries, key).map_or_else(Vec::new, |v| v.names(mistakes)));
        let derive =
            find(&entries, "derive").map_or(&[][..], |derive| derive.entries("order: 1 - 1.5 * mse", mistakes));
        let definition =
            |entry: &Entry| Some((entry.key.clone(), (entry.value.span, conform::expression(&entry.value, mistakes)?)));
        let definitions: BTreeMap<_, _> = derive.iter().filter_map(definition).collect();
        Self {
            bundles,
            sweeps: sweeps.into_iter().map(|sweep| (sweep.clone(), sweep::values(&sweep.value, mistakes))).collect(),
            rows: Where::read(find(&entries, "where"), mistakes),
            derived: inline(&definitions, mistakes),
            settings: entries
                .into_iter()
                .filter(|entry| entry.key == "seed" || !RUNNER_KEYS.contains(&&*entry.key))
                .collect(),
            from,
            over,
            on,
            definitions,
        }
    }

    /// The derived columns but for some that a table already has, which stay as names in the others.
    pub fn derived_beyond(&self, is_there: impl Fn(&str) -> bool, mistakes: &mut Mistakes) -> Derived {
        let mut definitions = self.definitions.clone();
        definitions.retain(|name, _| !is_there(name));
        inline(&definitions, mistakes)
    }

    /// Where a setting is written, or else where the method is named. A dot reaches into a map.
    pub fn span_of(&self, setting: &str, fallback: Span) -> Span {
        self.value_of(setting).map_or(fallback, |value| value.span)
    }

    /// Where a setting, which may be a list, has some name.
    pub fn span_in(&self, setting: &str, name: &str, fallback: Span) -> Span {
        let item = |list: &Value| Some(list.items().iter().find(|item| item.label() == name.into())?.span);
        self.value_of(setting).map_or(fallback, |value| item(value).unwrap_or(value.span))
    }

    fn value_of<'a>(&'a self, setting: &str) -> Option<&'a Value> {
        let mut path = setting.split('.');
        let first = path.next().unwrap_or_default();
        let swept = self.sweeps.iter().find(|(sweep, _)| sweep.key == first).map(|(sweep, _)| &sweep.value);
        let deeper = |value: &'a Value, key| match &value.data {
            super::Data::Map(entries) => find(entries, key),
            _ => None,
        };
        Some(path.fold(find(&self.settings, first).or(swept)?, |value, key| deeper(value, key).unwrap_or(value)))
    }
}

/// Puts each definition in place of its name in the others, so that the order of the lines does not matter.
fn inline(definitions: &BTreeMap<String, (Span, Expression)>, mistakes: &mut Mistakes) -> Derived {
    let mut done = Derived::new();
    let mut left = definitions.iter().collect_vec();
    let is_ready = |expression: &Expression, done: &Derived| {
        expression.names().iter().all(|name| done.contains_key(name) || !definitions.contains_key(name))
    };
    while let Some(position) = left.iter().position(|(_, (_, expression))| is_ready(expression, &done)) {
        let (name, (span, expression)) = left.remove(position);
        match expression.substitute(|name| done.get(name)) {
            Ok(expression) => drop(done.insert(name.clone(), expression)),
            Err(error) => return mistakes.add(*span, error.to_string(), "derive it in two nodes").unwrap_or(done),
        }
    }
    for (name, (span, _)) in left {
        mistakes.note(*span, format!("`{name}` is derived in a circle"), "give the new column a name of its own");
    }
    done
}
