//! The checks that need no launch. They read a [`Program`], however it was made.
//!
//! This crate is an implementation detail: depend on `tt-kernel`.
//!
//! [`check`] runs [`check_flow`] and then [`check_samples`]. The macro calls the two itself, since its program may have
//! functions that did not lower. [`ownership`] reads the syntax of a function, before lowering.

pub mod ownership;

mod finding;
mod flow;
#[allow(dead_code, reason = "the check of several cores is not here yet")]
mod sample;
mod term;
mod transfers;
#[allow(dead_code, reason = "the checks that report these are not here yet")]
mod verdict;
mod witness;

use tt_kernel_ir::program::Program;

pub use finding::Finding;
pub use flow::check_flow;
pub use sample::check_samples;
pub use verdict::{Coverage, Verdict};
pub use witness::Witness;

/// What is wrong with a program, apart from what it allows.
pub fn check(program: &Program) -> Vec<Finding> {
    let findings = check_flow(program, &[], &|_| true);
    // A mistake in one kernel would show again in every sample.
    if findings.is_empty() { check_samples(program) } else { findings }
}
