//! The rewrites between the IR and any printer. None of them knows how C++ is spelled.

mod direct;
mod flow;
mod jumps;
mod masks;
mod nocs;
mod order;
mod placement;
mod requirements;
mod scopes;
mod specialise;
mod state;
mod tidy;
mod transactions;

use tt_kernel_ir::ir::Role;
use tt_runtime::__private::ComputeSync;

pub(crate) use self::specialise::for_each_candidate;
use crate::program::Program;

pub(crate) fn run(program: &mut Program, sync: ComputeSync) {
    let Program { kernels, buffers, .. } = program;
    for kernel in kernels {
        tidy::tidy(kernel);
        jumps::structure(kernel);
        specialise::specialise(kernel);
        transactions::keep_clear_of_zero(kernel);
        if kernel.role == Role::Compute {
            direct::choose_direct_buffers(kernel, buffers);
            masks::attach_masks(kernel);
            order::await_threads(kernel, sync);
            requirements::insert(kernel);
            placement::place(kernel);
        } else {
            order::settle_stores(kernel);
        }
        scopes::declare(kernel);
    }
    nocs::assign(program);
}
