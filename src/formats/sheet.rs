//! Text cut into rows of cells: what tables and edge lists have in common.

use itertools::Itertools;

use super::{Error, number};

/// The layout of a file is judged from this many rows at its top.
const HEAD: usize = 1000;

/// A row that is not empty.
pub struct Row {
    /// The line on which it starts.
    pub line: usize,
    /// Its cells, without the spaces around them.
    pub cells: Vec<String>,
}

impl Row {
    /// The cells up to the last that holds something.
    pub fn filled(&self) -> &[String] {
        &self.cells[..self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)]
    }
}

/// A text file whose separator is known.
pub struct Sheet {
    /// With `\n` ending each line and comments left blank, so that lines keep their numbers.
    text: String,
    separator: u8,
    /// The last comment above the first row, without its mark.
    comment: Option<(usize, String)>,
    /// The first rows.
    pub head: Vec<Row>,
}

/// Turns bytes into text: UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

impl Sheet {
    /// Drops the comments of decoded text and finds its separator.
    pub fn new(source: &str) -> Result<Self, Error> {
        let mut text = String::with_capacity(source.len() + 1);
        let (mut comment, mut started, mut open_quote) = (None, false, None);
        for (line, content) in (1..).zip(source.lines()) {
            let trimmed = content.trim();
            if open_quote.is_none() && is_comment(trimmed) {
                if !started {
                    comment = Some((line, trimmed.trim_start_matches(['#', '%']).trim().to_owned()));
                }
            } else if content.contains([char::REPLACEMENT_CHARACTER, '\0']) {
                return Err(Error::at(line, "this is not UTF-8 text; unpack the file, or save it as CSV in UTF-8"));
            } else {
                if content.matches('"').count() % 2 == 1 {
                    open_quote = open_quote.xor(Some(line));
                }
                started |= !trimmed.is_empty();
                text.push_str(content);
            }
            text.push('\n');
        }
        if let Some(line) = open_quote {
            return Err(Error::at(line, "a quote (\") opens here and never closes; close it or remove it"));
        }
        let separator = separator(&text);
        if separator == b' ' {
            text = text.replace('\t', " ");
        }
        let head = rows(&text, separator).take(HEAD).collect();
        Ok(Self { text, separator, comment, head })
    }

    /// All the rows.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        rows(&self.text, self.separator)
    }

    /// The comment right above the rows, cut into cells: NumPy and gnuplot users keep the header there.
    pub fn commented_header(&self) -> Option<Row> {
        let (line, comment) = self.comment.as_ref()?;
        let comment = if self.separator == b' ' { comment.replace(['\t', ','], " ") } else { comment.clone() };
        rows(&comment, self.separator).next().map(|row| Row { line: *line, ..row })
    }

    /// The commonest number of cells in a row; of two as common, that of the later row.
    pub fn width(&self) -> usize {
        let widths = self.head.iter().map(|row| row.filled().len());
        let counts = widths.clone().counts();
        widths.max_by_key(|width| counts[width]).unwrap_or(0)
    }
}

/// A spreadsheet's `#N/A` is a missing value: taking it for a comment would drop its row in silence.
fn is_comment(text: &str) -> bool {
    text.starts_with(['#', '%']) && !text.split([',', ';', '\t', ' ']).next().is_some_and(number::is_missing)
}

/// The first of tab, semicolon and comma that cuts most rows, or else runs of spaces and tabs.
fn separator(text: &str) -> u8 {
    let in_most_rows = |text: &str, separator: u8, test: &dyn Fn(&[String]) -> bool| {
        let verdicts = rows(text, separator).take(HEAD).map(|row| row.filled().len() > 1 && test(row.filled()));
        verdicts.map(|passed| if passed { 1 } else { -1 }).reduce(|a, b| a + b).is_some_and(|lead: i32| lead >= 0)
    };
    let Some(mark) = [b'\t', b';', b','].into_iter().find(|&mark| in_most_rows(text, mark, &|_| true)) else {
        return b' ';
    };
    // Columns may be aligned with spaces and tabs together, hold decimal commas, or end in NetworkX's `{...}`.
    let numbers = |cells: &[String]| cells.iter().all(|cell| number::is_numeric(cell));
    let aligned = |cells: &[String]| numbers(cells) || cells.get(2).is_some_and(|cell| cell.starts_with("{'"));
    let spaced = text.lines().take(HEAD).join("\n").replace('\t', " ");
    if in_most_rows(&spaced, b' ', &aligned) && !in_most_rows(text, mark, &numbers) { b' ' } else { mark }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        // Reading rows of any length from valid text in memory cannot fail.
        reader.read_record(&mut record).ok().filter(|&more| more)?;
        // The record's own position would be that of the blank lines before it.
        let line = (reader.position().line() as usize - 1).saturating_sub(record.as_slice().matches('\n').count());
        let cells = record.iter().map(|cell| {
            let cell = cell.trim();
            cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
        });
        let cells = if separator == b' ' {
            cells.filter(|cell| !cell.is_empty()).take_while(|&cell| cell != "#").map(str::to_owned).collect()
        } else {
            cells.map(str::to_owned).collect()
        };
        Some(Row { line, cells })
    });
    rows.filter(|row| !row.filled().is_empty())
}
