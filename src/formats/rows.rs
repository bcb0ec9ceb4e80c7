//! Cutting text into rows and cells. The csv crate knows neither runs of spaces nor a quote after a space.

use std::borrow::Cow;
use std::ops::Range;

use super::{Error, number};

/// A cell without the spaces and quotes around it.
pub type Cell<'a> = Cow<'a, str>;

/// A cell in a column of a known kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Number(f64),
    Word(Cell<'a>),
}

/// A row that is neither empty nor a comment.
pub struct Row<'a> {
    /// The text above it.
    above: &'a str,
    end: usize,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Row<'a> {
    /// The cells up to the last that holds something.
    pub fn filled(&self) -> &[Cell<'a>] {
        &self.cells[..self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)]
    }

    /// Where it stands in the text.
    pub fn span(&self) -> Range<usize> {
        self.above.len()..self.end
    }

    /// The line on which it starts. This counts the lines above, so it is for messages only.
    pub fn line(&self) -> usize {
        1 + self.above.matches(['\n', '\r']).count() - self.above.matches("\r\n").count()
    }

    /// An error in this row.
    pub fn fault(&self, message: impl Into<String>) -> Error {
        Error::at(self.line(), message)
    }
}

/// The rows of a text from some line on.
pub struct Rows<'a> {
    text: &'a str,
    at: usize,
    separator: u8,
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.at < self.text.len() {
            match self.row() {
                Ok(row) if row.filled().is_empty() => {}
                row => return Some(row),
            }
        }
        None
    }
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, at: usize, separator: u8) -> Self {
        Self { text, at, separator }
    }

    /// Reads the next line if it holds just such cells, with numbers that are plainly written and valid. Nearly every
    /// line of a large file does, and this is several times as quick as cutting it first.
    pub fn plain(&mut self, values: &mut [Value<'a>], is_valid: impl Fn(f64) -> bool) -> bool {
        let mut ahead = Self { ..*self };
        let (bytes, last) = (self.text.as_bytes(), values.len() - 1);
        for (index, value) in values.iter_mut().enumerate() {
            ahead.at = ahead.after_blanks(ahead.at);
            match value {
                Value::Number(value) => match fast_float2::parse_partial(&bytes[ahead.at..]) {
                    Ok((number, length)) if is_valid(number) => (*value, ahead.at) = (number, ahead.at + length),
                    _ => return false,
                },
                Value::Word(value) => match ahead.cell() {
                    Ok(word) if !word.is_empty() && !word.starts_with(['#', '%']) => *value = word,
                    _ => return false,
                },
            }
            match bytes.get(ahead.at) {
                _ if index == last => {}
                Some(&byte) if ahead.separates(byte) => ahead.at += 1,
                _ => return false,
            }
        }
        let end = ahead.after_blanks(ahead.at);
        self.at = match bytes[end..] {
            [b'\r', b'\n', ..] => end + 2,
            [b'\n' | b'\r', ..] => end + 1,
            _ => return false,
        };
        true
    }

    fn row(&mut self) -> Result<Row<'a>, Error> {
        let mut row = Row { above: &self.text[..self.at], end: 0, cells: Vec::with_capacity(4) };
        loop {
            self.at = self.after_blanks(self.at);
            let rest = &self.text[self.at..];
            let may_be_comment = row.cells.is_empty() || self.separator == b' ';
            if may_be_comment && is_comment(rest, row.cells.is_empty()) {
                break;
            }
            let cell = self.cell().map_err(|cause| row.fault(cause))?;
            row.cells.push(cell);
            if !self.text.as_bytes().get(self.at).is_some_and(|&byte| self.separates(byte)) {
                break;
            }
            self.at += 1;
        }
        // Spaces at the end of a line part no cell.
        row.cells.pop_if(|last| self.separator == b' ' && last.is_empty());
        row.end = self.until(self.at, is_line_end);
        self.at = (row.end + 1 + usize::from(self.text[row.end..].starts_with("\r\n"))).min(self.text.len());
        Ok(row)
    }

    /// Reads up to a separator or the end of a line.
    fn cell(&mut self) -> Result<Cell<'a>, &'static str> {
        let start = self.at;
        if self.text[start..].starts_with('"') {
            let mut close = start;
            while self.text[close..].starts_with('"') {
                let Some(length) = self.text[close + 1..].find('"') else {
                    self.at = self.text.len();
                    return Err("a quote (\") opens here and never closes; close it or remove it");
                };
                close += length + 2;
            }
            self.at = self.until(close, |byte| self.ends_cell(byte));
            if self.text[close..self.at].trim().is_empty() {
                let inside = readable(self.text[start + 1..close - 1].trim())?;
                return Ok(if inside.contains(['"', '\r']) {
                    inside.replace("\"\"", "\"").replace("\r\n", "\n").into()
                } else {
                    inside.into()
                });
            }
        }
        self.at = self.until(start, |byte| self.ends_cell(byte));
        readable(self.text[start..self.at].trim()).map(Cow::from)
    }

    fn separates(&self, byte: u8) -> bool {
        byte == self.separator || self.separator == b' ' && byte == b'\t'
    }

    fn ends_cell(&self, byte: u8) -> bool {
        self.separates(byte) || is_line_end(byte)
    }

    fn after_blanks(&self, at: usize) -> usize {
        self.until(at, |byte| byte != b' ' && (byte != b'\t' || self.separator == b'\t'))
    }

    fn until(&self, at: usize, stops: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[at..];
        at + rest.iter().position(|&byte| stops(byte)).unwrap_or(rest.len())
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn readable(cell: &str) -> Result<&str, &'static str> {
    match cell.bytes().any(|byte| byte == 0) || !cell.is_ascii() && cell.contains(char::REPLACEMENT_CHARACTER) {
        true => Err("this is not UTF-8 text; unpack the file, or save it as CSV in UTF-8"),
        false => Ok(cell),
    }
}

/// Whether the rest of a line is a comment. A spreadsheet's `#N/A` is none, or its row would be dropped in silence.
fn is_comment(rest: &str, starts_line: bool) -> bool {
    (rest.starts_with('#') || starts_line && rest.starts_with('%'))
        && !rest.split([',', ';', '\t', ' ', '\r', '\n']).next().is_some_and(number::is_missing)
}
