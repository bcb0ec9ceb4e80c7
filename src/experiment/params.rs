//! Params: their defaults, profiles and `--set`, and putting them in place of `$name`.

use std::collections::BTreeMap;

use super::limits::Room;
use super::value::{Data, Entry, Value, find};
use super::{Mistakes, Span, yaml};
use crate::table::{Scalar, suggest};

/// The seed of a file that names none.
const DEFAULT_SEED: f64 = 1.0;

/// The value of each param, and of `seed`.
pub(super) struct Params(BTreeMap<String, Value>);

/// Reads an argument of `--set`.
pub(super) fn assignment(text: &str, mistakes: &mut Mistakes) -> Option<Entry> {
    let whole = mistakes.source("--set", text);
    let Some((name, value)) = text.split_once('=').filter(|(_, value)| !value.trim().is_empty()) else {
        return mistakes.add(whole, "expected NAME=VALUE", "write it as in --set 'sizes=[16, 32]'");
    };
    let length = name.chars().count();
    let value = yaml::parse(value, Span { start: length + 1, length: whole.length - length - 1, ..whole }, mistakes)?;
    Some(Entry { key: name.trim().to_owned(), span: Span { length, ..whole }, value })
}

pub(super) fn profiles<'a>(file: &'a [Entry], mistakes: &mut Mistakes) -> &'a [Entry] {
    find(file, "profiles").map_or(&[], |all| all.entries("paper: {samples: 1e6}", mistakes))
}

pub(super) fn unknown<'a>(name: &str, span: Span, known: impl Iterator<Item = &'a String>, mistakes: &mut Mistakes) {
    if !mistakes.is_full() {
        mistakes.settle(span, format!("there is no `{name}` under `params`"), suggest(name, known));
    }
}

impl Params {
    /// Lays a profile, if the file has it, over the file's params.
    pub fn resolve(file: &[Entry], chosen: Option<&str>, mistakes: &mut Mistakes) -> Self {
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

        for profile in profiles(file, mistakes) {
            super::check_name(profile, "a profile", mistakes);
            for entry in profile.value.entries("samples: 1e6", mistakes) {
                if params.get(&entry.key, entry.span, mistakes).is_some() && chosen == Some(&profile.key) {
                    params.set(entry, mistakes);
                }
            }
        }
        params
    }

    pub fn seed(&self, mistakes: &mut Mistakes) -> u64 {
        self.0["seed"].count(mistakes).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The values, wherever they were written.
    pub fn labels(&self) -> Vec<Scalar> {
        self.0.values().map(Value::label).collect()
    }

    fn get(&self, name: &str, span: Span, mistakes: &mut Mistakes) -> Option<&Value> {
        if !self.has(name) {
            unknown(name, span, self.names(), mistakes);
        }
        self.0.get(name)
    }

    pub fn set(&mut self, entry: &Entry, mistakes: &mut Mistakes) {
        if self.get(&entry.key, entry.span, mistakes).is_some() {
            self.0.insert(entry.key.clone(), entry.value.clone());
        }
    }

    /// Replaces each value `$name`, and each `${name}` within text. In `derive`, `$name` is enough there too.
    pub fn substitute(
        &self,
        value: &mut Value,
        arithmetic: bool,
        room: &mut Room,
        mistakes: &mut Mistakes,
    ) -> Option<()> {
        let span = value.span;
        let mut param = |name: &str| {
            room.left()?;
            self.get(name, span, mistakes).filter(|param| room.copy(param.bytes(), span, mistakes).is_some())
        };
        match &mut value.data {
            Data::List(items) => {
                items.iter_mut().try_for_each(|item| self.substitute(item, arithmetic, room, mistakes))?
            }
            Data::Map(entries) => {
                for entry in entries {
                    self.substitute(&mut entry.value, arithmetic || entry.key == "derive", room, mistakes)?;
                }
            }
            Data::Text(text) => match text.strip_prefix('$').map(split_name) {
                Some((name, "")) if !name.is_empty() => {
                    if let Some(param) = param(name) {
                        *value = param.clone();
                    }
                }
                _ => *text = interpolate(text, arithmetic, param),
            },
            _ => {}
        }
        room.left()
    }
}

fn interpolate<'a>(text: &str, arithmetic: bool, mut param: impl FnMut(&str) -> Option<&'a Value>) -> String {
    let mut pieces = text.split('$');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let braced =
            piece.strip_prefix('{').map(split_name).and_then(|(name, rest)| Some((name, rest.strip_prefix('}')?)));
        let named = braced.or(arithmetic.then(|| split_name(piece))).filter(|(name, _)| !name.is_empty());
        match named.and_then(|(name, rest)| Some((param(name)?.label(), rest))) {
            // Brackets keep `$x^2` right for a negative x.
            Some((value, rest)) if arithmetic => out += &format!("({value}){rest}"),
            Some((value, rest)) => out += &format!("{value}{rest}"),
            None => out += &format!("${piece}"),
        }
    }
    out
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}
