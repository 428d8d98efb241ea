//! Operations that cut, join, pad or rearrange tensors.

use tt_runtime::Result;

use crate::onnx::call::Call;
use crate::{Binary, Border, Element, Id, Stretch};

pub(super) fn concat(call: &mut Call<'_, '_>) -> Result<Id> {
    let parts = call.inputs()?;
    let axis = call.axis(call.required(call.int("axis")?, "axis")?, call.rank(parts[0]))?;
    call.graph.concat(&parts, axis)
}

pub(super) fn split(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let x = call.input(0)?;
    let axis = call.axis_of(x, 0)?;
    let len = call.shape(x)[axis];
    let parts = call.node.outputs.len();
    let stated = call.int("num_outputs")?;
    let sizes = match call.list("split", 1, 13)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => call.sizes(&sizes, "split")?,
        None if parts > 0 && (stated.is_some() || len.is_multiple_of(parts)) => {
            let size = len.div_ceil(parts);
            (0..parts).map(|part| size.min(len.saturating_sub(part * size))).collect()
        }
        None => return call.invalid(format!("an axis of {len} has no {parts} equal parts")),
    };
    if sizes.len() != parts || stated.is_some_and(|stated| stated != parts as i64) {
        return call.invalid(format!("it has {parts} results, and asks for another number of parts"));
    }
    cut(call, x, axis, &sizes)
}

/// Cuts an axis into parts of these sizes.
pub(super) fn cut(call: &mut Call<'_, '_>, x: Id, axis: usize, sizes: &[usize]) -> Result<Vec<Id>> {
    let total = sizes.iter().fold(0usize, |total, &size| total.saturating_add(size));
    if total != call.shape(x)[axis] {
        return call.invalid(format!("the parts add up to {total}, which is not axis {axis} of {}", call.graph.ty(x)));
    }
    let mut start = 0;
    let next = |size: &usize| {
        start += size;
        call.graph.narrow(x, axis, start - size..start)
    };
    sizes.iter().map(next).collect()
}

pub(super) fn slice(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let shape = call.shape(x);
    let starts = call.list("starts", 1, 10)?;
    let starts = call.required(starts, "starts")?;
    let ends = call.list("ends", 2, 10)?;
    let ends = call.required(ends, "ends")?;
    let axes = call.list("axes", 3, 10)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let axes = call.axes(&axes, shape.len())?;
    let steps = call.known_integers(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return call.invalid("`starts`, `ends`, `axes` and `steps` differ in length, or a step is 0");
    }
    let mut stretches: Vec<_> = shape.iter().map(|&count| Stretch { start: 0, step: 1, count }).collect();
    for (index, &axis) in axes.iter().enumerate().filter(|(_, axis)| shape[**axis] > 0) {
        stretches[axis] = stretch(starts[index], ends[index], steps[index], shape[axis] as i64);
    }
    call.graph.slice(x, &stretches)
}

fn stretch(start: i64, end: i64, step: i64, len: i64) -> Stretch {
    let [start, end] = [start, end].map(|index| if index < 0 { index + len } else { index });
    let (start, span) = if step > 0 {
        let start = start.clamp(0, len);
        (start, end.clamp(0, len) - start)
    } else {
        let start = start.clamp(0, len - 1);
        (start, start - end.clamp(-1, len - 1))
    };
    let count = span.max(0).unsigned_abs().div_ceil(step.unsigned_abs()) as usize;
    Stretch { start: start as usize, step: step as isize, count }
}

pub(super) fn pad(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let modes = [
        ("constant", None),
        ("edge", Some(Border::Edge)),
        ("reflect", Some(Border::Reflect)),
        ("wrap", Some(Border::Wrap)),
    ];
    let border = call.choice("mode", &modes)?;
    let pads = call.list("pads", 1, 11)?;
    let pads = call.required(pads, "pads")?;
    let axes = call.known_integers(3, "axes")?;
    let axes = call.axes_or_all(axes.as_deref(), call.rank(x))?;
    if pads.len() != 2 * axes.len() {
        return call.invalid(format!("`pads` has {} numbers for {} axes", pads.len(), axes.len()));
    }
    let mut widths = vec![[0; 2]; call.rank(x)];
    for (index, &axis) in axes.iter().enumerate() {
        widths[axis] = [pads[index], pads[index + axes.len()]];
    }
    let number = if call.opset < 11 { call.float("value")?.unwrap_or(0.0) } else { 0.0 };
    let value = call.optional(2)?.filter(|&value| call.graph.ty(value).count() > 0);
    let (x, widths) = crop(call, x, &widths)?;
    match (border, value) {
        (Some(border), _) => call.graph.extend(x, &widths, border),
        (None, Some(value)) => call.graph.pad(x, &widths, value),
        (None, None) => {
            let value = call.graph.scalar(call.graph.element(x), number)?;
            call.graph.pad(x, &widths, value)
        }
    }
}

/// Takes off what negative widths say, and gives the widths that are left to add.
fn crop(call: &mut Call<'_, '_>, mut x: Id, widths: &[[i64; 2]]) -> Result<(Id, Vec<[usize; 2]>)> {
    let mut added = Vec::new();
    for (axis, pair) in widths.iter().enumerate() {
        let [before, after] = pair.map(|width| width.min(0).unsigned_abs() as usize);
        let len = call.shape(x)[axis];
        let Ok(total) = usize::try_from(len as i128 + i128::from(pair[0]) + i128::from(pair[1])) else {
            return call.invalid(format!("the widths {pair:?} take more than an axis of {len} has"));
        };
        let kept = before..len.saturating_sub(after);
        added.push(if kept.is_empty() { [0, total] } else { pair.map(|width| width.max(0) as usize) });
        x = call.graph.narrow(x, axis, if kept.is_empty() { 0..0 } else { kept })?;
    }
    Ok((x, added))
}

/// Adds zeros around a tensor, or crops it where a width is negative.
pub(super) fn crop_or_pad(call: &mut Call<'_, '_>, x: Id, widths: &[[i64; 2]]) -> Result<Id> {
    let (x, widths) = crop(call, x, widths)?;
    let zero = call.graph.scalar(call.graph.element(x), 0.0)?;
    call.graph.pad(x, &widths, zero)
}

pub(super) fn center(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let shape = call.shape(x);
    let sizes = call.known_sizes(1, "shape")?;
    let axes = call.axes_or_all(call.ints("axes")?, shape.len())?;
    if sizes.len() != axes.len() {
        return call.invalid(format!("`shape` has {} sizes for {} axes", sizes.len(), axes.len()));
    }
    let mut widths = vec![[0; 2]; shape.len()];
    for (axis, size) in axes.into_iter().zip(sizes) {
        let growth = size as i64 - shape[axis] as i64;
        widths[axis] = [growth / 2, growth - growth / 2];
    }
    crop_or_pad(call, x, &widths)
}

pub(super) fn tile(call: &mut Call<'_, '_>) -> Result<Id> {
    let counts = call.known_sizes(1, "repeats")?;
    call.graph.repeat(call.input(0)?, &counts)
}

/// The side of a block, and whether the channel is the slowest part of the depth.
fn blocks(call: &Call<'_, '_>) -> Result<(usize, bool)> {
    Ok((call.positive("blocksize")?, call.choice("mode", &[("DCR", false), ("CRD", true)])?))
}

pub(super) fn depth_to_space(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let [batch, depth, height, width] = call.sides(x)?;
    let (side, is_by_channel) = blocks(call)?;
    let channels = depth / side / side;
    let (parts, order) = match is_by_channel {
        true => ([batch, channels, side, side, height, width], [0, 1, 4, 2, 5, 3]),
        false => ([batch, side, side, channels, height, width], [0, 3, 4, 1, 5, 2]),
    };
    let apart = call.graph.reshape(x, &parts)?;
    let moved = call.graph.permute(apart, &order)?;
    call.graph.reshape(moved, &[batch, channels, height * side, width * side])
}

pub(super) fn space_to_depth(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let [batch, channels, height, width] = call.sides(x)?;
    let (side, is_by_channel) = blocks(call)?;
    let apart = call.graph.reshape(x, &[batch, channels, height / side, side, width / side, side])?;
    let moved = call.graph.permute(apart, if is_by_channel { &[0, 1, 3, 5, 2, 4] } else { &[0, 3, 5, 1, 2, 4] })?;
    call.graph.reshape(moved, &[batch, channels * side * side, height / side, width / side])
}

pub(super) fn triangle(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let shape = call.shape_of_at_least(x, 2)?;
    let comparison = if call.flag("upper", true)? { Binary::Ge } else { Binary::Le };
    let diagonal = call.optional(1)?;
    let graph = &mut *call.graph;
    let rows = graph.positions(shape[shape.len() - 2], 0, 2)?;
    let columns = graph.positions(shape[shape.len() - 1], 1, 2)?;
    let distance = graph.binary(Binary::Sub, columns, rows)?;
    let distance = graph.cast(distance, Element::I64)?;
    let diagonal = match diagonal {
        Some(diagonal) => graph.reshape(diagonal, &[])?,
        None => graph.scalar(Element::I64, 0.0)?,
    };
    let is_kept = graph.binary(comparison, distance, diagonal)?;
    graph.select_or(is_kept, x, 0.0)
}
