//! Norms, and softmax with its relatives.

use tt_runtime::Result;

use super::{affine, reductions};
use crate::graph::types::{count, with_rank};
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

/// Before opset 13, all axes from `axis` on count as one.
pub(super) fn along_axis(call: &mut Call<'_, '_>, function: fn(&mut Graph, Id, usize) -> Result<Id>) -> Result<Id> {
    let x = call.float_input(0)?;
    let axis = call.axis_of(x, if call.opset >= 13 { -1 } else { 1 })?;
    let shape = call.shape(x);
    let rows = if call.opset >= 13 { x } else { merge_from(call.graph, x, axis)? };
    let result = function(call.graph, rows, axis)?;
    call.graph.reshape(result, &shape)
}

/// Makes one axis of all from `axis` on.
fn merge_from(graph: &mut Graph, x: Id, axis: usize) -> Result<Id> {
    let (outer, inner) = graph.shape(x).split_at(axis);
    let shape = [outer, &[count(inner)]].concat();
    graph.reshape(x, &shape)
}

pub(super) fn log_softmax(graph: &mut Graph, x: Id, axis: usize) -> Result<Id> {
    let greatest = graph.reduce(Reduction::Max, x, &[axis])?;
    let shifted = graph.binary(Binary::Sub, x, greatest)?;
    let powers = graph.unary(Unary::Exp, shifted)?;
    let logarithm = reductions::log_sum(graph, powers, &[axis])?;
    graph.binary(Binary::Sub, shifted, logarithm)
}

pub(super) fn hardmax(graph: &mut Graph, x: Id, axis: usize) -> Result<Id> {
    let index = graph.argmax(x, axis)?;
    let positions = graph.positions(graph.shape(x)[axis], axis, graph.shape(x).len())?;
    let is_first = graph.binary(Binary::Eq, positions, index)?;
    graph.cast(is_first, graph.element(x))
}

fn epsilon(call: &Call<'_, '_>) -> Result<f32> {
    Ok(call.float("epsilon")?.unwrap_or(1e-5) as f32)
}

/// The type of a norm's statistics. The device computes them in `f32`, which serves for any narrower type.
fn stash_type(call: &Call<'_, '_>) -> Result<Element> {
    match call.element("stash_type")? {
        None => Ok(Element::F32),
        Some(element @ (Element::F32 | Element::F16 | Element::Bf16)) => Ok(element),
        Some(element) => call.unsupported(format!("`stash_type` = {element}")),
    }
}

/// A weight or a bias as one row for the axes of `shape` from `axis` on, unless it also varies along earlier ones.
fn as_row(graph: &mut Graph, values: Id, shape: &[usize], axis: usize) -> Result<Option<Id>> {
    graph.broadcast(values, shape)?;
    let own = with_rank(graph.shape(values), shape.len());
    if count(&own[..axis]) != 1 {
        return Ok(None);
    }
    let inner = graph.reshape(values, &own[axis..])?;
    let full = graph.broadcast(inner, &shape[axis..])?;
    graph.reshape(full, &[count(&shape[axis..])]).map(Some)
}

pub(super) fn layer(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let (x, weight, bias) = (call.float_input(0)?, call.input(1)?, call.optional(2)?);
    let axis = call.axis_of(x, -1)?;
    let shape = call.shape(x);
    let epsilon = epsilon(call)?;
    let stash = stash_type(call)?;
    let wants_statistics = call.wants(1) || call.wants(2);
    let graph = &mut *call.graph;

    let weight_row = as_row(graph, weight, &shape, axis)?;
    let bias_row = bias.map(|bias| as_row(graph, bias, &shape, axis)).transpose()?.flatten();
    let bias_row = bias_row.filter(|_| weight_row.is_some());
    let rows = merge_from(graph, x, axis)?;
    let rows = graph.layer_norm(rows, weight_row, bias_row, epsilon)?;
    let mut y = graph.reshape(rows, &shape)?;
    if weight_row.is_none() {
        y = graph.binary(Binary::Mul, y, weight)?;
    }
    if let Some(bias) = bias.filter(|_| bias_row.is_none()) {
        y = graph.binary(Binary::Add, y, bias)?;
    }
    if !wants_statistics {
        return Ok(vec![y]);
    }

    let x = graph.cast(x, stash)?;
    let (mean, variance) = moments(graph, x, &(axis..shape.len()).collect::<Vec<_>>())?;
    let padded = graph.with_number(Binary::Add, variance, epsilon.into())?;
    Ok(vec![y, mean, graph.unary(Unary::Rsqrt, padded)?])
}

/// The mean and the variance.
fn moments(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<(Id, Id)> {
    let mean = graph.reduce(Reduction::Mean, x, axes)?;
    let centered = graph.binary(Binary::Sub, x, mean)?;
    let squares = graph.binary(Binary::Mul, centered, centered)?;
    Ok((mean, graph.reduce(Reduction::Mean, squares, axes)?))
}

/// The result has the type of the weight.
pub(super) fn rms(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, weight) = (call.float_input(0)?, call.float_input(1)?);
    let axis = call.axis_of(x, -1)?;
    let shape = call.shape(x);
    let epsilon = epsilon(call)?;
    stash_type(call)?;
    let graph = &mut *call.graph;
    let weight_row = as_row(graph, weight, &shape, axis)?.filter(|_| graph.element(weight) == graph.element(x));
    let rows = merge_from(graph, x, axis)?;
    let rows = graph.rms_norm(rows, weight_row, epsilon)?;
    let y = graph.reshape(rows, &shape)?;
    let y = graph.cast(y, graph.element(weight))?;
    if weight_row.is_some() { Ok(y) } else { graph.binary(Binary::Mul, y, weight) }
}

/// `x * scale + bias`, where those two have one element for each index of axis 1.
fn per_channel(graph: &mut Graph, mut x: Id, scale: Id, bias: Id) -> Result<Id> {
    let shape = graph.shape(x).to_vec();
    for (function, values) in [(Binary::Mul, scale), (Binary::Add, bias)] {
        let values = graph.reshape(values, &shape[1..2])?;
        let values = graph.cast(values, graph.element(x))?;
        let values = graph.along(values, 1, shape.len())?;
        x = graph.binary(function, x, values)?;
    }
    Ok(x)
}

pub(super) fn batch(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    call.shape_of_at_least(x, 2)?;
    // It matters only in training.
    call.float("momentum")?;
    if call.flag("training_mode", false)? || !call.flag("spatial", true)? {
        return call.unsupported("`training_mode` = 1 or `spatial` = 0");
    }
    let epsilon = epsilon(call)?;
    let element = if call.graph.element(x) == Element::F64 { Element::F64 } else { Element::F32 };
    let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|index| call.graph.cast(call.input(index)?, element));
    let graph = &mut *call.graph;
    let padded = graph.with_number(Binary::Add, variance?, epsilon.into())?;
    let inverse = graph.unary(Unary::Rsqrt, padded)?;
    let factor = graph.binary(Binary::Mul, scale?, inverse)?;
    let shift = graph.binary(Binary::Mul, mean?, factor)?;
    let offset = graph.binary(Binary::Sub, bias?, shift)?;
    per_channel(graph, x, factor, offset)
}

pub(super) fn instance(call: &mut Call<'_, '_>) -> Result<Id> {
    let channels = call.shape_of_at_least(call.input(0)?, 2)?[1];
    in_groups(call, channels.max(1), false)
}

/// Before opset 21, the scale and the bias have one element for each group.
pub(super) fn group(call: &mut Call<'_, '_>) -> Result<Id> {
    stash_type(call)?;
    let groups = call.positive("num_groups")?;
    in_groups(call, groups, call.opset < 21)
}

fn in_groups(call: &mut Call<'_, '_>, groups: usize, scales_groups: bool) -> Result<Id> {
    let (x, scale, bias) = (call.float_input(0)?, call.input(1)?, call.input(2)?);
    let shape = call.shape_of_at_least(x, 2)?;
    if !shape[1].is_multiple_of(groups) {
        return call.invalid(format!("{} channels make no {groups} groups", shape[1]));
    }
    let epsilon = epsilon(call)?;
    let graph = &mut *call.graph;
    let rows = graph.reshape(x, &[shape[0], groups, count(&shape[1..]) / groups])?;
    let rows = graph.layer_norm(rows, None, None, epsilon)?;
    let normed = if scales_groups { rows } else { graph.reshape(rows, &shape)? };
    let y = per_channel(graph, normed, scale, bias)?;
    graph.reshape(y, &shape)
}

pub(super) fn mean_variance(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let axes = call.ints("axes")?.unwrap_or(&[0, 2, 3]);
    let axes = call.axes_or_all(Some(axes).filter(|axes| !axes.is_empty()), call.rank(x))?;
    let epsilon = call.float("epsilon")?.unwrap_or(1e-9);
    let graph = &mut *call.graph;
    let (mean, variance) = moments(graph, x, &axes)?;
    let centered = graph.binary(Binary::Sub, x, mean)?;
    let deviation = graph.unary(Unary::Sqrt, variance)?;
    let divisor = graph.with_number(Binary::Add, deviation, epsilon)?;
    graph.binary(Binary::Div, centered, divisor)
}

pub(super) fn lp(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let axis = call.axis_of(x, -1)?;
    let norm = match call.int("p")?.unwrap_or(2) {
        1 => reductions::l1(call.graph, x, &[axis])?,
        2 => reductions::l2(call.graph, x, &[axis])?,
        p => return call.unsupported(format!("`p` = {p}")),
    };
    let is_nonzero = call.graph.with_number(Binary::Ne, norm, 0.0)?;
    let quotient = call.graph.binary(Binary::Div, x, norm)?;
    call.graph.select_or(is_nonzero, quotient, 0.0)
}

pub(super) fn local_response(call: &mut Call<'_, '_>) -> Result<Id> {
    const MAX_SIZE: usize = 4096;
    let x = call.float_input(0)?;
    let channels = call.shape_of_at_least(x, 2)?[1];
    let size = call.positive("size")?;
    if size > MAX_SIZE {
        return call.graph.past_limit(format!("`size` is {size}, and the limit is {MAX_SIZE}"));
    }
    let alpha = call.float("alpha")?.unwrap_or(1e-4);
    let beta = call.float("beta")?.unwrap_or(0.75);
    let bias = call.float("bias")?.unwrap_or(1.0);
    let graph = &mut *call.graph;
    let squares = graph.binary(Binary::Mul, x, x)?;
    let padded = graph.pad_axis(squares, 1, [(size - 1) / 2, size / 2], 0.0)?;
    let mut sum = graph.narrow(padded, 1, 0..channels)?;
    for start in 1..size {
        let next = graph.narrow(padded, 1, start..start + channels)?;
        sum = graph.binary(Binary::Add, sum, next)?;
    }
    let base = affine(graph, sum, alpha / size as f64, bias)?;
    let factor = graph.with_number(Binary::Pow, base, -beta)?;
    graph.binary(Binary::Mul, x, factor)
}
