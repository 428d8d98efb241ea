//! Moving elements.

use tt_runtime::{Code, Result};

use crate::error::error;
use crate::graph::types::{count, strides, with_rank};
use crate::graph::{Array, Border, Stretch};

/// The position of each element of `shape`, in order, where a step along each axis moves by its stride.
pub(super) fn positions(shape: &[usize], first: usize, strides: Vec<isize>) -> impl Iterator<Item = usize> {
    let mut index = vec![0; shape.len()];
    let mut next = first;
    (0..count(shape)).map(move |_| {
        let position = next;
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            next = next.wrapping_add_signed(strides[axis]);
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            next = next.wrapping_add_signed(-strides[axis] * shape[axis].cast_signed());
        }
        position
    })
}

fn signed_strides(shape: &[usize]) -> Vec<isize> {
    strides(shape).into_iter().map(usize::cast_signed).collect()
}

/// For each element of `full`, the position of the one that an array of `shape` repeats there.
pub(super) fn repeated_positions<'a>(shape: &[usize], full: &'a [usize]) -> impl Iterator<Item = usize> + use<'a> {
    let own = with_rank(shape, full.len());
    let strides = signed_strides(&own).into_iter().zip(&own).map(|(stride, &len)| if len == 1 { 0 } else { stride });
    positions(full, 0, strides.collect())
}

pub(in crate::graph) fn broadcast(x: &Array, shape: &[usize]) -> Array {
    if x.shape() == shape { x.clone() } else { x.pick(shape, repeated_positions(x.shape(), shape)) }
}

pub(super) fn permute(x: &Array, order: &[usize]) -> Array {
    let strides = signed_strides(x.shape());
    let shape: Vec<_> = order.iter().map(|&axis| x.shape()[axis]).collect();
    x.pick(&shape, positions(&shape, 0, order.iter().map(|&axis| strides[axis]).collect()))
}

pub(super) fn slice(x: &Array, stretches: &[Stretch]) -> Array {
    let axes = || stretches.iter().zip(strides(x.shape()));
    let shape: Vec<_> = stretches.iter().map(|stretch| stretch.count).collect();
    let first = axes().map(|(stretch, stride)| stretch.start * stride).sum();
    let steps = axes().map(|(stretch, stride)| stretch.step * stride.cast_signed()).collect();
    x.pick(&shape, positions(&shape, first, steps))
}

pub(super) fn concat(parts: &[Array], axis: usize, shape: &[usize]) -> Array {
    let mut runs = Vec::new();
    let mut first = 0;
    for part in parts {
        runs.push((first, count(&part.shape()[axis..])));
        first += part.ty().count();
    }
    let of_outer =
        |outer: usize| runs.iter().flat_map(move |&(first, len)| first + outer * len..first + (outer + 1) * len);
    Array::chain(&parts.iter().collect::<Vec<_>>()).pick(shape, (0..count(&shape[..axis])).flat_map(of_outer))
}

/// The source of each element of a padded array. `inside` maps an index from the start of an axis, and its length.
fn padded_positions(
    from: &[usize],
    widths: &[[usize; 2]],
    shape: &[usize],
    inside: impl Fn(i64, i64) -> Option<i64>,
) -> impl Iterator<Item = Option<usize>> {
    let (old, new) = (strides(from), strides(shape));
    (0..count(shape)).map(move |position| {
        let offset = |axis: usize| {
            let index = (position / new[axis] % shape[axis]) as i64 - widths[axis][0] as i64;
            Some(inside(index, from[axis] as i64)? as usize * old[axis])
        };
        (0..shape.len()).map(offset).sum()
    })
}

pub(super) fn pad(x: &Array, widths: &[[usize; 2]], value: &Array, shape: &[usize]) -> Array {
    let positions = padded_positions(x.shape(), widths, shape, |index, len| (0..len).contains(&index).then_some(index));
    Array::chain(&[x, value]).pick(shape, positions.map(|position| position.unwrap_or(x.ty().count())))
}

pub(super) fn extend(x: &Array, widths: &[[usize; 2]], border: Border, shape: &[usize]) -> Array {
    let inside = |index: i64, len: i64| {
        Some(match border {
            Border::Edge => index.clamp(0, len - 1),
            Border::Wrap => index.rem_euclid(len),
            Border::Reflect => len - 1 - (index.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs(),
        })
    };
    x.pick(shape, padded_positions(x.shape(), widths, shape, inside).flatten())
}

fn from_start(indices: &Array, len: usize) -> Result<Vec<usize>> {
    let len = len as i64;
    let resolve = |&index: &i64| {
        if !(-len..len).contains(&index) {
            let message = format!("an index is {index}, and the axis has {len} elements");
            return Err(error(Code::OutOfBounds, message, "count indices from 0, or from -1 for the last"));
        }
        Ok(index.rem_euclid(len) as usize)
    };
    indices.integers().expect("indices are integers").iter().map(resolve).collect()
}

pub(super) fn take(x: &Array, axis: usize, indices: &Array, shape: &[usize]) -> Result<Array> {
    let (len, inner) = (x.shape()[axis], count(&x.shape()[axis + 1..]));
    let indices = from_start(indices, len)?;
    let rows = (0..count(&x.shape()[..axis])).flat_map(|outer| indices.iter().map(move |index| outer * len + index));
    Ok(x.pick(shape, rows.flat_map(|row| row * inner..(row + 1) * inner)))
}

/// The position in `x` that each element of `indices` names.
pub(super) fn targets(x: &Array, axis: usize, indices: &Array) -> Result<Vec<usize>> {
    let mut steps = signed_strides(x.shape());
    let stride = std::mem::take(&mut steps[axis]).unsigned_abs();
    let lines = positions(indices.shape(), 0, steps);
    Ok(lines.zip(from_start(indices, x.shape()[axis])?).map(|(line, index)| line + index * stride).collect())
}

pub(super) fn scatter(x: &Array, axis: usize, indices: &Array, values: &Array, adds: bool) -> Result<Array> {
    let targets = targets(x, axis, indices)?.into_iter().enumerate();
    if let Some((old, values)) = x.integers().zip(values.integers()) {
        let mut result = old.to_vec();
        for (source, target) in targets {
            result[target] = if adds { result[target].wrapping_add(values[source]) } else { values[source] };
        }
        return Ok(Array::of_integers(x.ty().clone(), result));
    }
    let mut result = x.doubles().into_owned();
    for (source, target) in targets {
        result[target] = if adds { result[target] + values.double(source) } else { values.double(source) };
    }
    Ok(Array::of_doubles(x.ty().clone(), result))
}
