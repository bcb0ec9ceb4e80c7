//! A running task's checkpoints, and the earlier tasks that it can continue.

use std::fmt::Display;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Task;
use crate::checkpoint::{Checkpoints, Halt, Watch};
use crate::store::{self, Digest, Lineage, Packing, Relative};

/// Where and when a task saves its work.
pub(crate) struct Saving<'a> {
    pub key: Digest,
    pub lineage: Option<Lineage>,
    /// The node and the axis values, for the log.
    pub label: String,
    pub checkpoints: &'a Checkpoints,
}

impl Task<'_> {
    /// Tells a loop's progress, and saves its state from time to time and when the run is interrupted.
    pub fn watch(&self) -> impl Watch {
        self.watch_part(String::new())
    }

    /// Like [`Task::watch`], for one of several loops. Its last state is saved too, since the task goes on without it.
    pub fn watch_part(&self, part: String) -> impl Watch {
        Watching { task: self, name: format!("loop-{}", Digest::of(part.as_bytes())), part, since: Instant::now() }
    }

    /// Fails once the run is interrupted. Long work that has no state to save should ask from time to time.
    pub fn check_interrupt(&self) -> Result<(), Halt> {
        self.saving.checkpoints.check_interrupt()
    }

    /// The recorded tasks that differ from this one only in their [extents](super::Method::extents).
    pub fn relatives(&self) -> Vec<Relative> {
        self.saving.lineage.map(|lineage| self.store.relatives(lineage)).unwrap_or_default()
    }

    /// Makes this task a relative of later ones, which can go on from this state.
    pub fn keep_end(&self, state: &impl Serialize) -> Result<(), store::Error> {
        self.saving.lineage.map_or(Ok(()), |lineage| self.store.put_end(lineage, self.saving.key, state))
    }

    pub(super) fn save(&self, name: &str, state: &impl Serialize, packing: Packing) -> Result<(), Halt> {
        self.store.put_checkpoint(self.saving.key, name, state, packing).map_err(|error| Halt::Unsaved(error.into()))
    }

    pub(super) fn sync(&self, name: &str) -> Result<(), Halt> {
        self.store.sync_checkpoint(self.saving.key, name).map_err(|error| Halt::Unsaved(error.into()))
    }

    pub(super) fn saved<S: DeserializeOwned>(&self, prefix: &str) -> impl Iterator<Item = (String, S)> {
        self.store.checkpoints(self.saving.key, prefix)
    }

    pub(super) fn log(&self, event: Event, place: impl Display) {
        let label = &self.saving.label;
        match event {
            Event::Resumed => tracing::info!("{label} resumes at {place}"),
            Event::Reached => tracing::trace!("{label} is at {place}"),
            Event::Saved => tracing::info!("{label} saved a checkpoint at {place}"),
        }
    }
}

/// What the log tells of a place in a task's work.
#[derive(Clone, Copy)]
pub(super) enum Event {
    Resumed,
    Reached,
    Saved,
}

struct Watching<'a> {
    task: &'a Task<'a>,
    /// What tells it from the task's other loops, if there are any.
    part: String,
    /// The name of its checkpoint.
    name: String,
    since: Instant,
}

impl Watching<'_> {
    fn log(&self, event: Event, share: f64) {
        let of = if self.part.is_empty() { "" } else { " of " };
        self.task.log(event, format_args!("{:.4}%{of}{}", 100.0 * share, self.part));
    }
}

impl Watch for Watching<'_> {
    fn resume<S: DeserializeOwned>(&mut self) -> Option<S> {
        let (_, (share, state)) = self.task.saved(&self.name).next()?;
        self.log(Event::Resumed, share);
        Some(state)
    }

    fn step<S: Serialize>(&mut self, share: f64, state: impl FnOnce() -> S) -> Result<(), Halt> {
        self.task.progress(share);
        self.log(Event::Reached, share);
        let go_on = self.task.check_interrupt();
        let ends_part = share >= 1.0 && !self.part.is_empty();
        if go_on.is_err() || ends_part || self.since.elapsed() >= self.task.saving.checkpoints.interval {
            self.task.save(&self.name, &(share, state()), Packing { tight: false, synced: true })?;
            self.log(Event::Saved, share);
            self.since = Instant::now();
        }
        go_on
    }
}
