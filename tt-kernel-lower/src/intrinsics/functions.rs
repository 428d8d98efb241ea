//! The functions that are built in.

use super::sequences::span;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::{Kind, Value};
use tt_kernel_ir::dsl::Builtin;
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};

/// `min` and `max` are lowered as the methods of those names, and do not come here.
pub(crate) fn call(out: &mut Emitter, function: Builtin, arguments: &[Value]) -> Lower<Value> {
    let cores = |x, y| Value::Struct(Kind::Cores, vec![x, y]);
    Ok(match (function, arguments) {
        (Builtin::Swap, [a, b]) if matches!(a, Value::Unknown) || matches!(b, Value::Unknown) => out.opaque(arguments),
        (Builtin::Swap, [a, b]) => {
            let a = out.assignable(a)?;
            let b = out.assignable(b)?;
            out.exchange(&a, &b)?
        }
        (Builtin::Replace, [place, value]) => {
            let place = out.assignable(place)?;
            out.replace(&place, value)?
        }
        (Builtin::CoreNew, [x, y]) => Value::of(Kind::Core, [out.u32(x)?, out.u32(y)?]),
        (Builtin::ChipCoordNew, [row, column]) => Value::of(Kind::ChipCoord, [out.u32(row)?, out.u32(column)?]),
        (Builtin::MeshIdNew, [index]) => Value::of(Kind::MeshId, [out.u32(index)?]),
        (Builtin::SpanNew, [start, end]) => Value::of(Kind::Span, [out.u32(start)?, out.u32(end)?]),
        (Builtin::SpanFrom, [range]) => span(out, range)?,
        (Builtin::CoresNew, [x, y]) => cores(span(out, x)?, span(out, y)?),
        (Builtin::CoresGrid, [width, height]) => {
            let up_to = |end| Value::of(Kind::Span, [Expr::u32(0), end]);
            cores(up_to(out.u32(width)?), up_to(out.u32(height)?))
        }
        (Builtin::CoresRow, [y, x]) => cores(span(out, x)?, span_of_one(out, y)?),
        (Builtin::CoresColumn, [x, y]) => cores(span_of_one(out, x)?, span(out, y)?),
        (Builtin::CoresFrom, [core]) => {
            let x = out.field(core, "x")?;
            let y = out.field(core, "y")?;
            cores(span_of_one(out, &x)?, span_of_one(out, &y)?)
        }
        (Builtin::FromBits, [bits]) => {
            Value::Scalar(Expr::Unary(UnOp::FromBits, Ty::U32, Box::new(out.u32(bits)?), out.loc))
        }
        _ => return Err(out.expected("the function's own number of arguments", &Value::UNIT)),
    })
}

fn span_of_one(out: &mut Emitter, coordinate: &Value) -> Lower<Value> {
    let start = out.u32(coordinate)?;
    let start = out.share(start);
    let end = out.binary(BinOp::SaturatingAdd, start.clone(), Expr::u32(1));
    Ok(Value::of(Kind::Span, [start, end]))
}
