//! What each operation means, on the host and in `f64`. It folds constants, and is the reference for the device.

mod elementwise;
mod movement;
mod sums;

use tt_runtime::{Code, Result};

pub(super) use self::movement::broadcast;
use super::{Array, Element, Graph, Op, Type};
use crate::error::{error, in_node, printable};

impl Graph {
    /// The results for these inputs, computed on the host. Floats are `f64` throughout, and only a cast rounds them.
    ///
    /// It is slow, and meant as a reference for small graphs.
    pub fn evaluate(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        if inputs.len() != self.inputs.len() {
            let message = format!("the graph has {} inputs, and is given {}", self.inputs.len(), inputs.len());
            return Err(error(Code::ModelInput, message, "give one array for each, in order"));
        }
        let widened = |array: &Array| if array.element().is_float() { array.cast(Element::F64) } else { array.clone() };
        let mut values: Vec<Option<Array>> = vec![None; self.nodes.len()];
        for ((id, (name, ty)), array) in self.inputs.iter().zip(self.inputs()).zip(inputs) {
            if array.ty() != ty {
                let message = format!("the input `{}` is {ty}, and is given {}", printable(name), array.ty());
                return Err(error(Code::ModelInput, message, "give an array of that type and shape"));
            }
            values[id.index()] = Some(widened(array));
        }
        let live = self.live();
        for id in self.ids().filter(|id| live[id.index()] && !matches!(self.op(*id), Op::Input(_))) {
            let node = self.node(id);
            let operand = |id: &super::Id| values[id.index()].clone().expect("operands come first");
            let operands: Vec<_> = node.operands.iter().map(operand).collect();
            let keeps_digits = node.ty.element.is_float() && node.op != Op::Cast;
            let ty = Type::new(if keeps_digits { Element::F64 } else { node.ty.element }, &node.ty.shape);
            let result = apply(&node.op, &operands, &ty).map_err(|cause| in_node(&node.origin, cause))?;
            values[id.index()] = Some(widened(&result));
        }
        Ok(self.output_ids().map(|id| values[id.index()].clone().expect("a result is live")).collect())
    }
}

/// The result of one node, of type `ty`.
pub(super) fn apply(op: &Op, operands: &[Array], ty: &Type) -> Result<Array> {
    let shape = &ty.shape;
    Ok(match (op, operands) {
        (Op::Constant(array), _) => array.clone(),
        (Op::Unary(function), [x]) => elementwise::unary(*function, x, ty),
        (Op::Binary(function), [a, b]) => {
            elementwise::binary(*function, &broadcast(a, shape), &broadcast(b, shape), ty)
        }
        (Op::Select, [condition, then, otherwise]) => {
            let [condition, then, otherwise] = [condition, then, otherwise].map(|array| broadcast(array, shape));
            let position = |index| if condition.double(index) == 0.0 { ty.count() + index } else { index };
            Array::chain(&[&then, &otherwise]).pick(shape, (0..ty.count()).map(position))
        }
        (Op::Cast, [x]) => x.cast(ty.element),
        (Op::Reshape, [x]) => x.reshaped(shape),
        (Op::Permute(order), [x]) => movement::permute(x, order),
        (Op::Broadcast, [x]) => broadcast(x, shape),
        (Op::Slice(stretches), [x]) => movement::slice(x, stretches),
        (Op::Concat(axis), parts) => movement::concat(parts, *axis, shape),
        (Op::Pad(widths), [x, value]) => movement::pad(x, widths, value, shape),
        (Op::Extend(widths, border), [x]) => movement::extend(x, widths, *border, shape),
        (Op::Take(axis), [x, indices]) => movement::take(x, *axis, indices, shape)?,
        (Op::Gather(axis), [x, indices]) => x.pick(shape, movement::targets(x, *axis, indices)?.into_iter()),
        (Op::Scatter { axis, adds }, [x, indices, values]) => movement::scatter(x, *axis, indices, values, *adds)?,
        (Op::Reduce(reduction, _), [x]) => sums::reduce(*reduction, x, ty),
        (Op::ArgMax(axis) | Op::TopK(axis), [x]) => sums::rank(x, *axis, false, ty),
        (Op::ArgMin(axis), [x]) => sums::rank(x, *axis, true, ty),
        (Op::CumSum(axis), [x]) => sums::cumsum(x, *axis),
        (Op::Softmax(axis), [x]) => sums::map_lines(x, *axis, sums::softmax),
        (Op::Norm { epsilon, .. }, [x, weight, bias @ ..]) => sums::norm(x, weight, bias.first(), epsilon.get()),
        (Op::MatMul, [a, b]) => sums::matmul(a, b, ty),
        (Op::Attention { scale, causal }, operands) => sums::attention(operands, scale.get(), *causal, ty),
        (Op::Conv { windows, groups }, [x, weight]) => sums::conv(x, weight, windows, *groups, ty),
        (Op::Pool { windows, is_max }, [x]) => sums::pool(x, windows, *is_max, ty),
        (Op::Require(code, message), [condition]) if condition.doubles().contains(&0.0) => {
            return Err(error(*code, &**message, "check the model's inputs"));
        }
        (Op::Require(..), _) => Array::scalar(Element::Bool, 1.0),
        (op, _) => unreachable!("{op:?} does not take {} operands", operands.len()),
    })
}

/// About how many steps [`apply`] takes.
pub(super) fn work(op: &Op, operands: &[&Type], ty: &Type) -> usize {
    let last = |operand: usize, back: usize| operands[operand].shape[operands[operand].shape.len() - back];
    let for_each_element = match op {
        Op::MatMul => last(0, 1),
        Op::Attention { .. } => last(1, 2).saturating_mul(last(1, 1)),
        Op::Conv { .. } => operands[1].count() / last(1, 4),
        Op::Pool { windows, .. } => windows[0].size.saturating_mul(windows[1].size),
        Op::Slice(_) | Op::Take(_) | Op::Gather(_) => return ty.count(),
        _ => 1,
    };
    operands.iter().map(|operand| operand.count()).fold(ty.count().saturating_mul(for_each_element), usize::max)
}
