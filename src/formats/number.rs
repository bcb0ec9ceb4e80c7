//! Numbers as programs and spreadsheets write them.

use super::{Error, shown};

/// A cell's value, which may be NaN or infinite. Takes a decimal comma, a typographic minus and Fortran's `1D-3`.
pub fn parse(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let plain = cell.replace(',', ".").replace('−', "-").replace(['D', 'd'], "e");
        plain.parse().ok().filter(|_| !cell.starts_with(',') && !cell.ends_with(','))
    })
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

/// Watches a file's numbers for points and commas that could as well set off thousands.
#[derive(Default)]
pub struct DecimalMarks {
    point: Option<(usize, String)>,
    comma: Option<(usize, String)>,
    comma_is_decimal: bool,
}

impl DecimalMarks {
    /// Takes note of a cell that [`parse`] accepts.
    pub fn see(&mut self, line: usize, cell: &str) {
        if let Some((whole, fraction)) = cell.split_once(',') {
            let whole = whole.trim_start_matches(['-', '−', '+']);
            self.comma_is_decimal |= fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0');
            self.comma.get_or_insert_with(|| (line, shown(cell)));
        } else if self.point.is_none() && cell.contains('.') {
            self.point = Some((line, shown(cell)));
        }
    }

    /// Refuses a file whose numbers can be read in two ways.
    pub fn check(self) -> Result<(), Error> {
        let Some((line, comma)) = self.comma else { return Ok(()) };
        let cause = match self.point {
            Some((other, point)) => format!("{comma} has a comma, but {point} on line {other} has a point"),
            None if self.comma_is_decimal => return Ok(()),
            None => format!("the comma in {comma} may be a decimal comma or set off thousands"),
        };
        Err(Error::at(line, format!("{cause}; save the file with decimal points and no thousands separators")))
    }
}
