//! The bytes of a transfer that is under way.

use super::contents::Contents;
use super::memory::Run;

/// The bytes of a transfer under a shuffled schedule.
pub(crate) struct Parcel<'p> {
    pub from: Run,
    pub targets: Vec<Run>,
    pub contents: Vec<Contents<'p>>,
    pub undelivered: usize,
}

impl Parcel<'_> {
    pub fn new(from: Run, targets: Vec<Run>) -> Self {
        Self { from, undelivered: targets.len(), targets, contents: Vec::new() }
    }
}
