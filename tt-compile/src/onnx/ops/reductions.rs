//! Reductions, rankings and scans.

use tt_runtime::Result;

use super::affine;
use crate::onnx::call::Call;
use crate::onnx::unsupported;
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

pub(super) fn reduce(call: &mut Call<'_, '_>, reduction: fn(&mut Graph, Id, &[usize]) -> Result<Id>) -> Result<Id> {
    let x = call.input(0)?;
    let since = if call.node.operation == "ReduceSum" { 13 } else { 18 };
    let axes = call.list("axes", 1, since)?.filter(|axes| !axes.is_empty());
    let axes = match call.flag("noop_with_empty_axes", false)? && axes.is_none() {
        true => Vec::new(),
        false => call.axes_or_all(axes.as_deref(), call.rank(x))?,
    };
    let result = reduction(call.graph, x, &axes)?;
    unless_kept(call, result, &axes)
}

fn unless_kept(call: &mut Call<'_, '_>, result: Id, axes: &[usize]) -> Result<Id> {
    if call.flag("keepdims", true)? { Ok(result) } else { call.graph.remove_axes(result, axes) }
}

fn check_floats(graph: &Graph, x: Id) -> Result<()> {
    if graph.element(x).is_float() { Ok(()) } else { unsupported(graph, format!("an operand of {}", graph.element(x))) }
}

/// The mean of integers rounds toward zero.
pub(super) fn mean(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    if graph.element(x).is_float() {
        return graph.reduce(Reduction::Mean, x, axes);
    }
    let terms: usize = axes.iter().map(|&axis| graph.shape(x)[axis]).product();
    let sum = graph.reduce(Reduction::Sum, x, axes)?;
    graph.with_number(Binary::Div, sum, terms as f64)
}

pub(super) fn l1(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    let magnitudes = graph.unary(Unary::Abs, x)?;
    graph.reduce(Reduction::Sum, magnitudes, axes)
}

pub(super) fn sum_of_squares(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    let squares = graph.binary(Binary::Mul, x, x)?;
    graph.reduce(Reduction::Sum, squares, axes)
}

pub(super) fn l2(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    check_floats(graph, x)?;
    let sum = sum_of_squares(graph, x, axes)?;
    graph.unary(Unary::Sqrt, sum)
}

pub(super) fn log_sum(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    check_floats(graph, x)?;
    let sum = graph.reduce(Reduction::Sum, x, axes)?;
    graph.unary(Unary::Log, sum)
}

pub(super) fn log_sum_exp(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    check_floats(graph, x)?;
    let greatest = graph.reduce(Reduction::Max, x, axes)?;
    let is_infinite = graph.unary(Unary::IsInfinite, greatest)?;
    let is_finite = graph.unary(Unary::Not, is_infinite)?;
    let shift = graph.select_or(is_finite, greatest, 0.0)?;
    let shifted = graph.binary(Binary::Sub, x, shift)?;
    let powers = graph.unary(Unary::Exp, shifted)?;
    let logarithm = log_sum(graph, powers, axes)?;
    graph.binary(Binary::Add, logarithm, shift)
}

pub(super) fn extreme_index(call: &mut Call<'_, '_>, first: fn(&mut Graph, Id, usize) -> Result<Id>) -> Result<Id> {
    let x = call.input(0)?;
    let axis = call.axis_of(x, 0)?;
    let index = if call.flag("select_last_index", false)? {
        let last = call.shape(x)[axis] as f64 - 1.0;
        let flipped = call.graph.flip(x, axis)?;
        let from_end = first(call.graph, flipped, axis)?;
        affine(call.graph, from_end, -1.0, last)?
    } else {
        first(call.graph, x, axis)?
    };
    let index = call.graph.cast(index, Element::I64)?;
    unless_kept(call, index, &[axis])
}

pub(super) fn top_k(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let x = call.input(0)?;
    let axis = call.axis_of(x, -1)?;
    let k = if call.opset >= 10 { call.known_integer(1, "K")? } else { call.required(call.int("k")?, "k")? };
    let k = call.size(k, "K")?;
    // Any order is right for a result that need not be sorted.
    call.flag("sorted", true)?;
    let takes_largest = call.flag("largest", true)?;
    let graph = &mut *call.graph;
    let keys = match graph.element(x) {
        _ if takes_largest => x,
        element if element.is_float() => graph.unary(Unary::Neg, x)?,
        element => {
            let signed = graph.cast(x, if element == Element::U64 { Element::I64 } else { element })?;
            graph.unary(Unary::Not, signed)?
        }
    };
    let indices = graph.top_k(keys, axis, k)?;
    Ok(vec![graph.gather(x, axis, indices)?, graph.cast(indices, Element::I64)?])
}

/// Running sums or products.
pub(super) fn cumulative(call: &mut Call<'_, '_>, function: Binary) -> Result<Id> {
    let mut x = call.input(0)?;
    let axis = call.known_integer(1, "axis")?;
    let axis = call.axis(axis, call.rank(x))?;
    let len = call.shape(x)[axis];
    let is_reversed = call.flag("reverse", false)?;
    let is_exclusive = call.flag("exclusive", false)?;
    let graph = &mut *call.graph;
    let delayed = |graph: &mut Graph, x: Id, by: usize| {
        let kept = graph.narrow(x, axis, 0..len - by)?;
        graph.pad_axis(kept, axis, [by, 0], f64::from(function == Binary::Mul))
    };
    if is_reversed {
        x = graph.flip(x, axis)?;
    }
    if is_exclusive && len > 0 {
        x = delayed(graph, x, 1)?;
    }
    if function == Binary::Add {
        x = graph.cumsum(x, axis)?;
    } else {
        for by in (0..).map(|round| 1 << round).take_while(|&by| by < len) {
            let earlier = delayed(graph, x, by)?;
            x = graph.binary(function, x, earlier)?;
        }
    }
    if is_reversed { graph.flip(x, axis) } else { Ok(x) }
}
