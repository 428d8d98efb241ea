//! Operations that follow indices.

use tt_runtime::Result;

use crate::graph::types::count;
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Reduction, Type};

/// The most pairs of a place and an update that a scatter by `mul`, `max` or `min` compares.
const MAX_PAIRS: usize = 1 << 26;

pub(super) fn gather(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    call.graph.take(x, call.axis_of(x, 0)?, call.input(1)?)
}

pub(super) fn gather_elements(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    call.graph.gather(x, call.axis_of(x, 0)?, call.input(1)?)
}

/// The number of axes of `x` that the last axis of `indices` reaches, after `batch` axes that the two share.
fn indexed_axes(call: &Call<'_, '_>, x: Id, indices: Id, batch: usize) -> Result<usize> {
    let (shape, asked) = (call.graph.shape(x), call.graph.shape(indices));
    match asked.split_last() {
        Some((depth, outer))
            if batch <= outer.len() && batch + depth <= shape.len() && outer[..batch] == shape[..batch] =>
        {
            Ok(batch + depth)
        }
        _ => call.invalid(format!("{} cannot index {}", call.graph.ty(indices), call.graph.ty(x))),
    }
}

pub(super) fn gather_nd(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let batch = call.size(call.int("batch_dims")?.unwrap_or(0), "batch_dims")?;
    let shape = call.shape(x);
    let (outer, inner) = shape.split_at(indexed_axes(call, x, indices, batch)?);
    if count(outer) > i32::MAX as usize {
        return call.graph.past_limit(format!("the axes {outer:?} together have more than 2^31 elements to index"));
    }
    let graph = &mut *call.graph;
    let within = graph.flatten_indices(indices, &outer[batch..])?;
    let mut batch_shape = outer[..batch].to_vec();
    batch_shape.resize(graph.shape(within).len(), 1);
    let batches = graph.range(Element::I32, count(&outer[..batch]))?;
    let batches = graph.reshape(batches, &batch_shape)?;
    let starts = graph.with_number(Binary::Mul, batches, count(&outer[batch..]) as f64)?;
    let rows = graph.binary(Binary::Add, within, starts)?;
    let table = graph.reshape(x, &[&[count(outer)], inner].concat())?;
    graph.take(table, 0, rows)
}

pub(super) fn scatter_elements(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let axis = call.axis_of(x, 0)?;
    let (indices, updates) = (call.input(1)?, call.input(2)?);
    scatter(call, x, axis, indices, updates)
}

pub(super) fn scatter_nd(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, indices, updates) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let shape = call.shape(x);
    let (outer, inner) = shape.split_at(indexed_axes(call, x, indices, 0)?);
    let graph = &mut *call.graph;
    let rows = graph.flatten_indices(indices, outer)?;
    if graph.shape(updates) != [graph.shape(rows), inner].concat() {
        return graph.invalid(format!("{} cannot be scattered by {}", graph.ty(updates), graph.ty(indices)));
    }
    let matrix = [graph.ty(rows).count(), count(inner)];
    let rows = graph.reshape(rows, &[matrix[0], 1])?;
    let rows = graph.broadcast(rows, &matrix)?;
    let updates = graph.reshape(updates, &matrix)?;
    let table = graph.reshape(x, &[count(outer), count(inner)])?;
    let result = scatter(call, table, 0, rows, updates)?;
    call.graph.reshape(result, &shape)
}

#[derive(Clone, Copy)]
enum Update {
    Replace,
    Add,
    Mean,
    Combine(Binary),
}

/// A scatter with the node's `reduction`.
fn scatter(call: &mut Call<'_, '_>, x: Id, axis: usize, indices: Id, updates: Id) -> Result<Id> {
    let reductions = [
        ("none", Update::Replace),
        ("add", Update::Add),
        ("mean", Update::Mean),
        ("mul", Update::Combine(Binary::Mul)),
        ("max", Update::Combine(Binary::Max)),
        ("min", Update::Combine(Binary::Min)),
    ];
    let update = call.choice("reduction", &reductions)?;
    let graph = &mut *call.graph;
    // It checks the operands, whichever scatter is wanted.
    let replaced = graph.scatter(x, axis, indices, updates)?;
    match update {
        Update::Replace => Ok(replaced),
        Update::Add => graph.scatter_add(x, axis, indices, updates),
        Update::Mean => scatter_mean(graph, x, axis, indices, updates),
        Update::Combine(function) => scatter_by_pairs(graph, function, x, axis, indices, updates),
    }
}

/// The mean of each element and its updates. One of integers rounds down, and its sum does not wrap.
fn scatter_mean(graph: &mut Graph, x: Id, axis: usize, indices: Id, updates: Id) -> Result<Id> {
    let element = graph.element(x);
    let wide = if element.is_integer() { Element::I64 } else { element };
    let [own, updates] = [graph.cast(x, wide)?, graph.cast(updates, wide)?];
    let mut sums = graph.scatter_add(own, axis, indices, updates)?;
    let [own_ones, more_ones] = [own, updates].map(|like| graph.full(&Type::new(Element::I32, graph.shape(like)), 1.0));
    let counts = graph.scatter_add(own_ones?, axis, indices, more_ones?)?;
    let counts = graph.cast(counts, wide)?;
    if element.is_integer() {
        let remainders = graph.binary(Binary::Rem, sums, counts)?;
        sums = graph.binary(Binary::Sub, sums, remainders)?;
    }
    let means = graph.binary(Binary::Div, sums, counts)?;
    graph.cast(means, element)
}

/// Compares each place along the axis with each index, and reduces the updates that match.
fn scatter_by_pairs(graph: &mut Graph, function: Binary, x: Id, axis: usize, indices: Id, updates: Id) -> Result<Id> {
    let shape = graph.shape(x).to_vec();
    let pairs = graph.ty(indices).count().saturating_mul(shape[axis]);
    if pairs > MAX_PAIRS {
        return graph.past_limit(format!("this scatter compares {pairs} pairs, and the limit is {MAX_PAIRS}"));
    }
    let range = graph.range(Element::I32, shape[axis])?;
    // The lookup checks each index, and counts a negative one from the end.
    let targets = graph.take(range, 0, indices)?;
    let targets = graph.insert_axis(targets, axis)?;
    let places = graph.along(range, axis, shape.len() + 1)?;
    let matches = graph.binary(Binary::Eq, places, targets)?;
    let updates = graph.insert_axis(updates, axis)?;

    // What leaves an element as it is. For a maximum or a minimum, that is the element itself.
    let mut own = x;
    for other in (0..shape.len()).filter(|&other| other != axis) {
        own = graph.narrow(own, other, 0..graph.shape(indices)[other])?;
    }
    let neutral = if function == Binary::Mul {
        graph.scalar(graph.element(x), 1.0)?
    } else {
        graph.insert_axis(own, axis + 1)?
    };
    let terms = graph.select(matches, updates, neutral)?;
    let reduced = match function {
        Binary::Mul => graph.product(terms, &[axis + 1])?,
        Binary::Max => graph.reduce(Reduction::Max, terms, &[axis + 1])?,
        _ => graph.reduce(Reduction::Min, terms, &[axis + 1])?,
    };
    let reduced = graph.remove_axes(reduced, &[axis + 1])?;
    let combined = graph.binary(function, own, reduced)?;
    if own == x {
        return Ok(combined);
    }
    let places = graph.along(range, axis, shape.len())?;
    let reached = graph.shape(own).to_vec();
    let places = graph.broadcast(places, &reached)?;
    graph.scatter(x, axis, places, combined)
}

/// `TensorScatter`: each batch's update goes into its cache, from that batch's own index on.
pub(super) fn update_cache(call: &mut Call<'_, '_>) -> Result<Id> {
    let (cache, update, starts) = (call.input(0)?, call.input(1)?, call.optional(2)?);
    let axis = call.axis_of(cache, -2)?;
    let wraps = call.choice("mode", &[("linear", false), ("circular", true)])?;
    let (full, shape) = (call.shape(cache), call.shape(update));
    let fits = |other: usize| if other == axis { shape[axis] <= full[axis] } else { shape[other] == full[other] };
    if axis == 0 || shape.len() != full.len() || !(0..full.len()).all(fits) {
        return call.invalid(format!("{shape:?} is no update of {full:?} along axis {axis}"));
    }
    let graph = &mut *call.graph;
    let places = graph.positions(shape[axis], axis, shape.len())?;
    let mut places = graph.cast(places, Element::I64)?;
    if let Some(starts) = starts {
        let starts = graph.along(starts, 0, shape.len())?;
        places = graph.binary(Binary::Add, places, starts)?;
    }
    if wraps {
        places = graph.with_number(Binary::Rem, places, full[axis] as f64)?;
    }
    let places = graph.broadcast(places, &shape)?;
    graph.scatter(cache, axis, places, update)
}

pub(super) fn one_hot(call: &mut Call<'_, '_>) -> Result<Id> {
    let (indices, values) = (call.input(0)?, call.input(2)?);
    let depth = call.known_integer(1, "depth")?;
    let depth = call.size(depth, "depth")?;
    let rank = call.rank(indices) + 1;
    let axis = call.axis(call.int("axis")?.unwrap_or(-1), rank)?;
    let graph = &mut *call.graph;
    let values = graph.reshape(values, &[2])?;
    let indices = graph.cast(indices, Element::I64)?;
    let indices = graph.insert_axis(indices, axis)?;
    let classes = graph.positions(depth, axis, rank)?;
    let classes = graph.cast(classes, Element::I64)?;
    let mut is_hot = graph.binary(Binary::Eq, indices, classes)?;
    if call.opset >= 11 {
        let from_end = graph.with_number(Binary::Sub, classes, depth as f64)?;
        let is_hot_from_end = graph.binary(Binary::Eq, indices, from_end)?;
        is_hot = graph.binary(Binary::Or, is_hot, is_hot_from_end)?;
    }
    let off = graph.index_axis(values, 0, 0)?;
    let on = graph.index_axis(values, 0, 1)?;
    graph.select(is_hot, on, off)
}
