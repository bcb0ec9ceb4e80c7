//! Makes a classifier's probabilities right on average.

use super::Error;
use super::network::{Head, Network};
use super::samples::{Samples, Transform};

/// Rounds of proportional fitting. Classes that overlap settle well within them, and classes that do not hardly move.
const ROUNDS: usize = 200;

impl Network {
    /// Shifts the last biases until each class's mean probability is its share of the rows.
    ///
    /// Training meets this condition with dropout switched on. Switching it off favours the classes that rest on few
    /// units, such as an ordered phase, and would move the point where two probabilities cross, at every size alike.
    pub fn calibrate(&mut self, samples: &Samples, transforms: &[Transform]) -> Result<(), Error> {
        let Head::Classifier { classes } = self.architecture().head else { return Err(Error::Mismatch) };
        let mut probabilities = Vec::new();
        for transform in transforms {
            probabilities.extend(self.predict(samples, transform)?);
        }
        let mut wanted = vec![0.0; classes];
        samples.labels.iter().for_each(|&label| wanted[label as usize] += transforms.len() as f64);

        let mut odds = vec![1.0; classes];
        for _ in 0..ROUNDS {
            let mut found = vec![0.0; classes];
            for row in probabilities.chunks(classes) {
                let weighted = || row.iter().zip(&odds).map(|(&probability, odds)| f64::from(probability) * odds);
                let share = 1.0 / weighted().sum::<f64>();
                found.iter_mut().zip(weighted()).for_each(|(found, weighted)| *found += share * weighted);
            }
            for (odds, wanted, found) in itertools::izip!(&mut odds, &wanted, found) {
                *odds *= wanted / found;
            }
        }
        let shifts = super::finite(odds.into_iter().map(|odds| libm::log(odds) as f32).collect())?;
        let bias = self.weights_mut().last().ok_or(Error::Mismatch)?;
        shifts.into_iter().enumerate().for_each(|(class, shift)| bias.value[(0, class)] += shift);
        Ok(())
    }
}
