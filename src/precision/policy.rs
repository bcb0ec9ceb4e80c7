//! What comes after a round: first sound chains and resolved curves, then a result, and only then a smaller error.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::allocation::{self, Aim};
use super::design::{Design, Point};
use super::evidence::{Evidence, Target};
use super::rounds::{Decision, Goal, Round, duration};
use super::{diagnosis, placement};
use crate::table::plural;

/// A round cuts a variance by no more than this factor, since the best places for samples are known only roughly before.
const LARGEST_STEP: f64 = 1.0 / 3.0;
/// The first round that aims at the goal cuts it by at least this factor, the second by its square, and so on.
const SMALLEST_STEP: f64 = 0.85;
/// A round aims at this share of the variance that is asked for, so that it seldom just misses.
const MARGIN: f64 = 0.92;
/// An error may be small by luck, so a search goes on while the forecast of its variance is this many times too large.
const DOUBT: f64 = 1.3;
/// Without a result, the chains are made so many times as long, so many times over.
const RETRY_GROWTH: f64 = 3.0;
const MOST_RETRIES: u32 = 2;
/// The systematic part is what remains if samples that should have cut the variance by the first factor have not cut it
/// by the second. It takes more to give up than to try a larger size.
const STALL_FOR_SIZE: [f64; 2] = [0.4, 0.6];
const STALL_FOR_END: [f64; 2] = [0.08, 0.5];
/// It takes still more where the fit lays its error on the chains, since a jump of that error can hide a fall.
const STALL_OF_CHAINS: [f64; 2] = [0.015, 0.5];
/// A size is added only if the budget has this many times its first round, since it needs many more samples.
const SIZE_RESERVE: f64 = 4.0;
/// What is left of a budget is not spent if it is less than this share of the work so far.
const LEAST_ROUND: f64 = 0.1;
const MOST_ROUNDS: usize = 100;

/// All that a decision depends on, beside the results of its round.
#[derive(Clone, Debug, Serialize)]
pub struct Situation {
    pub goals: Vec<Goal>,
    /// In estimated seconds of one core.
    pub budget: f64,
    pub rounds: Vec<Round>,
    pub design: Design,
}

/// Why each goal is missed, if it is.
type Misses = Vec<Option<String>>;

pub fn decide(situation: &Situation, mut evidence: Evidence) -> Decision {
    let Situation { goals, rounds, design, .. } = situation;
    // Rows come with new points, and then their positions no longer match.
    if let Some(last) = rounds.last().filter(|last| last.forecasts.len() == evidence.targets.len()) {
        evidence.targets.iter_mut().zip(&last.forecasts).for_each(|(target, forecast)| target.forecast = *forecast);
    }
    let evidence = &evidence;
    let least_precise = |goal: usize| {
        let own = evidence.targets.iter().filter(|target| target.goal == goal && target.has_result());
        own.map(|target| [target.estimate.value, target.estimate.error]).max_by(|a, b| a[1].total_cmp(&b[1]))
    };
    let round = Round {
        seconds: rounds.last().map_or(0.0, |round| round.seconds) + design.seconds(),
        points: design.points.len(),
        results: (0..goals.len()).map(least_precise).collect(),
        aims: vec![1.0; goals.len()],
        forecasts: Vec::new(),
        adds_size: false,
        is_coarse: false,
        next: String::new(),
    };
    let mut policy = Policy { situation, evidence, round, busy: BTreeSet::new() };
    match policy.next() {
        Ok(next) => {
            let forecast = |target: &Target| {
                let left = || Aim::new(target, 1.0, &design.points).left_in(&next, &design.points);
                let variance = (!policy.round.adds_size).then(|| target.smoothed_variance() * left());
                variance.filter(|variance| variance.is_normal())
            };
            let forecasts = evidence.targets.iter().map(forecast).collect();
            let round = Round { next: changes(design, &next), forecasts, ..policy.round };
            Decision { round, points: next.points, missed: Vec::new() }
        }
        Err(missed) => {
            let next = missed.iter().flatten().next().map_or("done".to_owned(), |why| format!("stopped, since {why}"));
            Decision { round: Round { next, ..policy.round }, points: Vec::new(), missed }
        }
    }
}

struct Policy<'a> {
    situation: &'a Situation,
    evidence: &'a Evidence,
    /// The round that has just ended.
    round: Round,
    /// The points that are to be mended, or that lie on a curve which gets new ones.
    busy: BTreeSet<usize>,
}

impl Policy<'_> {
    /// The next design, or else how the search ends.
    fn next(&mut self) -> Result<Design, Misses> {
        let (Situation { goals, design, rounds, .. }, evidence) = (self.situation, self.evidence);
        let all_miss = |why: String| Err(vec![Some(why); goals.len()]);
        let absorbed = diagnosis::absorbed(&design.points, &evidence.readings);
        if let Some(why) = absorbed.or_else(|| diagnosis::first_order(&design.points, evidence)) {
            return all_miss(why);
        }
        if rounds.len() + 1 >= MOST_ROUNDS {
            return all_miss(format!("{MOST_ROUNDS} rounds did not reach it"));
        }
        let neighbours = evidence.scans.iter().flat_map(|scan| placement::at_transitions(design, scan)).collect_vec();
        let mut next = diagnosis::mended(&design.continued(), &evidence.readings, &neighbours);
        self.busy = next.points.iter().positions(Point::is_growing).collect();
        for scan in &evidence.scans {
            if placement::refine(&mut next, scan) {
                self.busy.extend(&scan.points);
                self.round.is_coarse = true;
            }
        }
        let next = self.retried(next);
        if next.is_growing() && next.seconds() > self.seconds_left() {
            return all_miss(self.out_of_budget(next.seconds() + self.seconds_to_finish()));
        }
        self.more_precise(next)
    }

    /// Whether a target must wait for some of its points to be mended or added. Other targets need not.
    fn is_busy(&self, target: &Target) -> bool {
        target.variances.iter().any(|(point, _)| self.busy.contains(point))
    }

    /// Longer chains behind each target that has no result, which noise may hide.
    fn retried(&self, mut design: Design) -> Design {
        let lacking = self.evidence.targets.iter().filter(|target| !target.has_result());
        let lacking = lacking.flat_map(|target| target.variances.iter().map(|point| (point.0, self.is_busy(target))));
        let (lacking, mut wanted): (BTreeMap<_, _>, _) = (lacking.collect(), vec![0.0; design.points.len()]);
        for (position, Point { effort, past, .. }) in design.points.iter_mut().enumerate() {
            match lacking.get(&position) {
                None => past.retries = 0,
                Some(false) if past.retries < MOST_RETRIES => {
                    past.retries += 1;
                    let from_first = past.first.unwrap_or(0) as f64 * libm::pow(RETRY_GROWTH, past.retries.into());
                    wanted[position] = from_first.max(effort.amount as f64 / SMALLEST_STEP);
                }
                Some(_) => {}
            }
        }
        allocation::raised(&design, &wanted)
    }

    /// Adds a larger size or more samples to what `must` be done.
    fn more_precise(&mut self, must: Design) -> Result<Design, Misses> {
        let ready = || self.unmet().filter(|target| !self.is_busy(target));
        let is_stuck = |target: &&Target| {
            target.systematic_variance() > target.statistical.powi(2) && self.has_stalled(target.goal, STALL_FOR_SIZE)
        };
        let larger = placement::with_larger_size(&must, &ready().filter(is_stuck).collect_vec());
        let for_size = larger.as_ref().map(|larger| SIZE_RESERVE * larger.seconds());
        if let Some(larger) = larger.filter(|_| for_size <= Some(self.seconds_left())) {
            self.round.adds_size = true;
            return Ok(larger);
        }
        let is_open = |target: &&Target| {
            let of_chains: f64 = target.variances.iter().map(|(_, variance)| variance).sum();
            let stall = if 2.0 * of_chains > target.estimate.error.powi(2) { STALL_OF_CHAINS } else { STALL_FOR_END };
            !self.has_stalled(target.goal, stall)
        };
        let open = ready().filter(is_open).collect_vec();
        let aims = open.iter().map(|target| Aim::new(target, self.step(target), &must.points)).collect_vec();
        let next = allocation::grown(&must, &aims, self.seconds_left());
        if next.points != must.points && self.seconds_left() >= LEAST_ROUND * self.round.seconds {
            let aim = |(goal, result): (usize, &Option<[f64; 2]>)| {
                let is_it = |target: &&&Target| {
                    target.goal == goal && *result == Some([target.estimate.value, target.estimate.error])
                };
                open.iter().find(is_it).map_or(1.0, |target| self.step(target))
            };
            self.round.aims = self.round.results.iter().enumerate().map(aim).collect();
            return Ok(next);
        }
        if must.is_growing() {
            return Ok(must);
        }
        let why = |goal: usize| {
            let lacking = self.evidence.targets.iter().find(|target| target.goal == goal && !target.has_result());
            let misses = |target: &Target| target.goal == goal && target.estimate.error > self.asked(target);
            Some(match (lacking, for_size) {
                (Some(target), _) => self.no_result(target),
                _ if !self.unmet().any(misses) => return None,
                _ if open.iter().any(|target| target.goal == goal) => self.out_of_budget(self.seconds_to_finish()),
                (_, Some(seconds)) => format!("samples no longer cut the error, and a larger size needs a budget of {}", duration(self.round.seconds + seconds)),
                _ => "samples no longer cut the error; that takes larger sizes, more realisations or a more precise setting".to_owned(),
            })
        };
        Err((0..self.situation.goals.len()).map(why).collect())
    }

    fn asked(&self, target: &Target) -> f64 {
        self.situation.goals[target.goal].asked
    }

    /// The targets that have a result, with too large an error, or with one that the forecast does not bear out.
    fn unmet(&self) -> impl Iterator<Item = &Target> {
        self.evidence.targets.iter().filter(|target| {
            let asked = self.asked(target);
            target.has_result() && (target.estimate.error > asked || target.forecast > Some(DOUBT * asked * asked))
        })
    }

    /// The factor by which a target's variance is to fall in all.
    fn needed(&self, target: &Target) -> f64 {
        MARGIN * self.asked(target).powi(2) / (target.smoothed_variance() + target.systematic_variance())
    }

    /// The factor by which it is to fall in the next round.
    fn step(&self, target: &Target) -> f64 {
        let aims = self.situation.rounds.iter().rev().map(|round| round.aims[target.goal]);
        let near_misses = aims.take_while(|&aim| LARGEST_STEP < aim && aim < 1.0).count();
        self.needed(target).min(libm::pow(SMALLEST_STEP, 1.0 + near_misses as f64)).max(LARGEST_STEP)
    }

    /// Whether the last rounds at these points should have cut a goal's variance by one factor, and have not by the other.
    fn has_stalled(&self, goal: usize, [expected, found]: [f64; 2]) -> bool {
        let rounds = self.situation.rounds.iter().rev().take_while(|round| !round.adds_size && !round.is_coarse);
        let mut falls = rounds.scan(1.0, |fall, round| {
            *fall *= round.aims[goal];
            Some((*fall, round))
        });
        let before = falls.find(|(fall, _)| *fall <= expected).and_then(|(_, round)| round.results[goal]);
        before.zip(self.round.results[goal]).is_some_and(|([_, before], [_, now])| (now / before).powi(2) > found)
    }

    fn seconds_left(&self) -> f64 {
        self.situation.budget - self.round.seconds
    }

    fn seconds_to_finish(&self) -> f64 {
        let design = &self.situation.design.continued();
        let aims = self
            .unmet()
            .map(|target| Aim::new(target, self.needed(target).min(SMALLEST_STEP), &design.points))
            .collect_vec();
        allocation::grown(design, &aims, f64::INFINITY).seconds()
    }

    fn out_of_budget(&self, more: f64) -> String {
        // Each round stores and analyses its points anew.
        let [budget, needed] = [self.situation.budget, (self.round.seconds + more) / SMALLEST_STEP].map(duration);
        let has_results = self.evidence.targets.iter().all(Target::has_result);
        format!(
            "the budget of {budget} ran out; it would take {} {needed} in all",
            if has_results { "about" } else { "more than" }
        )
    }

    fn no_result(&self, target: &Target) -> String {
        let points = &self.situation.design.points;
        let empty = self.evidence.scans.iter().filter(|scan| scan.places.is_empty()).find_map(|scan| {
            let values = target.variances.iter().filter_map(|&(point, _)| points[point].on(&scan.axis));
            Some((&scan.axis, values.minmax().into_option()?))
        });
        empty.map_or(
            "there is no result, even with longer chains; see the warnings".to_owned(),
            |(axis, (low, high))| {
                format!(
                    "no transition was found from {axis} = {low} to {high}; try another range, or sizes further apart"
                )
            },
        )
    }
}

/// What the next design adds, in words.
fn changes(old: &Design, new: &Design) -> String {
    let burn_ins: BTreeMap<_, _> =
        old.points.iter().map(|point| ((point.simulation, &point.at), point.effort.burn_in)).collect();
    let burn_in = |point: &Point| burn_ins.get(&(point.simulation, &point.at)).copied();
    let growing = new.points.iter().filter(|point| point.is_growing());
    let (longer, added): (Vec<_>, Vec<_>) = growing.partition(|point| burn_in(point).is_some());
    let (restarted, longer): (Vec<&Point>, Vec<_>) =
        longer.into_iter().partition(|point| burn_in(point) != Some(point.effort.burn_in));
    let size = |point: &&Point| {
        let axis = &point.sizes.as_ref().filter(|_| point.past.first.is_none())?.axis;
        Some(format!(" at {axis} = {}", point.on(axis)?))
    };
    let parts = [
        added.first().map(|first| plural(added.len(), "new point") + &size(first).unwrap_or_default()),
        restarted.first().map(|_| format!("a longer burn-in at {}", plural(restarted.len(), "point"))),
        longer
            .first()
            .map(|first| format!("more {} at {}", first.effort.growth.setting(), plural(longer.len(), "point"))),
    ];
    parts.into_iter().flatten().join(", ")
}
