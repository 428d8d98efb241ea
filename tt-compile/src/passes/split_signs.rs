//! Keeps products clear of Wormhole's fault, which needs a sum that cancels.

use tt_runtime::Result;

use crate::graph::Op;
use crate::{Binary, Element, Graph, Unary};

/// Makes each product four, of the positive and the negative parts of its operands. They are `f32`, since their
/// difference needs all their digits.
pub(super) fn split_signs(model: &Graph) -> Result<Graph> {
    model.rebuild(|graph, id, operands| {
        let node = model.node(id);
        if node.op != Op::MatMul {
            return graph.copy(node, operands);
        }
        let mut parts = Vec::new();
        for &operand in operands {
            let wide = graph.cast(operand, Element::F32)?;
            let negated = graph.unary(Unary::Neg, wide)?;
            parts.push([graph.unary(Unary::Relu, wide)?, graph.unary(Unary::Relu, negated)?]);
        }
        let [up, down] = [0, 1].map(|turn| {
            let first = graph.matmul(parts[0][0], parts[1][turn])?;
            let second = graph.matmul(parts[0][1], parts[1][1 - turn])?;
            graph.binary(Binary::Add, first, second)
        });
        let difference = graph.binary(Binary::Sub, up?, down?)?;
        graph.cast(difference, node.ty.element)
    })
}
