//! Drops the nodes that no result needs, and rounds the results for a 16-bit DST, whose stores truncate.
//!
//! Blackhole adds half a step to the bits, which keeps NaN and -0. That would turn some of Wormhole's NaNs into zeros,
//! so Wormhole uses the rounding instruction, which makes them infinite. It rounds before the last choices and changes
//! of sign, so a NaN or a -0 that the function returns on purpose is stored as it is.

use super::graph::{Graph, Kind, MAX_NODES, NodeId};
use crate::operation::Operation;
use crate::source::Type;

struct Plan<'a> {
    graph: &'a Graph,
    uses: [u16; MAX_NODES],
    /// Whether the node's value needs no rounding.
    is_exact: [bool; MAX_NODES],
    /// Whether rounding its operands in its place would keep a NaN or a sign.
    rounds_early: [bool; MAX_NODES],
    /// Whether its value must come out rounded.
    must_round: [bool; MAX_NODES],
}

pub(super) const fn finish(graph: &Graph, types: &[Type]) -> Graph {
    let mut plan = Plan {
        graph,
        uses: [0; MAX_NODES],
        is_exact: [false; MAX_NODES],
        rounds_early: [false; MAX_NODES],
        must_round: [false; MAX_NODES],
    };
    plan.count_uses();
    plan.classify();
    let mut result = 0;
    while result < types.len() {
        plan.must_round[graph.results[result]] |= is_rounded(graph, types[result]);
        result += 1;
    }
    plan.hand_down();

    let mut finished = Graph::new(graph.target);
    let mut moved = [0; MAX_NODES];
    let mut id = 0;
    while id < graph.len {
        if plan.uses[id] > 0 {
            let mut node = graph.nodes[id];
            finished.origin = graph.origin_of(id);
            let rounded_operands =
                if plan.must_round[id] && plan.rounds_early[id] { plan.passed_operands(id) } else { 0 };
            let mut position = 0;
            while position < node.arity {
                let old = node.operands[position];
                node.operands[position] =
                    if position < rounded_operands { plan.rounded(&mut finished, old, moved[old]) } else { moved[old] };
                position += 1;
            }
            moved[id] = finished.add(node);
        }
        id += 1;
    }
    while finished.result_count < types.len() {
        let old = graph.results[finished.result_count];
        finished.origin = graph.origin_of(old);
        finished.results[finished.result_count] = match is_rounded(graph, types[finished.result_count]) {
            true => plan.rounded(&mut finished, old, moved[old]),
            false => moved[old],
        };
        finished.result_count += 1;
    }
    finished
}

const fn is_rounded(graph: &Graph, result: Type) -> bool {
    !graph.target.is_wide && matches!(result, Type::F32)
}

impl Plan<'_> {
    const fn count_uses(&mut self) {
        let mut result = 0;
        while result < self.graph.result_count {
            self.uses[self.graph.results[result]] += 1;
            result += 1;
        }
        let mut id = self.graph.len;
        while id > 0 {
            id -= 1;
            let node = &self.graph.nodes[id];
            let mut position = 0;
            while position < node.arity && self.uses[id] > 0 {
                self.uses[node.operands[position]] += 1;
                position += 1;
            }
        }
    }

    /// How many of a node's first operands it may yield, with at most another sign.
    const fn passed_operands(&self, id: NodeId) -> usize {
        match self.graph.nodes[id].kind {
            Kind::Select(_) | Kind::Apply(Operation::Min | Operation::Max) => 2,
            Kind::Apply(Operation::Negate | Operation::Abs | Operation::WithSign) => 1,
            _ => 0,
        }
    }

    const fn classify(&mut self) {
        let mut id = 0;
        while id < self.graph.len {
            let node = &self.graph.nodes[id];
            let passed = self.passed_operands(id);
            if passed == 0 {
                self.is_exact[id] = match node.kind {
                    Kind::Constant(bits) => bits & 0xFFFF == 0,
                    kind => matches!(kind, Kind::Param(_) | Kind::Apply(Operation::RoundToBf16)),
                };
            } else {
                let a = node.operands[0];
                let b = node.operands[passed - 1];
                self.is_exact[id] = self.is_exact[a] && self.is_exact[b];
                let keeps = self.is_exact[a] || self.is_exact[b] || self.rounds_early[a] || self.rounds_early[b];
                let gains = passed == 1 || keeps && matches!(node.kind, Kind::Select(_));
                self.rounds_early[id] = gains && self.uses[id] == 1 && !self.graph.is_blackhole();
            }
            id += 1;
        }
    }

    const fn hand_down(&mut self) {
        let mut id = self.graph.len;
        while id > 0 {
            id -= 1;
            if self.must_round[id] && self.rounds_early[id] {
                let operands = &self.graph.nodes[id].operands;
                self.must_round[operands[0]] = true;
                self.must_round[operands[self.passed_operands(id) - 1]] = true;
            }
        }
    }

    /// The rounded value of the node `old`, whose copy in `finished` is `new`.
    const fn rounded(&self, finished: &mut Graph, old: NodeId, new: NodeId) -> NodeId {
        if self.is_exact[old] || self.rounds_early[old] {
            new
        } else if finished.is_blackhole() {
            let half = finished.constant(0x8000);
            finished.apply(Operation::Add, &[half, new])
        } else {
            finished.apply(Operation::RoundToBf16, &[new])
        }
    }
}
