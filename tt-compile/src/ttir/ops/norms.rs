//! Softmax and norms.

use tt_runtime::Result;

use super::{Instance, along, cast_all, other_axes, promoted, with_number, working_element};
use crate::graph::types::count;
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

pub(super) fn softmax(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    op.accept_hint("numericStable");
    graph.softmax(x, op.axis("dimension", graph.shape(x).len())?)
}

/// `layer_norm` and `rms_norm`.
pub(super) fn over_last_axes(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, weight, bias] = op.segments()?;
    let element = working_element(graph, op, &op.operands)?;
    let x = graph.cast(op.given(x, "input")?, element)?;
    let shape = graph.shape(x).to_vec();
    let normalized = op.sizes("normalized_shape")?;
    let Some(outer) = shape.strip_suffix(&normalized[..]) else {
        return Err(op.bad_attribute("normalized_shape", format!("is not the end of {shape:?}")));
    };
    let width = count(&normalized);
    let [weight, bias] = [weight, bias].map(|given| {
        let row = given.map(|given| graph.reshape(given, &[width]));
        row.map(|row| graph.cast(row?, element)).transpose()
    });
    let epsilon = op.number_or("epsilon", 1e-5)? as f32;

    let rows = graph.reshape(x, &[outer, &[width]].concat())?;
    let rows = if op.name == "layer_norm" {
        graph.layer_norm(rows, weight?, bias?, epsilon)?
    } else {
        let scaled = graph.rms_norm(rows, weight?, epsilon)?;
        bias?.map_or(Ok(scaled), |bias| graph.binary(Binary::Add, scaled, bias))?
    };
    graph.reshape(rows, &shape)
}

pub(super) fn group(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, mask, weight, bias] = op.segments()?;
    if mask.is_some() {
        return Err(op.unsupported("the operand `input_mask`"));
    }
    let element = working_element(graph, op, &op.operands)?;
    let x = graph.cast(op.given(x, "input")?, element)?;
    let axis = op.axis_or("channel_dim", 3, graph.shape(x).len())?;
    let groups = op.size("num_groups")?;
    if axis == 0 || groups == 0 || !graph.shape(x)[axis].is_multiple_of(groups) {
        return Err(op.invalid(format!("axis {axis} of {} is not {groups} groups of channels", graph.ty(x))));
    }
    let channels_first = graph.transpose(x, 1, axis)?;
    let shape = graph.shape(channels_first).to_vec();
    let rows = graph.reshape(channels_first, &[shape[0], groups, count(&shape[1..]) / groups])?;
    let rows = graph.layer_norm(rows, None, None, op.number_or("epsilon", 1e-12)? as f32)?;
    let channels_first = graph.reshape(rows, &shape)?;
    let mut result = graph.transpose(channels_first, 1, axis)?;
    for (function, operand) in [(Binary::Mul, weight), (Binary::Add, bias)] {
        if let Some(operand) = operand {
            result = by_channel(graph, function, result, axis, operand)?;
        }
    }
    Ok(result)
}

/// A function of `x` and of a number for each index along `axis`.
pub(super) fn by_channel(graph: &mut Graph, function: Binary, x: Id, axis: usize, numbers: Id) -> Result<Id> {
    let numbers = graph.reshape(numbers, &[graph.shape(x)[axis]])?;
    let numbers = graph.cast(numbers, graph.element(x))?;
    let numbers = along(graph, numbers, axis, graph.shape(x).len())?;
    graph.binary(function, x, numbers)
}

pub(super) fn batch_inference(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, scale, offset, mean, variance] = promoted(graph, op, op.operands()?)?;
    let axis = op.axis("dimension", graph.shape(x).len())?;
    let centered = by_channel(graph, Binary::Sub, x, axis, mean)?;
    scale_batch(graph, op, centered, axis, [scale, offset, variance])
}

/// The result, and the running mean and variance after this batch.
pub(super) fn batch_training(graph: &mut Graph, op: &Instance<'_>) -> Result<Vec<Id>> {
    let [x, scale, offset, running_mean, running_variance] = promoted(graph, op, op.operands()?)?;
    let axis = op.axis("dimension", graph.shape(x).len())?;
    let axes = other_axes(graph.shape(x).len(), &[axis]);
    let mean = graph.reduce(Reduction::Mean, x, &axes)?;
    let centered = graph.binary(Binary::Sub, x, mean)?;
    let squares = graph.binary(Binary::Mul, centered, centered)?;
    let variance = graph.reduce(Reduction::Mean, squares, &axes)?;

    let momentum = op.number("momentum")?;
    let mut results = vec![scale_batch(graph, op, centered, axis, [scale, offset, variance])?];
    for (running, of_batch) in [(running_mean, mean), (running_variance, variance)] {
        let shape = graph.shape(running).to_vec();
        let of_batch = graph.reshape(of_batch, &shape)?;
        let added = with_number(graph, Binary::Mul, of_batch, momentum)?;
        let kept = with_number(graph, Binary::Mul, running, 1.0 - momentum)?;
        results.push(graph.binary(Binary::Add, kept, added)?);
    }
    Ok(results)
}

fn scale_batch(graph: &mut Graph, op: &Instance<'_>, centered: Id, axis: usize, operands: [Id; 3]) -> Result<Id> {
    let [scale, offset, variance] = operands;
    // There is one factor for each channel, so `f32` costs nothing here.
    let [scale, variance] = cast_all(graph, [scale, variance], Element::F32)?;
    let shape = graph.shape(scale).to_vec();
    let variance = graph.reshape(variance, &shape)?;
    let variance = graph.with_number(Binary::Add, variance, op.number("epsilon")?)?;
    let inverse = graph.unary(Unary::Rsqrt, variance)?;
    let factor = graph.binary(Binary::Mul, scale, inverse)?;
    let scaled = by_channel(graph, Binary::Mul, centered, axis, factor)?;
    by_channel(graph, Binary::Add, scaled, axis, offset)
}
