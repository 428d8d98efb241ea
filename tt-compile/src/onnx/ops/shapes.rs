//! Operations that change a shape, or the order of its axes.

use tt_runtime::Result;

use crate::Id;
use crate::graph::types::{broadcast, count};
use crate::onnx::call::Call;

pub(super) fn reshape(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let from = call.shape(x);
    let asked = call.list("shape", 1, 5)?;
    let asked = call.required(asked, "shape")?;
    call.check_rank(asked.len())?;
    let keeps_zeros = call.flag("allowzero", false)?;
    let open = asked.iter().position(|&side| side == -1);
    let side = |(axis, &side): (usize, &i64)| match side {
        0 if !keeps_zeros => from.get(axis).copied(),
        -1 if open == Some(axis) => Some(1),
        _ => usize::try_from(side).ok(),
    };
    let mut shape: Option<Vec<_>> = asked.iter().enumerate().map(side).collect();
    if let Some(open) = open {
        shape = shape.and_then(|mut shape| {
            shape[open] = count(&from).checked_div(count(&shape))?;
            Some(shape)
        });
    }
    match shape.filter(|shape| count(shape) == count(&from)) {
        Some(shape) => call.graph.reshape(x, &shape),
        None => call.invalid(format!("{} cannot be reshaped to {asked:?}", call.graph.ty(x))),
    }
}

pub(super) fn flatten(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let shape = call.shape(x);
    let axis = match call.int("axis")?.unwrap_or(1) {
        axis if axis == shape.len() as i64 => shape.len(),
        axis => call.axis(axis, shape.len())?,
    };
    call.graph.reshape(x, &[count(&shape[..axis]), count(&shape[axis..])])
}

pub(super) fn squeeze(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let shape = call.shape(x);
    let axes = match call.list("axes", 1, 13)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => call.axes(&axes, shape.len())?,
        None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
    };
    if let Some(axis) = axes.iter().find(|&&axis| shape[axis] != 1) {
        return call.invalid(format!("axis {axis} of {} cannot be squeezed", call.graph.ty(x)));
    }
    call.graph.remove_axes(x, &axes)
}

pub(super) fn unsqueeze(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let mut shape = call.shape(x);
    let axes = call.list("axes", 1, 13)?;
    let axes = call.required(axes, "axes")?;
    let mut axes = call.axes(&axes, shape.len() + axes.len())?;
    axes.sort_unstable();
    for axis in axes {
        shape.insert(axis, 1);
    }
    call.graph.reshape(x, &shape)
}

pub(super) fn transpose(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let order = match call.ints("perm")? {
        Some(order) => call.axes(order, call.rank(x))?,
        None => (0..call.rank(x)).rev().collect(),
    };
    call.graph.permute(x, &order)
}

pub(super) fn expand(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let asked = call.known_sizes(1, "shape")?;
    call.check_rank(asked.len())?;
    let shape = broadcast(call.graph.shape(x), &asked).unwrap_or(asked);
    call.graph.broadcast(x, &shape)
}
