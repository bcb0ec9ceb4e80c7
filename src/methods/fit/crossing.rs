//! `fit: crossing`.

use anyhow::Result;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::circular::{Circularity, is_circular, unless_circular};
use super::data::FitData;
use super::finite_size::check_omega;
use super::gaps::Gaps;
use super::{QUALITY, SEED, checked_quality, or_warn, row, split_row};
use crate::methods::groups::Group;
use crate::nodes::columns::{default_size, measurements};
use crate::nodes::{Binding, Cost, Files, Invalid, Kind, Load, MAIN, Method, Output, Outputs, Shape, Task, Upstream};
use crate::stats::Estimate;
use crate::stats::fit::{self, Corrections, Family, NoAnswer, Resampled};
use crate::table::{Table, number_column};

const ESTIMATES: [&str; 2] = ["x_c", "y_c"];
pub const PAIRS: &str = "pairs";
const ADVICE: &str = "the curves do not meet in one point; leave out the smallest sizes with `where`, \
                      or extrapolate the crossings in this node's table `pairs`";

/// The point (x_c, y_c) where the curves of all sizes cross each other, or where one curve crosses a level.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Crossing {
    #[serde(flatten)]
    data: FitData,
    /// The axis or column of the system's size: `L` by default. With `level`, each size gets its own result.
    size: Option<String>,
    /// The value of y to be crossed, in place of the other sizes' curves.
    level: Option<f64>,
    /// The exponent of the leading correction to scaling, if it is known.
    omega: Option<f64>,
    #[serde(flatten)]
    circularity: Circularity,
}

impl Method for Crossing {
    const KIND: Kind = Kind::Fit;
    const NAME: &'static str = "crossing";
    const VERSION: u32 = 5;
    const RESAMPLES: bool = true;

    /// Afterwards there is either a `size` or a `level`.
    fn prepare(&mut self, _: &Files) -> Result<(), Invalid> {
        check_omega(self.omega)?;
        if self.level.is_some() && self.omega.is_some() {
            return Err(Invalid::new("omega", "`omega` is for a fit over sizes", "leave out `level` or `omega`"));
        }
        if self.level.is_none() {
            self.size.get_or_insert_with(default_size);
        } else if let Some(size) = self.size.take().filter(|size| !self.data.by.by.contains(size)) {
            self.data.by.by.push(size);
        }
        self.data.check(self.size.as_ref(), &ESTIMATES)
    }

    fn reads(&self) -> Vec<(&'static str, &str)> {
        self.data.reads(self.size.as_ref())
    }

    fn gathers(&self) -> Vec<&str> {
        [&self.data.x].into_iter().chain(&self.size).map(String::as_str).collect()
    }

    fn bind(&self, upstream: &dyn Upstream) -> Result<Option<Binding<Self>>, Invalid> {
        Ok(self.circularity.bind(upstream, &self.data))
    }

    fn outputs(&self, input: &Shape) -> Vec<Output> {
        let keys = self.data.by.keys(input);
        let Some(size) = &self.size else { return keys.estimates(ESTIMATES).main() };
        let main = keys.clone().split_estimates(ESTIMATES, |_| true).estimates(["drift"]).columns([QUALITY]);
        vec![(MAIN, main), (PAIRS, keys.keys([size]).columns(["larger"]).estimates(ESTIMATES))]
    }

    fn cost(&self, input: &Load) -> Cost {
        Cost { seconds: 2e-3 + 5e-4 * input.rows, rows: 1.0, bytes: 4e3, ..Cost::default() }
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        self.data.by.each(task, |group| {
            let (group, gaps) = &Gaps::cut(group, &self.data, self.size.as_ref())?;
            let Some(size) = &self.size else {
                let level = self.level.unwrap_or_default();
                let fit = self.or_warn(group, gaps, fit::level_crossing(&self.data.lone_curve(group)?, level, SEED));
                // The level is given, so it has no error.
                let fit = fit.map(|fit| [Resampled::function_of(&[&fit.x], |_| level), fit.x]);
                return Ok(Outputs::new(row(group, &ESTIMATES, fit.as_ref().map(|[y, x]| vec![x, y]), &[])?));
            };
            let family = self.data.family(group, size)?;
            let fit = self.or_warn(group, gaps, fit::crossing(&family, Some(Corrections { omega: self.omega }), SEED));
            let drift = fit.as_ref().and_then(|fit| fit.drift).unwrap_or(Estimate::NONE);
            let quality = checked_quality(group, fit.as_ref().map(|fit| fit.quality), ADVICE);
            let plain = [("drift", drift.value), ("drift_err", drift.error), quality];
            let row = split_row(group, &ESTIMATES, true, fit.as_ref().map(|fit| vec![&fit.x, &fit.y]), &plain)?;
            Ok(Outputs::new(row).with_table(PAIRS, pairs(group, &family, size, gaps)?))
        })
    }
}

impl Crossing {
    fn or_warn(&self, group: &Group, gaps: &Gaps, fit: Result<fit::Crossing, NoAnswer>) -> Option<fit::Crossing> {
        unless_circular(group, &self.data, || gaps.keep(group, or_warn(group, fit), |fit| &fit.x)).inspect(|fit| {
            if !fit.others.is_empty() {
                let (x, places) = (&self.data.x, fit.others.iter().map(|x| format!("{x:.4}")).join(", "));
                group.warn(format!("there is a lesser crossing too, near {x} = {places}; choose a range with `where`"));
            }
        })
    }
}

/// The crossing of each size with the next, null where the two do not cross. These are what is extrapolated, so their
/// errors hold no corrections to scaling.
fn pairs(group: &Group, family: &Family, size: &str, gaps: &Gaps) -> Result<Table> {
    let cross = |sizes: [f64; 2], pair| {
        fit::crossing(&pair, None, SEED).ok().filter(|fit| !is_circular(group) && gaps.allow_for(&sizes, &fit.x))
    };
    let (sizes, fits): (Vec<_>, Vec<_>) = family.pairs().map(|(sizes, pair)| (sizes, cross(sizes, pair))).unzip();
    let sizes =
        [(size, 0), ("larger", 1)].map(|(name, i)| (name.to_owned(), number_column(sizes.iter().map(|pair| pair[i]))));
    let estimates = ESTIMATES.into_iter().enumerate().flat_map(|(i, name)| {
        let measure = |fit: &Option<fit::Crossing>| {
            fit.as_ref().map_or(Estimate::NONE.into(), |fit| [&fit.x, &fit.y][i].measurement(&[]))
        };
        measurements(name, &fits.iter().map(measure).collect_vec())
    });
    Table::new(sizes.into_iter().chain(estimates))
}
