//! The checks that need no launch. They read a [`Program`], however it was made.
//!
//! This crate is an implementation detail: depend on `tt-kernel`.
//!
//! [`check`] runs [`check_flow`] and then [`check_samples`]. The macro calls the two itself, since its program may have
//! functions that did not lower. [`ownership`] reads the syntax of a function, before lowering.

pub mod ownership;

mod finding;
mod flow;
mod grid;
mod sample;
mod term;
mod transfers;
#[allow(dead_code, reason = "the checks that report these are not here yet")]
mod verdict;
mod witness;

use tt_kernel_ir::program::{Draft, Program};

pub use finding::Finding;
pub use flow::check_flow;
pub use sample::check_samples;
pub use verdict::{Coverage, Verdict};
pub use witness::Witness;

/// What is wrong with a program, apart from what it allows.
pub fn check(program: &Program) -> Vec<Finding> {
    let findings = check_flow(program, &[], &|_| true);
    // A mistake in one kernel would show again in every sample.
    let findings = if findings.is_empty() { check_samples(program) } else { findings };
    if findings.is_empty() { check_cores(program) } else { findings }
}

/// What is wrong between the cores of a program whose kernels pass the other checks.
pub fn check_cores(program: &Draft) -> Vec<Finding> {
    grid::check_grids(program).err().map(|finding| *finding).into_iter().collect()
}
