//! Levels 4 and 5. Each wrong program stands beside a right twin, and no schedule changes a verdict.

mod addresses;
mod deadlocks;
mod determinism;
mod endings;
mod endless;
mod memory;
mod ordering;
mod printing;
mod races;
mod verdicts;

#[path = "../support/judge.rs"]
mod judge;
mod snapshot;
