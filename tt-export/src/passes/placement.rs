//! Leaves as few set-up calls as it can, as far out as it can.
//!
//! What a loop does not change is copied before it, and then every call whose effect already stands is removed. Only
//! the second step has to be right for the kernel to be.
//!
//! A kernel starts with one call that configures everything, and leaves the packer as it found it.

use tt_kernel_ir::ir::{Op, StmtKind, rewrite, walk};

use super::configuration::{Configuration, PLAIN_PACKER, Part};
use super::flow::rewrite_with;
use super::jumps::remove_empty_arms;
use super::requirements::{find_unprepared, operand};
use super::{COMPUTE, Pass, Run};
use crate::program::tree::{Node, as_setup, changes, ops};
use crate::program::{HandleId, MetalKernel, Resource, Setup, Sources};

pub(super) const PASS: Pass = Pass {
    name: "placement",
    roles: COMPUTE,
    run: Run::EachKernel(place),
    ensures: "the set-up that an operation relies on still stands on every path to it",
    find_violation: find_unprepared,
    is_lasting: false,
};

fn place(kernel: &mut MetalKernel) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite(&mut body, &mut |node| {
        let mut nodes: Vec<_> = invariant(&node).into_iter().map(|setup| Node::effect(setup, node.loc)).collect();
        nodes.push(node);
        nodes
    });
    if let Some(startup) = startup(kernel, &body) {
        let restore = |loc| PLAIN_PACKER.map(|setup| Node::effect(setup, loc)).to_vec();
        rewrite(&mut body, &mut |node| match node.kind {
            StmtKind::Return => [restore(node.loc), vec![node]].concat(),
            _ => vec![node],
        });
        body.insert(0, Node::effect(startup, kernel.loc));
        body.extend(restore(kernel.loc));
    }
    rewrite_with(kernel, &mut body, Configuration::default(), &mut |node, state| match as_setup(&node) {
        Some(setup) if state.holds(setup) => Vec::new(),
        _ => vec![node],
    });
    remove_empty_arms(&mut body);
    kernel.body = body;
}

fn setups(block: &[Node]) -> Vec<&Setup> {
    let mut found = Vec::new();
    walk(block, &mut |node| found.extend(as_setup(node)));
    found
}

/// If `node` is a loop, the calls in it that nothing in it undoes.
fn invariant(node: &Node) -> Vec<Setup> {
    let Some((_, body)) = node.as_loop() else { return Vec::new() };
    let calls = setups(body);
    let mut state = Configuration::default();
    for call in &calls {
        state.apply(call);
    }
    let mut standing: Vec<Setup> = Vec::new();
    for &call in &calls {
        let varies = call.operands().iter().any(|operand| changes(std::slice::from_ref(node), operand));
        if state.holds(call) && !varies && !standing.contains(call) {
            standing.push(call.clone());
        }
    }
    for call in calls {
        state.apply(call);
        standing.retain(|setup| state.holds(setup));
    }
    standing.sort_by_key(Part::of);
    standing
}

/// Starts the hardware with the formats that the kernel asks for first. A kernel that leaves DST alone needs none.
fn startup(kernel: &MetalKernel, body: &[Node]) -> Option<Setup> {
    let calls = setups(body);
    if !calls.iter().any(|call| Part::of(call).is_some()) && !ops(body).contains(&&Op::Acquire) {
        return None;
    }
    let sources = calls.iter().find_map(|call| if let Setup::Formats(sources) = call { Some(*sources) } else { None });
    let out = calls.iter().find_map(|call| if let Setup::PackFormat(out) = call { Some(*out) } else { None });
    let any_buffer = || {
        let handle = kernel.handles.iter().position(|named| matches!(named.resource, Resource::Buffer(_)))?;
        Some(operand(kernel, &HandleId::new(handle).expr()))
    };
    let out = out.or(sources.map(|sources| sources.a)).or_else(any_buffer)?;
    Some(Setup::Startup { sources: sources.unwrap_or(Sources { a: out, b: out, swapped: false }), out })
}
