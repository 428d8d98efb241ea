//! The functions that a matmul or a convolution can apply to its result.

use tt_kernel::prelude::*;

use crate::Unary;

/// A function that a matmul or a convolution applies before it packs its result.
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

/// [`Activation::Relu`] as the argument of [`activate`].
pub(crate) const RELU: u32 = 1;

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

    /// The argument of [`activate`].
    pub(crate) fn encode(activation: Option<Self>) -> u32 {
        match activation {
            None => 0,
            Some(Self::Relu) => RELU,
            Some(Self::Gelu) => 2,
            Some(Self::Silu) => 3,
            Some(Self::Sigmoid) => 4,
            Some(Self::Tanh) => 5,
        }
    }
}

#[device]
pub(crate) fn activate(slot: &Slot, activation: u32) {
    match activation {
        1 => slot.relu(),
        2 => slot.gelu(),
        3 => slot.silu(),
        4 => slot.sigmoid(),
        5 => slot.tanh(),
        _ => {}
    }
}
