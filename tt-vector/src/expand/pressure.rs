//! Counts the registers that a graph needs when its nodes are computed in the order in which they were written.
//!
//! The compiler falls back on that order, and allocates as this counts. So a function that passes here compiles.
//! Constants and parameters are loaded where they are used, and take a register only there.

use tt_kernel_ir::Code;

use super::graph::{Graph, Immediate, Kind, MAX_NODES, Node, NodeId};
use crate::instruction::Register;
use crate::message::Message;

/// Says which values are alive at the first place where they do not fit, if there is one.
pub(crate) const fn check(graph: &Graph, function: &str) -> Option<Message> {
    let mut last_use = [0; MAX_NODES];
    let mut id = 0;
    while id <= graph.len {
        let operands = if id < graph.len { graph.nodes[id].operands() } else { graph.results() };
        let mut position = 0;
        while position < operands.len() {
            last_use[operands[position]] = id;
            position += 1;
        }
        id += 1;
    }

    // The results need no check: there are no more of them than registers.
    let mut alive = 0;
    id = 0;
    while id < graph.len {
        let node = &graph.nodes[id];
        if !node.is_leaf() {
            let (dying, extra) = operand_registers(graph, node, id, &last_use);
            let needed = alive + if dying + extra == 0 { 1 } else { extra };
            if needed > Register::GENERAL {
                return Some(explain(graph, function, id, &last_use, needed));
            }
            alive = alive + 1 - dying;
        }
        id += 1;
    }
    None
}

/// How many computed operands are used for the last time, and how many registers the node needs for loads and copies.
const fn operand_registers(graph: &Graph, node: &Node, id: NodeId, last_use: &[NodeId]) -> (usize, usize) {
    if let Some(Immediate { operand, .. }) = node.with_immediate(&graph.nodes)
        && last_use[operand] == id
        && !graph.nodes[operand].is_leaf()
    {
        return (1, 0);
    }
    let mut dying = 0;
    let mut extra = 0;
    let swaps = matches!(node.kind, Kind::Apply(operation) if operation.swaps());
    let mut position = 0;
    while position < node.arity {
        let operand = node.operands[position];
        let mut is_repeated = false;
        let mut earlier = 0;
        while earlier < position {
            is_repeated |= node.operands[earlier] == operand;
            earlier += 1;
        }
        let is_overwritten = node.overwrites(position);
        if graph.nodes[operand].is_leaf() {
            let is_built_in = matches!(graph.bits_of(operand), Some(bits) if Register::holding(bits).is_some());
            // A choice loads its `then` straight into its result.
            let is_chosen = position == 1 && matches!(node.kind, Kind::Select(_));
            // A swap leaves a built-in constant as it is.
            let needs_copy = is_overwritten && !(is_built_in && position == 1 && swaps);
            extra += (needs_copy || !is_built_in && !is_chosen) as usize;
        } else if last_use[operand] == id {
            dying += !is_repeated as usize;
        } else {
            extra += is_overwritten as usize;
        }
        position += 1;
    }
    (dying, extra)
}

const fn explain(graph: &Graph, function: &str, at: NodeId, last_use: &[NodeId], needed: usize) -> Message {
    let mut message = Message::new(Code::TooManyValues);
    message.write(&["`", function, "` needs "]);
    message.number(needed);
    message.write(&[" registers at once, and the vector unit has 8. It holds "]);
    let mut unnamed = needed;
    let mut id = 0;
    while id < at {
        let origin = graph.origin_of(id);
        if !graph.nodes[id].is_leaf() && last_use[id] >= at && !origin.variable.is_empty() {
            message.write(&[if unnamed == needed { "`" } else { ", `" }, origin.variable, "`"]);
            if !is_same(origin.function, function) {
                message.write(&[" of `", origin.function, "`"]);
            }
            unnamed -= 1;
        }
        id += 1;
    }
    message.write(&[if unnamed == needed { "" } else { " and " }]);
    message.number(unnamed);
    message.write(&[if unnamed == 1 { " temporary" } else { " temporaries" }]);
    let origin = graph.origin_of(at);
    if !origin.variable.is_empty() {
        message.write(&[" while it computes `", origin.variable, "`"]);
    }
    if !is_same(origin.function, function) {
        message.write(&[" in `", origin.function, "`"]);
    }
    message.help("compute each value just before its use, or split the function and keep a value in a slot of DST");
    message
}

const fn is_same(a: &str, b: &str) -> bool {
    let mut is_same = a.len() == b.len();
    let mut index = 0;
    while is_same && index < a.len() {
        is_same = a.as_bytes()[index] == b.as_bytes()[index];
        index += 1;
    }
    is_same
}
