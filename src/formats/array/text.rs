//! Matrices and labels as text. They are tables, whose columns need no names.

use std::sync::Arc;

use arrow_array::Float64Array;
use bytes::Bytes;
use itertools::{Itertools, izip};

use super::{Array, Named};
use crate::formats::columns::{Body, Columns};
use crate::formats::rows::Row;
use crate::formats::sheet::{self, Sheet};
use crate::formats::{Error, Extent, header, is_parquet, shown, table};

/// Rows may be very long, so the layout is judged from this much text and the next few lines.
const HEAD_BYTES: usize = 1 << 18;

/// Reads a sample from each row. `given` are the columns that hold labels: those so named in the header, or the first.
pub fn matrix(bytes: &[u8], given: Option<&[String]>, extent: Extent) -> Result<Array, Error> {
    if is_parquet(bytes) {
        return Err(Error::File("this is a Parquet file; read it with `load: table`, or save it as .npz".into()));
    }
    let text = sheet::decode(bytes);
    let mut ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).filter(|&end| end > HEAD_BYTES);
    let sheet = Sheet::new(&text[..ends.nth(4).unwrap_or(text.len())])?;
    let width = sheet.width();
    let is_data = |(place, row): (usize, &Row)| header::is_data(row, width) && !counts_columns(&sheet, place);
    let Some(start) = sheet.head.iter().enumerate().position(is_data) else {
        return Err(Error::File("the file holds no rows of numbers".into()));
    };
    let (above, body) = sheet.head.split_at(start);
    header::check_one(above, |row| row.filled().len() == width)?;
    check_blocks(&text, body, width)?;
    let commented = sheet.commented_header().filter(|_| above.is_empty());
    let roles = roles(above.last().or(commented.as_ref()), &body[0], &text, width, given)?;
    let name = |(place, role): (usize, &Role)| match role {
        Role::Label(name) => name.clone(),
        _ => (place + 1).to_string(),
    };
    let names = roles.iter().enumerate().map(name).collect_vec();
    let is_site = |column: usize| matches!(roles[column], Role::Site);
    let Columns { apart, matrix } = Body::new(&text, sheet.separator, body, &names, is_site, extent).read()?;

    let (mut sites, mut labels) = (Vec::new(), Vec::new());
    for (role, name, column) in izip!(&roles, &names, apart) {
        match (role, column) {
            (_, None) => sites.push(name),
            (Role::Index, _) => {}
            (Role::Label(_), Some(column)) => labels.push((name.clone(), column)),
            (Role::Site, Some(_)) => {
                let message = format!("column {name} holds no numbers; if it is a label, name it in a header");
                return Err(body[0].fault(message));
            }
        }
    }
    if sites.len() < 2 {
        let message = "a sample is a row of several numbers; part them with spaces or commas, or use `load: table`";
        return Err(body[0].fault(message));
    }
    let top = matrix.chunks(sites.len()).take(100).collect_vec();
    if let Some(stray) = stray(&top) {
        return Err(body[0].fault(format!(
            "column {} holds such as {}, where the others hold a few states; if it is a label, name every column in \
             a header, or put it first and name it with `columns:`",
            sites[stray], top[0][stray]
        )));
    }
    if given.is_none() && labels.is_empty() && has_one_too_many(&top) {
        return Err(body[0].fault(format!(
            "{} columns are one more than a lattice has; if one is a label, name it in a header, or put it first and \
             name it with `columns:`; if all are sites, write `columns: []`",
            sites.len()
        )));
    }
    let (is_counted, read) = (extent == Extent::Whole, matrix.len() / sites.len());
    let rows = if is_counted { read } else { read * text.len() / body[body.len() - 1].span().end };
    let values = Arc::new(Float64Array::new(if is_counted { matrix } else { Vec::new().into() }, None));
    Ok(Array { shape: vec![rows, sites.len()], is_counted, values, name: None, labels })
}

/// Refuses lattices that are written as squares of rows with an empty line after each.
fn check_blocks(text: &str, body: &[Row], width: usize) -> Result<(), Error> {
    let is_gap = |pair: &[Row]| text[pair[0].span().end..pair[1].span().start].matches('\n').count() > 1;
    let gaps = body.windows(2).positions(is_gap).map(|gap| gap + 1);
    if width > 2 && body.len() > width && gaps.eq((width..body.len()).step_by(width)) {
        let message = format!("each {width} rows seem to be one lattice; save each sample as one row, or as .npy");
        return Err(body[width].fault(message));
    }
    Ok(())
}

/// A column at either end that mostly holds other values than the two or three of those in the middle.
fn stray(rows: &[&[f64]]) -> Option<usize> {
    const ENDS: usize = 3;
    let width = rows[0].len();
    let states = few_states(rows, ENDS).filter(|states| rows.len() >= 10 && states.len() >= 2)?;
    let is_stray = |&place: &usize| 2 * rows.iter().filter(|row| !states.contains(&row[place])).count() > rows.len();
    (0..ENDS).chain(width - ENDS..width).find(is_stray)
}

/// The values in all but so many columns at each end, if there are at most three.
fn few_states(rows: &[&[f64]], ends: usize) -> Option<Vec<f64>> {
    let mut states = Vec::<f64>::new();
    for value in rows.iter().flat_map(|row| row.iter().skip(ends).dropping_back(ends)) {
        if !states.iter().any(|state| state.to_bits() == value.to_bits()) {
            states.push(Some(*value).filter(|_| states.len() < 3)?);
        }
    }
    Some(states)
}

/// Whether columns of a few states are a square or a cube and one more, as with a label such as the phase, which
/// takes the spins' own values.
fn has_one_too_many(rows: &[&[f64]]) -> bool {
    // Chains of 10 or 50 sites are too usual to doubt.
    const FEWEST: usize = 64;
    let rest = rows[0].len() - 1;
    let is_lattice = (2..=rest.isqrt()).any(|side| side * side == rest || side * side * side == rest);
    rest >= FEWEST && is_lattice && few_states(rows, 1).is_some()
}

/// What a column holds.
#[derive(Clone)]
enum Role {
    Site,
    Label(String),
    /// The row's number, as pandas and R write it.
    Index,
}

/// Whether a row is the header `0,1,2,…` that pandas gives columns without names. No row of numbers is above one.
fn counts_columns(sheet: &Sheet, place: usize) -> bool {
    let numbers = |row: &Row| row.filled().iter().filter_map(|cell| cell.parse().ok()).collect::<Vec<usize>>();
    let is_first = !sheet.head[..place].iter().any(|row| header::is_data(row, sheet.width()));
    let own = numbers(&sheet.head[place]);
    is_first && own.len() > if sheet.separator == b' ' { 4 } else { 2 } && own.iter().copied().eq(0..own.len())
}

/// Among names such as `s0, s1, s2`, one without a number, or of a rare kind such as `J2`, is that of a label.
fn roles(
    above: Option<&Row>,
    first: &Row,
    text: &str,
    width: usize,
    given: Option<&[String]>,
) -> Result<Vec<Role>, Error> {
    let mut names = above.map_or(Vec::new(), |row| row.filled().iter().map(ToString::to_string).collect());
    // R quotes its row numbers, and leaves them out of the header.
    if names.len() + 1 == width && text[first.span()].starts_with('"') && !text[first.span()].ends_with('"') {
        names.insert(0, String::new());
    }
    let is_numbered = |name: &str| name.trim_end_matches([')', ']']).ends_with(|c: char| c.is_ascii_digit());
    let are_numbered = 2 * names.iter().filter(|name| is_numbered(name)).count() > names.len();
    if let Some(header) = above.filter(|_| are_numbered && names.len() > 2 && names.len() != width) {
        return Err(
            header.fault(format!("this header names {} columns, but the rows have {width}; mend it", names.len()))
        );
    }
    let given_roles = given.unwrap_or_default().iter().cloned().map(Role::Label);
    if names.len() != width {
        return Ok(given_roles.pad_using(width, |_| Role::Site).take(width).collect());
    }
    if let Some(missing) = given.into_iter().flatten().find(|name| !names.contains(name)) {
        return Err(Error::File(format!("its header has no column {}; mend `columns:`", shown(missing))));
    }
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let kinds = names.iter().counts_by(|name| stem(name));
    let most = kinds.values().copied().max().unwrap_or(0);
    let is_rare = |name: &str| kinds[&stem(name)] <= 3 && 2 * kinds[&stem(name)] < most;
    let role = |(place, name): (usize, String)| match name.as_str() {
        "" if place == 0 => Role::Index,
        "Unnamed: 0" => Role::Index,
        _ if given.is_some_and(|given| given.contains(&name))
            || are_numbered && (!is_numbered(&name) || is_rare(&name)) =>
        {
            Role::Label(name)
        }
        _ => Role::Site,
    };
    Ok(names.into_iter().enumerate().map(role).collect())
}

/// Reads a table, which may be all words. Its first row is then the header, unless `given` has other names.
pub fn labels(bytes: &Bytes, given: Option<&[String]>) -> Result<Named, Error> {
    let text = if is_parquet(bytes) { "".into() } else { sheet::decode(bytes) };
    let mut sheet = Sheet::new(&text)?;
    let width = sheet.width();
    if sheet.head.len() < 2 || sheet.head.iter().any(|row| header::is_data(row, width)) {
        return table::named(bytes, given, Extent::Whole);
    }
    // In a lone column, a space parts nothing.
    if sheet.separator == b' ' && given.map_or(sheet.head[0].filled().len(), <[String]>::len) == 1 {
        sheet = Sheet::cut(&text, b',')?;
    }
    let [first, _, ..] = &sheet.head[..] else { return Err(Error::File("the file holds no labels".into())) };
    let found = first.filled().iter().map(ToString::to_string).collect_vec();
    let has_header = given.is_none_or(|given| given.iter().zip(&found).all(|(a, b)| a.eq_ignore_ascii_case(b)));
    let names = header::renamed(&found, given.unwrap_or(&found))?;
    if given.is_none() && sheet.head[1..].iter().any(|row| row.filled() == first.filled()) {
        return Err(first.fault("there is no header; name the columns with `columns:`"));
    }
    header::distinct(&names)?;
    table::columns(&text, sheet.separator, &sheet.head[usize::from(has_header)..], names, Extent::Whole)
}
