//! The models and their variants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most states a Potts model may have.
pub const MAX_POTTS_STATES: u8 = 64;

/// A model. Its control parameter is the noise q for the opinion models and the temperature T for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The kinetic exchange of opinions of Biswas, Chatterjee and Sen.
    Bchs {
        /// The values that opinions take.
        opinions: Opinions,
        /// Who changes in an exchange.
        update: Update,
    },
    /// The majority-vote model.
    MajorityVote {
        /// 2 or 3.
        states: u8,
        /// What a site does when it does not follow the majority.
        dissent: Dissent,
    },
    /// The Ising ferromagnet.
    Ising,
    /// The Potts ferromagnet.
    Potts {
        /// From 2 to [`MAX_POTTS_STATES`].
        states: u8,
    },
}

/// The values that opinions take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Opinions {
    /// Opinions lie in [−1, 1] and |μ| is uniform in [0, 1].
    #[default]
    Continuous,
    /// Opinions are −1, 0 or 1 and |μ| is 1.
    Discrete,
}

/// Who changes in an exchange of opinions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// The site and its neighbour both move, from their old values and with the same μ.
    #[default]
    Both,
    /// Only the site moves.
    One,
}

/// What a site does when it does not follow the majority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dissent {
    /// It takes one of the states that are not most frequent, or any where all tie.
    #[default]
    Minority,
    /// It takes any state.
    Uniform,
}

/// The configuration that a chain starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Consensus, on a state drawn for each chain.
    #[default]
    Ordered,
    /// A state drawn for each site. In the ordered phase, a lattice can then freeze into stripes.
    Random,
}

impl Model {
    /// The number of states of a site, unless they are continuous.
    pub fn states(self) -> Option<u8> {
        match self {
            Self::Bchs { opinions: Opinions::Continuous, .. } => None,
            Self::Bchs { opinions: Opinions::Discrete, .. } => Some(3),
            Self::Ising => Some(2),
            Self::MajorityVote { states, .. } | Self::Potts { states } => Some(states),
        }
    }

    /// Whether the order parameter has a sign.
    pub fn is_two_sided(self) -> bool {
        matches!(self, Self::Bchs { .. }) || self.states() == Some(2)
    }

    /// The order parameter of a discrete configuration, from the number of sites in each state.
    pub(super) fn order_parameter(self, counts: impl Iterator<Item = u32>) -> f64 {
        let (mut states, mut sites, mut squares, mut first, mut last) = (0, 0, 0, 0, 0);
        for count in counts.map(i64::from) {
            first = if states == 0 { count } else { first };
            (states, sites, squares, last) = (states + 1, sites + count, squares + count * count, count);
        }
        if self.is_two_sided() {
            return (last - first) as f64 / sites as f64;
        }
        // The length of the mean of unit vectors to the corners of a simplex: for three states, |⟨exp(2πis/3)⟩|.
        ((states * squares - sites * sites) as f64 / ((states - 1) * sites * sites) as f64).sqrt()
    }
}
