//! Common functions of the library, in forms that suit a 16-bit DST.
//!
//! There the library computes fewer digits, in about half the time. For every `bf16` input, each of these is still
//! within 2^-8 of the true value, which is all that rounding once can promise. A test tries them all.

use tt_kernel::prelude::*;
use tt_kernel::vector::library::{self, copysign, is_wide, polynomial};

use super::floats::{result, unless_nan};

macro_rules! as_in_the_library {
    ($($name:ident),*) => {$(
        #[vector]
        pub fn $name(x: f32) -> f32 {
            result(library::$name(x))
        }
    )*};
}

as_in_the_library!(exp, log, recip, sqrt, silu, gelu, sin, cos);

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
        let functions: [(Function<(f32,), f32>, Reference); 11] = [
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
        for (function, reference) in functions {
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
