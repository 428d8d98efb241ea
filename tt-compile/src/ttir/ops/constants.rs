//! Operations that read no elements.

use tt_runtime::Result;

use super::{Instance, along};
use crate::{Array, Binary, Element, Graph, Id};

pub(super) fn constant(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [] = op.operands()?;
    let dense = op.dense("value")?;
    // The attribute may have other elements than the result.
    let elements = graph.constant(dense.elements.cast(op.result()?.element))?;
    graph.broadcast(elements, &dense.shape)
}

/// `full`, `zeros`, `ones` and `empty`, whose elements may be anything.
pub(super) fn full(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [] = op.operands()?;
    let mut ty = op.result()?;
    if op.name != "empty" {
        ty.shape = op.sizes("shape")?;
    }
    let value = if op.name == "full" { op.number("fill_value")? } else { f64::from(op.name == "ones") };
    // An integer wraps, so that the `i32` -1 can fill a `ui32`.
    let is_whole = value.fract() == 0.0 && ty.element.is_integer();
    let number = Array::scalar(if is_whole { Element::I64 } else { Element::F64 }, value).cast(ty.element);
    let number = graph.constant(number)?;
    graph.broadcast(number, &ty.shape)
}

pub(super) fn arange(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [] = op.operands()?;
    let ty = op.result()?;
    let axis = op.axis("arange_dimension", ty.shape.len())?;
    let start = op.integer("start")?;
    let step = op.integer("step")?;
    if step == 0 {
        return Err(op.bad_attribute("step", "is 0"));
    }
    let len = super::movement::steps_between(start, op.integer("end")?, step);
    if len != ty.shape[axis] {
        return Err(op.invalid(format!("the range has {len} elements, and axis {axis} of {ty} has not")));
    }
    let mut values = graph.range(Element::I64, len)?;
    for (function, number) in [(Binary::Mul, step), (Binary::Add, start)] {
        let number = graph.constant(Array::from_integers(Element::I64, [], vec![number])?)?;
        values = graph.binary(function, values, number)?;
    }
    let values = graph.cast(values, ty.element)?;
    let values = along(graph, values, axis, ty.shape.len())?;
    graph.broadcast(values, &ty.shape)
}

pub(super) fn dimension_size(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let axis = op.axis("dimension", graph.shape(x).len())?;
    let size = graph.scalar(Element::I64, graph.shape(x)[axis] as f64)?;
    graph.broadcast(size, if op.result()?.shape.is_empty() { &[] } else { &[1] })
}
