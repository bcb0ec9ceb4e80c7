//! Says how two manifests differ, in the words of the experiment's file.

use itertools::Itertools;
use serde_json::Value as Json;

/// Each difference but those in the inputs' content, as in `burn_in: 10000 → 20000`.
pub(crate) fn differences(old: &Json, new: &Json) -> Vec<String> {
    if old["method"] != new["method"] {
        return vec![format!("method: {} → {}", show(&old["method"]), show(&new["method"]))];
    }
    let mut found = Vec::new();
    compare("the method's version", &old["version"], &new["version"], &mut found);
    let device = |manifest: &Json| manifest.get("device").cloned().unwrap_or("cpu".into());
    compare("device", &device(old), &device(new), &mut found);
    compare("the file's seed", &old["seed"]["file"], &new["seed"]["file"], &mut found);
    compare("seed", &old["seed"]["node"], &new["seed"]["node"], &mut found);
    compare("", &old["settings"], &new["settings"], &mut found);
    for (key, written) in
        [("over", "over"), ("where", "where"), ("on", "on"), ("derive", "derive"), ("derive_input", "derive")]
    {
        compare(written, &old["columns"][key], &new["columns"][key], &mut found);
    }
    found
}

/// Adds each difference between two settings, reaching into maps.
pub(crate) fn compare(path: &str, old: &Json, new: &Json, found: &mut Vec<String>) {
    let keys = [old, new].into_iter().filter_map(Json::as_object).flat_map(|map| map.keys()).sorted().dedup();
    let is_digest =
        |json: &Json| json.as_str().is_some_and(|text| text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit()));
    match (old, new) {
        _ if old == new => {}
        (Json::Object(_) | Json::Null, Json::Object(_) | Json::Null) => {
            for key in keys {
                compare(format!("{path}.{key}").trim_start_matches('.'), &old[key], &new[key], found);
            }
        }
        _ if is_digest(old) && is_digest(new) => found.push(format!("{path}: the file's content has changed")),
        _ => found.push(format!("{path}: {} → {}", show(old), show(new))),
    }
}

/// A setting as a file would have it.
pub(crate) fn show(json: &Json) -> String {
    match json {
        Json::Null => "none".to_owned(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(show).join(", ")),
        Json::Object(map) if map.len() == 1 && map.contains_key("one_of") => show(&map["one_of"]),
        Json::Object(map) => {
            format!("{{{}}}", map.iter().map(|(key, value)| format!("{key}: {}", show(value))).join(", "))
        }
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}
