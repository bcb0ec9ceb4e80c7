//! `reduce: moments`.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::series::Series;
use crate::nodes::groups::{By, Group};
use crate::nodes::load::PARAMETERS;
use crate::nodes::{Cost, Files, Invalid, Kind, Load, Method, Output, Outputs, Shape, Task};
use crate::stats::{self, Means};
use crate::table::Table;

const ESTIMATES: [&str; 3] = ["M", "chi", "U"];
const TAU: &str = "tau";

/// The constant that marks rows as bins. Beside its mean in `m`, each has those of m² and m⁴ in `m2` and `m4`.
pub const SAMPLES_PER_ROW: &str = "samples_per_row";

/// The order parameter M, the susceptibility chi and the Binder cumulant U, with errors that account for
/// autocorrelation, and the integrated autocorrelation time tau.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Moments {
    /// The column of the order parameter for each site. Its magnitude is used.
    of: String,
    /// The constant or column that holds the number of sites.
    sites: String,
    #[serde(flatten)]
    by: By,
}

impl Default for Moments {
    fn default() -> Self {
        Self { of: "m".into(), sites: "N".into(), by: By { by: Vec::new() } }
    }
}

impl Method for Moments {
    const KIND: Kind = Kind::Reduce;
    const NAME: &'static str = "moments";
    const VERSION: u32 = 1;
    const RESAMPLES: bool = true;

    fn prepare(&mut self, _: &Files) -> Result<(), Invalid> {
        self.by.check(ESTIMATES.into_iter().chain([TAU]))
    }

    fn reads(&self) -> Vec<(&'static str, &str)> {
        self.by.reads([("of", &self.of), ("sites", &self.sites)])
    }

    fn outputs(&self, input: &Shape) -> Vec<Output> {
        self.by.keys(input).estimates(ESTIMATES).columns([TAU]).main()
    }

    fn cost(&self, input: &Load) -> Cost {
        self.by.cost(input, 4)
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        self.by.each(task, |group| {
            let points = Series::all(group)?;
            let (points, taus): (Vec<Means>, Vec<f64>) =
                points.iter().map(|series| self.measure(group, series)).collect::<Result<_>>()?;
            let tau = taus.iter().sum::<f64>() / taus.len() as f64;
            Ok(Outputs::new(group.row(&ESTIMATES, |f| Means::estimate_across(&points, f), &[(TAU, tau)])?))
        })
    }
}

impl Moments {
    /// The moments of one point, and its τ.
    fn measure(&self, group: &Group, series: &Series) -> Result<(Means, f64)> {
        Self::check_one_point(&series.rows)?;
        let mut m = series.rows.numbers(&self.of)?;
        if m.iter().fold(false, |signed, &m| signed | (m < 0.0)) {
            m = m.iter().map(|m| m.abs()).collect();
        }
        let tau = stats::autocorrelation_time(&m, &series.lengths);
        for doubt in stats::diagnose(&m, &series.lengths, tau) {
            group.warn_at(&series.place, series.explain(doubt, &self.of, tau));
        }
        if series.rows.has(SAMPLES_PER_ROW) {
            let power = |power| {
                let means = series.rows.numbers(&format!("{}{power}", self.of));
                means.context("the rows are bins, whose moments need their means of the second and fourth power")
            };
            let powers = [&m[..], &power(2)?, &power(4)?];
            let (means, tau) = stats::binned_moments(powers, &series.lengths, tau, self.sites(series)?);
            return Ok((means, series.time(tau)));
        }
        Ok((stats::moments(&m, &series.lengths, tau, self.sites(series)?), series.time(tau)))
    }

    /// A loaded array has its parameters as columns, where a simulation has axes.
    fn check_one_point(rows: &Table) -> Result<()> {
        let names = if rows.has(PARAMETERS) { rows.take(&[0])?.scalars(PARAMETERS)?.pop().flatten() } else { None };
        for name in names.map(|names| names.to_string()).unwrap_or_default().lines().filter(|name| rows.has(name)) {
            ensure!(
                !rows.group_numbers(&[name])?.contains(&1),
                "the rows differ in `{name}`; add `by: [{name}]`, or call that label `chain` if it counts runs of one system"
            );
        }
        Ok(())
    }

    fn sites(&self, Series { rows, .. }: &Series) -> Result<f64> {
        let name = &self.sites;
        let sites =
            if rows.constants().contains_key(name) { rows.take(&[0])?.numbers(name) } else { rows.numbers(name) }?;
        ensure!(sites.iter().all(|&n| n == sites[0]), "the rows differ in `{name}`; keep the sizes apart with `by`");
        ensure!(sites[0] > 0.0, "`{name}` is {}, where a number of sites is needed", sites[0]);
        Ok(sites[0])
    }
}
