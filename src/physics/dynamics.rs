//! What joins each model to its kernel.

use std::marker::PhantomData;

use super::graph::Links;
use super::kernel::{
    Cell, Census, Coins, Couplings, Exchange, ExchangeDiscrete, Layout, Noise, Outcomes, Rows, Rule, Total, Visits,
    Vote,
};
use super::rules::{Ising, Majority, Potts};
use super::stream::Draws;
use super::{Graph, Model, Opinions, Start, Stream, Update};

/// The chains' configurations and generators. With the site order, this plain data decides all that follows.
pub struct State<'a> {
    pub graph: &'a Graph,
    pub layout: Layout,
    pub cells: Rows,
    pub noise: Box<Noise>,
}

impl State<'_> {
    /// Fills each chain with one state from `ordered`, or each site with its own from `random`.
    fn fill<T: bytemuck::Pod>(
        &mut self,
        start: Start,
        chains: &[Stream],
        ordered: impl Fn(&mut Draws) -> T,
        random: impl Fn(&mut Draws) -> T,
    ) {
        let mut draws: Vec<_> = chains.iter().map(|chain| chain.draws("start")).collect();
        let consensus: Vec<T> = draws.iter_mut().map(ordered).collect();
        for row in self.cells.cells_mut().chunks_exact_mut(self.layout.lanes) {
            match start {
                Start::Ordered => row[..chains.len()].copy_from_slice(&consensus),
                Start::Random => row.iter_mut().zip(&mut draws).for_each(|(cell, draws)| *cell = random(draws)),
            }
        }
    }

    /// An agent with nobody to talk to would keep its first opinion for ever, and so pass for order.
    fn silence_isolated<T: bytemuck::Pod>(&mut self, neutral: T) {
        let rows = self.cells.cells_mut().chunks_exact_mut(self.layout.lanes).enumerate();
        rows.filter(|(site, _)| self.graph.is_isolated(*site)).for_each(|(_, row)| row.fill(neutral));
    }

    /// The number of sites by state and lane.
    fn census<C: Cell>(&self, states: usize) -> Vec<u32> {
        let lanes = self.layout.lanes;
        let mut counts = vec![0; states * lanes];
        let (first, others) = counts.split_at_mut(lanes);
        first.fill(self.graph.sites() as u32);
        for (counts, state) in others.chunks_exact_mut(lanes).zip(1..) {
            self.layout.run(Census { states: self.cells.cells::<C>(), state, counts });
            first.iter_mut().zip(counts).for_each(|(rest, count)| *rest -= *count);
        }
        counts
    }

    fn measure<C: Cell>(&self, model: Model, states: usize, values: &mut [f64]) {
        let counts = self.census::<C>(states);
        for (lane, value) in values.iter_mut().enumerate() {
            *value = model.order_parameter(counts[lane..].iter().step_by(self.layout.lanes).copied());
        }
    }
}

/// A model at work in a bundle.
pub trait Dynamics: Send {
    fn start(&mut self, state: &mut State, start: Start, chains: &[Stream]);
    /// Brings what it keeps beside the configurations into line with them.
    fn recount(&mut self, _state: &State) {}
    /// Gives the lanes from `first` on their values of q or T.
    fn set_controls(&mut self, layout: Layout, first: usize, controls: &[f64]);
    fn update(&mut self, state: &mut State, visits: &Visits);
    fn measure(&self, state: &State, model: Model, values: &mut [f64]);
}

pub fn new(model: Model, state: &State) -> Box<dyn Dynamics> {
    let State { graph, layout, .. } = *state;
    // On a complete graph the coupling is 1/N, which keeps the energy extensive.
    let coupling = if graph.is_complete() { 1.0 / graph.sites() as f64 } else { 1.0 };
    match model {
        Model::Bchs { opinions: Opinions::Continuous, update } => Box::new(Continuous(update, Couplings::new(layout))),
        Model::Bchs { opinions: Opinions::Discrete, update } => Box::new(Discrete(update, Coins::new::<i8>(layout, 1))),
        Model::MajorityVote { states: 2, dissent } => under(Majority::<2>(dissent), state),
        Model::MajorityVote { dissent, .. } => under(Majority::<3>(dissent), state),
        Model::Ising => under(Ising { coupling }, state),
        Model::Potts { states } => under(Potts { states, coupling }, state),
    }
}

fn under<R: Rule + Send + 'static>(rule: R, state: &State) -> Box<dyn Dynamics> {
    if state.layout.cell_bytes == 1 {
        Box::new(Counting::<R, i8>::new(rule, state))
    } else {
        Box::new(Counting::<R, i32>::new(rule, state))
    }
}

struct Continuous(Update, Couplings);

impl Dynamics for Continuous {
    fn start(&mut self, state: &mut State, start: Start, chains: &[Stream]) {
        state.fill(start, chains, |draws| [-1f32, 1.0][draws.below(2)], |draws| (2.0 * draws.unit() - 1.0) as f32);
        state.silence_isolated(0f32);
    }

    fn set_controls(&mut self, layout: Layout, first: usize, controls: &[f64]) {
        (first..).zip(controls).for_each(|(lane, &q)| self.1.set(layout, lane, q));
    }

    fn update(&mut self, State { layout, cells, noise, .. }: &mut State, visits: &Visits) {
        layout.run(Exchange { update: self.0, opinions: cells.cells_mut(), noise, couplings: &self.1, visits });
    }

    fn measure(&self, state: &State, _: Model, values: &mut [f64]) {
        values.fill(0.0);
        state.layout.run(Total { opinions: state.cells.cells(), sums: values });
        values.iter_mut().for_each(|sum| *sum /= state.graph.sites() as f64);
    }
}

struct Discrete(Update, Coins);

impl Dynamics for Discrete {
    fn start(&mut self, state: &mut State, start: Start, chains: &[Stream]) {
        state.fill(start, chains, |draws| 2 * draws.below(2) as i8, |draws| draws.below(3) as i8);
        state.silence_isolated(1i8);
    }

    fn set_controls(&mut self, layout: Layout, first: usize, controls: &[f64]) {
        self.1.set::<i8>(layout, first, controls, &|_, q| q);
    }

    fn update(&mut self, State { layout, cells, noise, .. }: &mut State, visits: &Visits) {
        layout.run(ExchangeDiscrete { update: self.0, states: cells.cells_mut(), noise, coins: &self.1, visits });
    }

    fn measure(&self, state: &State, model: Model, values: &mut [f64]) {
        state.measure::<i8>(model, 3, values);
    }
}

struct Counting<R, C> {
    rule: R,
    coins: Coins,
    outcomes: Option<Outcomes>,
    totals: Rows,
    cell: PhantomData<fn() -> C>,
}

impl<R: Rule, C: Cell> Counting<R, C> {
    fn new(rule: R, &State { graph, layout, .. }: &State) -> Self {
        let totals = Rows::new(layout, if graph.is_complete() { rule.states() } else { 0 });
        let tabulated = R::FORGETS && layout.lanes == 1 && matches!(graph.links, Links::Periodic { .. });
        let outcomes = tabulated.then(|| Outcomes::new(layout, rule, graph.max_degree));
        Self { rule, coins: Coins::new::<C>(layout, rule.coins(graph.max_degree)), outcomes, totals, cell: PhantomData }
    }
}

impl<R: Rule + Send, C: Cell> Dynamics for Counting<R, C> {
    fn start(&mut self, state: &mut State, start: Start, chains: &[Stream]) {
        let any = |draws: &mut Draws| C::from(draws.below(self.rule.states()) as i8);
        state.fill(start, chains, any, any);
        self.recount(state);
    }

    fn recount(&mut self, state: &State) {
        if state.graph.is_complete() {
            self.totals.cells_mut().copy_from_slice(&state.census::<C>(self.rule.states()));
        }
    }

    fn set_controls(&mut self, layout: Layout, first: usize, controls: &[f64]) {
        self.coins.set::<C>(layout, first, controls, &|coin, control| self.rule.chance(coin, control));
    }

    fn update(&mut self, State { graph, layout, cells, noise }: &mut State, visits: &Visits) {
        let (states, totals) = (cells.cells_mut::<C>(), self.totals.cells_mut());
        layout.run(Vote {
            rule: self.rule,
            graph,
            states,
            totals,
            noise,
            coins: &self.coins,
            outcomes: self.outcomes.as_ref(),
            visits,
        });
    }

    fn measure(&self, state: &State, model: Model, values: &mut [f64]) {
        state.measure::<C>(model, self.rule.states(), values);
    }
}
