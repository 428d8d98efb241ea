//! The methods that apply a `#[vector]` function to slots of DST.

use std::slice;

use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::fault;
use tt_kernel_ir::ir::{Op, VectorCall, VectorFunction, VectorInput};

use super::noc::fields;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::{Kind, Value};

/// `operands` follow the function, which a macro does not know. It gives `None` if the receiver lacks the method.
pub(crate) fn call(
    out: &mut Emitter,
    method: M,
    receiver: &Value,
    function: Option<VectorFunction>,
    operands: &[Value],
) -> Lower<Option<Value>> {
    let own = slice::from_ref(receiver);
    let (inputs, outputs) = match (receiver.kind(), method, operands) {
        (Some(Kind::Slot), M::ApplyVector, []) => (own.to_vec(), own),
        (Some(Kind::Slot), M::ApplyVectorWith, [others]) => ([own, parts(others)].concat(), own),
        (Some(Kind::Math), M::CallVector | M::CallVectorCol, [inputs, outputs]) => {
            (parts(inputs).to_vec(), parts(outputs))
        }
        _ => return Ok(None),
    };
    if let Some(VectorFunction { name, params, results, .. }) = &function
        && (params.len(), results.len()) != (inputs.len(), outputs.len())
    {
        let has = [fault::count(params.len() as u32, "parameter"), fault::count(results.len() as u32, "result")];
        let given = [fault::count(inputs.len() as u32, "input"), fault::count(outputs.len() as u32, "output")];
        let message = format!("`{name}` has {}, and is given {}", has.join(" and "), given.join(" and "));
        return Err(out.refuse(message, "give a slot or a number for each parameter, and a slot for each result"));
    }

    let index = |out: &mut Emitter, slot: &Value| fields(out, slot, Kind::Slot).map(|[index]| index);
    let first_column = method == M::CallVectorCol;
    let mut call = VectorCall { function, inputs: Vec::new(), outputs: Vec::new(), first_column };
    for (param, input) in inputs.iter().enumerate() {
        call.inputs.push(match (input.referent(), &call.function) {
            (Value::Struct(..), _) => VectorInput::Slot(index(out, input)?),
            (_, Some(function)) => VectorInput::Scalar(out.typed(input, function.params[param])?),
            (_, None) => {
                out.leave_types_open(input);
                VectorInput::Scalar(out.scalar(input)?)
            }
        });
    }
    for output in outputs {
        call.outputs.push(index(out, output)?);
    }
    Ok(Some(out.op(Op::Vector(Box::new(call)))))
}

/// The items of a tuple, or else the one value.
fn parts(value: &Value) -> &[Value] {
    if let Value::Struct(Kind::Tuple, parts) = value { parts } else { slice::from_ref(value) }
}
