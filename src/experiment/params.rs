//! Params: their defaults, profiles and `--set`, and putting them in place of `$name`.

use std::collections::BTreeMap;

use super::value::{Data, Entry, Value, find};
use super::{Mistakes, Overrides, Span, yaml};
use crate::table::suggest;

/// The seed of a file that names none.
const DEFAULT_SEED: f64 = 1.0;

/// The value of each param, and of `seed`.
pub(super) struct Params(BTreeMap<String, Value>);

impl Params {
    /// Lays the profile over the file's params, and `--set` over both.
    pub fn resolve(file: &[Entry], overrides: &Overrides, mistakes: &mut Mistakes) -> Self {
        let defaults = find(file, "params").map_or(&[][..], |params| params.entries("sizes: [16, 32]", mistakes));
        if let Some(seed) = defaults.iter().find(|entry| entry.key == "seed") {
            mistakes.note(
                seed.span,
                "`seed` is not a param",
                "give it at the top of the file; `--set seed=2` changes it",
            );
        }
        let mut params = Self(defaults.iter().map(|entry| (entry.key.clone(), entry.value.clone())).collect());
        let seed =
            find(file, "seed").cloned().unwrap_or(Value { span: Span::default(), data: Data::Number(DEFAULT_SEED) });
        params.0.insert("seed".to_owned(), seed);

        let profiles = find(file, "profiles").map_or(&[][..], |all| all.entries("paper: {samples: 1e6}", mistakes));
        for profile in profiles {
            super::check_name(profile, "a profile", mistakes);
            let chosen = overrides.profile.as_ref() == Some(&profile.key);
            for entry in profile.value.entries("samples: 1e6", mistakes) {
                if let Some(value) = params.get_mut(&entry.key, entry.span, mistakes).filter(|_| chosen) {
                    *value = entry.value.clone();
                }
            }
        }
        if let Some(name) = overrides.profile.as_ref().filter(|name| find(profiles, name).is_none()) {
            let span = mistakes.source("--profile", name);
            mistakes.note(
                span,
                format!("there is no profile `{name}`"),
                suggest(name, profiles.iter().map(|one| &one.key)),
            );
        }
        for assignment in &overrides.set {
            params.set(assignment, mistakes);
        }
        params
    }

    pub fn seed(&self, mistakes: &mut Mistakes) -> u64 {
        self.0["seed"].count(mistakes).unwrap_or_default()
    }

    fn get_mut(&mut self, name: &str, span: Span, mistakes: &mut Mistakes) -> Option<&mut Value> {
        if !self.0.contains_key(name) {
            mistakes.settle(span, format!("there is no `{name}` under `params`"), suggest(name, self.0.keys()));
        }
        self.0.get_mut(name)
    }

    fn set(&mut self, assignment: &str, mistakes: &mut Mistakes) -> Option<()> {
        let whole = mistakes.source("--set", assignment);
        let Some((name, text)) = assignment.split_once('=').filter(|(_, text)| !text.trim().is_empty()) else {
            return mistakes.add(whole, "expected NAME=VALUE", "write it as in --set 'sizes=[16, 32]'");
        };
        let length = name.chars().count();
        let value = self.get_mut(name.trim(), Span { length, ..whole }, mistakes)?;
        *value = yaml::parse(text, Span { start: length + 1, length: whole.length - length - 1, ..whole }, mistakes)?;
        Some(())
    }

    /// Replaces each value `$name`, and each `${name}` within text. In `derive`, `$name` is enough there too.
    pub fn substitute(&mut self, value: &mut Value, arithmetic: bool, mistakes: &mut Mistakes) {
        match &mut value.data {
            Data::List(items) => items.iter_mut().for_each(|item| self.substitute(item, arithmetic, mistakes)),
            Data::Map(entries) => {
                for entry in entries {
                    self.substitute(&mut entry.value, arithmetic || entry.key == "derive", mistakes);
                }
            }
            Data::Text(text) => match text.strip_prefix('$').map(split_name) {
                Some((name, "")) if !name.is_empty() => {
                    if let Some(param) = self.get_mut(name, value.span, mistakes) {
                        *value = param.clone();
                    }
                }
                _ => *text = self.interpolate(text, value.span, arithmetic, mistakes),
            },
            _ => {}
        }
    }

    fn interpolate(&mut self, text: &str, span: Span, arithmetic: bool, mistakes: &mut Mistakes) -> String {
        let mut pieces = text.split('$');
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let braced =
                piece.strip_prefix('{').map(split_name).and_then(|(name, rest)| Some((name, rest.strip_prefix('}')?)));
            let named = braced.or(arithmetic.then(|| split_name(piece))).filter(|(name, _)| !name.is_empty());
            match named.and_then(|(name, rest)| Some((self.get_mut(name, span, mistakes)?.label(), rest))) {
                // Brackets keep `$x^2` right for a negative x.
                Some((value, rest)) if arithmetic => out += &format!("({value}){rest}"),
                Some((value, rest)) => out += &format!("{value}{rest}"),
                None => out += &format!("${piece}"),
            }
        }
        out
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}
