//! A node's own points: each variant's method, built for each combination of its swept settings.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value as Json;

use crate::device::Device;
use crate::experiment::{self, Data, Mistakes, RUNNER_KEYS, Span, Value, Variant, conform, properties};
use crate::nodes::{AnyMethod, Entry, Files, Kind, Registry};
use crate::store::Digest;
use crate::table::{Coordinates, suggest};

/// A method with all its settings.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub kind: Kind,
    pub name: &'static str,
    pub version: u32,
    pub resamples: bool,
    pub uses_gpu: bool,
    pub method: Arc<dyn AnyMethod>,
    /// The file's seed and the node's, where the method uses them.
    pub seeds: Option<[u64; 2]>,
    pub stream: Option<Digest>,
    /// Where it averages the results of models, the most of them that have read the same chains.
    pub readers: usize,
    /// The call's, if it trains or applies a network, and otherwise the processor.
    pub device: Device,
    /// The part of a task's manifest that is the same for any input.
    pub manifest: String,
}

/// One combination of a node's own axes.
#[derive(Clone)]
pub(super) struct Point<'a> {
    pub variant: &'a Variant,
    /// Where the method is named.
    pub span: Span,
    pub coordinates: Coordinates,
    pub recipe: Arc<Recipe>,
}

/// Builds the recipes of one experiment.
pub(super) struct Recipes<'a> {
    pub registry: &'a Registry,
    pub files: &'a Files,
    pub seed: u64,
    pub device: Device,
}

impl Recipes<'_> {
    /// The points of a variant, or nothing if its mistakes leave none to go on with.
    pub fn points<'a>(&self, node: Span, variant: &'a Variant, mistakes: &mut Mistakes) -> Option<Vec<Point<'a>>> {
        let (entry, span) = self.entry(node, variant, mistakes)?;
        let before = mistakes.reports();
        let choices = choices(entry, variant, mistakes);
        let is_given = |key: &str| {
            experiment::find(&variant.settings, key).is_some() || variant.sweeps.iter().any(|(one, _)| one.key == key)
        };
        experiment::require(entry.schema(), is_given, span, mistakes);
        let has_mistakes = mistakes.reports() > before;

        let bundles: Coordinates =
            variant.bundles.iter().map(|(axis, name)| (axis.text.clone(), name.clone())).collect();
        let mut built = Vec::new();
        for chosen in choices.iter().map(|(_, _, values)| values).multi_cartesian_product() {
            let (mut coordinates, mut settings) = (bundles.clone(), serde_json::Map::new());
            for ((key, is_axis, _), (value, json)) in choices.iter().zip(&chosen) {
                coordinates.extend(is_axis.then(|| ((*key).to_owned(), value.label())));
                settings.insert((*key).to_owned(), json.clone());
            }
            settings.remove("seed");
            // A node that sweeps `seed` may have one of its own too, which sets it apart from others with that sweep.
            let own = choices.iter().zip(&chosen).filter(|((key, ..), _)| *key == "seed");
            let own = own.filter_map(|(_, (_, seed))| seed.as_u64());
            let seeds = [self.seed, own.fold(0, |earlier: u64, seed| earlier.rotate_left(32) ^ seed)];
            let methods = match (entry.build)(settings.into(), self.files) {
                Ok(methods) => methods,
                // The cause is likely a setting that was left out above.
                Err(_) if has_mistakes => return None,
                Err(invalid) => {
                    let swept =
                        choices.iter().zip(&chosen).find(|((key, is_axis, _), _)| *is_axis && *key == invalid.setting);
                    let at =
                        swept.map_or_else(|| variant.span_of(&invalid.setting, span), |(_, (value, _))| value.span);
                    return mistakes.add(at, invalid.message, invalid.help);
                }
            };
            for (mut more, method) in methods {
                if let Some(axis) = more.keys().find(|&axis| coordinates.contains_key(axis)) {
                    return mistakes.add(span, format!("two axes are named `{axis}`"), "rename one of them");
                }
                more.extend(coordinates.clone());
                built.push((more, method, seeds));
            }
        }
        let device = self.device;
        let point = |(coordinates, method, seeds)| {
            Ok(Point { variant, span, coordinates, recipe: Recipe::new(entry, method, seeds, device)?.into() })
        };
        match built.into_par_iter().with_min_len(64).map(point).collect::<serde_json::Result<Vec<_>>>() {
            Ok(points) => Some(points).filter(|points| !points.is_empty()),
            Err(error) => mistakes.add(span, error.to_string(), ""),
        }
    }

    /// The method that a variant names, and where.
    fn entry(&self, node: Span, variant: &Variant, mistakes: &mut Mistakes) -> Option<(&Entry, Span)> {
        let entries = self.registry.entries();
        let kinds = entries.iter().map(|entry| entry.kind.key()).unique().collect_vec();
        let mut named = variant.settings.iter().filter(|setting| kinds.contains(&&*setting.key)).collect_vec();
        // A plot may have a setting called `fit`.
        let is_setting = |key: &str, of: &experiment::Entry| {
            entries.iter().any(|entry| entry.kind.key() == of.key && entry.schema()["properties"].get(key).is_some())
        };
        if let [a, b] = named[..] {
            named.retain(|one| !is_setting(&one.key, a) && !is_setting(&one.key, b));
        }
        let named = match named[..] {
            [one] => one,
            [first, second, ..] => {
                let message = format!("this node has both `{}` and `{}`", first.key, second.key);
                return mistakes.add(second.span, message, "make them two nodes, the second with `from` the first");
            }
            [] => {
                if let Some((swept, _)) = variant.sweeps.iter().find(|(sweep, _)| kinds.contains(&&*sweep.key)) {
                    return not_sweepable(swept, mistakes);
                }
                let names_method = |setting: &&experiment::Entry| {
                    entries.iter().any(|entry| setting.value.label() == entry.name.into())
                };
                return match variant.settings.iter().find(names_method) {
                    Some(key) => mistakes.add(
                        key.span,
                        format!("`{}` is not a kind of node", key.key),
                        suggest(&key.key, &kinds),
                    ),
                    None => mistakes.add(
                        node,
                        "this node names no method",
                        format!("add one of `{}`, as in `simulate: bchs`", kinds.join("`, `")),
                    ),
                };
            }
        };
        let name = named.value.scalar(mistakes)?.to_string();
        let of_kind = entries.iter().filter(|entry| entry.kind.key() == named.key);
        if let Some(entry) = of_kind.clone().rfind(|entry| entry.name == name || !entry.kind.names_method()) {
            return Some((entry, named.value.span));
        }
        let help = match entries.iter().find(|entry| entry.name == name) {
            Some(other) => format!("did you mean `{}: {name}`?", other.kind.key()),
            None => suggest(&name, of_kind.map(|entry| entry.name)),
        };
        mistakes.add(named.value.span, format!("there is no method `{}: {name}`", named.key), help)
    }
}

fn not_sweepable<T>(sweep: &experiment::Entry, mistakes: &mut Mistakes) -> Option<T> {
    let help = format!(
        "give each value a name under `variants`, as in `variants: {{AXIS: {{NAME: {{{}: VALUE}}}}}}`",
        sweep.key
    );
    mistakes.add(sweep.span, format!("`{}` cannot be swept", sweep.key), help)
}

/// A setting's key, whether it is an axis, and its values, each as written and as the method takes it.
type Choice<'a> = (&'a str, bool, Vec<(&'a Value, Json)>);

/// Checks each value once, however many points it is part of.
fn choices<'a>(entry: &Entry, variant: &'a Variant, mistakes: &mut Mistakes) -> Vec<Choice<'a>> {
    let fixed = variant.settings.iter().filter(|setting| setting.key != entry.kind.key() || !entry.kind.names_method());
    let fixed = fixed.map(|setting| (setting, false, std::slice::from_ref(&setting.value)));
    let swept = variant.sweeps.iter().map(|(sweep, values)| (sweep, true, &values[..]));
    let mut choices = Vec::new();
    for (setting, is_axis, values) in fixed.chain(swept) {
        // A script takes settings of its own. A map is none, so that a misspelt `where` is still found.
        let is_own = !RUNNER_KEYS.contains(&&*setting.key) && (is_axis || !matches!(setting.value.data, Data::Map(_)));
        let own = entry.schema().get("additionalProperties").filter(|schema| is_own && schema.is_object());
        let schema = entry.schema()["properties"].get(&setting.key).or(own);
        if schema.is_none() && setting.key != "seed" {
            if RUNNER_KEYS.contains(&&*setting.key) {
                not_sweepable::<()>(setting, mistakes);
            } else {
                let valid = properties(entry.schema()).map(|(key, _)| key.as_str()).chain(RUNNER_KEYS);
                experiment::unknown_key(setting, valid, mistakes);
            }
            continue;
        }
        let mut checked = Vec::new();
        let mut failed_at = None;
        for value in values {
            // The values of a range share one place, and one message will do for them.
            if failed_at == Some(value.span) {
                continue;
            }
            let before = mistakes.reports();
            let json = match schema {
                Some(schema) => conform(value, schema, mistakes),
                None => value.count(mistakes).map(Json::from),
            };
            failed_at = (mistakes.reports() > before).then_some(value.span);
            checked.extend(json.map(|json| (value, json)));
        }
        if is_axis || !checked.is_empty() {
            choices.push((setting.key.as_str(), is_axis, checked));
        }
    }
    choices
}

impl Recipe {
    /// Whether a column is among those that a method reads, by its own name or as `NODE.name`.
    pub fn is_among(reads: &[(&str, &str)], name: &str) -> bool {
        reads.iter().any(|read| read.1.strip_suffix(name).is_some_and(|node| node.is_empty() || node.ends_with('.')))
    }

    fn new(entry: &Entry, method: Box<dyn AnyMethod>, seeds: [u64; 2], device: Device) -> serde_json::Result<Self> {
        let (&Entry { kind, name, version, resamples, uses_gpu, .. }, method) = (entry, method.into());
        let device = if uses_gpu { device } else { Device::Cpu };
        let unseeded = Self {
            kind,
            name,
            version,
            resamples,
            uses_gpu,
            method,
            seeds: None,
            stream: None,
            readers: 1,
            device,
            manifest: String::new(),
        };
        unseeded.with_seeds(entry.seeded.then_some(seeds))
    }

    /// The same method and settings under these seeds.
    pub(super) fn with_seeds(self, seeds: Option<[u64; 2]>) -> serde_json::Result<Self> {
        // Another crate can switch serde_json to keeping keys in the order of insertion.
        let sorted = |mut json: Json| {
            json.sort_all_objects();
            json
        };
        let Self { kind, name, version, .. } = self;
        let stream = self.method.stream().map(|stream| Digest::of_json(&(name, seeds, sorted(stream))));
        let seed = seeds.map_or("null".to_owned(), |[file, node]| format!(r#"{{"file":{file},"node":{node}}}"#));
        let settings = serde_json::to_string(&sorted(self.method.settings()?))?;
        let manifest =
            format!(r#""method":"{}: {name}","version":{version},"seed":{seed},"settings":{settings}"#, kind.key());
        let device = self.device;
        Ok(Self { seeds, stream, manifest, ..self }.on(device))
    }

    /// Puts a recipe whose manifest names no device on this one. A GPU rounds otherwise, so its kind enters the key.
    pub(super) fn on(mut self, device: Device) -> Self {
        self.manifest.extend((!device.is_cpu()).then(|| format!(r#","device":"{}""#, device.kind())));
        Self { device, ..self }
    }
}
