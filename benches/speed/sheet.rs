//! Markdown tables, printed row by row as they are measured.

use std::fmt::Display;

use itertools::Itertools;

/// A table whose heading waits for its first row, since the chosen cases may leave it none.
pub struct Sheet(Option<Vec<String>>);

impl Sheet {
    pub fn new(columns: impl IntoIterator<Item = impl Display>) -> Self {
        Self(Some(columns.into_iter().map(|column| column.to_string()).collect()))
    }

    pub fn row(&mut self, name: impl Display, cells: impl IntoIterator<Item = String>) {
        if let Some(columns) = self.0.take() {
            println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
        }
        println!("| {name} | {} |", cells.into_iter().join(" | "));
    }
}

/// A whole number with its thousands set off.
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// Three significant digits.
pub fn number(value: f64) -> String {
    match value.log10().floor().max(-9.0) as i32 {
        power @ 2.. => count(((value / 10f64.powi(power - 2)).round() * 10f64.powi(power - 2)) as usize),
        power => format!("{value:.*}", (2 - power) as usize),
    }
}

pub fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{} ms", number(1e3 * seconds)) } else { format!("{} s", number(seconds)) }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A peer's speed, and how many times as fast we are.
pub fn beside_speed(ours: f64, peer: Option<f64>) -> [String; 2] {
    cells(peer.map(|peer| [number(peer), number(ours / peer)]))
}

/// A peer's time, and how many times as fast we are.
pub fn beside_time(ours: f64, peer: Option<f64>) -> [String; 2] {
    cells(peer.map(|peer| [time(peer), number(peer / ours)]))
}

/// Cells that need a peer.
pub fn cells<const N: usize>(measured: Option<[String; N]>) -> [String; N] {
    measured.unwrap_or_else(|| [(); N].map(|()| "not timed".to_owned()))
}
