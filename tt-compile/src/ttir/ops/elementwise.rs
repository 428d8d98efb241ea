//! Element-wise operations. Their operands broadcast as in NumPy.

use tt_runtime::Result;

use super::{Instance, cast_all, joint_element, promoted, with_number};
use crate::{Binary, Element, Graph, Id, Unary};

/// The result, if the operation is one of them.
pub(super) fn import(graph: &mut Graph, op: &Instance<'_>) -> Result<Option<Id>> {
    if let Some(function) = unary(op)? {
        let [x] = promoted(graph, op, op.operands()?)?;
        return graph.unary(function, x).map(Some);
    }
    if let Some(function) = binary(op.name) {
        let [a, b] = match op.operands()? {
            [a, b] if function.compares() => unified(graph, [a, b])?,
            [a, b] if matches!(op.name, "logical_and" | "logical_or" | "logical_xor") => {
                cast_all(graph, [a, b], Element::Bool)?
            }
            operands => promoted(graph, op, operands)?,
        };
        return graph.binary(function, a, b).map(Some);
    }
    let result = match op.name {
        "typecast" => {
            let [x] = op.operands()?;
            op.accept_hint("conservative_folding");
            graph.cast(x, op.result()?.element)
        }
        "logical_not" => {
            let [x] = cast_all(graph, op.operands()?, Element::Bool)?;
            graph.unary(Unary::Not, x)
        }
        "bitwise_not" => {
            let [x] = op.operands()?;
            graph.unary(Unary::Not, x)
        }
        "where" => {
            let [condition, then, otherwise] = op.operands()?;
            let condition = graph.cast(condition, Element::Bool)?;
            let [then, otherwise] = unified(graph, [then, otherwise])?;
            graph.select(condition, then, otherwise)
        }
        "clamp_tensor" => {
            let [x, least, greatest] = promoted(graph, op, op.operands()?)?;
            let raised = graph.binary(Binary::Max, x, least)?;
            graph.binary(Binary::Min, raised, greatest)
        }
        "logical_right_shift" => shift_in_zeros(graph, op),
        "isfinite" => is_finite(graph, op),
        "signbit" => sign_bit(graph, op),
        "clamp_scalar" | "relu6" | "square" | "frac" | "softsign" | "hardsigmoid" | "mish" | "leaky_relu" | "selu" => {
            formula(graph, op)
        }
        _ => return Ok(None),
    };
    result.map(Some)
}

fn unary(op: &Instance<'_>) -> Result<Option<Unary>> {
    Ok(Some(match op.name {
        "abs" => Unary::Abs,
        "acos" => Unary::Acos,
        "asin" => Unary::Asin,
        "asinh" => Unary::Asinh,
        "atan" => Unary::Atan,
        "cbrt" => Unary::Cbrt,
        "ceil" => Unary::Ceil,
        "cos" => Unary::Cos,
        "erf" => Unary::Erf,
        "erfc" => Unary::Erfc,
        "exp" => Unary::Exp,
        "exp2" => Unary::Exp2,
        "expm1" => Unary::Expm1,
        "floor" => Unary::Floor,
        "gelu" => match op.text_or("approximate", "none")? {
            "none" => Unary::Gelu,
            "tanh" => Unary::GeluTanh,
            _ => return Err(op.unsupported_value("approximate")),
        },
        "log" => Unary::Log,
        "log1p" => Unary::Log1p,
        "neg" => Unary::Neg,
        "reciprocal" => Unary::Recip,
        "relu" => Unary::Relu,
        "rsqrt" => Unary::Rsqrt,
        "sigmoid" => Unary::Sigmoid,
        "sign" => Unary::Sign,
        "silu" => Unary::Silu,
        "sin" => Unary::Sin,
        "sqrt" => Unary::Sqrt,
        "tan" => Unary::Tan,
        "tanh" => Unary::Tanh,
        "trunc" => Unary::Trunc,
        _ => return Ok(None),
    }))
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Binary::Add,
        "subtract" => Binary::Sub,
        "multiply" => Binary::Mul,
        "div" => Binary::Div,
        "remainder" => Binary::Rem,
        "pow" => Binary::Pow,
        "atan2" => Binary::Atan2,
        "maximum" => Binary::Max,
        "minimum" => Binary::Min,
        "eq" => Binary::Eq,
        "ne" => Binary::Ne,
        "lt" => Binary::Lt,
        "le" => Binary::Le,
        "gt" => Binary::Gt,
        "ge" => Binary::Ge,
        "logical_and" | "bitwise_and" => Binary::And,
        "logical_or" | "bitwise_or" => Binary::Or,
        "logical_xor" | "bitwise_xor" => Binary::Xor,
        "logical_left_shift" => Binary::Shl,
        "right_shift" => Binary::Shr,
        _ => return None,
    })
}

/// Both in a type that holds them, whatever the result is.
fn unified(graph: &mut Graph, [a, b]: [Id; 2]) -> Result<[Id; 2]> {
    let element = joint_element(graph.element(a), graph.element(b));
    cast_all(graph, [a, b], element)
}

fn formula(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    if !matches!(op.name, "clamp_scalar" | "relu6" | "square") && !graph.element(x).is_float() {
        return Err(op.unsupported(format!("an operand of {}", graph.element(x))));
    }
    match op.name {
        "clamp_scalar" => clamp(graph, x, op.number("min")?, op.number("max")?),
        "relu6" => clamp(graph, x, 0.0, 6.0),
        "square" => graph.binary(Binary::Mul, x, x),
        "frac" => {
            let whole = graph.unary(Unary::Trunc, x)?;
            graph.binary(Binary::Sub, x, whole)
        }
        "softsign" => {
            let magnitude = graph.unary(Unary::Abs, x)?;
            let divisor = graph.with_number(Binary::Add, magnitude, 1.0)?;
            graph.binary(Binary::Div, x, divisor)
        }
        "hardsigmoid" => {
            let shifted = graph.with_number(Binary::Add, x, 3.0)?;
            let clamped = clamp(graph, shifted, 0.0, 6.0)?;
            graph.with_number(Binary::Div, clamped, 6.0)
        }
        "mish" => {
            let soft = graph.unary(Unary::Softplus, x)?;
            let gate = graph.unary(Unary::Tanh, soft)?;
            graph.binary(Binary::Mul, x, gate)
        }
        "leaky_relu" => {
            let leaked = with_number(graph, Binary::Mul, x, op.number("parameter")?)?;
            if_positive_else(graph, x, leaked)
        }
        "selu" => {
            let curve = graph.unary(Unary::Expm1, x)?;
            let curve = with_number(graph, Binary::Mul, curve, op.number_or("alpha", 1.673_263_242_354_377_2)?)?;
            let joined = if_positive_else(graph, x, curve)?;
            with_number(graph, Binary::Mul, joined, op.number_or("scale", 1.050_700_987_355_480_5)?)
        }
        name => unreachable!("`{name}` has no formula"),
    }
}

fn clamp(graph: &mut Graph, x: Id, least: f64, greatest: f64) -> Result<Id> {
    let raised = graph.with_number(Binary::Max, x, least)?;
    graph.with_number(Binary::Min, raised, greatest)
}

fn if_positive_else(graph: &mut Graph, x: Id, otherwise: Id) -> Result<Id> {
    let is_positive = graph.with_number(Binary::Gt, x, 0.0)?;
    graph.select(is_positive, x, otherwise)
}

fn shift_in_zeros(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x, count] = op.operands()?;
    let unsigned = match graph.element(x) {
        Element::I8 => Element::U8,
        Element::I16 => Element::U16,
        Element::I32 => Element::U32,
        Element::I64 => Element::U64,
        element => element,
    };
    let [x, count] = cast_all(graph, [x, count], unsigned)?;
    graph.binary(Binary::Shr, x, count)
}

fn is_finite(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let is_nan = graph.unary(Unary::IsNan, x)?;
    let is_infinite = graph.unary(Unary::IsInfinite, x)?;
    let is_either = graph.binary(Binary::Or, is_nan, is_infinite)?;
    graph.unary(Unary::Not, is_either)
}

fn sign_bit(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let is_negative = graph.with_number(Binary::Lt, x, 0.0)?;
    if !graph.element(x).is_float() {
        return Ok(is_negative);
    }
    // The reciprocal of -0 is negative.
    let reciprocal = graph.unary(Unary::Recip, x)?;
    let is_negative_zero = graph.with_number(Binary::Lt, reciprocal, 0.0)?;
    graph.binary(Binary::Or, is_negative, is_negative_zero)
}
