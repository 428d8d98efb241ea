//! The methods of numbers. Those that the IR has no operation for are made of others.

use super::Invocation;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::Value;
use tt_kernel_ir::dsl::Family;
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, from_float};

fn unsigned(ty: Ty) -> Ty {
    match ty {
        Ty::I8 => Ty::U8,
        Ty::I16 => Ty::U16,
        Ty::I32 => Ty::U32,
        Ty::I64 => Ty::U64,
        Ty::Isize => Ty::Usize,
        other => other,
    }
}

/// Whether Rust gives a number of type `ty` this method.
pub(super) fn has_method(ty: Ty, method: M) -> bool {
    let families: &[Family] = match ty {
        Ty::Bool => &[Family::Bool],
        // Floats have these two, though kernels do not.
        _ if ty.is_float() && matches!(method, M::DivEuclid | M::RemEuclid | M::Signum) => return true,
        _ if ty.is_float() => &[Family::Float],
        _ if ty.is_signed() => &[Family::Integer, Family::Signed],
        _ => &[Family::Integer, Family::Unsigned],
    };
    families.iter().any(|family| method.is_of(*family))
}

pub(super) fn number_method(out: &mut Emitter, x: Expr, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let ty = out.ty(&x);
    let resolved = out.types.resolve(ty);
    let name = call.method.name();
    let binary = BinOp::from_text(name).filter(|op| !resolved.is_float() || matches!(op, BinOp::Min | BinOp::Max));
    let unary = UnOp::from_text(name).filter(|op| *op != UnOp::ToBits || resolved != Ty::F64);
    let scalar = match (call.method, call.arguments, unary, binary) {
        (M::CheckedAdd, [y], ..) => return checked(out, [BinOp::WrappingAdd, BinOp::SaturatingAdd], x, y).map(Some),
        (M::CheckedSub, [y], ..) => return checked(out, [BinOp::WrappingSub, BinOp::SaturatingSub], x, y).map(Some),
        (_, [], Some(op), _) => Some(Expr::Unary(op, ty, Box::new(x), out.loc)),
        (_, [y], _, Some(op)) => {
            let y = out.scalar(y)?;
            Some(out.binary(op, x, y))
        }
        (M::Clamp, [] | [_], ..) | (_, _, Some(_), _) | (_, _, _, Some(_)) => {
            return Err(out.expected(&format!("a `{name}` with the right number of arguments"), call.receiver));
        }
        _ => derived_method(out, x, call)?,
    };
    Ok(scalar.map(Value::Scalar))
}

/// A sum or a difference overflows exactly when wrapping and saturating disagree.
fn checked(out: &mut Emitter, [wrapping, saturating]: [BinOp; 2], x: Expr, y: &Value) -> Lower<Value> {
    let x = out.share(x);
    let y = out.scalar(y)?;
    let y = out.share(y);
    let wrapped = out.binary(wrapping, x.clone(), y.clone());
    let saturated = out.binary(saturating, x, y);
    let fits = out.binary(BinOp::Eq, wrapped.clone(), saturated);
    Ok(Value::some_if(out.convert(fits, Ty::U32), Value::Scalar(wrapped)))
}

/// `x.name(arguments)`, unless kernels lack that method.
fn derived_method(out: &mut Emitter, x: Expr, call: &Invocation<'_>) -> Lower<Option<Expr>> {
    let ty = out.ty(&x);
    let x = out.share(x);
    let known = out.types.resolve(ty);
    let mut arguments = Vec::new();
    for argument in call.arguments {
        let is_shift = matches!(call.method, M::RotateLeft | M::RotateRight | M::WrappingShl | M::WrappingShr);
        let argument = if is_shift { out.u32(argument) } else { out.scalar(argument) }?;
        arguments.push(out.share(argument));
    }
    let (zero, loc) = (Expr::Const(0, ty), out.loc);
    let unary = |op, operand: &Expr| Expr::Unary(op, ty, Box::new(operand.clone()), loc);
    let infinity = Expr::Const(from_float(f64::INFINITY), ty);
    Ok(Some(match (call.method, &arguments[..]) {
        (M::Clamp, [least, greatest]) => clamp(out, x, least.clone(), greatest.clone()),
        (M::AbsDiff, [y]) => distance(out, x, y.clone()),
        (M::UnsignedAbs, []) => distance(out, x, zero),
        (M::CountZeros, []) => unary(UnOp::CountOnes, &unary(UnOp::Not, &x)),
        (M::IsNegative, []) => out.binary(BinOp::Lt, x, zero),
        (M::IsPositive, []) => out.binary(BinOp::Gt, x, zero),
        (M::Signum, []) if !known.is_float() => {
            let at_most_one = out.binary(BinOp::Min, x, Expr::Const(1, ty));
            out.binary(BinOp::Max, at_most_one, Expr::Const(-1, ty))
        }
        (M::WrappingNeg, []) => out.binary(BinOp::WrappingSub, zero, x),
        (M::WrappingShl, [by]) => wrapping_shift(out, BinOp::Shl, x, by.clone()),
        (M::WrappingShr, [by]) => wrapping_shift(out, BinOp::Shr, x, by.clone()),
        (M::RotateLeft, [by]) => rotate(out, [BinOp::Shl, BinOp::Shr], x, by.clone()),
        (M::RotateRight, [by]) => rotate(out, [BinOp::Shr, BinOp::Shl], x, by.clone()),
        (M::Recip, []) => out.binary(BinOp::Div, Expr::Const(from_float(1.0), ty), x),
        (M::IsNan, []) => out.binary(BinOp::Ne, x.clone(), x),
        (M::IsFinite, []) => out.binary(BinOp::Lt, unary(UnOp::Abs, &x), infinity),
        (M::IsInfinite, []) => out.binary(BinOp::Eq, unary(UnOp::Abs, &x), infinity),
        (M::Trunc, []) => {
            let (up, down) = (unary(UnOp::Ceil, &x), unary(UnOp::Floor, &x));
            Expr::select(out.binary(BinOp::Lt, x, zero), up, down)
        }
        _ => return Ok(None),
    }))
}

fn clamp(out: &mut Emitter, x: Expr, least: Expr, greatest: Expr) -> Expr {
    let ordered = out.binary(BinOp::Le, least.clone(), greatest.clone());
    out.fail_if(out.not(ordered), "the minimum of `clamp` is above its maximum");
    let below = out.binary(BinOp::Lt, x.clone(), least.clone());
    let above = out.binary(BinOp::Gt, x.clone(), greatest.clone());
    Expr::select(below, least, Expr::select(above, greatest, x))
}

fn as_unsigned(out: &Emitter, x: Expr) -> Expr {
    let ty = out.types.resolve(out.ty(&x));
    out.convert(x, unsigned(ty))
}

fn distance(out: &mut Emitter, x: Expr, y: Expr) -> Expr {
    let (greater, lesser) = (out.binary(BinOp::Max, x.clone(), y.clone()), out.binary(BinOp::Min, x, y));
    let difference = out.binary(BinOp::WrappingSub, greater, lesser);
    as_unsigned(out, difference)
}

fn wrapping_shift(out: &mut Emitter, op: BinOp, x: Expr, by: Expr) -> Expr {
    let by = out.binary(BinOp::And, by, Expr::u32(out.types.resolve(out.ty(&x)).bits() - 1));
    out.binary(op, x, by)
}

fn rotate(out: &mut Emitter, [forward, backward]: [BinOp; 2], x: Expr, by: Expr) -> Expr {
    let (ty, bits) = (out.ty(&x), as_unsigned(out, x));
    let rest = out.binary(BinOp::WrappingSub, Expr::u32(0), by.clone());
    let (moved, wrapped) = (wrapping_shift(out, forward, bits.clone(), by), wrapping_shift(out, backward, bits, rest));
    let rotated = out.binary(BinOp::Or, moved, wrapped);
    out.convert(rotated, ty)
}
