//! Drawing: a plain description of a figure becomes SVG, and the SVG becomes PNG and PDF.
//!
//! Lengths are in points. Labels are typeset: `chi L^(-gamma/nu)` gets Greek letters, italics and an exponent. The
//! font is built in, and the same description always gives the same bytes.

mod canvas;
mod chart;
mod color;
mod export;
mod legend;
mod marks;
mod page;
mod scale;
mod snapshot;
mod text;

use serde::{Deserialize, Serialize};

pub use export::{Error, Rendered};
pub use text::number;

/// Panels in a grid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figure {
    /// The heading above all panels.
    pub title: String,
    /// The panels, row by row.
    pub panels: Vec<Panel>,
    /// How many panels a row holds. By default the grid is about as wide as high.
    pub columns: Option<usize>,
    /// Whether panels are lettered (a), (b), ….
    pub letters: bool,
}

/// One cell of a figure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Panel {
    /// The heading above it.
    pub title: String,
    /// What it shows.
    pub content: Content,
}

/// What a panel shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    /// Data between two axes.
    Chart(Box<Chart>),
    /// A configuration of a lattice.
    Snapshot(Snapshot),
}

/// Data between two axes. What an axis cannot show, such as zero on a logarithmic one, is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chart {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// What colours stand for.
    pub colors: Colors,
    /// What each kind of dash stands for.
    pub dashes: Vec<String>,
    /// Curves.
    pub series: Vec<Series>,
    /// A cloud of any number of dots: x, y and the colour's value.
    pub dots: Vec<[f64; 3]>,
}

/// An axis of a chart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// Whether it is logarithmic.
    pub log: bool,
    /// Its lower and upper end. By default it spans the data.
    pub range: Option<[f64; 2]>,
    /// Words for the positions 0, 1, …, if it is an axis of categories.
    pub names: Vec<String>,
    /// Values at which a reference line crosses it.
    pub lines: Vec<f64>,
}

/// What the colours of a chart stand for. Numbers get ordered colours: a few in a legend, many on a colour bar.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Colors {
    /// The quantity's name. Without it or `names`, there is no legend of colours.
    pub label: String,
    /// Words for the values 0, 1, …, if they are categories.
    pub names: Vec<String>,
    /// The values to spread colours over besides the chart's own, so that panels agree.
    pub values: Vec<f64>,
}

/// One curve.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    /// The value that picks its colour and marker.
    pub color: f64,
    /// Its kind of dash; 0 is solid.
    pub dash: usize,
    /// How it is drawn.
    pub style: Style,
    /// Its points, in the order that a line joins them.
    pub points: Vec<Point>,
}

/// How a curve is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// Markers with error bars, joined by a line; just the line where markers would crowd.
    #[default]
    Both,
    /// Markers with error bars.
    Points,
    /// A line, with errors as a band.
    Line,
}

/// A point of a curve.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Point {
    /// Its place along the horizontal axis.
    pub x: f64,
    /// Its height. Without one, the line has a gap here.
    pub y: Option<f64>,
    /// The error of `x`, or 0.
    pub x_err: f64,
    /// The error of `y`, or 0.
    pub y_err: f64,
}

/// A configuration, drawn as a grid of cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// How many sites a row holds.
    pub width: usize,
    /// The sites' values, row by row from the top.
    pub sites: Vec<f32>,
    /// Words for the states 0, 1, …. Without them, the values are opinions between −1 and 1.
    pub states: Vec<String>,
}

#[cfg(test)]
mod tests;
