//! A configuration as a grid of coloured cells.

use itertools::Itertools;

use super::canvas::Canvas;
use super::color::{self, STEPS};
use super::legend::{self, GAP};
use super::marks::Pen;
use super::{Error, Snapshot, Style};

const SIDE: f64 = 120.0;
/// The size of the picture.
pub const FRAME: [f64; 2] = [SIDE, SIDE];

/// Draws a snapshot with its top left corner at the origin, and on request what its colours mean.
pub fn draw(snapshot: &Snapshot, with_key: bool) -> Result<Canvas, Error> {
    if snapshot.width == 0 || snapshot.sites.is_empty() {
        return Err(Error::Size);
    }
    let continuous = snapshot.states.is_empty();
    let shades = (0..=STEPS).map(|step| color::two_sided(step as f64 / STEPS as f64)).collect_vec();
    let paint = |&value: &f32| match continuous {
        true => shades[((value.clamp(-1.0, 1.0) + 1.0) / 2.0 * STEPS as f32).round() as usize],
        false => color::distinct(value as usize),
    };
    let mut canvas = Canvas::default();
    canvas.image(&snapshot.sites.iter().map(paint).collect_vec(), snapshot.width, FRAME)?;
    canvas.frame(FRAME, "");
    if with_key {
        let square = |state| Pen { color: color::distinct(state), marker: 1, dash: 0, style: Style::Points };
        let entries = (0..).map(square).zip(snapshot.states.iter().cloned()).collect_vec();
        let key = if continuous { legend::bar(&shades, [-1.0, 1.0], "s", SIDE)? } else { legend::legend(&entries) };
        canvas.place(&key, [SIDE + GAP, 0.0]);
    }
    Ok(canvas)
}
