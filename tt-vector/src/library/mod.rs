//! Vector functions to call from your own, or to apply to a slot.
//!
//! Each is as accurate as DST needs: within 1 unit of the last place in a 16-bit DST, and within 4 in a 32-bit one,
//! for every input. Those whose names start with `fast_` are not. The book has each one's error and cycles.
//!
//! A function that is within half a unit of a `bf16` is not good for more digits than that. So in a 16-bit DST,
//! `exp(x) - 1.0` is wrong for a small `x`, and `expm1(x)` is right.

// A polynomial's coefficients are a minimax fit of its relative error, rounded to `f32` one after another.
#![allow(clippy::approx_constant, clippy::excessive_precision, reason = "fitted coefficients")]
#![allow(clippy::manual_range_contains, clippy::manual_clamp, reason = "each form compiles to its own instructions")]
#![allow(clippy::int_plus_one, clippy::cast_abs_to_unsigned, clippy::manual_rotate, reason = "the same")]

mod activations;
mod common;
mod exponentials;
mod fast;
mod gaussian;
mod instructions;
mod inverse_trigonometry;
mod logarithms;
pub(crate) mod methods;
pub(crate) mod operators;
mod random;
mod roots;
mod rounding;
mod statistics;
mod trigonometry;

pub use self::activations::*;
pub use self::common::*;
pub use self::exponentials::*;
pub use self::fast::*;
pub use self::gaussian::*;
pub use self::instructions::*;
pub use self::inverse_trigonometry::*;
pub use self::logarithms::*;
pub use self::random::*;
pub use self::roots::*;
pub use self::rounding::*;
pub use self::statistics::*;
pub use self::trigonometry::*;
