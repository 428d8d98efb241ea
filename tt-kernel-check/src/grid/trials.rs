//! The launches that have been tried for one set of plain counts, and which of their failures are excused.
//!
//! A launch on one core often passes by doing nothing, so passing is not enough. A failure is *excused* once every line
//! that it exercised has also been exercised by a launch that passes. If that takes an *odd* launch, which is unlikely
//! to be what the program is meant for, the program is not refused, but it is not taken to be right either.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};

use super::inputs::Setting;
use super::launch::Launch;
use super::model::Lines;
use super::search::Failure;

#[derive(Default)]
pub(super) struct Trials {
    pub(super) seen: HashSet<Launch>,
    /// Changed launches that are yet to be tried, each with how often it has been changed.
    pub(super) changed: VecDeque<(Launch, u8)>,
    /// The launches that passed and exercised a new line, and those lines.
    pub(super) passing: Vec<Launch>,
    pub(super) passed: Lines,
    /// The lines that a launch which is not odd has passed.
    passed_ordinarily: Lines,
    /// The last odd launch that exercised a new line.
    pub(super) odd: Option<Launch>,
    /// The failures that are not excused.
    pub(super) failures: Vec<Failure>,
    /// The failures between cores that only odd launches excuse.
    pub(super) half_excused: Vec<Failure>,
    has_passed: bool,
    pub(super) has_unfit: bool,
    pub(super) is_incomplete: bool,
    /// The plain counts themselves break a requirement.
    pub(super) is_invalid: bool,
}

impl Trials {
    pub(super) fn add_pass(&mut self, launch: Launch, lines: Lines, is_odd: bool) {
        self.has_passed = true;
        let is_new = !lines.is_subset(if is_odd { &self.passed } else { &self.passed_ordinarily });
        if is_new && is_odd {
            self.odd = Some(launch.clone());
        }
        self.passing.extend(is_new.then_some(launch));
        if !is_odd {
            self.passed_ordinarily.extend(&lines);
        }
        self.passed.extend(lines);
        let earlier = [std::mem::take(&mut self.failures), std::mem::take(&mut self.half_excused)];
        for failure in earlier.into_iter().flatten() {
            self.add_failure(failure);
        }
    }

    pub(super) fn add_failure(&mut self, failure: Failure) {
        let lines = &failure.trace.exercised;
        if !self.has_passed || !lines.is_subset(&self.passed) {
            self.failures.push(failure);
        } else if failure.trace.has_contact && !lines.is_subset(&self.passed_ordinarily) {
            self.half_excused.push(failure);
        }
    }

    pub(super) fn is_suited(&self) -> bool {
        self.failures.is_empty() && self.half_excused.is_empty()
    }
}

/// The failure that looks most like a launch that was meant.
pub(super) fn likeliest(failures: &[Failure]) -> Option<&Failure> {
    failures.iter().min_by_key(|Failure { trace, launch, .. }| {
        let bounds = launch.bounds();
        let has_odd_rectangle =
            launch.choice.iter().any(|it| matches!(*it, Setting::Place(place) if place.len() > 1 && place != bounds));
        let shortfall = trace.shortfall.map(|(reached, wanted)| reached.abs_diff(wanted));
        let lacks_cores = !trace.missing.is_empty()
            || trace.covers_too_much
            || trace.named.iter().any(|core| !launch.cores.contains(core));
        // Best of all, every kernel has ended. Next best, the wait has had some of its signals.
        let progress = (trace.shortfall.map(|(reached, _)| reached == 0), Reverse(trace.exercised.len()));
        let cores = launch.cores.len();
        (has_odd_rectangle, !trace.has_contact, lacks_cores, progress, shortfall, launch.has_holes(), cores == 1, cores)
    })
}
