//! Operations whose results are constants, now that every shape is known.

use tt_runtime::Result;

use crate::onnx::call::Call;
use crate::{Array, Binary, Element, Id, Type};

/// A `Constant` whose value is no tensor.
pub(super) fn constant(call: &mut Call<'_, '_>) -> Result<Id> {
    let array = if let Some(value) = call.float("value_float")? {
        Array::scalar(Element::F32, value)
    } else if let Some(values) = call.floats("value_floats")? {
        Array::from_floats(Element::F32, [values.len()], values.to_vec())?
    } else if let Some(value) = call.int("value_int")? {
        Array::from_integers(Element::I64, [], vec![value])?
    } else if let Some(values) = call.ints("value_ints")? {
        Array::from_integers(Element::I64, [values.len()], values.to_vec())?
    } else {
        return call.unsupported("a constant that is sparse, of strings, or without a value");
    };
    call.graph.constant(array)
}

/// A `ConstantOfShape` without a value.
pub(super) fn zeros(call: &mut Call<'_, '_>) -> Result<Id> {
    let shape = call.known_sizes(0, "shape")?;
    call.graph.full(&Type::new(Element::F32, shape), 0.0)
}

pub(super) fn shape(call: &mut Call<'_, '_>) -> Result<Id> {
    let shape = call.shape(call.input(0)?);
    let rank = shape.len() as i64;
    let place = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
    let start = place(call.int("start")?.unwrap_or(0));
    let end = place(call.int("end")?.unwrap_or(rank)).max(start);
    call.graph.table(&Type::new(Element::I64, [end - start]), |index| shape[start + index] as f64)
}

pub(super) fn size(call: &mut Call<'_, '_>) -> Result<Id> {
    call.graph.scalar(Element::I64, call.graph.ty(call.input(0)?).count() as f64)
}

pub(super) fn eye(call: &mut Call<'_, '_>) -> Result<Id> {
    let like = call.input(0)?;
    let [rows, columns] = call.sides(like)?;
    let element = call.element("dtype")?.unwrap_or(call.graph.element(like));
    let diagonal = call.int("k")?.unwrap_or(0);
    let is_on_diagonal = |at: usize| f64::from((at % columns) as i64 - (at / columns) as i64 == diagonal);
    call.graph.table(&Type::new(element, [rows, columns]), is_on_diagonal)
}

pub(super) fn range(call: &mut Call<'_, '_>) -> Result<Id> {
    // Each element is rounded once, from an `f64`, which no stash type betters.
    call.element("stash_type")?;
    let start = call.known_scalar(0, "start")?;
    let limit = call.known_scalar(1, "limit")?;
    let delta = call.known_scalar(2, "delta")?;
    let element = start.element();
    if limit.element() != element || delta.element() != element || element == Element::Bool || delta.double(0) == 0.0 {
        return call.invalid(format!("there is no range from {start:?} to {limit:?} by {delta:?}"));
    }
    let (Some(&[first]), Some(&[end]), Some(&[step])) = (start.integers(), limit.integers(), delta.integers()) else {
        let (first, step) = (start.double(0), delta.double(0));
        let len = (element.round(limit.double(0) - first) / step).ceil() as usize;
        return call.graph.table(&Type::new(element, [len]), |index| first + index as f64 * step);
    };
    let len = if (end > first) == (step > 0) { end.abs_diff(first).div_ceil(step.unsigned_abs()) } else { 0 };
    let graph = &mut *call.graph;
    let indices = graph.range(element, len as usize)?;
    let delta = graph.constant(delta)?;
    let offsets = graph.binary(Binary::Mul, indices, delta)?;
    let start = graph.constant(start)?;
    graph.binary(Binary::Add, offsets, start)
}
