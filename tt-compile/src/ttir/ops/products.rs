//! Matrix products.

use tt_runtime::Result;

use super::{Instance, cast_all, other_axes, pick, promoted, working_element};
use crate::graph::types::count;
use crate::{Binary, Graph, Id};

/// `matmul`, and `linear`, which may add a bias.
pub(super) fn linear(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let (factors, bias) = if op.name == "linear" { op.operands_and_option()? } else { (op.operands()?, None) };
    let element = working_element(graph, op, &op.operands)?;
    let mut factors = cast_all(graph, factors, element)?;
    for (factor, name) in factors.iter_mut().zip(["transpose_a", "transpose_b"]) {
        let rank = graph.shape(*factor).len();
        if op.flag_or(name, false)? && rank >= 2 {
            *factor = graph.transpose(*factor, rank - 2, rank - 1)?;
        }
    }
    let [a, b] = factors;
    check_leftover_axes(graph, op, a, b)?;
    let product = graph.matmul(a, b)?;
    let Some(bias) = bias else { return Ok(product) };
    let bias = graph.cast(bias, element)?;
    graph.binary(Binary::Add, product, bias)
}

/// One that was made from a `dot_general` may still have its attributes. They must say what it does anyway.
fn check_leftover_axes(graph: &Graph, op: &Instance<'_>, a: Id, b: Id) -> Result<()> {
    let left = graph.shape(a).len();
    let right = graph.shape(b).len();
    for (name, expected) in [
        ("batch_dims_lhs", 0..left.saturating_sub(2)),
        ("batch_dims_rhs", 0..right.saturating_sub(2)),
        ("contract_dims_lhs", left.saturating_sub(1)..left),
        ("contract_dims_rhs", right.saturating_sub(2)..right.saturating_sub(2) + 1),
    ] {
        if op.has(name) && !op.sizes(name)?.into_iter().eq(expected) {
            return Err(op.unsupported_value(name));
        }
    }
    Ok(())
}

/// The axes of one operand of a `dot_general`.
struct Axes {
    batch: Vec<usize>,
    free: Vec<usize>,
    contracted: Vec<usize>,
}

impl Axes {
    fn read(op: &Instance<'_>, side: &str, rank: usize) -> Result<Self> {
        let batch = op.axes(&format!("batch_dims_{side}"), rank)?;
        let contracted = op.axes(&format!("contract_dims_{side}"), rank)?;
        Ok(Self { free: other_axes(rank, &[&batch[..], &contracted].concat()), batch, contracted })
    }
}

/// The result has the batch axes, then the left operand's other axes, then the right one's.
pub(super) fn dot_general(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [a, b] = promoted(graph, op, op.operands()?)?;
    let [left_shape, right_shape] = [a, b].map(|operand| graph.shape(operand).to_vec());
    let left = Axes::read(op, "lhs", left_shape.len())?;
    let right = Axes::read(op, "rhs", right_shape.len())?;
    let batch = pick(&left_shape, &left.batch);
    let inner = pick(&left_shape, &left.contracted);
    if batch != pick(&right_shape, &right.batch) || inner != pick(&right_shape, &right.contracted) {
        return Err(op.invalid(format!("the paired axes of {} and {} differ in size", graph.ty(a), graph.ty(b))));
    }
    let rows = pick(&left_shape, &left.free);
    let columns = pick(&right_shape, &right.free);

    let a = graph.permute(a, &[left.batch, left.free, left.contracted].concat())?;
    let a = graph.reshape(a, &[&batch[..], &[count(&rows), count(&inner)]].concat())?;
    let b = graph.permute(b, &[right.batch, right.contracted, right.free].concat())?;
    let b = graph.reshape(b, &[&batch[..], &[count(&inner), count(&columns)]].concat())?;
    let product = graph.matmul(a, b)?;
    graph.reshape(product, &[batch, rows, columns].concat())
}
