//! Sampling at coordinates that are data: `GridSample`, and `AffineGrid`, which makes such coordinates.

use tt_runtime::Result;

use super::windows::{channels_first, channels_last};
use super::{affine, clamp};
use crate::graph::types::{count, strides};
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Type, Unary};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outside {
    Zeros,
    Border,
    Reflection,
}

pub(super) fn grid_sample(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, grid) = (call.float_input(0)?, call.float_input(1)?);
    let shape = call.shape_of_at_least(x, 3)?;
    let lens = &shape[2..];
    let asked = call.shape(grid);
    if asked.len() != shape.len() || asked[0] != shape[0] || asked[asked.len() - 1] != lens.len() || lens.contains(&0) {
        return call.invalid(format!("{} is no grid for {}", call.graph.ty(grid), call.graph.ty(x)));
    }
    let pixels = shape[0] * count(lens);
    if lens.len() > 3 || pixels > 1 << 24 {
        return call.graph.past_limit("the limit is three axes to sample, and 2^24 pixels");
    }
    let is_linear = call.choice("mode", &[("linear", true), ("bilinear", true), ("nearest", false)])?;
    let outsides = [("zeros", Outside::Zeros), ("border", Outside::Border), ("reflection", Outside::Reflection)];
    let outside = call.choice("padding_mode", &outsides)?;
    let aligns_corners = call.flag("align_corners", false)?;
    let graph = &mut *call.graph;
    let grid = graph.cast(grid, Element::F32)?;

    // Each corner has a row of the table, and a weight.
    let starts = graph.table(&Type::new(Element::I32, [shape[0]]), |batch| (batch * count(lens)) as f64)?;
    let mut corners = vec![(graph.along(starts, 0, shape.len() - 1)?, graph.scalar(Element::F32, 1.0)?)];
    for (axis, (&len, stride)) in lens.iter().zip(strides(lens)).enumerate() {
        let normalized = graph.index_axis(grid, shape.len() - 1, lens.len() - 1 - axis)?;
        let coordinate = coordinate(graph, normalized, len, aligns_corners, outside)?;
        let mut next = Vec::new();
        for (index, factor) in neighbours(graph, coordinate, len, is_linear)? {
            let offset = graph.with_number(Binary::Mul, index, stride as f64)?;
            for &(row, weight) in &corners {
                next.push((graph.binary(Binary::Add, row, offset)?, graph.binary(Binary::Mul, weight, factor)?));
            }
        }
        corners = next;
    }

    let image = channels_last(graph, x)?;
    let table = graph.reshape(image, &[pixels, shape[1]])?;
    let mut sum = graph.scalar(graph.element(x), 0.0)?;
    for (rows, weight) in corners {
        let values = graph.take(table, 0, rows)?;
        let weight = graph.cast(weight, graph.element(x))?;
        let weight = graph.insert_axis(weight, shape.len() - 1)?;
        let term = graph.binary(Binary::Mul, values, weight)?;
        sum = graph.binary(Binary::Add, sum, term)?;
    }
    channels_first(graph, sum)
}

/// From -1 and 1 at the ends of an axis to its indices.
fn coordinate(graph: &mut Graph, mut normalized: Id, len: usize, aligns_corners: bool, outside: Outside) -> Result<Id> {
    let last = len as f64 - 1.0;
    let span = if aligns_corners { last } else { len as f64 };
    if outside == Outside::Reflection {
        let shifted = graph.with_number(Binary::Add, normalized, 1.0)?;
        let phase = graph.with_number(Binary::Rem, shifted, 4.0)?;
        let from_end = graph.with_number(Binary::Sub, phase, 2.0)?;
        let distance = graph.unary(Unary::Abs, from_end)?;
        normalized = affine(graph, distance, -1.0, 1.0)?;
    }
    let coordinate = affine(graph, normalized, span / 2.0, last / 2.0)?;
    if outside == Outside::Zeros { Ok(coordinate) } else { clamp(graph, coordinate, 0.0, last) }
}

/// The indices around a coordinate, with their weights. One outside the axis has no weight.
fn neighbours(graph: &mut Graph, coordinate: Id, len: usize, is_linear: bool) -> Result<Vec<(Id, Id)>> {
    let one = graph.scalar(Element::F32, 1.0)?;
    let places = if is_linear {
        let below = graph.unary(Unary::Floor, coordinate)?;
        let fraction = graph.binary(Binary::Sub, coordinate, below)?;
        vec![(below, graph.binary(Binary::Sub, one, fraction)?), (graph.binary(Binary::Add, below, one)?, fraction)]
    } else {
        vec![(graph.unary(Unary::Round, coordinate)?, one)]
    };
    let within = |(place, weight)| {
        let inside = clamp(graph, place, 0.0, len as f64 - 1.0)?;
        let is_inside = graph.binary(Binary::Eq, inside, place)?;
        Ok((graph.cast(inside, Element::I32)?, graph.select_or(is_inside, weight, 0.0)?))
    };
    places.into_iter().map(within).collect()
}

/// It multiplies element by element, since the matrix unit would move a coordinate by a part of a pixel.
pub(super) fn affine_grid(call: &mut Call<'_, '_>) -> Result<Id> {
    let theta = call.float_input(0)?;
    let [batch, axes, columns] = call.sides(theta)?;
    let size = call.known_sizes(1, "size")?;
    if !(2..=3).contains(&axes) || columns != axes + 1 || size.len() != axes + 2 || size[0] != batch {
        return call.invalid(format!("{} does not map images of {size:?}", call.graph.ty(theta)));
    }
    let aligns_corners = call.flag("align_corners", false)?;
    let graph = &mut *call.graph;
    let column = |graph: &mut Graph, index: usize| {
        let column = graph.index_axis(theta, 2, index)?;
        graph.reshape(column, &[vec![batch], vec![1; axes], vec![axes]].concat())
    };
    let mut sum = column(graph, axes)?;
    for (axis, &len) in size[2..].iter().enumerate() {
        let place = |index: usize| match aligns_corners {
            true => 2.0 * index as f64 / (len as f64 - 1.0).max(1.0) - 1.0,
            false => (2.0 * index as f64 + 1.0) / len as f64 - 1.0,
        };
        let places = graph.table(&Type::new(graph.element(theta), [len]), place)?;
        let places = graph.along(places, axis + 1, axes + 2)?;
        let factors = column(graph, axes - 1 - axis)?;
        let term = graph.binary(Binary::Mul, places, factors)?;
        sum = graph.binary(Binary::Add, sum, term)?;
    }
    Ok(sum)
}
