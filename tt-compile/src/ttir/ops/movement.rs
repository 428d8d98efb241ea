//! Operations that move elements by fixed rules.

use tt_runtime::Result;

use super::Instance;
use crate::graph::MAX_RANK;
use crate::graph::types::{count, with_rank};
use crate::ttir::text::Scanner;
use crate::{Graph, Id, Stretch};

pub(super) fn reshape(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let sides = op.integers("shape")?;
    let stated = op.result()?.shape;
    let agrees = |(&side, &stated): (&i64, &usize)| side == -1 || side == stated as i64;
    if sides.len() != stated.len() || !sides.iter().zip(&stated).all(agrees) {
        return Err(op.bad_attribute("shape", format!("is not the result's shape, {stated:?}")));
    }
    graph.reshape(x, &stated)
}

pub(super) fn squeeze(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let mut shape = graph.shape(x).to_vec();
    shape.remove(op.axis("dim", shape.len())?);
    graph.reshape(x, &shape)
}

pub(super) fn unsqueeze(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let mut shape = graph.shape(x).to_vec();
    shape.insert(op.axis("dim", shape.len() + 1)?, 1);
    graph.reshape(x, &shape)
}

pub(super) fn permute(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    graph.permute(x, &op.axes("permutation", graph.shape(x).len())?)
}

pub(super) fn transpose(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let rank = graph.shape(x).len();
    graph.transpose(x, op.axis("dim0", rank)?, op.axis("dim1", rank)?)
}

/// A pattern such as `"a b c -> (c a) b"`, which reorders and merges axes.
pub(super) fn rearrange(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let pattern = op.required("pattern", Scanner::string)?;
    let invalid = || op.bad_attribute("pattern", "must name each axis once on each side of `->`");
    let (from, to) = pattern.split_once("->").ok_or_else(invalid)?;
    // To split an axis takes sizes that the operation does not have.
    if from.contains(['(', '.']) {
        return Err(op.unsupported_value("pattern"));
    }
    let names: Vec<_> = from.split_whitespace().take(MAX_RANK + 1).collect();
    if names.len() != graph.shape(x).len() || to.len() > from.len() + 64 * MAX_RANK {
        return Err(invalid());
    }

    let mut order = Vec::new();
    let mut shape = Vec::new();
    let mut group: Option<Vec<usize>> = None;
    for token in to.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        match (token, &mut group) {
            ("(", None) => group = Some(Vec::new()),
            (")", Some(sides)) => {
                shape.push(count(sides));
                group = None;
            }
            (name, group) => {
                let axis = names.iter().position(|&own| own == name).ok_or_else(invalid)?;
                order.push(axis);
                group.as_mut().unwrap_or(&mut shape).push(graph.shape(x)[axis]);
            }
        }
    }
    if group.is_some() {
        return Err(invalid());
    }
    let permuted = graph.permute(x, &order)?;
    graph.reshape(permuted, &shape)
}

pub(super) fn broadcast(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let factors = op.size_for_each("broadcast_dimensions", op.result()?.shape.len())?;
    let sides = with_rank(graph.shape(x), factors.len()).into_iter().zip(factors);
    graph.broadcast(x, &sides.map(|(side, factor)| side.saturating_mul(factor)).collect::<Vec<_>>())
}

pub(super) fn repeat(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    graph.repeat(x, &op.sizes("repeat_dimensions")?)
}

pub(super) fn repeat_interleave(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    graph.repeat_interleave(x, op.axis("dim", graph.shape(x).len())?, op.size("repeats")?)
}

pub(super) fn concat(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    graph.concat(&op.operands, op.axis("dim", op.result()?.shape.len())?)
}

/// A negative width takes elements away.
pub(super) fn pad(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let widths = op.integers("padding")?;
    if widths.len() != 2 * graph.shape(x).len() {
        return Err(op.bad_attribute("padding", format!("must have two numbers for each axis of {}", graph.ty(x))));
    }
    let part = |sign: i64| {
        let size = |width: i64| op.to_size("padding", width.saturating_mul(sign).max(0));
        widths.chunks(2).map(|pair| Ok([size(pair[0])?, size(pair[1])?])).collect::<Result<Vec<_>>>()
    };
    let value = graph.scalar(graph.element(x), op.number("value")?)?;
    let padded = graph.pad(x, &part(1)?, value)?;
    crop(graph, op, padded, &part(-1)?)
}

/// Takes elements from the start and the end of each axis.
pub(super) fn crop(graph: &mut Graph, op: &Instance<'_>, x: Id, widths: &[[usize; 2]]) -> Result<Id> {
    let kept = |(len, &[start, after]): (&usize, &[usize; 2])| {
        Some(Stretch { start, step: 1, count: len.checked_sub(start + after)? })
    };
    match graph.shape(x).iter().zip(widths).map(kept).collect::<Option<Vec<_>>>() {
        Some(stretches) => graph.slice(x, &stretches),
        None => Err(op.bad_attribute("padding", format!("takes away more than {} has", graph.ty(x)))),
    }
}

pub(super) fn reverse(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    op.axes("dimensions", graph.shape(x).len())?.into_iter().try_fold(x, |x, axis| graph.flip(x, axis))
}

pub(super) fn slice(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let [begins, ends, steps] = [op.integers("begins")?, op.integers("ends")?, op.integers("step")?];
    let shape = graph.shape(x);
    if [&begins, &ends, &steps].iter().any(|list| list.len() != shape.len()) {
        return Err(op.invalid(format!("a slice needs a start, an end and a step for each axis of {}", graph.ty(x))));
    }
    let stretches = (0..shape.len()).map(|axis| stretch(op, shape[axis], [begins[axis], ends[axis], steps[axis]]));
    let stretches = stretches.collect::<Result<Vec<_>>>()?;
    graph.slice(x, &stretches)
}

pub(super) fn index(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let axis = op.axis("dim", graph.shape(x).len())?;
    let bounds = [op.integer("begin")?, op.integer("end")?, op.integer("step")?];
    graph.slice_axis(x, axis, stretch(op, graph.shape(x)[axis], bounds)?)
}

/// As Python's `begin:end:step` takes from `len` elements.
fn stretch(op: &Instance<'_>, len: usize, [begin, end, step]: [i64; 3]) -> Result<Stretch> {
    if step == 0 {
        return Err(op.bad_attribute("step", "has a 0"));
    }
    let len = len as i64;
    let shift = i64::from(step < 0);
    let [begin, end] = [begin, end].map(|at| (if at < 0 { at + len } else { at }).clamp(-shift, len - shift));
    Ok(Stretch { start: begin.max(0) as usize, step: step as isize, count: steps_between(begin, end, step) })
}

/// How many of `start`, `start + step`, .. come before `end`. The step is not 0.
pub(super) fn steps_between(start: i64, end: i64, step: i64) -> usize {
    if (start < end) == (step > 0) { start.abs_diff(end).div_ceil(step.unsigned_abs()) as usize } else { 0 }
}
