//! A chart: its data, the axes around them and the legend.

use itertools::Itertools;

use super::canvas::{Anchor, Canvas, LABEL, LEADING, Pt, SMALL};
use super::color::{Palette, Rgb};
use super::legend::{self, GAP};
use super::marks::{self, Pen, Spot};
use super::scale::{Scale, Tick};
use super::{Axis, Chart, Error, Point, Series, Style, text};

const WIDTH: f64 = 240.0;
const HEIGHT: f64 = 180.0;
/// The size of the frame around the data.
pub const FRAME: [f64; 2] = [WIDTH, HEIGHT];

/// Draws a chart with the top left corner of its frame at the origin.
pub fn draw(chart: &Chart) -> Result<Canvas, Error> {
    let plane = Plane::new(chart);
    let palette = Palette::new(chart);
    let mut canvas = Canvas::default();

    // A nested picture clips what it holds, and needs no id that could clash with another figure's in a web page.
    canvas.add(format!(r#"<svg width="{WIDTH}" height="{HEIGHT}">"#));
    let dots = chart.dots.iter().filter_map(|&[x, y, value]| Some((plane.place(x, y)?, palette.index(value))));
    let dots = dots.filter(|(at, _)| (0..2).all(|axis| (0.0..=FRAME[axis]).contains(&at[axis]))).collect_vec();
    let mut ink = if dots.is_empty() { Vec::new() } else { marks::cloud(&mut canvas, &dots, &palette.colors) };
    let upright = chart.x.lines.iter().filter_map(|&x| plane.x.place(x)).map(|x| [[x, 0.0], [x, HEIGHT]]);
    let level = chart.y.lines.iter().filter_map(|&y| Some(HEIGHT - plane.y.place(y)?)).map(|y| [[0.0, y], [WIDTH, y]]);
    for ends in upright.chain(level) {
        Pen { color: Rgb([130; 3]), marker: 0, dash: 2, style: Style::Line }.line(&mut canvas, &ends);
        ink.extend(along(ends));
    }
    let longest = chart.series.iter().map(|series| series.points.len()).max().unwrap_or(0);
    let pen = |series: &Series| {
        let index = palette.index(series.color);
        let marker = if palette.bar.is_some() { 0 } else { index };
        Pen { color: palette.colors[index], marker, dash: series.dash, style: marks::style_for(series.style, longest) }
    };
    for series in &chart.series {
        let spots = series.points.iter().map(|point| plane.spot(point)).collect_vec();
        pen(series).draw(&mut canvas, &spots);
        let spots = spots.iter().flatten();
        ink.extend(spots.clone().flat_map(|spot| along(spot.upright.map(|y| [spot.at[0], y]))));
        if series.style != Style::Points {
            ink.extend(spots.tuple_windows().flat_map(|(a, b)| along([a.at, b.at])));
        }
    }
    canvas.add("</svg>");
    if ink.is_empty() {
        canvas.text("no values to show", [WIDTH / 2.0, HEIGHT / 2.0], SMALL, Anchor::Middle);
    }
    axes(&mut canvas, chart, &plane);

    let mut beside = WIDTH + GAP;
    if let Some(ends) = palette.bar {
        canvas.place(&legend::bar(&palette.colors, ends, &chart.colors.label, HEIGHT)?, [beside, 0.0]);
        beside = canvas.max[0] + GAP;
    }
    let entries = entries(chart, &palette, &chart.series.iter().map(pen).collect_vec());
    if !entries.is_empty() {
        let legend = legend::legend(&entries);
        canvas.place(&legend, legend::free_place(&legend, FRAME, &ink).unwrap_or([beside, 0.0]));
    }
    Ok(canvas)
}

/// The legend's entries: the colours in use, and then the dashes.
fn entries(chart: &Chart, palette: &Palette, pens: &[Pen]) -> Vec<(Pen, String)> {
    let dot = |index| (index, Pen { color: palette.colors[index], marker: 0, dash: 0, style: Style::Points });
    let curves = chart.series.iter().zip(pens).map(|(series, &pen)| (palette.index(series.color), pen));
    let used = curves.chain(chart.dots.iter().map(|point| palette.index(point[2])).unique().map(dot));
    let used = used.unique_by(|(index, _)| *index).sorted_by_key(|(index, _)| *index);
    let colors = used.filter_map(|(index, pen)| Some((Pen { dash: 0, ..pen }, palette.labels.get(index)?.clone())));
    let dashes = chart.dashes.iter().enumerate().filter_map(|(dash, label)| {
        let pen = pens.iter().find(|pen| pen.dash == dash)?;
        Some((Pen { color: Rgb([70; 3]), marker: 0, ..*pen }, label.clone()))
    });
    colors.chain(dashes).collect()
}

/// Points along a segment, close enough that no legend fits between them.
fn along([from, to]: [[f64; 2]; 2]) -> impl Iterator<Item = [f64; 2]> {
    let steps = ((to[0] - from[0]).abs().max((to[1] - from[1]).abs()) / 15.0).clamp(1.0, 30.0).ceil();
    (0..=steps as u32)
        .map(move |step| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * f64::from(step) / steps))
}

/// Both scales of a chart.
struct Plane {
    x: Scale,
    y: Scale,
}

impl Plane {
    fn new(chart: &Chart) -> Self {
        let dots = chart.dots.iter().map(|&[x, y, _]| Point { x, y: Some(y), ..Point::default() });
        let points = chart.series.iter().flat_map(|series| series.points.iter().copied()).chain(dots);
        let points = points.filter_map(|point| Some((point, point.y?)));
        // One axis spans only the points that the other lets through.
        let shows = |axis: &Axis, value: f64| {
            (!axis.log || value > 0.0) && axis.range.is_none_or(|[low, high]| (low..=high).contains(&value))
        };
        let xs = points.clone().filter(|&(_, y)| shows(&chart.y, y)).map(|(point, _)| (point.x, point.x_err));
        let ys = points.filter(|(point, _)| shows(&chart.x, point.x)).map(|(point, y)| (y, point.y_err));
        let reach = |(value, error): (f64, f64)| [value - error, value, value + error];
        Self { x: Scale::new(&chart.x, xs.flat_map(reach), WIDTH), y: Scale::new(&chart.y, ys.flat_map(reach), HEIGHT) }
    }

    fn place(&self, x: f64, y: f64) -> Option<[f64; 2]> {
        Some([self.x.place(x)?, HEIGHT - self.y.place(y)?])
    }

    fn spot(&self, point: &Point) -> Option<Spot> {
        // An error bar that passes zero on a logarithmic axis runs off the frame.
        let ends = |scale: &Scale, value: f64, error: f64| {
            [scale.place(value - error.abs()).unwrap_or(-10.0), scale.place(value + error.abs()).unwrap_or(1e3)]
        };
        let y = point.y?;
        Some(Spot {
            at: self.place(point.x, y)?,
            across: ends(&self.x, point.x, point.x_err),
            upright: ends(&self.y, y, point.y_err).map(|place| HEIGHT - place),
        })
    }
}

/// The frame, with ticks pointing inwards on all four sides, and the labels below and to the left.
fn axes(canvas: &mut Canvas, chart: &Chart, plane: &Plane) {
    let mut lines = String::new();
    let length = |tick: &Tick| if tick.label.is_some() { 4.0 } else { 2.0 };
    let xs = ticks(&chart.x, &plane.x, |label| text::width(label, SMALL) + SMALL);
    let crowded = |name: &String| text::width(name, SMALL) + 4.0 > WIDTH / chart.x.names.len() as f64;
    let turned = chart.x.names.iter().any(crowded);
    for tick in xs {
        lines += &format!("M{x} 0v{length}M{x} {HEIGHT}v-{length}", x = Pt(tick.place), length = length(&tick));
        match tick.label {
            Some(label) if turned => {
                let middle = HEIGHT + 4.0 + text::width(&label, SMALL) / 2.0;
                canvas.text(&label, [tick.place + 0.36 * SMALL, middle], SMALL, Anchor::Upright);
            }
            Some(label) => canvas.text(&label, [tick.place, HEIGHT + SMALL + 3.0], SMALL, Anchor::Middle),
            None => {}
        }
    }
    for tick in ticks(&chart.y, &plane.y, |_| 2.0 * SMALL) {
        let y = HEIGHT - tick.place;
        lines += &format!("M0 {y}h{length}M{WIDTH} {y}h-{length}", y = Pt(y), length = length(&tick));
        if let Some(label) = tick.label {
            canvas.text(&label, [-4.0, y + 0.36 * SMALL], SMALL, Anchor::End);
        }
    }
    canvas.frame(FRAME, &lines);
    let [left, bottom] = [canvas.min[0] - 0.7 * LABEL, canvas.max[1] + 1.1 * LABEL];
    for (row, line) in text::wrap(&chart.x.label, LABEL, WIDTH).iter().enumerate() {
        canvas.text(line, [WIDTH / 2.0, bottom + row as f64 * LEADING * LABEL], LABEL, Anchor::Middle);
    }
    for (row, line) in text::wrap(&chart.y.label, LABEL, HEIGHT).iter().rev().enumerate() {
        canvas.text(line, [left - row as f64 * LEADING * LABEL, HEIGHT / 2.0], LABEL, Anchor::Upright);
    }
}

fn ticks(axis: &Axis, scale: &Scale, room: impl Fn(&str) -> f64) -> Vec<Tick> {
    if axis.names.is_empty() {
        return scale.ticks(room);
    }
    let named = axis.names.iter().enumerate().step_by(axis.names.len().div_ceil(20));
    named
        .filter_map(|(index, name)| Some(Tick { place: scale.place(index as f64)?, label: Some(name.clone()) }))
        .collect()
}
