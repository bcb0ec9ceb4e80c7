//! Colours that stay apart for colour-blind readers.

use std::fmt;

use itertools::Itertools;

use super::{Chart, text};

/// More numbers than this get a colour bar in place of a legend.
const LISTED: usize = 16;
/// How many steps a colour bar has.
pub const STEPS: usize = 64;

/// Okabe and Ito's colours without the yellow, which fades on white, and then some of Tol's muted ones.
const DISTINCT: [u32; 13] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xd55e00, 0xcc79a7, 0x56b4e9, 0x000000, 0x882255, 0x999933, 0x332288, 0x888888,
    0x117733, 0xaa4499,
];

/// Red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rgb(pub [u8; 3]);

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0[0], self.0[1], self.0[2])
    }
}

/// The colour of a category.
pub fn distinct(index: usize) -> Rgb {
    let [_, r, g, b] = DISTINCT[index % DISTINCT.len()].to_be_bytes();
    Rgb([r, g, b])
}

/// A colour from dark (0) to light (1), stopping short of viridis's palest yellow.
pub fn ordered(share: f64) -> Rgb {
    Rgb(colorous::VIRIDIS.eval_continuous(0.9 * share).as_array())
}

/// A colour from blue (0) through white to red (1).
pub fn two_sided(share: f64) -> Rgb {
    Rgb(colorous::RED_BLUE.eval_continuous(0.92 - 0.84 * share).as_array())
}

/// The colours of one chart.
pub struct Palette {
    /// The distinct values, rising.
    values: Vec<f64>,
    /// The colours, by [`Palette::index`].
    pub colors: Vec<Rgb>,
    /// The legend's words for them; none if there is a bar, or nothing to explain.
    pub labels: Vec<String>,
    /// The ends of the colour bar, if there is one.
    pub bar: Option<[f64; 2]>,
}

impl Palette {
    pub fn new(chart: &Chart) -> Self {
        let key = &chart.colors;
        if !key.names.is_empty() {
            let indices = 0..key.names.len();
            let (values, colors) = indices.map(|index| (index as f64, distinct(index))).unzip();
            return Self { values, colors, labels: key.names.clone(), bar: None };
        }
        let own = chart.series.iter().map(|series| series.color).chain(chart.dots.iter().map(|dot| dot[2]));
        let values = own.chain(key.values.iter().copied()).filter(|value| value.is_finite());
        let values = values.sorted_unstable_by(f64::total_cmp).dedup().collect_vec();
        let ramp = |steps: usize| (0..steps).map(|step| ordered(step as f64 / (steps - 1) as f64)).collect();
        let label = |&value: &f64| format!("{} = {}", key.label, text::number(value));
        let labels = values.iter().filter(|_| !key.label.is_empty()).map(label);
        let (colors, labels, bar) = match values[..] {
            [] | [_] => (vec![distinct(0)], labels.collect(), None),
            [low, .., high] if values.len() > LISTED => (ramp(STEPS), Vec::new(), Some([low, high])),
            _ => (ramp(values.len()), labels.collect(), None),
        };
        Self { values, colors, labels, bar }
    }

    /// Which colour a value gets.
    pub fn index(&self, value: f64) -> usize {
        let index = match self.bar {
            Some([low, high]) => ((value - low) / (high - low) * STEPS as f64) as usize,
            None => self.values.partition_point(|&other| other < value),
        };
        index.min(self.colors.len() - 1)
    }
}
