//! The neighbours of a site, as the kernels find them.

use fearless_simd::prelude::*;

use super::lanes::Width;
use crate::physics::graph::STEPS;
use crate::prefetch::prefetch;

/// A kind of neighbourhood that the kernel is compiled for.
pub trait Around: Copy {
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone;

    fn fixed_degree(self) -> Option<usize> {
        None
    }

    fn is_everyone(self) -> bool {
        false
    }

    /// Asks for as much of a neighbourhood as can be found without waiting for memory.
    #[inline(always)]
    fn prefetch<S: Simd, W: Width<S>, C>(self, simd: S, states: &[C], site: u32) {
        W::prefetch(simd, states, site);
    }
}

#[derive(Clone, Copy)]
pub struct Steps<'a, const DEGREE: usize>(pub &'a [u8], pub &'a [u32; STEPS]);

impl<const DEGREE: usize> Around for Steps<'_, DEGREE> {
    #[inline(always)]
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.1[self.0[site as usize].into()..][..DEGREE].iter().map(move |&step| site.wrapping_add(step))
    }

    fn fixed_degree(self) -> Option<usize> {
        Some(DEGREE)
    }

    #[inline(always)]
    fn prefetch<S: Simd, W: Width<S>, C>(self, simd: S, states: &[C], site: u32) {
        prefetch(simd, self.0.as_ptr().wrapping_add(site as usize));
        W::prefetch(simd, states, site);
        for &step in &self.1[..DEGREE] {
            W::prefetch(simd, states, site.wrapping_add(step));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lists<'a>(pub &'a [u32], pub &'a [u32]);

impl Around for Lists<'_> {
    #[inline(always)]
    fn of(self, site: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.1[self.0[site as usize] as usize..self.0[site as usize + 1] as usize].iter().copied()
    }
}

/// The neighbours on a complete graph, who are counted from running totals.
#[derive(Clone, Copy)]
pub struct Everyone;

impl Around for Everyone {
    fn of(self, _: u32) -> impl ExactSizeIterator<Item = u32> + Clone {
        std::iter::empty()
    }

    fn is_everyone(self) -> bool {
        true
    }
}
