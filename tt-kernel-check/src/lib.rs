//! The checks that need no launch. They read a [`Program`], however it was made.
//!
//! This crate is an implementation detail: depend on `tt-kernel`.
//!
//! [`check`] runs [`check_flow`] and then [`check_together`]. The macro calls the two itself, since its program may have
//! functions that did not lower. [`ownership`] reads the syntax of a function, before lowering.

pub mod ownership;

mod condition;
mod finding;
mod flow;
mod grid;
mod proof;
mod sample;
mod sharing;
mod slice;
mod term;
mod together;
mod transfers;
mod verdict;
mod witness;

use tt_kernel_ir::program::Program;

pub use finding::Finding;
pub use flow::check_flow;
pub use together::{Passed, check_tensors, check_together};
pub use verdict::{Checked, Coverage};
pub use witness::Witness;

/// How far the checks got with a program, or what is wrong with it, apart from what it allows.
pub fn check(program: &Program) -> Result<Passed, Vec<Finding>> {
    let findings = check_flow(program, &[], &|_| true);
    // A mistake in one kernel would show again in every sample.
    if findings.is_empty() { check_together(program, false) } else { Err(findings) }
}
