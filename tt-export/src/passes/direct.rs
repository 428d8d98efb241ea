//! Decides which buffers are unpacked straight to DST.
//!
//! Metalium makes that a property of a buffer's index, and then no other operation can read through that index. A
//! buffer that is read both ways gets a second index for the same memory.

use tt_kernel_ir::ir::{Op, rewrite};
use tt_kernel_ir::{DataFormat, TileOp};

use super::specialise::for_each_candidate;
use crate::program::tree::{Node, ops, unpacked};
use crate::program::{Buffer, Handle, Kernel, Memory, Named, Resource, Setup, handle_expr};

pub(super) fn choose_direct_buffers(kernel: &mut Kernel, buffers: &mut Vec<Buffer>) {
    let (mut direct, mut through_registers) = (Vec::new(), Vec::new());
    for op in ops(&kernel.body) {
        for handle in unpacked(op).into_iter().flat_map(|resource| kernel.candidates(resource)) {
            let Resource::Buffer(index) = kernel.handles[handle].resource else { continue };
            let is_wide_integer = matches!(buffers[index].pages.format, DataFormat::I32 | DataFormat::U32);
            let is_direct = is_wide_integer || matches!(op, Op::Math { op: TileOp::CopyDirect, .. });
            if is_direct { direct.push(index) } else { through_registers.push(index) }
        }
    }
    kernel.direct = direct.into_iter().filter(|index| !through_registers.contains(index)).collect();

    let mut body = std::mem::take(&mut kernel.body);
    rewrite(&mut body, &mut |node| {
        let Some(op @ Op::Math { op: TileOp::CopyDirect, .. }) = node.as_op() else { return vec![node] };
        let resource = unpacked(op)[0];
        let candidates = kernel.candidates(resource);
        if candidates.iter().all(|&handle| is_direct(kernel, handle)) {
            return vec![node];
        }
        for_each_candidate(op, (resource, &candidates), node.loc, &mut |arm| through_alias(kernel, buffers, arm))
    });
    kernel.body = body;
    kernel.direct.sort_unstable();
    kernel.direct.dedup();
}

pub(super) fn is_direct(kernel: &Kernel, handle: Handle) -> bool {
    matches!(kernel.handles[handle].resource, Resource::Buffer(index) if kernel.direct.contains(&index))
}

/// Makes `copy`, whose buffer is a constant, read through that buffer's second index if it needs one.
fn through_alias(kernel: &mut Kernel, buffers: &mut Vec<Buffer>, mut copy: Node) -> Vec<Node> {
    let buffer = copy.as_op().map_or(0, |op| kernel.representative(unpacked(op)[0]));
    let Named { name, resource: Resource::Buffer(original), pages } = kernel.handles[buffer].clone() else {
        return vec![copy];
    };
    if is_direct(kernel, buffer) {
        return vec![copy];
    }
    let memory = Memory::Alias(original);
    let index = buffers.iter().position(|buffer| buffer.memory == memory).unwrap_or_else(|| {
        buffers.push(Buffer { name: format!("{}_direct", buffers[original].name), memory, ..buffers[original] });
        buffers.len() - 1
    });
    let resource = Resource::Buffer(index);
    let alias = kernel.handles.iter().position(|named| named.resource == resource).unwrap_or_else(|| {
        kernel.handles.push(Named { name: format!("{name}_direct"), resource, pages });
        kernel.direct.push(index);
        kernel.handles.len() - 1
    });
    copy.edit_exprs(&mut |expr| {
        if *expr == handle_expr(buffer) {
            *expr = handle_expr(alias);
        }
    });
    vec![Node::effect(Setup::Follow { alias, buffer }, copy.loc), copy]
}
