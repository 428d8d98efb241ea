//! Sequences of tensors. Their lengths are known, so they exist only while the model is imported.

use tt_runtime::Result;

use super::{movement, stack};
use crate::onnx::call::{Call, Item};
use crate::{Element, Id};

/// The most parts of one split.
const MAX_PARTS: usize = 1 << 16;

fn parts(call: &Call<'_, '_>) -> Result<Vec<Id>> {
    match call.item(0) {
        Some(Item::Sequence(parts)) => Ok(parts.to_vec()),
        _ => call.invalid("operand 0 must be a sequence"),
    }
}

/// The place in a sequence of `len` that an operand names, if that is below `end`.
fn position(call: &mut Call<'_, '_>, operand: usize, len: usize, end: usize) -> Result<usize> {
    let position = call.known_integer(operand, "position")?;
    let from_start = usize::try_from(if position < 0 { position + len as i64 } else { position });
    match from_start {
        Ok(place) if place < end => Ok(place),
        _ => call.invalid(format!("a sequence of {len} has no position {position}")),
    }
}

pub(super) fn empty(call: &mut Call<'_, '_>) -> Result<Vec<Item>> {
    call.element("dtype")?;
    Ok(vec![Item::Sequence([].into())])
}

pub(super) fn insert(call: &mut Call<'_, '_>) -> Result<Vec<Item>> {
    let mut parts = parts(call)?;
    let len = parts.len();
    let place = if call.optional(2)?.is_some() { position(call, 2, len, len + 1)? } else { len };
    parts.insert(place, call.input(1)?);
    Ok(vec![Item::Sequence(parts.into())])
}

pub(super) fn at(call: &mut Call<'_, '_>) -> Result<Id> {
    let parts = parts(call)?;
    Ok(parts[position(call, 1, parts.len(), parts.len())?])
}

pub(super) fn length(call: &mut Call<'_, '_>) -> Result<Id> {
    let len = parts(call)?.len();
    call.graph.scalar(Element::I64, len as f64)
}

pub(super) fn concat(call: &mut Call<'_, '_>) -> Result<Id> {
    let parts = parts(call)?;
    let Some(&first) = parts.first() else { return call.invalid("there is nothing to join") };
    let is_new = call.flag("new_axis", false)?;
    let axis = call.axis(call.required(call.int("axis")?, "axis")?, call.rank(first) + usize::from(is_new))?;
    if is_new { stack(call.graph, &parts, axis) } else { call.graph.concat(&parts, axis) }
}

pub(super) fn split(call: &mut Call<'_, '_>) -> Result<Vec<Item>> {
    let x = call.input(0)?;
    let axis = call.axis_of(x, 0)?;
    let len = call.shape(x)[axis];
    let keeps_axis = call.flag("keepdims", true)?;
    let given = call.optional(1)?;
    let sizes = if given.is_some_and(|sizes| call.rank(sizes) > 0) {
        call.known_sizes(1, "split")?
    } else {
        let size = if given.is_some() { call.known_sizes(1, "split")?[0] } else { 1 };
        if size == 0 || len / size > MAX_PARTS {
            return call.graph.past_limit(format!("parts of {size} from {len} are more than {MAX_PARTS}, the limit"));
        }
        (0..len).step_by(size).map(|start| size.min(len - start)).collect()
    };
    let mut parts = movement::cut(call, x, axis, &sizes)?;
    if !keeps_axis && given.is_none() {
        parts = parts.into_iter().map(|part| call.graph.remove_axes(part, &[axis])).collect::<Result<_>>()?;
    }
    Ok(vec![Item::Sequence(parts.into())])
}
