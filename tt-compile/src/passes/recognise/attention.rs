//! `softmax(query * key^T * scale + mask) * value`.

use tt_runtime::Result;

use super::norms::as_reduction;
use super::trimmed;
use crate::graph::Op;
use crate::graph::types::with_rank;
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

/// The most features of a head. The library keeps a few rows of them in L1.
const MAX_FEATURES: usize = 256;
/// A score that has this added to it is lost in the sum, and gets no weight beside any other.
const HIDDEN: f64 = -1e30;

/// What is done to the scores before the softmax.
enum Mask {
    Added(Id),
    /// A number stands in the place of the scores where the condition is `hides`.
    Chosen {
        condition: Id,
        hides: bool,
        number: f64,
    },
}

struct Found {
    /// The keys are still transposed.
    operands: [Id; 3],
    scale: f64,
    masks: Vec<Mask>,
    /// Whether a query with no key to see gets zeros, and not NaN.
    clears_empty_rows: bool,
}

pub(super) fn attention(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    let Some(Found { operands, scale, masks, clears_empty_rows }) = find(graph, id) else { return Ok(None) };
    let (element, rank) = (graph.element(id), trimmed(graph.shape(id)).len().max(3));
    let mut tensors = Vec::new();
    for operand in operands {
        let operand = graph.with_rank(operand, rank)?;
        tensors.push(graph.cast(operand, element)?);
    }
    tensors[1] = graph.transpose(tensors[1], rank - 2, rank - 1)?;
    if let (Some((key, group)), Some((value, own_group))) =
        (ungrouped(graph, tensors[1])?, ungrouped(graph, tensors[2])?)
        && group == own_group
    {
        tensors[1..].copy_from_slice(&[key, value]);
    }
    let [queries, keys] = [0, 1].map(|operand| graph.shape(tensors[operand])[rank - 2]);

    let mask = joined(graph, &masks, element)?;
    let mask = graph.with_rank(graph.unbroadcast(mask), rank)?;
    let causal = is_causal(graph, mask, queries, keys);
    if causal || graph.number(mask) == Some(0.0) {
        return graph.attention(&tensors, scale as f32, causal).map(Some);
    }
    let element = graph.element(mask);
    for tensor in &mut tensors {
        *tensor = graph.cast(*tensor, element)?;
    }
    tensors.push(mask);
    let result = graph.attention(&tensors, scale as f32, false)?;
    if !clears_empty_rows {
        return Ok(Some(result));
    }
    let greatest = graph.reduce(Reduction::Max, mask, &[rank - 1])?;
    let is_empty = graph.with_number(Binary::Eq, greatest, f64::NEG_INFINITY)?;
    let zero = graph.scalar(element, 0.0)?;
    graph.select(is_empty, zero, result).map(Some)
}

/// One mask to add, for `masks` in the order in which they apply. It is wider than `element` if that would change it.
fn joined(graph: &mut Graph, masks: &[Mask], element: Element) -> Result<Id> {
    let fits = |mask: &Mask| match *mask {
        Mask::Added(part) => {
            let was_widened = *graph.op(part) == Op::Cast && element.holds(graph.element(graph.node(part).operands[0]));
            was_widened || element.holds(graph.element(part))
        }
        Mask::Chosen { number, .. } => element.round(number).is_finite() == number.is_finite(),
    };
    let element = if element.bits() == 16 && !masks.iter().all(fits) { Element::F32 } else { element };
    let mut mask = graph.scalar(element, 0.0)?;
    for part in masks {
        mask = match *part {
            Mask::Added(part) => {
                let part = graph.cast(part, element)?;
                graph.binary(Binary::Add, mask, part)?
            }
            Mask::Chosen { condition, hides, number } => {
                let number = graph.scalar(element, number)?;
                if hides { graph.select(condition, number, mask)? } else { graph.select(condition, mask, number)? }
            }
        };
    }
    Ok(mask)
}

fn find(graph: &Graph, id: Id) -> Option<Found> {
    let [weights, value] = graph.node(id).operands[..] else { return None };
    if *graph.op(id) != Op::MatMul {
        return None;
    }
    let (softmax, clears_empty_rows) =
        without_clearing(graph, weights).map_or((weights, false), |softmax| (softmax, true));
    let softmax = graph.node(graph.bare(softmax));
    if softmax.op != Op::Softmax(softmax.ty.shape.len().checked_sub(1)?) {
        return None;
    }
    let mut masks = Vec::new();
    let (product, scale) = scores(graph, softmax.operands[0], &mut masks, 3)?;
    let (query, query_scale) = graph.scaled(graph.node(product).operands[0]);
    let (key, key_scale) = graph.scaled(graph.node(product).operands[1]);

    // The library broadcasts nothing but the mask.
    let rank = trimmed(graph.shape(id)).len().max(3);
    let shape = |value: Id| with_rank(trimmed(graph.shape(value)), rank);
    let has_its_batch =
        |&operand: &Id| shape(operand).len() == rank && shape(operand)[..rank - 2] == shape(id)[..rank - 2];
    let suits = [query, key, value].iter().all(has_its_batch)
        && shape(product) == shape(weights)
        && shape(query)[rank - 1].max(shape(value)[rank - 1]) <= MAX_FEATURES;
    let scale = scale * query_scale * key_scale;
    (suits && (scale as f32).is_normal() && scale > 0.0).then_some(Found {
        operands: [query, key, value],
        scale,
        masks,
        clears_empty_rows,
    })
}

/// The product under at most `depth` masks, and its factor.
fn scores(graph: &Graph, value: Id, masks: &mut Vec<Mask>, depth: u32) -> Option<(Id, f64)> {
    let (product, scale) = graph.scaled(value);
    if *graph.op(graph.bare(product)) == Op::MatMul {
        return Some((graph.bare(product), scale));
    }
    let node = graph.node(graph.bare(value));
    let chosen = |(hides, [number, scores]): (bool, [Id; 2])| {
        let number = graph.number(number).filter(|&number| number <= HIDDEN)?;
        Some((scores, Mask::Chosen { condition: node.operands[0], hides, number }))
    };
    let ways: Vec<_> = match (&node.op, &node.operands[..]) {
        (Op::Select, &[_, then, otherwise]) => {
            [(true, [then, otherwise]), (false, [otherwise, then])].into_iter().filter_map(chosen).collect()
        }
        _ => graph.either_way(value, Binary::Add).map(|[scores, mask]| (scores, Mask::Added(mask))).collect(),
    };
    ways.into_iter().find_map(|(inner, mask)| {
        let found = scores(graph, inner, masks, depth.checked_sub(1)?)?;
        masks.push(mask);
        Some(found)
    })
}

/// The softmax under a selection that puts zeros where it has none.
fn without_clearing(graph: &Graph, weights: Id) -> Option<Id> {
    let node = graph.node(graph.bare(weights));
    let (Op::Select, &[condition, zero, softmax]) = (&node.op, &node.operands[..]) else { return None };
    let by_nan = graph.as_unary(condition, Unary::IsNan).is_some_and(|tested| graph.is_same(tested, softmax));
    let by_scores = || {
        let (is_seen, 0) = as_reduction(graph, graph.as_unary(condition, Unary::Not)?, Reduction::Max)? else {
            return None;
        };
        let (scores, f64::NEG_INFINITY) = graph.beside_number(graph.as_unary(is_seen, Unary::Not)?, Binary::Eq)? else {
            return None;
        };
        Some(graph.is_same(scores, *graph.node(graph.bare(softmax)).operands.first()?))
    };
    (graph.number(zero) == Some(0.0) && (by_nan || by_scores() == Some(true))).then_some(softmax)
}

/// If each head of a tensor is repeated for a group, the tensor without the copies, and the size of a group.
fn ungrouped(graph: &mut Graph, value: Id) -> Result<Option<(Id, usize)>> {
    let mut shape = graph.shape(value).to_vec();
    let (Op::Reshape, &[repeated]) = (graph.op(value), &graph.node(value).operands[..]) else { return Ok(None) };
    let source = graph.unbroadcast(repeated);
    let full = graph.shape(repeated);
    let Some(axis) = full.len().checked_sub(3).filter(|_| source != repeated) else { return Ok(None) };
    let mut single = full.to_vec();
    let group = std::mem::replace(&mut single[axis], 1);
    let heads = shape.len() - 3;
    if with_rank(graph.shape(source), full.len()) != single
        || full[axis + 1..] != shape[heads + 1..]
        || !shape[heads].is_multiple_of(group)
    {
        return Ok(None);
    }
    shape[heads] /= group;
    Ok(Some((graph.reshape(source, &shape)?, group)))
}

/// Whether a mask is a constant that hides just the later keys, where the last query sees them all.
fn is_causal(graph: &Graph, mask: Id, queries: usize, keys: usize) -> bool {
    let Some(array) = graph.known(mask).filter(|array| queries <= keys && array.shape().ends_with(&[queries, keys]))
    else {
        return false;
    };
    array.doubles().iter().enumerate().all(|(index, &value)| {
        match index % keys + queries > index / keys % queries + keys {
            true => value <= HIDDEN,
            false => value == 0.0,
        }
    })
}
