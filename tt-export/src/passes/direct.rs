//! Decides which buffers are unpacked straight to DST.
//!
//! Metalium makes that a property of a buffer's index, and then no other operation can read through that index. A
//! buffer that is read both ways gets a second index for the same memory.

use tt_kernel_ir::ir::{Expr, Loc, Op, Role, rewrite};
use tt_kernel_ir::{DataFormat, TileOp};

use super::specialise::for_each_candidate;
use super::{COMPUTE, Pass, Run};
use crate::program::tree::{Node, find_op, ops, unpacked};
use crate::program::{Buffer, BufferId, Handle, HandleId, Memory, MetalKernel, MetalProgram, Resource, Setup};

pub(super) const PASS: Pass = Pass {
    name: "direct",
    roles: COMPUTE,
    run: Run::WholeProgram(run),
    ensures: "each buffer index is unpacked either straight to DST or through the operand registers",
    find_violation,
    is_lasting: true,
};

fn run(program: &mut MetalProgram) {
    for kernel in program.kernels.iter_mut().filter(|kernel| kernel.role == Role::Compute) {
        kernel.direct = only_read_directly(kernel);
        add_aliases(kernel, &mut program.buffers);
        kernel.direct.sort_unstable();
        kernel.direct.dedup();
    }
}

/// Each buffer that `op` may unpack, and whether it must then go straight to DST.
fn reads(kernel: &MetalKernel, op: &Op<Expr>) -> Vec<(HandleId, bool)> {
    let is_copy_direct = matches!(op, Op::Math { op: TileOp::CopyDirect, .. });
    let is_wide_integer =
        |handle: HandleId| matches!(kernel.pages(&handle.expr()).format, DataFormat::I32 | DataFormat::U32);
    let handles = unpacked(op).into_iter().flat_map(|resource| kernel.candidates(resource));
    handles.map(|handle| (handle, is_copy_direct || is_wide_integer(handle))).collect()
}

fn only_read_directly(kernel: &MetalKernel) -> Vec<BufferId> {
    let mut direct = Vec::new();
    let mut through_registers = Vec::new();
    for (handle, is_direct) in ops(&kernel.body).into_iter().flat_map(|op| reads(kernel, op)) {
        let list = if is_direct { &mut direct } else { &mut through_registers };
        list.push(kernel.buffer_of(handle));
    }
    direct.retain(|buffer| !through_registers.contains(buffer));
    direct
}

fn add_aliases(kernel: &mut MetalKernel, buffers: &mut Vec<Buffer>) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite(&mut body, &mut |node| {
        let Some(op @ Op::Math { op: TileOp::CopyDirect, .. }) = node.as_op() else { return vec![node] };
        let resource = unpacked(op)[0];
        let candidates = kernel.candidates(resource);
        if candidates.iter().all(|&handle| kernel.is_direct(handle)) {
            return vec![node];
        }
        for_each_candidate(op, (resource, &candidates), node.loc, &mut |arm| through_alias(kernel, buffers, arm))
    });
    kernel.body = body;
}

/// Makes `copy`, whose buffer is a constant, read through that buffer's second index if it needs one.
fn through_alias(kernel: &mut MetalKernel, buffers: &mut Vec<Buffer>, mut copy: Node) -> Vec<Node> {
    let op = copy.as_op().expect("each arm is the copy");
    let buffer = kernel.representative(unpacked(op)[0]);
    if kernel.is_direct(buffer) {
        return vec![copy];
    }
    let alias = alias_of(kernel, buffers, buffer);
    copy.edit_exprs(&mut |expr| {
        if *expr == buffer.expr() {
            *expr = alias.expr();
        }
    });
    vec![Node::effect(Setup::Follow { alias, buffer }, copy.loc), copy]
}

/// The handle of the second index for the memory of `handle`. Both are made at their first use.
fn alias_of(kernel: &mut MetalKernel, buffers: &mut Vec<Buffer>, handle: HandleId) -> HandleId {
    let original = kernel.buffer_of(handle);
    let memory = Memory::Alias(original);
    let alias = match buffers.iter().position(|buffer| buffer.memory == memory) {
        Some(index) => BufferId::new(index),
        None => {
            let alias = Buffer { name: format!("{}_direct", buffers[original].name), memory, ..buffers[original] };
            BufferId::push(buffers, alias)
        }
    };
    let resource = Resource::Buffer(alias);
    if let Some(index) = kernel.handles.iter().position(|known| known.resource == resource) {
        return HandleId::new(index);
    }
    kernel.direct.push(alias);
    let Handle { name, pages, .. } = kernel.handles[handle].clone();
    HandleId::push(&mut kernel.handles, Handle { name: format!("{name}_direct"), resource, pages })
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    find_op(&kernel.body, &|op| {
        reads(kernel, op).into_iter().any(|(handle, needed)| kernel.is_direct(handle) != needed)
    })
}
