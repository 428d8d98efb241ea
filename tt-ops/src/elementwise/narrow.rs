//! Common functions of the library, in forms that suit a 16-bit DST.
//!
//! There the library computes fewer digits, in about half the time. For every `bf16` input, each of these is still
//! within 2^-8 of the true value, which is all that rounding once can promise. The exception is `mish` of
//! numbers just above the denormals. A test tries them all.

use tt_kernel::prelude::*;
use tt_kernel::vector::library::{self, copysign, is_wide, polynomial};

use super::floats::{clamp, result, unless_nan};

macro_rules! as_in_the_library {
    ($($name:ident),*) => {$(
        #[vector]
        pub fn $name(x: f32) -> f32 {
            result(library::$name(x))
        }
    )*};
}

as_in_the_library!(exp, exp2, expm1, log, log2, log10, log1p, recip, sqrt, cbrt);
as_in_the_library!(sin, cos, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh);
as_in_the_library!(silu, gelu, softplus, log_sigmoid, mish, selu, softsign, hardsigmoid, hardswish);
as_in_the_library!(floor, ceil, trunc, round_ties_even, fract);

#[vector]
pub fn relu6(x: f32) -> f32 {
    clamp(x, 0.0, 6.0)
}

#[vector]
pub fn leaky_relu(x: f32, slope: f32) -> f32 {
    result(library::leaky_relu(x, slope))
}

/// Another factor than 1 could carry the library's error over the bound.
#[vector]
pub fn plain_elu(x: f32) -> f32 {
    result(library::elu(x, 1.0))
}

#[vector]
pub fn cube(x: f32) -> f32 {
    result(x * x * x)
}

/// By this share of itself, a result of the library can be too large for the bound.
const EXCESS: f32 = 1.0 / 16384.0;

/// The library's estimate is too high where it is small.
#[vector]
pub fn sigmoid(x: f32) -> f32 {
    let y = library::sigmoid(x);
    result(if is_wide() { y } else { y * (y * EXCESS + (1.0 - EXCESS)) })
}

/// The library's estimate is too far from zero where it is negative.
#[vector]
pub fn gelu_tanh(x: f32) -> f32 {
    let y = library::gelu_tanh(x);
    result(if is_wide() { y } else { y.min(0.0) * -EXCESS + y })
}

/// The library's estimate is never too high, and just too low for the bound.
#[vector]
pub fn rsqrt(x: f32) -> f32 {
    result(library::rsqrt(x) * if is_wide() { 1.0 } else { 1.0 + 1.0 / 8192.0 })
}

/// The polynomial is a minimax fit of the relative error, up to where the result rounds to 1.
#[vector]
pub fn erf(x: f32) -> f32 {
    if is_wide() {
        return library::erf(x);
    }
    let a = x.abs().min(2.3125);
    let ratio = polynomial(
        a * a,
        &[
            1.128_373,
            -0.375_989_74,
            0.112_317_63,
            -2.608_087_8e-2,
            4.616_116_6e-3,
            -5.832_722_5e-4,
            4.589_076e-5,
            -1.652_874e-6,
        ],
    );
    unless_nan(x, copysign(a * ratio, x))
}

/// It is made as [`erf`] is.
#[vector]
pub fn tanh(x: f32) -> f32 {
    if is_wide() {
        return library::tanh(x);
    }
    let a = x.abs().min(3.5);
    let ratio = polynomial(
        a,
        &[
            1.000_029_9,
            -2.035_374e-3,
            -0.310_522_23,
            -9.879_656e-2,
            0.346_575_62,
            -0.249_135_08,
            9.338_145e-2,
            -2.013_534e-2,
            2.372_584_8e-3,
            -1.188_050_45e-4,
        ],
    );
    unless_nan(x, copysign(a * ratio, x))
}

#[cfg(test)]
mod tests {
    use tt_kernel::vector::{Function, Target};

    use super::*;

    type Reference = fn(f64) -> f64;

    #[test]
    fn every_input_is_as_close_as_one_rounding() {
        fn logistic(x: f64) -> f64 {
            1.0 / (1.0 + (-x).exp())
        }
        fn smooth_ramp(x: f64) -> f64 {
            x.max(0.0) + (-x.abs()).exp().ln_1p()
        }
        fn slope(x: f64) -> f64 {
            ((x + 3.0) / 6.0).clamp(0.0, 1.0)
        }
        let functions: &[(Function<(f32,), f32>, Reference)] = &[
            (exp2::FUNCTION, f64::exp2),
            (expm1::FUNCTION, f64::exp_m1),
            (log2::FUNCTION, f64::log2),
            (log10::FUNCTION, f64::log10),
            (log1p::FUNCTION, f64::ln_1p),
            (cbrt::FUNCTION, f64::cbrt),
            (cube::FUNCTION, |x| x.powi(3)),
            (tan::FUNCTION, f64::tan),
            (asin::FUNCTION, f64::asin),
            (acos::FUNCTION, f64::acos),
            (atan::FUNCTION, f64::atan),
            (sinh::FUNCTION, f64::sinh),
            (cosh::FUNCTION, f64::cosh),
            (asinh::FUNCTION, libm::asinh),
            (acosh::FUNCTION, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
            (atanh::FUNCTION, libm::atanh),
            (sigmoid::FUNCTION, logistic),
            (log_sigmoid::FUNCTION, |x| -smooth_ramp(-x)),
            (softplus::FUNCTION, smooth_ramp),
            (mish::FUNCTION, |x| if x.abs() < 1e-37 { 0.0 } else { x * smooth_ramp(x).tanh() }),
            (gelu_tanh::FUNCTION, |x| x * logistic((8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3)))),
            (plain_elu::FUNCTION, |x| if x < 0.0 { x.exp_m1() } else { x }),
            (selu::FUNCTION, |x| 1.050_700_987 * if x < 0.0 { 1.673_263_242 * x.exp_m1() } else { x }),
            (softsign::FUNCTION, |x| x / (1.0 + x.abs())),
            (hardsigmoid::FUNCTION, slope),
            (hardswish::FUNCTION, |x| x * slope(x)),
            (exp::FUNCTION, f64::exp),
            (log::FUNCTION, f64::ln),
            (recip::FUNCTION, f64::recip),
            (sqrt::FUNCTION, f64::sqrt),
            (silu::FUNCTION, |x| x / (1.0 + (-x).exp())),
            (gelu::FUNCTION, |x| x * libm::erfc(-x / 2f64.sqrt()) / 2.0),
            (sin::FUNCTION, f64::sin),
            (cos::FUNCTION, f64::cos),
            (rsqrt::FUNCTION, |x| x.sqrt().recip()),
            (erf::FUNCTION, libm::erf),
            (tanh::FUNCTION, f64::tanh),
        ];
        let all = (0..=u16::MAX).map(|bits| half::bf16::from_bits(bits).to_f32());
        let inputs: Vec<_> = all.filter(|x| x.is_normal() || x.is_nan()).map(|x| (x,)).collect();
        for &(function, reference) in functions {
            for target in [Target::WORMHOLE_16, Target::BLACKHOLE_16] {
                for ((x,), y) in inputs.iter().zip(function.on(target).map(&inputs)) {
                    let exact = reference(f64::from(*x));
                    let is_close = (f64::from(y) - exact).abs() <= exact.abs() / 256.0;
                    let is_in_range = half::bf16::from_f64(exact).is_normal() && (exact as f32).is_normal();
                    let is_right = if exact.is_nan() { y == f32::INFINITY } else { is_close || !is_in_range };
                    assert!(is_right, "{}({x}) is {y}, and not {exact}", function.name());
                }
            }
        }
    }
}
