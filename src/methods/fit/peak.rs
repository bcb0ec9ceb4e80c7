//! `fit: peak`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::circular::{Circularity, unless_circular};
use super::data::FitData;
use super::gaps::Gaps;
use super::{SEED, or_warn, row};
use crate::nodes::{Binding, Files, Invalid, Kind, Method, Output, Outputs, Shape, Task, Upstream};
use crate::stats::fit::peak;

const ESTIMATES: [&str; 2] = ["x_c", "y_c"];

/// The place x_c and the height y_c of a curve's maximum.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Peak {
    #[serde(flatten)]
    data: FitData,
    #[serde(flatten)]
    circularity: Circularity,
}

impl Method for Peak {
    const KIND: Kind = Kind::Fit;
    const NAME: &'static str = "peak";
    const VERSION: u32 = 4;
    const RESAMPLES: bool = true;

    fn prepare(&mut self, _: &Files) -> Result<(), Invalid> {
        self.data.check(None, &ESTIMATES)
    }

    fn reads(&self) -> Vec<(&'static str, &str)> {
        self.data.reads(None)
    }

    fn gathers(&self) -> Vec<&str> {
        vec![&self.data.x]
    }

    fn bind(&self, upstream: &dyn Upstream) -> Result<Option<Binding<Self>>, Invalid> {
        Ok(self.circularity.bind(upstream, &self.data))
    }

    fn outputs(&self, input: &Shape) -> Vec<Output> {
        self.data.by.keys(input).estimates(ESTIMATES).main()
    }

    fn run(&self, task: &Task) -> Result<Outputs> {
        self.data.by.each(task, |group| {
            let (group, gaps) = &Gaps::cut(group, &self.data, None)?;
            let curve = self.data.lone_curve(group)?;
            let fit = unless_circular(group, &self.data, || {
                gaps.keep(group, or_warn(group, peak(&curve, SEED)), |fit| &fit.x)
            });
            row(group, &ESTIMATES, fit.as_ref().map(|fit| vec![&fit.x, &fit.y]), &[]).map(Outputs::new)
        })
    }
}
