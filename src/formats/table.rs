//! Tables of numbers and labels.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use itertools::Itertools;

use super::number::{self, DecimalMarks};
use super::sheet::{self, Row, Sheet};
use super::{Error, parquet, shown};

/// Reads Parquet, or text separated by commas, semicolons, tabs or spaces, into Float64 and Utf8 columns.
///
/// `columns` names the columns in order, in place of any header. Every number is finite and no cell is null.
pub fn table(bytes: &[u8], columns: Option<&[String]>) -> Result<RecordBatch, Error> {
    let named = if bytes.starts_with(b"PAR1") { parquet::read(bytes, columns)? } else { read(bytes, columns)? };
    if let Some(name) = named.iter().map(|(name, _)| name).duplicates().next() {
        return Err(Error::File(format!("two columns are called {}; name them apart with `columns:`", shown(name))));
    }
    RecordBatch::try_from_iter(named).map_err(|error| Error::File(error.to_string()))
}

enum Column {
    Numbers(Vec<f64>),
    Labels(Vec<String>),
}

fn read(bytes: &[u8], given: Option<&[String]>) -> Result<Vec<(String, ArrayRef)>, Error> {
    let sheet = Sheet::new(&sheet::decode(bytes))?;
    let width = sheet.width();
    let Some(start) = sheet.head.iter().position(|row| is_data(row, width)) else {
        return Err(Error::File("the file holds no rows of numbers".into()));
    };
    let (above, body) = sheet.head.split_at(start);
    let names = names(&sheet, above, &body[0], given)?;

    let mut columns = (0..names.len()).map(|index| empty_column(body, index)).collect_vec();
    let mut marks = DecimalMarks::default();
    for row in sheet.rows().skip(start) {
        if row.cells.len() < names.len() || row.filled().len() > names.len() {
            return Err(ragged(&row, names.len()));
        }
        for ((cell, column), name) in row.cells.into_iter().zip(&mut columns).zip(&names) {
            match column {
                Column::Labels(labels) => labels.push(cell),
                Column::Numbers(numbers) => {
                    let value = number::parse(&cell).filter(|value| value.is_finite());
                    numbers.push(value.ok_or_else(|| not_a_number(row.line, name, &cell))?);
                    marks.see(row.line, &cell);
                }
            }
        }
    }
    marks.check()?;

    let arrays = names.into_iter().zip(columns).filter_map(|(name, column)| match column {
        Column::Numbers(numbers) => Some((name, Arc::new(Float64Array::from(numbers)) as ArrayRef)),
        Column::Labels(labels) if labels.iter().all(String::is_empty) => None,
        Column::Labels(labels) => Some((name, Arc::new(StringArray::from(labels)) as ArrayRef)),
    });
    Ok(arrays.collect())
}

/// Tells data from a title or a header. A doubtful row counts as data, where it is refused rather than dropped.
fn is_data(row: &Row, width: usize) -> bool {
    let cells = row.filled();
    let numbers = cells.iter().filter(|cell| number::parse(cell).is_some()).count();
    numbers > 0 && (cells.len() == width || 2 * numbers > cells.len())
}

/// A column holds numbers if at least half of its first cells do.
fn empty_column(body: &[Row], index: usize) -> Column {
    let cells = body.iter().filter_map(|row| row.cells.get(index)).filter(|cell| !cell.is_empty());
    let numbers = cells.clone().filter(|cell| number::is_numeric(cell)).count();
    if numbers > 0 && 2 * numbers >= cells.count() { Column::Numbers(Vec::new()) } else { Column::Labels(Vec::new()) }
}

/// The columns' names: those given, the row above the data, or the comment above the data.
fn names(sheet: &Sheet, above: &[Row], first: &Row, given: Option<&[String]>) -> Result<Vec<String>, Error> {
    let width = sheet.width();
    let fits = |row: &Row| row.filled().len() >= width && row.filled().len() <= first.cells.len().max(width);
    let commented = sheet.commented_header().filter(|row| above.is_empty() && fits(row));
    let header = above.last().or(commented.as_ref());
    if let Some(given) = given {
        let found =
            header.filter(|row| fits(row)).map_or_else(|| vec![String::new(); width], |row| row.filled().into());
        return renamed(&found, given);
    }
    let Some(header) = header else {
        return Err(Error::at(first.line, format!("there is no header; name the {width} columns with `columns:`")));
    };
    if !fits(header) {
        let message = format!(
            "as a header this names {} columns, but the rows have {width}; mend it, or name them with `columns:`",
            header.filled().len()
        );
        return Err(Error::at(header.line, message));
    }
    if let [.., upper, lower] = above
        && fits(upper)
        && upper.line + 1 == lower.line
    {
        let message = format!(
            "this line and line {} could both be the header; put # before one, or name the columns with `columns:`",
            upper.line
        );
        return Err(Error::at(lower.line, message));
    }
    // pandas leaves its index without a name.
    let name = |(index, cell): (usize, &String)| match (index, cell.is_empty()) {
        (0, true) => "index".to_owned(),
        (_, true) => format!("column_{}", index + 1),
        _ => cell.clone(),
    };
    Ok(header.filled().iter().enumerate().map(name).collect())
}

/// The names given in place of those found, unless they miscount or contradict them.
pub fn renamed(found: &[String], given: &[String]) -> Result<Vec<String>, Error> {
    if found.len() != given.len() {
        let message = format!("`columns:` names {} columns, but the file has {}", given.len(), found.len());
        return Err(Error::File(message));
    }
    match given.iter().zip(found).find(|(new, old)| new != old && found.contains(new)) {
        Some((moved, _)) => Err(Error::File(format!(
            "the file's header has {} in another place than `columns:`; follow the file's order, or drop `columns:`",
            shown(moved)
        ))),
        None => Ok(given.to_vec()),
    }
}

fn ragged(row: &Row, width: usize) -> Error {
    let cells = row.filled().len();
    Error::at(row.line, format!("this row has {cells} cells, but the table has {width} columns; mend or remove it"))
}

fn not_a_number(line: usize, column: &str, cell: &str) -> Error {
    let found = if cell.is_empty() { "is empty".to_owned() } else { format!("holds {}", shown(cell)) };
    Error::at(line, format!("column {} {found} where a finite number belongs; mend or remove the row", shown(column)))
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::Float64Type;
    use proptest::prelude::*;

    use super::*;

    const CLEAN: &str = "L,q,M\n16,0.21,-0.75\n32,0.225,1e-3\n";

    fn names(list: &str) -> Vec<String> {
        list.split(' ').map(String::from).collect()
    }

    #[test]
    fn reads_numbers_and_labels() {
        let batch = table(b",M,note\n0,0.5,\"two\n# lines\"\n1,2,\"a, b\"\n", None).unwrap();
        assert_eq!(batch["index"].as_primitive::<Float64Type>().values(), &[0.0, 1.0]);
        assert_eq!(batch["M"].as_primitive::<Float64Type>().values(), &[0.5, 2.0]);
        assert_eq!(batch["note"].as_string::<i32>(), &StringArray::from(vec!["two\n# lines", "a, b"]));
    }

    #[test]
    fn files_as_people_save_them_read_like_the_clean_one() {
        let clean = table(CLEAN.as_bytes(), None).unwrap();
        for text in [
            "\u{feff}L,q,M\r\n16,0.21,-0.75\r\n32,0.225,1e-3",
            "L,q,M\r16,0.21,-0.75\r32,0.225,1e-3\r",
            "sep=;\nL;q;M\n16;0,21;−0,75\n;;\n32;0,225;1,0E-3\n",
            "Results of run 7\n\nL\tq\tM\n16\t0.21\t-0.75\n  \n32\t0.225\t0.001\n",
            "L , \"q\", M,\n16, 0.21 , -0.75,\n32.0, 0.225, 1D-3,\n,,,\n",
            "# made by \"sim\n#  L\tq   M\n  16\t\t0.21  -0.75 # odd\n# gap\n  32 0.225\t0.001 \n",
            "My three words\n\nL q M\n16 0,21 -0,75\n32 0,225 0,001\n",
            "L,q,M,empty\n16,0.21,-0.75,\n32,0.225,1e-3,\n",
        ] {
            assert_eq!(table(text.as_bytes(), None).unwrap(), clean, "{text:?}");
        }
        let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
        assert_eq!(table(&utf16, None).unwrap(), clean);
        for text in ["16 0.21 -0.75\n32 0.225 1e-3", "size,noise,m\n16,0.21,-0.75\n32,0.225,1e-3", CLEAN] {
            assert_eq!(table(text.as_bytes(), Some(&names("L q M"))).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn faults_are_refused_with_their_line() {
        for (text, expected) in [
            ("a,b\n\n# note\n1,2\n\n3,NaN\n", "line 6: column `b` holds `NaN`"),
            ("a,b\r\n1,2\r\n3,\r\n4,5\r\n", "line 3: column `b` is empty"),
            ("a,b\n#N/A,2\n3,4\n", "line 2: column `a` holds `#N/A`"),
            ("a,b\nabout 1,2\n3,4\n", "line 2: column `a` holds `about 1`"),
            ("a b c\n1 2\n3 4 5\n6 7 8\n", "line 2: this row has 2 cells"),
            ("a,b\n1,\"x\ny\"\n2,z,9\n3,w\n", "line 4: this row has 3 cells"),
            ("a,b\n1,\"x\n2,y\n", "line 2: a quote"),
            ("a;b\n1,234;2\n", "line 2: the comma in `1,234`"),
            ("a;b\n1,5;2\n1.234;3\n", "line 2: `1,5` has a comma, but `1.234` on line 3"),
            ("T,M\nK,A/m\n1,2\n", "line 2: this line and line 1"),
            ("1 2 3\n4 5 6\n", "line 1: there is no header; name the 3 columns"),
            ("a,a\n1,2\n", "two columns are called `a`"),
            ("a,b\n", "the file holds no rows"),
            ("", "the file holds no rows"),
        ] {
            let message = table(text.as_bytes(), None).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{text:?} gave {message}");
        }
        let message = |list| table(CLEAN.as_bytes(), Some(&names(list))).unwrap_err().to_string();
        assert!(message("L q").contains("names 2 columns, but the file has 3"));
        assert!(message("q L M").contains("`q` in another place"));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn numbers_come_back_exactly(
            rows in prop::collection::vec([-1e200..1e200f64, -1.0..1.0], 1..9),
            separator in prop::sample::select(vec![",", ";", "\t", "  ", ", "]),
        ) {
            let lines = rows.iter().map(|[x, y]| format!("{x:e}{separator}{y}")).join("\n");
            let batch = table(format!("x{separator}y\n{lines}").as_bytes(), None).unwrap();
            for (index, name) in ["x", "y"].into_iter().enumerate() {
                let written = rows.iter().map(|row| row[index]).collect_vec();
                prop_assert_eq!(batch[name].as_primitive::<Float64Type>().values().to_vec(), written);
            }
        }

        #[test]
        fn any_text_gives_rows_or_a_message(text in "[0-2a,;.\"#\t\n {]{0,40}") {
            prop_assert!(table(text.as_bytes(), None).map_or(true, |batch| batch.num_rows() > 0));
            prop_assert!(crate::formats::edges(text.as_bytes()).map_or(true, |list| !list.edges.is_empty()));
        }
    }
}
