//! Means, softmax and the norms.

use tt_runtime::Result;

use super::trimmed;
use crate::graph::{Node, Op};
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

/// The operand of a reduction along one axis, and that axis, counted back from the last.
pub(super) fn as_reduction(graph: &Graph, value: Id, reduction: Reduction) -> Option<(Id, usize)> {
    let node = graph.node(graph.bare(value));
    match &node.op {
        Op::Reduce(own, axes) if *own == reduction && axes.len() == 1 => {
            Some((node.operands[0], node.ty.shape.len() - 1 - axes[0]))
        }
        _ => None,
    }
}

/// A sum that is divided by its number of terms.
pub(super) fn mean(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    if !matches!(graph.op(id), Op::Binary(Binary::Mul | Binary::Div)) || !graph.element(id).is_float() {
        return Ok(None);
    }
    let (sum, factor) = graph.scaled(id);
    let node = graph.node(graph.without_leading_ones(sum)).clone();
    let Op::Reduce(Reduction::Sum, axes) = &node.op else { return Ok(None) };
    let terms = graph.ty(node.operands[0]).count() / node.ty.count();
    // Only the rounding of the factor may differ, or a long sum over one term less would pass.
    if factor as f32 != (terms as f64).recip() as f32 {
        return Ok(None);
    }
    graph.reduce(Reduction::Mean, node.operands[0], axes).map(Some)
}

/// A reduction of an expression along several axes. Only one along a single axis fuses, so the longest goes first.
pub(super) fn axis_by_axis(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let Node { op: Op::Reduce(reduction, mut axes), operands, ty, .. } = graph.node(id).clone() else {
        return Ok(None);
    };
    let x = operands[0];
    if axes.len() < 2 || !ty.element.is_float() || !graph.op(graph.without_leading_ones(x)).is_elementwise() {
        return Ok(None);
    }
    axes.sort_by_key(|&axis| graph.shape(x)[axis]);
    let (longest, others) = axes.split_last().expect("there are several");
    let wide = graph.cast(x, if ty.element.bits() < 32 { Element::F32 } else { ty.element })?;
    let partial = graph.reduce(reduction, wide, &[*longest])?;
    graph.reduce(reduction, partial, others).map(Some)
}

/// The dividend and the divisor of a quotient, which may be written with a reciprocal.
fn as_quotient(graph: &Graph, id: Id) -> Option<[Id; 2]> {
    let by_reciprocal =
        || graph.either_way(id, Binary::Mul).find_map(|[a, b]| Some([a, graph.as_unary(b, Unary::Recip)?]));
    graph.as_binary(id, Binary::Div).or_else(by_reciprocal)
}

pub(super) fn softmax(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let found = || {
        let [powers, total] = as_quotient(graph, id).filter(|_| matches!(graph.op(id), Op::Binary(_)))?;
        let (terms, back) = as_reduction(graph, total, Reduction::Sum)?;
        let exponent = graph.as_unary(powers, Unary::Exp).filter(|_| graph.is_same(terms, powers))?;
        let [x, greatest] = graph.as_binary(exponent, Binary::Sub)?;
        let (of, own_back) = as_reduction(graph, greatest, Reduction::Max)?;
        (graph.is_same(of, x) && own_back == back).then_some((x, back))
    };
    let Some((x, back)) = found() else { return Ok(None) };
    let x = as_wide_as(graph, x, id)?;
    graph.softmax(x, graph.shape(x).len() - 1 - back).map(Some)
}

/// `x / sqrt(mean(x * x) + epsilon)` along the last axis. It is a layer norm if `x` is a distance from a mean.
pub(super) fn norm(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let found = || {
        let by_root = as_quotient(graph, id).and_then(|[x, root]| Some([x, graph.as_unary(root, Unary::Sqrt)?]));
        let by_factor = || {
            graph.either_way(id, Binary::Mul).find_map(|[x, factor]| Some([x, graph.as_unary(factor, Unary::Rsqrt)?]))
        };
        let [x, variance] = by_root.or_else(by_factor).filter(|_| matches!(graph.op(id), Op::Binary(_)))?;
        let (mean, epsilon) = graph.beside_number(variance, Binary::Add)?;
        let (squares, 0) = as_reduction(graph, mean, Reduction::Mean)? else { return None };
        let is_square = graph.as_binary(squares, Binary::Mul)?.iter().all(|&factor| graph.is_same(factor, x));
        (is_square && epsilon > 0.0).then_some((x, epsilon as f32))
    };
    let Some((x, epsilon)) = found() else { return Ok(None) };
    let is_its_mean = |[x, mean]: &[Id; 2]| matches!(as_reduction(graph, *mean, Reduction::Mean), Some((of, 0)) if graph.is_same(of, *x));
    match graph.as_binary(x, Binary::Sub).filter(is_its_mean) {
        Some([x, _]) => as_wide_as(graph, x, id).and_then(|x| graph.layer_norm(x, None, None, epsilon)).map(Some),
        None => as_wide_as(graph, x, id).and_then(|x| graph.rms_norm(x, None, epsilon)).map(Some),
    }
}

/// `x` with at least the digits of `result`. A model may widen it in the middle of a pattern.
fn as_wide_as(graph: &mut Graph, x: Id, result: Id) -> Result<Id> {
    if graph.element(x).holds(graph.element(result)) { Ok(x) } else { graph.cast(x, graph.element(result)) }
}

/// The weight or the bias that follows a norm without one.
pub(super) fn affine(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let Op::Binary(function @ (Binary::Mul | Binary::Add)) = *graph.op(id) else { return Ok(None) };
    for [norm, row] in graph.either_way(id, function) {
        let node = graph.node(graph.without_leading_ones(norm)).clone();
        let Op::Norm { centers, epsilon } = node.op else { continue };
        let lacks_weight = graph.number(node.operands[1]) == Some(1.0);
        let lacks_bias = !centers || graph.number(node.operands[2]) == Some(0.0);
        if trimmed(graph.shape(row)) != &node.ty.shape[node.ty.shape.len() - 1..] || !lacks_bias {
            continue;
        }
        let (x, epsilon) = (node.operands[0], epsilon.get());
        return match (function, centers) {
            (Binary::Mul, false) if lacks_weight => graph.rms_norm(x, Some(row), epsilon).map(Some),
            (Binary::Mul, true) if lacks_weight => graph.layer_norm(x, Some(row), None, epsilon).map(Some),
            (Binary::Add, true) => graph.layer_norm(x, Some(node.operands[1]), Some(row), epsilon).map(Some),
            _ => Ok(None),
        };
    }
    Ok(None)
}

/// A softmax or a norm that widens `bf16` only for its own sake. Ours do that anyway, and round once.
pub(super) fn between_casts(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    if *graph.op(id) != Op::Cast || graph.element(id) != Element::Bf16 {
        return Ok(None);
    }
    let node = graph.node(graph.without_leading_ones(graph.node(id).operands[0])).clone();
    let is_narrow = |&operand: &Id| {
        let source = graph.node(graph.without_leading_ones(operand));
        let was_widened = source.op == Op::Cast && graph.element(source.operands[0]) == Element::Bf16;
        was_widened || matches!(graph.number(operand), Some(0.0 | 1.0))
    };
    if !matches!(node.op, Op::Softmax(_) | Op::Norm { .. }) || !node.operands.iter().all(is_narrow) {
        return Ok(None);
    }
    let mut operands = Vec::new();
    for &operand in &node.operands {
        let narrow = graph.cast(graph.without_leading_ones(operand), Element::Bf16)?;
        let shape = graph.shape(operand).to_vec();
        operands.push(graph.reshape(narrow, &shape)?);
    }
    graph.copy(&node, &operands).map(Some)
}
