//! Operations that follow or give indices.

use tt_runtime::Result;

use super::{Instance, as_indices, other_axes, promoted};
use crate::graph::types::count;
use crate::{Binary, Element, Graph, Id, Stretch, Type, Unary};

/// The rows and columns of a table, whose other axes have size 1.
fn table_shape(graph: &Graph, op: &Instance<'_>, table: Id) -> Result<[usize; 2]> {
    match *graph.shape(table) {
        [ref outer @ .., rows, columns] if count(outer) == 1 => Ok([rows, columns]),
        _ => Err(op.invalid(format!("{} is no table", graph.ty(table)))),
    }
}

pub(super) fn embedding(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [indices, table] = op.operands()?;
    let indices = as_indices(graph, indices)?;
    let table = graph.reshape(table, &table_shape(graph, op, table)?)?;
    graph.take(table, 0, indices)
}

/// Each row of the gradient is added to the row of an empty table that its index names.
pub(super) fn embedding_backward(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [indices, table, gradient] = op.operands()?;
    let [rows, columns] = table_shape(graph, op, table)?;
    let lookups = graph.ty(indices).count();
    let [gradient] = promoted(graph, op, [gradient])?;
    let gradient = graph.reshape(gradient, &[lookups, columns])?;
    let indices = as_indices(graph, indices)?;
    let indices = graph.reshape(indices, &[lookups])?;
    let zeros = graph.full(&Type::new(graph.element(gradient), [rows, columns]), 0.0)?;
    let sums = graph.scatter_rows(zeros, indices, gradient, true)?;
    let shape = graph.shape(table).to_vec();
    graph.reshape(sums, &shape)
}

pub(super) fn gather(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, indices] = op.operands()?;
    let indices = as_indices(graph, indices)?;
    graph.gather(x, op.axis("dim", graph.shape(x).len())?, indices)
}

/// `gather` with StableHLO's attributes, as earlier TTIR has it, where it takes whole slices along one axis.
pub(super) fn gather_slices(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, indices] = op.operands()?;
    op.accept_hint("indices_are_sorted");
    let mut slice = graph.shape(x).to_vec();
    let [axis] = op.axes("start_index_map", slice.len())?[..] else {
        return Err(op.unsupported_value("start_index_map"));
    };
    let len = std::mem::replace(&mut slice[axis], 1);
    let mut lookups = graph.shape(indices).to_vec();
    let vector_axis = op.axis("index_vector_dim", lookups.len() + 1)?;
    if vector_axis < lookups.len() {
        lookups.remove(vector_axis);
    }
    let offset_axes = other_axes(lookups.len() + slice.len() - 1, &Vec::from_iter(axis..axis + lookups.len()));
    for (name, expected) in [
        ("collapsed_slice_dims", vec![axis]),
        ("slice_sizes", slice),
        ("offset_dims", offset_axes),
        ("operand_batching_dims", Vec::new()),
        ("start_indices_batching_dims", Vec::new()),
    ] {
        if op.sizes(name)? != expected {
            return Err(op.unsupported_value(name));
        }
    }
    // StableHLO moves an index into its axis.
    let indices = as_indices(graph, indices)?;
    let indices = graph.reshape(indices, &lookups)?;
    let indices = graph.with_number(Binary::Max, indices, 0.0)?;
    let indices = graph.with_number(Binary::Min, indices, len as f64 - 1.0)?;
    graph.take(x, axis, indices)
}

pub(super) fn scatter(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    const KIND: &str = "scatter_reduce_type";
    let [x, indices, values] = op.operands()?;
    let axis = op.axis("dim", graph.shape(x).len())?;
    let kind = op.required(KIND, |scanner| {
        ["#", "ttcore.reduce_type", "<"].into_iter().try_for_each(|token| scanner.expect(token))?;
        let kind = scanner.word("a reduction")?;
        scanner.expect(">")?;
        Ok(kind)
    })?;
    let indices = as_indices(graph, indices)?;
    let used: Vec<_> = graph.shape(indices).iter().map(|&count| Stretch { start: 0, step: 1, count }).collect();
    let values = graph.slice(values, &used)?;
    let values = graph.cast(values, graph.element(x))?;
    let adds = match kind {
        "invalid" => false,
        "sum" => true,
        _ => return Err(op.unsupported_value(KIND)),
    };
    let repeated = graph.unbroadcast(indices);
    match (graph.shape(x), graph.shape(indices), graph.shape(repeated)) {
        (&[_, columns], &[rows, width], &[own_rows, 1]) if axis == 0 && (rows, width) == (own_rows, columns) => {
            let of_rows = graph.reshape(repeated, &[rows])?;
            graph.scatter_rows(x, of_rows, values, adds)
        }
        _ if adds => graph.scatter_add(x, axis, indices, values),
        _ => graph.scatter(x, axis, indices, values),
    }
}

/// `sort` and `topk` give values and indices. Both keep equal elements in their order, asked or not.
pub(super) fn sort(graph: &mut Graph, op: &Instance<'_>) -> Result<Vec<Id>> {
    let [x] = op.operands()?;
    let axis = op.axis_or("dim", -1, graph.shape(x).len())?;
    let (k, falls) = if op.name == "sort" {
        op.accept_hint("stable");
        (graph.shape(x)[axis], op.flag_or("descending", false)?)
    } else {
        op.accept_hint("sorted");
        (op.size("k")?, op.flag_or("largest", true)?)
    };
    let keys = if falls { x } else { in_opposite_order(graph, x)? };
    let indices = graph.top_k(keys, axis, k)?;
    Ok(vec![graph.gather(x, axis, indices)?, indices])
}

/// Numbers that fall where `x` rises. NaN counts as the greatest of `x`.
fn in_opposite_order(graph: &mut Graph, x: Id) -> Result<Id> {
    match graph.element(x) {
        element if element.is_float() => {
            let is_nan = graph.unary(Unary::IsNan, x)?;
            let least = graph.scalar(element, f64::NEG_INFINITY)?;
            let negated = graph.unary(Unary::Neg, x)?;
            graph.select(is_nan, least, negated)
        }
        Element::U64 => {
            let signed = graph.cast(x, Element::I64)?;
            graph.unary(Unary::Not, signed)
        }
        _ => graph.unary(Unary::Not, x),
    }
}

/// The `k` best experts of each token, and the softmax of their scores.
pub(super) fn route(graph: &mut Graph, op: &Instance<'_>) -> Result<Vec<Id>> {
    let [x, weight, bias] = op.operands()?;
    let experts = op.size("num_experts")?;
    if !matches!((graph.shape(x), graph.shape(weight)), ([_, _], &[_, columns]) if columns == experts) {
        return Err(op.invalid(format!("{} and {} do not score {experts} experts", graph.ty(x), graph.ty(weight))));
    }
    let product = graph.matmul(x, weight)?;
    let scores = graph.binary(Binary::Add, product, bias)?;
    let indices = graph.top_k(scores, 1, op.size("k")?)?;
    let best = graph.gather(scores, 1, indices)?;
    Ok(vec![indices, graph.softmax(best, 1)?])
}
