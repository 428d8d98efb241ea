//! The functions that a matmul or a convolution can apply to its result.

use tt_kernel::prelude::*;

use crate::Unary;
use crate::nan::relu_with_nan;

/// A function that a matmul or a convolution applies before it packs its result.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// The Gaussian error linear unit, in its `erf` form.
    Gelu,
    /// `x * sigmoid(x)`.
    Silu,
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    pub(crate) fn as_unary(self) -> Unary {
        match self {
            Self::Relu => Unary::Relu,
            Self::Gelu => Unary::Gelu,
            Self::Silu => Unary::Silu,
            Self::Sigmoid => Unary::Sigmoid,
            Self::Tanh => Unary::Tanh,
        }
    }
}

/// Applies `activation` to the first `count` slots.
#[device]
pub(crate) fn activate(dst: &Dst<'_>, count: u32, activation: Option<Activation>) {
    let Some(activation) = activation else { return };
    for i in 0..count {
        match activation {
            Activation::Relu => dst[i].relu(),
            Activation::Gelu => dst[i].gelu(),
            Activation::Silu => dst[i].silu(),
            Activation::Sigmoid => dst[i].sigmoid(),
            Activation::Tanh => dst[i].tanh(),
        }
    }
}

/// Applies `activation` to slot 0. If it was summed `stepwise`, products that overflowed both ways may have made it NaN.
#[device]
pub(crate) fn activate_sum(dst: &Dst<'_>, stepwise: bool, activation: Option<Activation>) {
    match activation {
        Some(Activation::Relu) if stepwise => relu_with_nan(&dst[0], &dst[1]),
        _ => activate(dst, 1, activation),
    }
}
