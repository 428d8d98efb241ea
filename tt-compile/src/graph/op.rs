//! What a node computes.

use std::sync::Arc;

use tt_runtime::Code;

use super::Array;

/// A function of each element. All take floats, but for `Not`. Integers take `Abs`, `Neg`, `Sign`, `Relu` and `Not`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the others are named as in NumPy or PyTorch")]
#[non_exhaustive]
pub enum Unary {
    Abs,
    Neg,
    Sign,
    Recip,
    Sqrt,
    Rsqrt,
    Cbrt,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log1p,
    Erf,
    Erfc,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Relu,
    Sigmoid,
    Silu,
    /// The `erf` form.
    Gelu,
    GeluTanh,
    Softplus,
    Floor,
    Ceil,
    Trunc,
    /// Ties go to the even number.
    Round,
    /// It inverts a `Bool`, or each bit of an integer.
    Not,
    /// It gives a `Bool`.
    IsNan,
    /// It gives a `Bool`.
    IsInfinite,
}

/// A function of two elements of one type. Comparisons give a `Bool`. Integers wrap, and a divisor of 0 gives them 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the others are named as in Rust")]
#[non_exhaustive]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// A quotient of integers rounds toward zero.
    Div,
    /// It is NaN if either is.
    Max,
    /// It is NaN if either is.
    Min,
    Pow,
    /// The remainder with the sign of the divisor.
    Rem,
    /// The remainder with the sign of the dividend.
    Fmod,
    Atan2,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Of booleans, or of each bit of integers.
    And,
    Or,
    Xor,
    /// A shift by the type's width or more leaves no bit.
    Shl,
    /// It keeps the sign of a signed type.
    Shr,
}

impl Binary {
    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }
}

/// How the elements along some axes become one. Booleans take `Max` and `Min`, and only floats take `Mean`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are named as in NumPy")]
#[non_exhaustive]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

/// The elements that a slice takes from one axis: `count` of them, from `start` on, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the type's doc explains them")]
pub struct Stretch {
    pub start: usize,
    pub step: isize,
    pub count: usize,
}

/// What padding holds, as in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// The nearest element.
    Edge,
    /// The mirror image, without the element at the edge.
    Reflect,
    /// The other end.
    Wrap,
}

/// How the window of a convolution or a pool moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Its taps.
    pub size: usize,
    /// From one window to the next.
    pub stride: usize,
    /// From one tap to the next.
    pub dilation: usize,
    /// What is added before and after the axis.
    pub padding: [usize; 2],
}

impl Window {
    /// A window that moves by one, without padding.
    pub const fn new(size: usize) -> Self {
        Self { size, stride: 1, dilation: 1, padding: [0; 2] }
    }

    /// The elements from its first tap to its last.
    pub(crate) fn reach(&self) -> usize {
        (self.size.saturating_sub(1)).saturating_mul(self.dilation).saturating_add(1)
    }

    /// How many fit an axis of `len`. It is `None` if none does, or if a size or a step is 0.
    pub(crate) fn count(&self, len: usize) -> Option<usize> {
        let padded = len.checked_add(self.padding[0])?.checked_add(self.padding[1])?;
        let is_valid = self.size > 0 && self.stride > 0 && self.dilation > 0;
        Some(padded.checked_sub(self.reach()).filter(|_| is_valid)? / self.stride + 1)
    }
}

/// A float that can be a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Float(u32);

impl Float {
    pub fn new(value: f32) -> Self {
        Self(value.to_bits())
    }

    pub fn get(self) -> f32 {
        f32::from_bits(self.0)
    }
}

impl std::fmt::Debug for Float {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}

/// The method of [`Graph`](super::Graph) that makes each says what it means. What is not here is in the node's type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Input(Arc<str>),
    Constant(Array),

    Unary(Unary),
    Binary(Binary),
    Select,
    Cast,

    Reshape,
    Permute(Vec<usize>),
    Broadcast,
    Slice(Vec<Stretch>),
    Concat(usize),
    /// The second operand is a constant number.
    Pad(Vec<[usize; 2]>),
    Extend(Vec<[usize; 2]>, Border),

    Take(usize),
    Gather(usize),
    Scatter {
        axis: usize,
        adds: bool,
    },

    /// The axes rise.
    Reduce(Reduction, Vec<usize>),
    ArgMax(usize),
    ArgMin(usize),
    TopK(usize),
    CumSum(usize),
    Softmax(usize),
    /// After the input it takes a weight, and then a bias if it `centers`.
    Norm {
        centers: bool,
        epsilon: Float,
    },

    MatMul,
    /// It takes a query, a key, a value and perhaps a mask, as `tt_ops::Attention` does.
    Attention {
        scale: Float,
        causal: bool,
    },
    Conv {
        windows: [Window; 2],
        groups: usize,
    },
    Pool {
        windows: [Window; 2],
        is_max: bool,
    },

    /// The run fails unless every element of its operand is true.
    Require(Code, Arc<str>),
}

impl Op {
    pub fn is_elementwise(&self) -> bool {
        matches!(self, Self::Unary(_) | Self::Binary(_) | Self::Select | Self::Cast)
    }

    /// Whether it is a function whose result can jump when an operand is rounded.
    pub fn jumps(&self) -> bool {
        match self {
            Self::Unary(function) => {
                matches!(function, Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round | Unary::IsInfinite)
            }
            Self::Binary(function) => function.compares() || matches!(function, Binary::Rem | Binary::Fmod),
            _ => false,
        }
    }

    /// One word for it.
    pub fn name(&self) -> String {
        let text = match self {
            Self::Unary(function) => format!("{function:?}"),
            Self::Binary(function) => format!("{function:?}"),
            Self::Reduce(reduction, _) => format!("Reduce{reduction:?}"),
            Self::Norm { centers: true, .. } => "LayerNorm".into(),
            Self::Norm { centers: false, .. } => "RmsNorm".into(),
            _ => format!("{self:?}"),
        };
        text.chars().take_while(char::is_ascii_alphanumeric).collect()
    }
}
