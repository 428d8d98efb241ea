//! The rewrites between the IR and any printer. None of them knows how C++ is spelled.

mod direct;
mod flow;
mod jumps;
mod masks;
mod nocs;
mod placement;
mod requirements;
mod scopes;
mod specialise;
mod state;
mod tidy;
mod transactions;

use tt_kernel_ir::ir::{Access, Role};

pub(crate) use self::specialise::for_each_candidate;
use crate::program::{Memory, Program, Resource};

pub(crate) fn run(program: &mut Program) {
    let Program { kernels, buffers, tensors, .. } = program;
    let is_in_out = |buffer: &usize| matches!(buffers[*buffer].memory, Memory::Shard(tensor) if tensors[tensor].access == Access::InOut);
    let in_out: Vec<_> = (0..buffers.len()).filter(is_in_out).map(Resource::Buffer).collect();
    for kernel in kernels {
        tidy::tidy(kernel);
        jumps::structure(kernel);
        specialise::specialise(kernel);
        transactions::keep_clear_of_zero(kernel);
        if kernel.role == Role::Compute {
            direct::choose_direct_buffers(kernel, buffers);
            masks::attach_masks(kernel);
            requirements::insert(kernel, &in_out);
            placement::place(kernel);
        }
        scopes::declare(kernel);
    }
    nocs::assign(program);
}
