//! Element-wise operations that take attributes, or more operands than two.

use tt_runtime::Result;

use crate::onnx::call::Call;
use crate::{Binary, Element, Id, Type, Unary};

pub(super) fn fold(call: &mut Call<'_, '_>, function: Binary) -> Result<Id> {
    let operands = call.inputs()?;
    operands[1..].iter().try_fold(operands[0], |all, &next| call.graph.binary(function, all, next))
}

pub(super) fn mean(call: &mut Call<'_, '_>) -> Result<Id> {
    call.float_input(0)?;
    let sum = fold(call, Binary::Add)?;
    call.graph.with_number(Binary::Div, sum, call.operand_count() as f64)
}

pub(super) fn shift(call: &mut Call<'_, '_>) -> Result<Id> {
    call.required(call.string("direction")?, "direction")?;
    let function = call.choice("direction", &[("LEFT", Binary::Shl), ("RIGHT", Binary::Shr)])?;
    call.graph.binary(function, call.input(0)?, call.input(1)?)
}

pub(super) fn remainder(call: &mut Call<'_, '_>) -> Result<Id> {
    let function = if call.flag("fmod", false)? { Binary::Fmod } else { Binary::Rem };
    call.graph.binary(function, call.input(0)?, call.input(1)?)
}

pub(super) fn cast(call: &mut Call<'_, '_>, is_like: bool) -> Result<Id> {
    // These two concern only 8-bit floats, which are refused as types.
    call.flag("saturate", true)?;
    call.string("round_mode")?;
    let element = if is_like { call.graph.element(call.input(1)?) } else { call.required(call.element("to")?, "to")? };
    call.graph.cast(call.input(0)?, element)
}

pub(super) fn clip(call: &mut Call<'_, '_>) -> Result<Id> {
    let mut x = call.input(0)?;
    for (index, name, function) in [(1, "min", Binary::Max), (2, "max", Binary::Min)] {
        let bound = if call.opset >= 11 {
            call.optional(index)?.map(|bound| call.graph.reshape(bound, &[]))
        } else {
            call.float(name)?.map(|bound| call.graph.scalar(call.graph.element(x), bound))
        };
        if let Some(bound) = bound {
            x = call.graph.binary(function, x, bound?)?;
        }
    }
    Ok(x)
}

pub(super) fn is_infinite(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    match (call.flag("detect_negative", true)?, call.flag("detect_positive", true)?) {
        (true, true) => call.graph.unary(Unary::IsInfinite, x),
        (true, false) => call.graph.with_number(Binary::Eq, x, f64::NEG_INFINITY),
        (false, true) => call.graph.with_number(Binary::Eq, x, f64::INFINITY),
        (false, false) => call.graph.full(&Type::new(Element::Bool, call.shape(x)), 0.0),
    }
}

/// The result has the type of the base, and the exponent may have another.
pub(super) fn power(call: &mut Call<'_, '_>) -> Result<Id> {
    let (base, exponent) = (call.input(0)?, call.input(1)?);
    let graph = &mut *call.graph;
    let element = graph.element(base);
    if element == graph.element(exponent) || !element.is_float() && !graph.element(exponent).is_float() {
        let exponent = graph.cast(exponent, element)?;
        return graph.binary(Binary::Pow, base, exponent);
    }
    let float = if element == Element::F64 { element } else { Element::F32 };
    let float_base = graph.cast(base, float)?;
    let exponent = graph.cast(exponent, float)?;
    let power = graph.binary(Binary::Pow, float_base, exponent)?;
    if element.is_float() {
        return graph.cast(power, element);
    }

    // A float power may fall just short of an integer, as for 9 to the 0.5, and the cast would then lose 1.
    let raised = graph.with_number(Binary::Mul, power, 1.0 + 2f64.powi(-22))?;
    let of_fraction = graph.cast(raised, element)?;
    let whole = graph.unary(Unary::Floor, exponent)?;
    let is_whole = graph.binary(Binary::Eq, whole, exponent)?;
    let whole = graph.cast(whole, element)?;
    let of_whole = graph.binary(Binary::Pow, base, whole)?;
    graph.select(is_whole, of_whole, of_fraction)
}

/// It drops nothing, unless the model trains.
pub(super) fn dropout(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let x = call.input(0)?;
    call.int("seed")?;
    call.float("ratio")?;
    let has_ratio = call.optional(1)?.is_some();
    let trains = call.optional(2)?.is_some() && call.known_integer(2, "training_mode")? != 0;
    if trains && !(has_ratio && call.known_scalar(1, "ratio")?.double(0) == 0.0) {
        return call.unsupported("`training_mode`");
    }
    let element = if call.opset >= 10 { Element::Bool } else { call.graph.element(x) };
    Ok(vec![x, call.graph.full(&Type::new(element, call.shape(x)), 1.0)?])
}
