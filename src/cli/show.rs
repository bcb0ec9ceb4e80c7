//! `spinodal show`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::{Exit, Session, print};
use crate::formats::write_npz;
use crate::report::{Unwritten, pretty};
use crate::run::Run;
use crate::store::write_parquet;
use crate::table::Table;

/// A table for the eye is cut to this many rows.
const MAX_ROWS: usize = 400;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The experiment's YAML file
    file: PathBuf,
    /// The node, or NODE.TABLE for another of its tables
    node: String,
    /// How to write it [default: by the extension of --output, or else table]
    #[arg(long, short)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Aligned and rounded, for reading
    Table,
    /// With every digit
    Csv,
    /// An array of rows
    Json,
    /// For pandas, Polars and DuckDB
    Parquet,
    /// For NumPy: an array for each column
    Npz,
}

pub(super) fn show(session: &Session, arguments: &Arguments) -> Result<Exit> {
    let format = match (arguments.format, &arguments.output) {
        (Some(format), _) => format,
        _ if session.shared.json => Format::Json,
        (None, Some(path)) => {
            let format = path.extension().and_then(|ending| Format::from_str(ending.to_str()?, true).ok());
            format.context("--output ends in none of .csv, .json, .parquet and .npz; choose with --format")?
        }
        (None, None) => Format::Table,
    };
    let to_terminal = arguments.output.is_none() && io::stdout().is_terminal();
    let is_binary = [Format::Parquet, Format::Npz].contains(&format);
    ensure!(!is_binary || !to_terminal, "this format is not for a terminal; add --output PATH");

    let plan = session.plan(&arguments.file)?;
    let store = session.store(&plan)?;
    let table = Run::survey(&plan, &store, &[])?.table(&arguments.node)?;
    match &arguments.output {
        None => print(|out| write(&table, format, MAX_ROWS, out))?,
        Some(path) => {
            let mut out = BufWriter::new(std::fs::File::create(path).context(Unwritten(path.clone()))?);
            write(&table, format, usize::MAX, &mut out).and_then(|()| out.flush()).context(Unwritten(path.clone()))?;
        }
    }
    Ok(Exit::Done)
}

fn write(table: &Table, format: Format, limit: usize, out: &mut (dyn Write + Send)) -> io::Result<()> {
    match format {
        Format::Table => writeln!(out, "{}", pretty(table, limit).map_err(io::Error::other)?),
        Format::Csv => table.write_csv(out),
        Format::Json => table.write_json(out),
        Format::Parquet => write_parquet(table, out),
        Format::Npz => write_npz(table, out),
    }
}
