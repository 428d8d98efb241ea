//! Gives every value a type that the device has.
//!
//! `f16` is held as `f32`. Integers are held as `i32`, but for `u32`: short ones wrap after each operation, and
//! [64-bit ones](super::wide_integers) are guarded.

use half::bf16;
use tt_runtime::{Code, Result};

use super::wide_integers::Ranges;
use crate::graph::{Node, Op};
use crate::{Array, Binary, Element, Floats, Graph, Id, Type, Unary};

pub(super) fn convert(model: &Graph, floats: Floats) -> Result<Graph> {
    let held = held_elements(model, floats);
    let ranges = Ranges::of(model);
    let users = model.users();
    let mut graph = model.rebuild(|graph, id, operands| {
        let node = model.node(id);
        let element = held[id.index()];
        if element == Element::F64 && (!model.is_constant(id) || model.output_ids().any(|result| result == id)) {
            let help = "let it compute in f32, with `--format f32`";
            return graph.fail(Code::UnsupportedModel, "the chip has no f64", help);
        }
        match &node.op {
            Op::Input(name) => {
                let shape = upload_shape(model, id, &users[id.index()]);
                let input = graph.input(name, Type::new(element, shape))?;
                graph.reshape(input, &node.ty.shape)
            }
            // Each user converts it, to the type that it needs.
            Op::Constant(array) => graph.constant(array.clone()),
            Op::Broadcast if model.is_constant(id) => graph.copy(node, operands),
            Op::Cast => {
                let x = operand_as(graph, operands[0], held[node.operands[0].index()])?;
                let x = as_in_model(graph, model, node.operands[0], x)?;
                let result = cast(graph, x, node.ty.element, element)?;
                ranges.guard(graph, model, id, &[x], result)?;
                Ok(result)
            }
            _ => {
                if let Some(kept) = ranges.unclamped(model, id) {
                    return graph.broadcast(operands[kept], &node.ty.shape);
                }
                let operands = converted_operands(graph, model, &held, id, operands)?;
                let result = graph.copy(node, &operands)?;
                ranges.guard(graph, model, id, &operands, result)?;
                if may_overflow(node) { wrap(graph, result, node.ty.element) } else { Ok(result) }
            }
        }
    })?;
    for (position, id) in model.output_ids().enumerate() {
        graph.change_output(position, |graph, value| operand_as(graph, value, held[id.index()]))?;
    }
    Ok(graph)
}

/// The type that holds each value.
fn held_elements(model: &Graph, floats: Floats) -> Vec<Element> {
    let mut held: Vec<Element> = Vec::new();
    for id in model.ids() {
        let node = model.node(id);
        let is_wide = |operand: &Id| match model.element(*operand) {
            element if element.is_float() => held[operand.index()] == Element::F32 || model.is_constant(*operand),
            element => element.is_integer() || node.op == Op::Select,
        };
        let moves = matches!(node.op, Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Concat(_));
        let is_made_of_integers =
            (node.op.is_elementwise() || moves) && !model.is_constant(id) && node.operands.iter().all(is_wide);
        held.push(match node.ty.element {
            element @ (Element::Bool | Element::U32 | Element::Bf16) => element,
            element if element.is_integer() => Element::I32,
            _ if floats == Floats::Bf16 && !is_made_of_integers => Element::Bf16,
            Element::F64 if floats == Floats::AsInModel => Element::F64,
            _ => Element::F32,
        });
    }
    held
}

/// The floats of a node share one type: its result's, or for a test the widest of those that it computes with.
fn converted_operands(graph: &mut Graph, model: &Graph, held: &[Element], id: Id, operands: &[Id]) -> Result<Vec<Id>> {
    let node = model.node(id);
    let floats = node.operands.iter().filter(|&&old| model.element(old).is_float() && !model.is_constant(old));
    let widest = floats.map(|old| held[old.index()]).max_by_key(|element| element.bits());
    let float = if node.ty.element.is_float() { Some(held[id.index()]) } else { widest };
    let convert = |(position, (&old, &new)): (usize, (&Id, &Id))| {
        let element = float.filter(|_| model.element(old).is_float()).unwrap_or(held[old.index()]);
        let may_be_mask = match node.op {
            Op::Attention { .. } => position == 3,
            Op::Binary(Binary::Add | Binary::Min | Binary::Max) | Op::Select | Op::Softmax(_) | Op::Concat(_) => true,
            _ => false,
        };
        let new = if may_be_mask && !graph.is_constant(new) { kept_finite(graph, new, element)? } else { new };
        let new = operand_as(graph, new, element)?;
        if node.op.jumps() { as_in_model(graph, model, old, new) } else { Ok(new) }
    };
    node.operands.iter().zip(operands).enumerate().map(convert).collect()
}

/// `new` without the digits that it has beyond the model's value `old`, if that is a computed `f16`.
fn as_in_model(graph: &mut Graph, model: &Graph, old: Id, new: Id) -> Result<Id> {
    let is_rounded = model.is_constant(old) || matches!(model.op(old), Op::Input(_) | Op::Cast);
    let is_wider = model.element(old) == Element::F16 && graph.element(new) == Element::F32;
    if is_wider && !is_rounded { round_to_f16(graph, new) } else { Ok(new) }
}

/// A mask's lowest `f32` would round to minus infinity, and a query whose keys all have it would get NaN.
fn kept_finite(graph: &mut Graph, mask: Id, element: Element) -> Result<Id> {
    if graph.element(mask) == element {
        return Ok(mask);
    }
    let raised = graph.with_number(Binary::Max, mask, bf16::MIN.to_f64())?;
    let is_infinite = graph.unary(Unary::IsInfinite, mask)?;
    graph.select(is_infinite, mask, raised)
}

/// A value in the type that holds it. Finite constants stay finite.
pub(crate) fn operand_as(graph: &mut Graph, value: Id, element: Element) -> Result<Id> {
    let Op::Constant(array) = graph.op(graph.unbroadcast(value)) else { return graph.cast(value, element) };
    let converted = match array.integers() {
        _ if array.element() == element => return Ok(value),
        Some(values) => {
            if let Some(value) = values.iter().find(|value| !element.range().contains(value)) {
                let message = format!("the constant {value} does not fit the chip's 32-bit integers");
                return graph.fail(Code::IntegerRange, message, "export the model with smaller constants");
            }
            array.cast(element)
        }
        None if element == Element::Bf16 => {
            let values = array.floats_within_bf16();
            match array.shape() {
                [] => Array::unrounded_bf16(values[0]),
                shape => Array::from_floats(element, shape, values)?,
            }
        }
        None => array.cast(element),
    };
    let shape = graph.shape(value).to_vec();
    let constant = graph.constant(converted)?;
    graph.broadcast(constant, &shape)
}

/// A cast to the model's type `wanted`, which `held` holds.
fn cast(graph: &mut Graph, x: Id, wanted: Element, held: Element) -> Result<Id> {
    let from_float = graph.element(x).is_float();
    let result = graph.cast(x, held)?;
    match wanted {
        Element::F16 if held == Element::F32 => round_to_f16(graph, result),
        _ if !is_short(wanted) => Ok(result),
        _ if from_float => {
            let (least, greatest) = wanted.range().into_inner();
            let raised = graph.with_number(Binary::Max, result, least as f64)?;
            graph.with_number(Binary::Min, raised, greatest as f64)
        }
        _ => wrap(graph, result, wanted),
    }
}

fn round_to_f16(graph: &mut Graph, x: Id) -> Result<Id> {
    // Beside a number 2^13 times as large, a sum keeps 11 bits. Beside 0.75 it keeps those of a denormal `f16`.
    let magnitude = graph.unary(Unary::Abs, x)?;
    let is_small = graph.with_number(Binary::Lt, magnitude, 2f64.powi(-14))?;
    let shifted = graph.with_number(Binary::Add, x, 0.75)?;
    let small = graph.with_number(Binary::Sub, shifted, 0.75)?;
    let scaled = graph.with_number(Binary::Mul, x, 8193.0)?;
    let excess = graph.binary(Binary::Sub, scaled, x)?;
    let rounded = graph.binary(Binary::Sub, scaled, excess)?;
    let finite = graph.select(is_small, small, rounded)?;
    let overflows = graph.with_number(Binary::Ge, magnitude, 65_520.0)?;
    let infinite = graph.with_number(Binary::Mul, x, f64::INFINITY)?;
    graph.select(overflows, infinite, finite)
}

fn is_short(element: Element) -> bool {
    element.is_integer() && element.bits() < 32
}

fn may_overflow(node: &Node) -> bool {
    let computes = matches!(node.op, Op::Reduce(..) | Op::CumSum(_) | Op::Scatter { adds: true, .. });
    is_short(node.ty.element) && (computes || matches!(node.op, Op::Unary(_) | Op::Binary(_)))
}

/// The `i32` that has the low bits of a short integer.
fn wrap(graph: &mut Graph, x: Id, element: Element) -> Result<Id> {
    if !element.is_signed() {
        return graph.with_number(Binary::And, x, *element.range().end() as f64);
    }
    let spare = f64::from(32 - element.bits());
    let raised = graph.with_number(Binary::Shl, x, spare)?;
    graph.with_number(Binary::Shr, raised, spare)
}

/// The shape in which an input is uploaded. A large one that is only reshaped, and that would be mostly padding, gets its
/// new shape at once. Its elements keep their order.
fn upload_shape<'a>(model: &'a Graph, input: Id, users: &[Id]) -> &'a [usize] {
    match *users {
        [user] if *model.op(user) == Op::Reshape && crate::schedule::is_mostly_padding(model.shape(input)) => {
            model.shape(user)
        }
        _ => model.shape(input),
    }
}
