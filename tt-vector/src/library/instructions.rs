//! The functions that are one step of the compiler, and not written in Rust.

use crate::Target;
use crate::function::{Function, Marked, function};
use crate::mad::mad;
use crate::operation::Operation;
use crate::source::{Source, Step, Type};

macro_rules! lane_type {
    (f32) => {
        Type::F32
    };
    (i32) => {
        Type::I32
    };
    (u32) => {
        Type::U32
    };
    (bool) => {
        Type::Bool
    };
}

/// Declares what `#[vector]` would, for a function with these steps.
macro_rules! primitives {
    ($(
        $(#[$attribute:meta])*
        $vis:vis fn $name:ident($($param:ident: $ty:ident),*) -> $result:ident = [$($step:expr),*];
    )*) => {$(
        $(#[$attribute])*
        #[inline]
        #[allow(dead_code)]
        $vis fn $name($($param: $ty),*) -> $result {
            $name::FUNCTION.call(($($param,)*))
        }

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        $vis struct $name {}

        impl $name {
            /// The function as a value.
            $vis const FUNCTION: Function<($($ty,)*), $result> = function::<Self>();
        }

        #[diagnostic::do_not_recommend]
        impl Marked for $name {
            type Params = ($($ty,)*);
            type Results = $result;
            const SOURCE: &'static Source = {
                use Step::*;
                static SOURCE: Source = Source {
                    name: stringify!($name),
                    params: &[$(lane_type!($ty)),*],
                    results: &[lane_type!($result)],
                    locals: &[$(stringify!($param)),*],
                    steps: &[$($step),*],
                };
                &SOURCE
            };
        }
    )*};
}

primitives! {
    /// Whether DST holds 32 bits for each element. It is a constant, so an `if` on it costs nothing.
    pub fn is_wide() -> bool = [IsWide];
    /// Whether the chip is Blackhole. It is a constant too.
    pub fn is_blackhole() -> bool = [IsBlackhole];

    /// The exponent field less its bias: -127 for zero and denormals, and 128 for infinities and NaN.
    pub fn exponent(x: f32) -> i32 = [Get(0), Instruction(Operation::Exponent, Type::I32)];
    /// The 23 bits of the fraction.
    pub fn fraction(x: f32) -> u32 = [Get(0), Instruction(Operation::Fraction, Type::U32)];
    /// `x` with the low byte of `field` as its exponent field, which is 127 for numbers from 1 to 2.
    pub fn with_exponent_field(x: f32, field: i32) -> f32 = [Get(0), Get(1), Instruction(Operation::WithExponent, Type::F32)];
    /// The magnitude of `magnitude` and the sign of `sign`.
    pub fn copysign(magnitude: f32, sign: f32) -> f32 = [Get(0), Get(1), Instruction(Operation::WithSign, Type::F32)];

    /// The nearest `bf16`, with ties away from zero. A NaN becomes an infinity, and -0 becomes +0.
    pub fn round_to_bf16(x: f32) -> f32 = [Get(0), Instruction(Operation::RoundToBf16, Type::F32)];
    /// The integer nearest to `|x|`, with ties away from zero, and at most 255.
    pub fn round_to_u8(x: f32) -> u32 = [Get(0), Instruction(Operation::RoundToU8, Type::U32)];
    /// The integer nearest to `|x|`, with ties away from zero, and at most 65,535.
    pub fn round_to_u16(x: f32) -> u32 = [Get(0), Instruction(Operation::RoundToU16, Type::U32)];
    /// A sign bit and a magnitude of 31 bits as a float. Below 2^31 it is `bits as f32`, in one cycle.
    pub fn sign_magnitude_to_f32(bits: u32) -> f32 = [Get(0), Instruction(Operation::ToFloat, Type::F32)];
    /// `bits` shifted left, or for negative `places` right. They count modulo 32.
    pub fn shift(bits: u32, places: i32) -> u32 = [Get(0), Get(1), Instruction(Operation::Shift, Type::U32)];

    /// `1 / x` within 0.56%, on Blackhole alone. It is infinite for zero, and zero from 2^126 on and for NaN.
    pub(crate) fn estimate_recip(x: f32) -> f32 = [Get(0), Instruction(Operation::EstimateReciprocal, Type::F32)];
    pub(crate) fn has_top_bit(bits: i32) -> bool = [Get(0), IsNegative];
    pub(crate) fn is_constant(bits: u32) -> bool = [Get(0), IsConstant];
    pub(crate) fn is_magnitude(x: f32) -> bool = [Get(0), IsMagnitude];
    pub(crate) fn twice_lane() -> u32 = [Lane];
    pub(crate) fn vector_number() -> u32 = [Vector];
}

/// `coefficients[0] + coefficients[1] * x + ..`, with one multiply-add for each power. The coefficients are constants.
pub fn polynomial(x: f32, coefficients: &[f32]) -> f32 {
    let step = |sum, coefficient| mad(Target::WORMHOLE_32.arch, sum, x.to_bits(), coefficient);
    coefficients.iter().rev().map(|coefficient| coefficient.to_bits()).reduce(step).map_or(0.0, f32::from_bits)
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub struct polynomial {}

// No slot can hold a table, so this one is only ever called by other functions.
#[diagnostic::do_not_recommend]
impl Marked for polynomial {
    type Params = (f32, &'static [f32]);
    type Results = f32;
    const SOURCE: &'static Source = &Source {
        name: "polynomial",
        params: &[Type::F32, Type::F32],
        results: &[Type::F32],
        locals: &["x", "coefficients"],
        steps: &[Step::Get(0), Step::Get(1), Step::Polynomial],
    };
}
