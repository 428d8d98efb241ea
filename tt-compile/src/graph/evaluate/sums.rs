//! Reductions, products and what is built on them.

use super::elementwise::{of_floats, of_integers};
use super::movement::{broadcast, repeated_positions};
use crate::graph::types::count;
use crate::graph::{Array, Binary, Reduction, Type, Window};

pub(super) fn reduce(reduction: Reduction, x: &Array, ty: &Type) -> Array {
    let (function, start) = match reduction {
        Reduction::Sum | Reduction::Mean => (Binary::Add, 0.0),
        Reduction::Max => (Binary::Max, f64::NEG_INFINITY),
        Reduction::Min => (Binary::Min, f64::INFINITY),
    };
    let targets = repeated_positions(&ty.shape, x.shape()).enumerate();
    if let Some(values) = x.integers() {
        let mut results = vec![start as i64; ty.count()];
        for (source, target) in targets {
            results[target] = of_integers(function, results[target], values[source], ty.element);
        }
        return Array::of_integers(ty.clone(), results);
    }
    let mut results = vec![start; ty.count()];
    for (source, target) in targets {
        results[target] = of_floats(function, results[target], x.double(source));
    }
    let divisor = if reduction == Reduction::Mean { x.ty().count() / ty.count() } else { 1 };
    Array::of_doubles(ty.clone(), results.into_iter().map(|result| result / divisor as f64).collect())
}

/// The positions of each line along `axis`.
fn lines(shape: &[usize], axis: usize) -> impl Iterator<Item = Vec<usize>> {
    let (len, inner) = (shape[axis], count(&shape[axis + 1..]));
    let line = move |line: usize| (0..len).map(|index| (line / inner * len + index) * inner + line % inner).collect();
    (0..count(&shape[..axis]) * inner).map(line)
}

pub(super) fn map_lines(x: &Array, axis: usize, change: impl Fn(&mut [f64])) -> Array {
    let mut results = vec![0.0; x.ty().count()];
    for positions in lines(x.shape(), axis) {
        let mut line: Vec<_> = positions.iter().map(|&position| x.double(position)).collect();
        change(&mut line);
        for (position, value) in positions.into_iter().zip(line) {
            results[position] = value;
        }
    }
    Array::of_doubles(x.ty().clone(), results)
}

/// The indices of the first elements of each line, in falling order or else in `rising` order. NaN comes first in both.
pub(super) fn rank(x: &Array, axis: usize, rising: bool, ty: &Type) -> Array {
    let mut results = vec![0; ty.count()];
    for (sources, targets) in lines(x.shape(), axis).zip(lines(&ty.shape, axis)) {
        let mut indices: Vec<_> = (0..sources.len()).collect();
        indices.sort_by(|&first, &second| {
            let (a, b) = (sources[first], sources[second]);
            let order = match x.integers() {
                Some(values) => Some(values[a].cmp(&values[b])),
                None => x.double(a).partial_cmp(&x.double(b)),
            };
            let by_nan = || x.double(b).is_nan().cmp(&x.double(a).is_nan());
            order.map_or_else(by_nan, |order| if rising { order } else { order.reverse() })
        });
        for (target, index) in targets.into_iter().zip(indices) {
            results[target] = index as i64;
        }
    }
    Array::of_integers(ty.clone(), results)
}

pub(super) fn cumsum(x: &Array, axis: usize) -> Array {
    let Some(values) = x.integers() else {
        return map_lines(x, axis, |line| {
            for index in 1..line.len() {
                line[index] += line[index - 1];
            }
        });
    };
    let mut results = values.to_vec();
    for line in lines(x.shape(), axis) {
        for pair in line.windows(2) {
            results[pair[1]] = results[pair[1]].wrapping_add(results[pair[0]]);
        }
    }
    Array::of_integers(x.ty().clone(), results)
}

pub(super) fn softmax(line: &mut [f64]) {
    let greatest = line.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = line.iter().map(|value| libm::exp(value - greatest)).sum();
    for value in line {
        *value = libm::exp(*value - greatest) / total;
    }
}

/// With a `bias` it is a layer norm.
pub(super) fn norm(x: &Array, weight: &Array, bias: Option<&Array>, epsilon: f32) -> Array {
    map_lines(x, x.shape().len() - 1, |line| {
        let len = line.len() as f64;
        let mean = if bias.is_some() { line.iter().sum::<f64>() / len } else { 0.0 };
        let variance = line.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / len;
        for (column, value) in line.iter_mut().enumerate() {
            let scaled = (*value - mean) / (variance + f64::from(epsilon)).sqrt() * weight.double(column);
            *value = scaled + bias.map_or(0.0, |bias| bias.double(column));
        }
    })
}

fn split_matrix(shape: &[usize]) -> (&[usize], usize, usize) {
    let [batch @ .., rows, columns] = shape else { unreachable!("a matrix has two axes") };
    (batch, *rows, *columns)
}

pub(super) fn matmul(a: &Array, b: &Array, ty: &Type) -> Array {
    let (left_batch, rows, inner) = split_matrix(a.shape());
    let (right_batch, _, columns) = split_matrix(b.shape());
    let batch = split_matrix(&ty.shape).0;
    let (a, b) = (a.doubles(), b.doubles());
    let mut results = Vec::new();
    for (left, right) in repeated_positions(left_batch, batch).zip(repeated_positions(right_batch, batch)) {
        for (row, column) in (0..rows * columns).map(|index| (index / columns, index % columns)) {
            let term = |k: usize| a[(left * rows + row) * inner + k] * b[(right * inner + k) * columns + column];
            results.push((0..inner).map(term).sum());
        }
    }
    Array::of_doubles(ty.clone(), results)
}

pub(super) fn attention(operands: &[Array], scale: f32, causal: bool, ty: &Type) -> Array {
    let [query, key, value, mask @ ..] = operands else { unreachable!("attention has three operands, or four") };
    let (batch, queries, features) = split_matrix(query.shape());
    let (key_batch, keys, outputs) = split_matrix(value.shape());
    let group = count(batch) / count(key_batch);
    let mask = mask.first().map(|mask| broadcast(mask, &[batch, &[queries, keys]].concat()));
    let mut results = Vec::new();
    for row in 0..count(batch) * queries {
        let first_key = row / queries / group * keys;
        let score = |index: usize| {
            let term = |k: usize| query.double(row * features + k) * key.double((first_key + index) * features + k);
            let score = (0..features).map(term).sum::<f64>() * f64::from(scale);
            let is_hidden = causal && index + queries > row % queries + keys;
            let bias = mask.as_ref().map_or(0.0, |mask| mask.double(row * keys + index));
            if is_hidden { f64::NEG_INFINITY } else { score + bias }
        };
        let mut weights: Vec<_> = (0..keys).map(score).collect();
        softmax(&mut weights);
        for column in 0..outputs {
            let term = |index: usize| weights[index] * value.double((first_key + index) * outputs + column);
            results.push((0..keys).map(term).sum());
        }
    }
    Array::of_doubles(ty.clone(), results)
}

/// For element `position` of a result of `shape`, each tap that lies in the images, with its pixel.
fn taps(images: &[usize], windows: &[Window; 2], shape: &[usize], position: usize) -> Vec<(usize, usize)> {
    let pixel = position / shape[3];
    let source = |axis: usize, output: usize, tap: usize| {
        let Window { stride, dilation, padding, .. } = windows[axis];
        (output * stride + tap * dilation).checked_sub(padding[0]).filter(|&index| index < images[axis + 1])
    };
    let with_pixel = |tap: usize| {
        let row = source(0, pixel / shape[2] % shape[1], tap / windows[1].size)?;
        let column = source(1, pixel % shape[2], tap % windows[1].size)?;
        Some((tap, (pixel / (shape[1] * shape[2]) * images[1] + row) * images[2] + column))
    };
    (0..windows[0].size * windows[1].size).filter_map(with_pixel).collect()
}

pub(super) fn conv(x: &Array, weight: &Array, windows: &[Window; 2], groups: usize, ty: &Type) -> Array {
    let (outputs, channels) = (ty.shape[3], weight.shape()[1]);
    let window = windows[0].size * windows[1].size;
    let element = |position: usize| {
        let output = position % outputs;
        let first = output / (outputs / groups) * channels;
        let mut sum = 0.0;
        for (tap, pixel) in taps(x.shape(), windows, &ty.shape, position) {
            for channel in 0..channels {
                let factor = weight.double((output * channels + channel) * window + tap);
                sum += factor * x.double(pixel * x.shape()[3] + first + channel);
            }
        }
        sum
    };
    Array::of_doubles(ty.clone(), (0..ty.count()).map(element).collect())
}

pub(super) fn pool(x: &Array, windows: &[Window; 2], is_max: bool, ty: &Type) -> Array {
    let channels = ty.shape[3];
    let element = |position: usize| {
        let taps = taps(x.shape(), windows, &ty.shape, position).into_iter();
        let values = taps.map(|(_, pixel)| x.double(pixel * channels + position % channels));
        match is_max {
            true => values.fold(f64::NEG_INFINITY, |a, b| of_floats(Binary::Max, a, b)),
            false => values.sum::<f64>() / (windows[0].size * windows[1].size) as f64,
        }
    };
    Array::of_doubles(ty.clone(), (0..ty.count()).map(element).collect())
}
