//! Text as rows of cells: what tables and edge lists have in common.

use std::borrow::Cow;

use itertools::Itertools;

use super::rows::{Row, Rows};
use super::{Error, number};

/// The layout of a file is judged from this many rows at its top.
pub const HEAD: usize = 1000;

/// A text file whose separator is known.
pub struct Sheet<'a> {
    pub text: &'a str,
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    /// The first rows.
    pub head: Vec<Row<'a>>,
}

/// Turns bytes into text: UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

impl<'a> Sheet<'a> {
    pub fn new(text: &'a str) -> Result<Self, Error> {
        marked(text).unwrap_or_else(|| Self::cut(text, b' '))
    }

    pub fn cut(text: &'a str, separator: u8) -> Result<Self, Error> {
        Ok(Self { text, separator, head: Rows::new(text, 0, separator).take(HEAD).try_collect()? })
    }

    /// The rows from one of the first on.
    pub fn rows_from(&self, first: &Row) -> Rows<'a> {
        Rows::new(self.text, first.span().start, self.separator)
    }

    /// The comment right above the rows, cut into cells: NumPy and gnuplot users keep the header there.
    pub fn commented_header(&self) -> Option<Row<'a>> {
        let above = self.text[..self.head.first()?.span().start].trim_end();
        let comment = above.rsplit(['\n', '\r']).next()?.trim_start().trim_start_matches(['#', '%', ' ', '\t']);
        let cut = |separator| Rows::new(above, above.len() - comment.len(), separator).next()?.ok();
        [self.separator, b',', b' ']
            .into_iter()
            .filter_map(cut)
            // A comment such as `L 16` is a remark.
            .filter(|row| row.filled().len() == self.width() && !row.cells.iter().any(|cell| number::is_numeric(cell)))
            .min_by_key(|row| row.cells.iter().filter(|cell| cell.ends_with(',')).count())
    }

    /// The commonest number of cells in a row; of two as common, that of the later row.
    pub fn width(&self) -> usize {
        let widths = self.head.iter().map(|row| row.filled().len());
        let counts = widths.clone().counts();
        widths.max_by_key(|width| counts[width]).unwrap_or(0)
    }
}

/// The text cut by the first of tab, semicolon and comma that cuts most rows, unless runs of spaces and tabs part them.
fn marked(text: &str) -> Option<Result<Sheet<'_>, Error>> {
    let most = |rows: &[Row], test: &dyn Fn(&Row) -> bool| {
        2 * rows.iter().filter(|row| test(row)).count() >= rows.len().max(1)
    };
    let heads = [b'\t', b';', b','].into_iter().map(|mark| {
        let mut rows = Vec::new();
        let ended = Rows::new(text, 0, mark).take(HEAD).try_for_each(|row| row.map(|row| rows.push(row)));
        (mark, rows, ended)
    });
    // A spreadsheet may end each row with a separator, even where there is one column.
    let is_cut = |row: &Row| row.filled().len() > 1 || row.cells.len() > 1 && number::is_numeric(&row.cells[0]);
    let (separator, rows, ended) = heads.into_iter().find(|(_, rows, _)| most(rows, &is_cut))?;
    // Columns may be aligned with spaces and tabs together, hold decimal commas, or end in NetworkX's `{...}`.
    let aligned = |row: &Row| {
        let words = text[row.span()].split_ascii_whitespace().collect_vec();
        words.len() > 1 && words.iter().all(|word| number::is_numeric(word))
            || words.get(2).is_some_and(|word| word.starts_with("{'"))
    };
    // Between single tabs, an empty cell is a missing value.
    let numbers = |row: &Row| row.filled().iter().all(|cell| number::is_numeric(cell));
    (!most(&rows, &aligned) || most(&rows, &numbers)).then(|| ended.map(|()| Sheet { text, separator, head: rows }))
}
