//! The rewrites between the IR and any printer. None of them knows how C++ is spelled.
//!
//! [`PASSES`] lists them in order. Each states what it ensures, and `verify` checks that after it has run.
//!
//! To add a pass, write a module with a [`Pass`], list that here, and put a small program in
//! `tests/passes/NAME.txt`. `UPDATE_SNAPSHOTS=1` then records below the program what the pass changes.

mod chains;
mod checks;
mod configuration;
mod constants;
mod direct;
mod flow;
mod jumps;
mod masks;
mod nocs;
mod order;
mod placement;
mod requirements;
mod resources;
mod scopes;
mod specialise;
#[cfg(test)]
mod tests;
mod tidy;
mod transactions;
mod verify;

use tt_kernel_ir::ir::{Loc, Role};
use tt_runtime::Result;

#[cfg(feature = "mlir")]
pub(crate) use self::specialise::for_each_candidate;
use crate::program::{MetalKernel, MetalProgram};

const PASSES: [Pass; 15] = [
    checks::PASS,
    constants::PASS,
    resources::PASS,
    tidy::PASS,
    jumps::PASS,
    specialise::PASS,
    transactions::PASS,
    direct::PASS,
    masks::PASS,
    order::AWAIT_THREADS,
    requirements::PASS,
    placement::PASS,
    order::SETTLE_STORES,
    scopes::PASS,
    nocs::PASS,
];

const ALL_ROLES: &[Role] = &[Role::Reader, Role::Compute, Role::Writer];
const COMPUTE: &[Role] = &[Role::Compute];
const DATA_MOVERS: &[Role] = &[Role::Reader, Role::Writer];

/// A rewrite and its postcondition.
struct Pass {
    name: &'static str,
    /// The kernels that it applies to.
    roles: &'static [Role],
    run: Run,
    /// The postcondition, in words.
    ensures: &'static str,
    /// The source of a statement that breaks the postcondition.
    find_violation: fn(&MetalKernel) -> Option<Loc>,
    /// Whether the postcondition is checked again after each later pass.
    is_lasting: bool,
}

enum Run {
    EachKernel(fn(&mut MetalKernel)),
    /// For a pass that adds buffers, or looks at several kernels together.
    WholeProgram(fn(&mut MetalProgram)),
}

impl Pass {
    fn apply(&self, program: &mut MetalProgram) {
        match self.run {
            Run::WholeProgram(run) => run(program),
            Run::EachKernel(run) => {
                program.kernels.iter_mut().filter(|kernel| self.roles.contains(&kernel.role)).for_each(run);
            }
        }
    }
}

/// Runs all passes. It fails only if one of them has a bug.
pub(crate) fn run(program: &mut MetalProgram) -> Result<()> {
    for (position, pass) in PASSES.iter().enumerate() {
        pass.apply(program);
        verify::verify(program, pass, &PASSES[..position])?;
    }
    Ok(())
}
