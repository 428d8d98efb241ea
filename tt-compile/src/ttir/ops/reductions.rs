//! Reductions and scans.

use tt_runtime::Result;

use super::{Instance, cast_all, other_axes, pick, promoted};
use crate::graph::types::count;
use crate::{Binary, Element, Graph, Id, Reduction};

/// The axes to reduce, in rising order, and the shape of the result.
fn axes_and_shape(graph: &Graph, op: &Instance<'_>, x: Id) -> Result<(Vec<usize>, Vec<usize>)> {
    let from = graph.shape(x);
    let stated = op.result()?.shape;
    let mut axes = if op.has("dim_arg") { op.axes("dim_arg", from.len())? } else { Vec::new() };
    // Front ends write an empty list both for no axis and for all.
    if axes.is_empty() && stated != from {
        axes = (0..from.len()).collect();
    }
    axes.sort_unstable();
    let shape = if op.integer("keep_dim")? != 0 {
        (0..from.len()).map(|axis| if axes.contains(&axis) { 1 } else { from[axis] }).collect()
    } else {
        pick(from, &other_axes(from.len(), &axes))
    };
    // A single number may be stated with one axis.
    Ok((axes, if shape.is_empty() && stated == [1] { stated } else { shape }))
}

pub(super) fn reduce(graph: &mut Graph, op: &Instance<'_>, reduction: Reduction) -> Result<Id> {
    let [x] = match op.name {
        "reduce_or" | "reduce_and" => cast_all(graph, op.operands()?, Element::Bool)?,
        "max" | "min" => op.operands()?,
        _ => promoted(graph, op, op.operands()?)?,
    };
    let (axes, shape) = axes_and_shape(graph, op, x)?;
    let reduced = graph.reduce(reduction, x, &axes)?;
    graph.reshape(reduced, &shape)
}

pub(super) fn product(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    let (axes, shape) = axes_and_shape(graph, op, x)?;
    let reduced = graph.product(x, &axes)?;
    graph.reshape(reduced, &shape)
}

/// Several axes count as one, in row-major order.
pub(super) fn argmax(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let (axes, shape) = axes_and_shape(graph, op, x)?;
    let indices = if let [axis] = axes[..] {
        graph.argmax(x, axis)?
    } else {
        let from = graph.shape(x).to_vec();
        let kept = other_axes(from.len(), &axes);
        let permuted = graph.permute(x, &[&kept[..], &axes].concat())?;
        let rows = graph.reshape(permuted, &[count(&pick(&from, &kept)), count(&pick(&from, &axes))])?;
        graph.argmax(rows, 1)?
    };
    graph.reshape(indices, &shape)
}

pub(super) fn cumsum(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    graph.cumsum(x, op.axis("dim", graph.shape(x).len())?)
}

/// Each round doubles the number of factors in an element.
pub(super) fn cumprod(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [mut x] = promoted(graph, op, op.operands()?)?;
    let mut widths = vec![[0; 2]; graph.shape(x).len()];
    let axis = op.axis("dim", widths.len())?;
    let len = graph.shape(x)[axis];
    let one = graph.scalar(graph.element(x), 1.0)?;
    let mut distance = 1;
    while distance < len {
        widths[axis][0] = distance;
        let earlier = graph.narrow(x, axis, 0..len - distance)?;
        let earlier = graph.pad(earlier, &widths, one)?;
        x = graph.binary(Binary::Mul, x, earlier)?;
        distance *= 2;
    }
    Ok(x)
}
