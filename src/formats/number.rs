//! Numbers as programs and spreadsheets write them.

use super::rows::Row;
use super::{Error, shown};

/// A cell's value, which may be NaN or infinite. Takes a decimal comma, a typographic minus and Fortran's `1D-3`.
pub fn parse(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        // Words are told from numbers without a copy.
        cell.bytes().next_back().filter(u8::is_ascii_digit)?;
        let plain = cell.replace(',', ".").replace('−', "-").replace(['D', 'd'], "e");
        plain.parse().ok().filter(|_| !cell.starts_with(','))
    })
}

/// The plainly written number that some text starts with, and its length.
#[inline(always)]
pub fn leading(text: &[u8]) -> Option<(f64, usize)> {
    // A spin is one digit, whose sign no processor can guess, so this does not branch on it.
    let sign = usize::from(text.first() == Some(&b'-'));
    match text.get(sign..sign + 2) {
        Some(&[digit @ b'0'..=b'9', ..=b',' | b';']) => Some((f64::from(digit - b'0') * [1.0, -1.0][sign], sign + 1)),
        _ => fast_float2::parse_partial(text).ok(),
    }
}

/// Whether a cell is a number, or what programs write in place of one.
pub fn is_numeric(cell: &str) -> bool {
    parse(cell).is_some() || is_missing(cell)
}

/// Whether a cell is a word for "no value".
pub fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 10] = ["nan", "na", "n/a", "null", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"];
    WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Refuses a file whose points and commas could as well set off thousands, given its rows and its columns of numbers.
pub fn check_decimal_marks<'a>(rows: impl Iterator<Item = Row<'a>>, columns: &[usize]) -> Result<(), Error> {
    let (mut point, mut comma, mut comma_is_decimal) = (None, None, false);
    for row in rows {
        for cell in columns.iter().map(|&column| &row.cells[column]) {
            if let Some((whole, fraction)) = cell.split_once(',') {
                let whole = whole.trim_start_matches(['-', '−', '+']);
                comma_is_decimal |= fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0');
                comma.get_or_insert_with(|| (row.line(), shown(cell)));
            } else if cell.contains('.') {
                point.get_or_insert_with(|| (row.line(), shown(cell)));
            }
        }
    }
    let Some((line, comma)) = comma else { return Ok(()) };
    let cause = match point {
        Some((other, point)) => format!("{comma} has a comma, but {point} on line {other} has a point"),
        None if comma_is_decimal => return Ok(()),
        None => format!("the comma in {comma} may be a decimal comma or set off thousands"),
    };
    Err(Error::at(line, format!("{cause}; save the file with decimal points and no thousands separators")))
}
