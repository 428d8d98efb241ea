//! Takes movement out of the way of fusion.

use std::collections::HashSet;

use tt_runtime::Result;

use super::trimmed;
use crate::graph::types::{count, with_rank};
use crate::graph::{MAX_RANK, Node, Op};
use crate::{Array, Binary, Graph, Id, Stretch, Unary};

/// A movement that now follows the node that it came before.
pub(super) enum Moved {
    Reshape(Vec<usize>),
    Permute(Vec<usize>),
}

impl Moved {
    pub fn apply(&self, graph: &mut Graph, value: Id) -> Result<Id> {
        match self {
            Self::Reshape(shape) => graph.reshape(value, shape),
            Self::Permute(order) => graph.permute(value, order),
        }
    }
}

/// Keeps `images` up to date: the values that come from a convolution or a pool, and still have their channels last.
pub(super) fn note_image(graph: &Graph, images: &mut HashSet<Id>, value: Id) {
    let node = graph.node(value);
    let keeps_axes = node.op.is_elementwise() || matches!(node.op, Op::Concat(_) | Op::Pad(_) | Op::Reshape);
    let is_of_image = |operand: &Id| images.contains(operand) && graph.shape(*operand).last() == node.ty.shape.last();
    if matches!(node.op, Op::Conv { .. } | Op::Pool { .. }) || keeps_axes && node.operands.iter().any(is_of_image) {
        images.insert(value);
    }
}

/// Makes `node` before the reshape or the permute of an operand, if that helps. It gives the movement that must follow.
pub(super) fn move_before(
    graph: &mut Graph,
    images: &HashSet<Id>,
    node: &Node,
    operands: &[Id],
    is_only_user: &dyn Fn(usize) -> bool,
) -> Result<Option<(Id, Moved)>> {
    for (position, &operand) in operands.iter().enumerate() {
        let Node { op, operands: sources, ty, .. } = graph.node(operand).clone();
        let is_whole = ty.shape == node.ty.shape && node.op.is_elementwise();
        let moved = match op {
            Op::Permute(order) if images.contains(&sources[0]) && (is_whole || position == 0) => {
                before_permute(graph, node, operands, order)?
            }
            Op::Reshape if is_whole && is_only_user(position) => before_reshape(graph, node, operands, sources[0])?,
            _ => None,
        };
        if moved.is_some() {
            return Ok(moved);
        }
    }
    Ok(None)
}

/// The permute after one convolution then meets that before the next, and the two cancel.
fn before_permute(graph: &mut Graph, node: &Node, operands: &[Id], order: Vec<usize>) -> Result<Option<(Id, Moved)>> {
    let mut back = vec![0; order.len()];
    for (axis, &source) in order.iter().enumerate() {
        back[source] = axis;
    }
    let (op, moved) = match &node.op {
        op if op.is_elementwise() && node.ty.shape.len() == order.len() => (op.clone(), operands.len()),
        Op::Concat(axis) => (Op::Concat(order[*axis]), operands.len()),
        Op::Pad(widths) => (Op::Pad(back.iter().map(|&axis| widths[axis]).collect()), 1),
        Op::Reduce(reduction, axes) => (Op::Reduce(*reduction, axes.iter().map(|&axis| order[axis]).collect()), 1),
        _ => return Ok(None),
    };
    let mut operands = operands.to_vec();
    for operand in &mut operands[..moved] {
        let full = graph.reshape(*operand, &with_rank(graph.shape(*operand), order.len()))?;
        *operand = graph.permute(full, &back)?;
    }
    Ok(Some((graph.copy(&Node { op, ..node.clone() }, &operands)?, Moved::Permute(order))))
}

/// An element-wise node can then fuse with the `source` of the reshape.
fn before_reshape(graph: &mut Graph, node: &Node, operands: &[Id], source: Id) -> Result<Option<(Id, Moved)>> {
    let (from, to) = (graph.shape(source).to_vec(), &node.ty.shape);
    let fuses = graph.op(source).is_elementwise() || matches!(graph.op(source), Op::MatMul | Op::Reduce(..));
    let keeps_columns = from.last() == to.last();
    let rows = |shape: &[usize]| with_rank(shape, 2)[shape.len().max(2) - 2];
    let keeps_tiles = keeps_columns && (rows(&from) == rows(to) || rows(&from) % 32 == 0 && rows(to) % 32 == 0);
    let mut shapes = Vec::new();
    for &operand in operands {
        let is_reshaped_source = *graph.op(operand) == Op::Reshape && graph.node(operand).operands[0] == source;
        let own = trimmed(graph.shape(operand));
        shapes.push(match own {
            _ if is_reshaped_source || own == trimmed(to) && (keeps_tiles || graph.is_constant(operand)) => {
                from.clone()
            }
            [] => Vec::new(),
            [_] if keeps_columns => own.to_vec(),
            _ => return Ok(None),
        });
    }
    if !fuses || from.len() < shapes.iter().map(Vec::len).max().unwrap_or(0) {
        return Ok(None);
    }
    let operands = operands
        .iter()
        .zip(shapes)
        .map(|(&operand, shape)| graph.reshape(operand, &shape))
        .collect::<Result<Vec<_>>>()?;
    Ok(Some((graph.copy(node, &operands)?, Moved::Reshape(to.clone()))))
}

/// The half turn of a rotary embedding, `concat(-x[half..], x[..half]) * sines`, if a half is whole tiles.
///
/// It becomes `x` with its halves swapped, which an index map can do, times sines of which half are negated.
pub(super) fn rotation(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let found =
        graph.either_way(id, Binary::Mul).find_map(|[turned, sines]| Some((turned_halves(graph, turned)?, sines)));
    let Some((x, sines)) = found.filter(|_| *graph.op(id) == Op::Binary(Binary::Mul)) else { return Ok(None) };
    let shape = graph.shape(x).to_vec();
    if shape.len() == MAX_RANK {
        return Ok(None);
    }
    let (&width, outer) = shape.split_last().expect("it was sliced");
    let halves = graph.reshape(x, &[outer, &[2, width / 2]].concat())?;
    let swapped = graph.flip(halves, outer.len())?;
    let swapped = graph.reshape(swapped, &shape)?;
    let signs = (0..width).map(|column| if column < width / 2 { -1.0 } else { 1.0 }).collect();
    let signs = graph.constant(Array::from_floats(graph.element(x), [width], signs)?)?;
    let sines = graph.binary(Binary::Mul, sines, signs)?;
    graph.binary(Binary::Mul, swapped, sines).map(Some)
}

fn turned_halves(graph: &Graph, turned: Id) -> Option<Id> {
    let node = graph.node(turned);
    let [negated, front] = node.operands[..] else { return None };
    let last = node.ty.shape.len().checked_sub(1)?;
    let half = node.ty.shape[last] / 2;
    let is_turn =
        node.op == Op::Concat(last) && *graph.op(negated) == Op::Unary(Unary::Neg) && node.ty.element.is_float();
    let source = |part: Id, start: usize| {
        let Op::Slice(stretches) = graph.op(part) else { return None };
        let x = graph.node(part).operands[0];
        let keeps_rest = stretches[..last].iter().all(|stretch| stretch.start == 0 && stretch.step == 1);
        (graph.shape(x) == node.ty.shape && keeps_rest && stretches[last] == Stretch { start, step: 1, count: half })
            .then_some(x)
    };
    let x = source(front, 0).filter(|_| is_turn && half.is_multiple_of(32))?;
    (source(graph.node(negated).operands[0], half)? == x).then_some(x)
}

/// A batch of matrices of a few rows, times one matrix. As one matrix they have far less padding.
pub(super) fn few_rows(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    const FEW_ROWS: usize = 8;
    let (Op::MatMul, &[a, b]) = (graph.op(id), &graph.node(id).operands[..]) else { return Ok(None) };
    let shape = graph.shape(a).to_vec();
    let [batch @ .., rows, inner] = &shape[..] else { return Ok(None) };
    if *rows > FEW_ROWS || count(batch) < 4 || trimmed(graph.shape(b)).len() > 2 {
        return Ok(None);
    }
    let stacked = graph.reshape(a, &[count(batch) * rows, *inner])?;
    graph.matmul(stacked, b).map(Some)
}
