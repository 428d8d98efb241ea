//! Functions of elements.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::graph::{Array, Binary, Element, Type, Unary};

pub(super) fn unary(function: Unary, x: &Array, ty: &Type) -> Array {
    if let Some(values) = x.integers() {
        let apply = |&value: &i64| match function {
            Unary::Abs => value.wrapping_abs(),
            Unary::Neg => value.wrapping_neg(),
            Unary::Sign => value.signum(),
            Unary::Relu => value.max(0),
            Unary::Not if ty.element == Element::Bool => 1 - value,
            Unary::Not => !value,
            _ => unreachable!("{function:?} takes no integers"),
        };
        return Array::of_integers(ty.clone(), values.iter().map(apply));
    }
    let results = (0..ty.count()).map(|index| of_float(function, x.double(index)));
    match ty.element {
        Element::Bool => Array::of_integers(ty.clone(), results.map(|result| result as i64)),
        _ => Array::of_doubles(ty.clone(), results.collect()),
    }
}

/// These are `libm`'s, so that a folded constant is the same on every computer.
fn of_float(function: Unary, x: f64) -> f64 {
    let sigmoid = || 1.0 / (1.0 + libm::exp(-x));
    match function {
        Unary::Abs => x.abs(),
        Unary::Neg => -x,
        Unary::Sign if x == 0.0 => 0.0,
        Unary::Sign => x.signum(),
        Unary::Recip => x.recip(),
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => x.sqrt().recip(),
        Unary::Cbrt => libm::cbrt(x),
        Unary::Exp => libm::exp(x),
        Unary::Exp2 => libm::exp2(x),
        Unary::Expm1 => libm::expm1(x),
        Unary::Log => libm::log(x),
        Unary::Log1p => libm::log1p(x),
        Unary::Erf => libm::erf(x),
        Unary::Erfc => libm::erfc(x),
        Unary::Sin => libm::sin(x),
        Unary::Cos => libm::cos(x),
        Unary::Tan => libm::tan(x),
        Unary::Asin => libm::asin(x),
        Unary::Acos => libm::acos(x),
        Unary::Atan => libm::atan(x),
        Unary::Sinh => libm::sinh(x),
        Unary::Cosh => libm::cosh(x),
        Unary::Tanh => libm::tanh(x),
        Unary::Asinh => libm::asinh(x),
        Unary::Acosh => libm::acosh(x),
        Unary::Atanh => libm::atanh(x),
        Unary::Relu => of_floats(Binary::Max, x, 0.0),
        Unary::Sigmoid => sigmoid(),
        Unary::Silu => x * sigmoid(),
        Unary::Gelu => x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0,
        Unary::GeluTanh => x * (1.0 + libm::tanh(FRAC_2_PI.sqrt() * (x + 0.044_715 * x * x * x))) / 2.0,
        Unary::Softplus => of_floats(Binary::Max, x, 0.0) + libm::log1p(libm::exp(-x.abs())),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Trunc => x.trunc(),
        Unary::Round => x.round_ties_even(),
        Unary::IsNan => f64::from(x.is_nan()),
        Unary::IsInfinite => f64::from(x.is_infinite()),
        Unary::Not => unreachable!("`Not` takes no floats"),
    }
}

/// Both have the shape of `ty`.
pub(super) fn binary(function: Binary, a: &Array, b: &Array, ty: &Type) -> Array {
    let indices = 0..ty.count();
    match a.integers().zip(b.integers()) {
        Some((left, right)) if function.compares() => {
            Array::of_integers(ty.clone(), indices.map(|at| holds(function, Some(left[at].cmp(&right[at])))))
        }
        Some((left, right)) => {
            Array::of_integers(ty.clone(), indices.map(|at| of_integers(function, left[at], right[at], ty.element)))
        }
        None if function.compares() => {
            Array::of_integers(ty.clone(), indices.map(|at| holds(function, a.double(at).partial_cmp(&b.double(at)))))
        }
        None => {
            Array::of_doubles(ty.clone(), indices.map(|at| of_floats(function, a.double(at), b.double(at))).collect())
        }
    }
}

fn holds(comparison: Binary, order: Option<Ordering>) -> i64 {
    i64::from(match comparison {
        Binary::Eq => order.is_some_and(Ordering::is_eq),
        Binary::Ne => order.is_none_or(Ordering::is_ne),
        Binary::Lt => order.is_some_and(Ordering::is_lt),
        Binary::Le => order.is_some_and(Ordering::is_le),
        Binary::Gt => order.is_some_and(Ordering::is_gt),
        Binary::Ge => order.is_some_and(Ordering::is_ge),
        _ => unreachable!("{comparison:?} is no comparison"),
    })
}

pub(super) fn of_floats(function: Binary, a: f64, b: f64) -> f64 {
    match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Max | Binary::Min if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Pow => libm::pow(a, b),
        Binary::Fmod => a % b,
        Binary::Rem if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        Binary::Rem => a % b,
        Binary::Atan2 => libm::atan2(a, b),
        _ => unreachable!("{function:?} gives no float"),
    }
}

pub(super) fn of_integers(function: Binary, a: i64, b: i64, element: Element) -> i64 {
    let is_short_shift = (0..i64::from(element.bits())).contains(&b);
    match function {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::Rem | Binary::Fmod if b == 0 => 0,
        Binary::Div => a.wrapping_div(b),
        Binary::Rem if a.wrapping_rem(b) != 0 && (a < 0) != (b < 0) => a.wrapping_rem(b) + b,
        Binary::Rem | Binary::Fmod => a.wrapping_rem(b),
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
        Binary::Pow => (0..64)
            .rev()
            .fold(1i64, |power, bit| power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl if is_short_shift => a << b,
        Binary::Shl => 0,
        Binary::Shr => a >> if is_short_shift { b } else { 63 },
        _ => unreachable!("{function:?} gives no integer"),
    }
}
