//! Paths such as `data/run_L{L}.dat`, which stand for several files and read axes from their names.

use std::collections::BTreeMap;
use std::path::Path;

use glob::{MatchOptions, Pattern};
use itertools::Itertools;

use crate::nodes::Invalid;
use crate::table::{Coordinates, Scalar, describe};

enum Piece<'a> {
    Literal(&'a str),
    /// `{NAME}`
    Axis(&'a str),
    /// `*`
    Anything,
}

/// The files that a path stands for, each with the values in its name. A plain path stands for itself.
pub fn matches(written: &str, folder: &Path) -> Result<BTreeMap<Coordinates, String>, Invalid> {
    // The listing drops a leading `./` from the paths that it finds.
    let pieces = pieces(written.trim_start_matches("./"));
    if pieces.iter().all(|piece| matches!(piece, Piece::Literal(_))) {
        return Ok([(Coordinates::new(), written.to_owned())].into());
    }
    let invalid = |message: String, help: &str| Invalid::new("file", message, help);
    let mut found = BTreeMap::new();
    for path in candidates(&pieces, folder)? {
        let place = match &readings(&pieces, &path).into_iter().unique().collect_vec()[..] {
            [] => continue,
            [place] => place.clone(),
            [one, other, ..] => {
                let message = format!("`{path}` can be read as {} and as {}", describe(one), describe(other));
                return Err(invalid(message, "spell out more of the name around each `{…}`"));
            }
        };
        if let Some(other) = found.insert(place.clone(), path.clone()) {
            let both = if place.is_empty() { "match".to_owned() } else { format!("have {}", describe(&place)) };
            return Err(invalid(
                format!("`{other}` and `{path}` both {both}"),
                "put `{NAME}` where they differ, to make it an axis",
            ));
        }
    }
    let Some(first) = found.keys().next() else {
        return Err(invalid(
            format!("no file matches `{written}`"),
            &format!("a relative path starts from {}", folder.display()),
        ));
    };
    // A stray copy such as `run_L64_old.dat` must not turn the sizes into words.
    for axis in first.keys() {
        let is_number = |place: &Coordinates| place[axis].number().is_some();
        if let Some((place, path)) =
            found.iter().find(|(place, _)| !is_number(place)).filter(|_| found.keys().any(is_number))
        {
            let message = format!("`{axis}` is a number in other files, but `{}` in `{path}`", place[axis]);
            return Err(invalid(message, "move that file away, or spell out more of the name"));
        }
    }
    Ok(found)
}

fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut pieces = Vec::new();
    while let Some(first) = rest.chars().next() {
        let axis = rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).filter(|(name, _)| is_name(name));
        let (piece, after) = match axis {
            Some((name, after)) => (Piece::Axis(name), after),
            None if first == '*' => (Piece::Anything, rest.trim_start_matches('*')),
            None => (Piece::Literal(&rest[..first.len_utf8()]), &rest[first.len_utf8()..]),
        };
        pieces.push(piece);
        rest = after;
    }
    pieces
}

/// The files that match if each `{NAME}` is a `*`, with their paths from the folder.
fn candidates(pieces: &[Piece], folder: &Path) -> Result<Vec<String>, Invalid> {
    let parts = pieces
        .iter()
        .map(|piece| if let Piece::Literal(text) = piece { Pattern::escape(text) } else { "*".to_owned() });
    let wild = parts.dedup_by(|a, b| a == "*" && b == "*").join("");
    let unlisted = |cause: String| Invalid::new("file", format!("cannot list the files: {cause}"), "");
    let folder = if Path::new(&wild).is_absolute() {
        Default::default()
    } else {
        std::path::absolute(folder.join(".")).map_err(|error| unlisted(error.to_string()))?
    };
    let whole = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(wild);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let paths = glob::glob_with(&whole.to_string_lossy(), options).map_err(|error| unlisted(error.to_string()))?;
    let paths = paths.filter_ok(|path| !path.is_dir()).map_ok(|path| {
        path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    });
    paths.try_collect().map_err(|error| unlisted(error.to_string()))
}

/// Each way in which a path fits the pieces. An axis that is named twice has one value.
fn readings(pieces: &[Piece], path: &str) -> Vec<Coordinates> {
    let ends = || (0..=path.find('/').unwrap_or(path.len())).filter(|&end| path.is_char_boundary(end));
    match pieces {
        [] => path.is_empty().then(Coordinates::new).into_iter().collect(),
        [Piece::Literal(text), rest @ ..] => path.strip_prefix(text).map_or_else(Vec::new, |path| readings(rest, path)),
        [Piece::Anything, rest @ ..] => ends().flat_map(|end| readings(rest, &path[end..])).collect(),
        [Piece::Axis(name), rest @ ..] => {
            let places =
                ends().skip(1).flat_map(|end| readings(rest, &path[end..]).into_iter().map(move |place| (end, place)));
            let with_axis = |(end, mut place): (usize, Coordinates)| {
                let text = &path[..end];
                let value = text
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_finite())
                    .map_or_else(|| text.into(), Scalar::Number);
                place.insert((*name).to_owned(), value.clone()).is_none_or(|other| other == value).then_some(place)
            };
            places.filter_map(with_axis).collect()
        }
    }
}
