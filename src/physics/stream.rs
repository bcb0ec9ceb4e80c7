//! Random streams as functions of coordinates.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The name of a random stream, from which any number of independent ones derive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream(pub [u8; 32]);

impl Stream {
    /// The `index`th stream that this one has for `purpose`.
    pub fn child(&self, purpose: &str, index: u64) -> Self {
        Self(
            blake3::Hasher::new_keyed(&self.0)
                .update(&index.to_le_bytes())
                .update(purpose.as_bytes())
                .finalize()
                .into(),
        )
    }

    pub(super) fn draws(&self, purpose: &str) -> Draws {
        Draws(Xoshiro256PlusPlus::from_seed(self.child(purpose, 0).0))
    }
}

/// Scalar draws for setting up. They are spelt out here because `rand` may change its own between releases.
pub(super) struct Draws(Xoshiro256PlusPlus);

impl Draws {
    pub fn word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// Uniform in `0..n`.
    pub fn below(&mut self, n: usize) -> usize {
        ((u128::from(self.0.next_u64()) * n as u128) >> 64) as usize
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }
}
