//! 64-bit integers on a chip that has 32.
//!
//! They are held as `i32`, which is exact while every value fits. Inputs and constants are checked on the host. For
//! each other value we work out a range. Where that may leave `i32`, the device repeats the operation in floats, and
//! fails the run if the result comes near 2^31.

use tt_runtime::{Code, Result};

use crate::graph::{Node, Op};
use crate::{Binary, Element, Graph, Id, Reduction, Unary};

type Range = (f64, f64);

const FULL: Range = (i32::MIN as f64, i32::MAX as f64);
/// A float below this stands for an integer that fits, whatever its rounding was.
const LIMIT: f64 = 2_147_480_000.0;

/// The least and the greatest value that each operation could give, if its operands fit.
pub(super) struct Ranges(Vec<Range>);

impl Ranges {
    pub fn of(model: &Graph) -> Self {
        let mut ranges = Self(Vec::new());
        for id in model.ids() {
            let node = model.node(id);
            let own = if node.ty.element.is_float() {
                (f64::NEG_INFINITY, f64::INFINITY)
            } else {
                ranges.of_node(model, node)
            };
            let (least, greatest) = limits(node.ty.element);
            let wraps = node.ty.element.bits() < 64 && (own.0 < least || own.1 > greatest);
            ranges.0.push(if wraps && !node.ty.element.is_float() { (least, greatest) } else { own });
        }
        ranges
    }

    /// The range of a value once its guard has passed.
    fn checked(&self, model: &Graph, id: Id) -> Range {
        let (range, element) = (self.0[id.index()], model.element(id));
        let (least, greatest) = limits(element);
        if element.is_float() { range } else { (range.0.max(least), range.1.min(greatest)) }
    }

    fn of_node(&self, model: &Graph, node: &Node) -> Range {
        let operand = |position: usize| self.checked(model, node.operands[position]);
        let magnitude = |position| operand(position).0.abs().max(operand(position).1.abs());
        let span = |values: &[f64]| {
            values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |all, &x| (all.0.min(x), all.1.max(x)))
        };
        let sum_of =
            |terms: usize, (least, greatest): Range| span(&[0.0, least * terms as f64, greatest * terms as f64]);
        let operand_count = |position: usize| model.ty(node.operands[position]).count();
        match &node.op {
            _ if node.ty.element == Element::Bool => (0.0, 1.0),
            Op::Constant(array) => span(&array.doubles()),
            Op::Unary(Unary::Neg) => (-operand(0).1, -operand(0).0),
            Op::Unary(Unary::Not) => (-operand(0).1 - 1.0, -operand(0).0 - 1.0),
            Op::Unary(Unary::Abs) => (0.0, magnitude(0)),
            Op::Unary(_) => span(&[0.0, operand(0).0, operand(0).1]),
            Op::Binary(function) => {
                let (a, b) = (operand(0), operand(1));
                match function {
                    Binary::Add => (a.0 + b.0, a.1 + b.1),
                    Binary::Sub => (a.0 - b.1, a.1 - b.0),
                    Binary::Mul => span(&[a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1]),
                    Binary::Max => (a.0.max(b.0), a.1.max(b.1)),
                    Binary::Min => (a.0.min(b.0), a.1.min(b.1)),
                    Binary::Div if b.0 < 0.0 => (-magnitude(0), magnitude(0)),
                    Binary::Div | Binary::Shr | Binary::Fmod => span(&[0.0, a.0, a.1]),
                    Binary::Rem => span(&[0.0, b.0, b.1]),
                    Binary::Pow | Binary::Shl => (f64::NEG_INFINITY, f64::INFINITY),
                    _ => limits(node.ty.element),
                }
            }
            Op::Reduce(Reduction::Sum, _) => sum_of(operand_count(0) / node.ty.count(), operand(0)),
            Op::CumSum(axis) => sum_of(node.ty.shape[*axis], operand(0)),
            Op::Scatter { adds: true, .. } => {
                let added = sum_of(operand_count(2), operand(2));
                (operand(0).0 + added.0, operand(0).1 + added.1)
            }
            Op::ArgMax(axis) | Op::ArgMin(axis) | Op::TopK(axis) => (0.0, model.shape(node.operands[0])[*axis] as f64),
            Op::Cast | Op::Take(_) | Op::Gather(_) => operand(0),
            Op::Input(_) => limits(node.ty.element),
            _ => {
                let moved = node.operands.iter().filter(|&&id| model.element(id) == node.ty.element);
                span(&moved.flat_map(|&id| <[f64; 2]>::from(self.checked(model, id))).collect::<Vec<_>>())
            }
        }
    }

    /// If a node is the minimum or the maximum of a value and a bound that no `i32` passes, the position of that value.
    pub fn unclamped(&self, model: &Graph, id: Id) -> Option<usize> {
        let node = model.node(id);
        let is_idle = |bound: f64| match node.op {
            Op::Binary(Binary::Min) => bound > FULL.1,
            Op::Binary(Binary::Max) => bound < FULL.0,
            _ => false,
        };
        let bound = node.operands.iter().position(|&operand| model.number(operand).is_some_and(is_idle))?;
        is_wide(node.ty.element).then_some(1 - bound)
    }

    /// Adds what `result` needs, which is the model's node `id` on the 32-bit `operands`.
    pub fn guard(&self, graph: &mut Graph, model: &Graph, id: Id, operands: &[Id], result: Id) -> Result<()> {
        let (node, (least, greatest)) = (model.node(id), self.0[id.index()]);
        if !is_wide(node.ty.element) {
            return Ok(());
        }
        let message = format!("an {} result is about 2^31 or more in size, and the chip has 32 bits", node.ty.element);
        if least < FULL.0 || greatest > FULL.1 {
            let estimate = estimate(graph, node, operands)?;
            let magnitude = graph.unary(Unary::Abs, estimate)?;
            let fits = graph.with_number(Binary::Lt, magnitude, LIMIT)?;
            graph.require(fits, Code::IntegerRange, &message)?;
        }
        if node.ty.element == Element::U64 && least < 0.0 {
            let fits = graph.with_number(Binary::Ge, result, 0.0)?;
            graph.require(fits, Code::IntegerRange, &message)?;
        }
        Ok(())
    }
}

fn is_wide(element: Element) -> bool {
    matches!(element, Element::I64 | Element::U64)
}

/// What the device can hold of a type.
fn limits(element: Element) -> Range {
    let (least, greatest) = element.range().into_inner();
    if is_wide(element) { (FULL.0.max(least as f64), FULL.1) } else { (least as f64, greatest as f64) }
}

/// A float that is at least about as large as the node's true result.
fn estimate(graph: &mut Graph, node: &Node, operands: &[Id]) -> Result<Id> {
    let is_index = |position: usize| matches!(node.op, Op::Scatter { .. }) && position == 1;
    // The rounding of a long sum must not hide terms that cancel.
    let sums = !node.op.is_elementwise();
    let mut floats = Vec::new();
    for (position, &operand) in operands.iter().enumerate() {
        let float = graph.cast(operand, Element::F32)?;
        let float = if sums { graph.unary(Unary::Abs, float)? } else { float };
        floats.push(if is_index(position) { operand } else { float });
    }
    match node.op {
        Op::Cast | Op::Unary(_) => Ok(floats[0]),
        Op::Binary(Binary::Shl) => {
            let shift = graph.with_number(Binary::Min, floats[1], 64.0)?;
            let factor = graph.unary(Unary::Exp2, shift)?;
            graph.binary(Binary::Mul, floats[0], factor)
        }
        // Only the least `i32` over -1 does not fit.
        Op::Binary(Binary::Div) => Ok(floats[0]),
        Op::Binary(Binary::Pow) => {
            let base = graph.unary(Unary::Abs, floats[0])?;
            let base = graph.with_number(Binary::Max, base, 1.0)?;
            graph.binary(Binary::Pow, base, floats[1])
        }
        _ => graph.copy(node, &floats),
    }
}
