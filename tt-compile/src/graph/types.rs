//! The types of a graph's values.

use std::fmt;
use std::ops::RangeInclusive;

use half::{bf16, f16};

/// The type of a tensor's elements, as a model states it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they are named as Rust's types are")]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Bf16,
    F16,
    F32,
    F64,
}

impl Element {
    /// Whether it is one of the four float types.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is neither a float nor `Bool`.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Its bits. A `Bool` has one.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::Bf16 | Self::F16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }

    pub(crate) fn is_signed(self) -> bool {
        !matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The values of an integer or a `Bool`. The upper half of a `U64` is left out.
    pub(crate) fn range(self) -> RangeInclusive<i64> {
        let spare = 64 - self.bits();
        if self.is_signed() { i64::MIN >> spare..=i64::MAX >> spare } else { 0..=(u64::MAX >> spare.max(1)) as i64 }
    }

    /// The integer of this type with the same low bits.
    pub(crate) fn wrap(self, value: i64) -> i64 {
        let spare = 64 - self.bits();
        match self {
            Self::Bool => i64::from(value != 0),
            _ if self.is_signed() => value << spare >> spare,
            _ => (value.cast_unsigned() << spare >> spare).cast_signed(),
        }
    }

    /// The nearest float of this type.
    pub(crate) fn round(self, value: f64) -> f64 {
        match self {
            Self::Bf16 => bf16::from_f64(value).to_f64(),
            Self::F16 => f16::from_f64(value).to_f64(),
            Self::F32 => f64::from(value as f32),
            _ => value,
        }
    }

    /// Whether it holds every value of `other`.
    pub(crate) fn holds(self, other: Self) -> bool {
        match (self.is_float(), other.is_float()) {
            _ if self == other || other == Self::Bool => true,
            (true, true) | (true, false) => self.bits() > other.bits(),
            (false, true) => false,
            (false, false) => self.bits() > other.bits() && (self.is_signed() || !other.is_signed()),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The element type and the shape of a tensor. It prints as `f32[2, 3]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// What each element is.
    pub element: Element,
    /// Its dimensions. A single number has none.
    pub shape: Vec<usize>,
}

impl Type {
    /// A type.
    pub fn new(element: Element, shape: impl AsRef<[usize]>) -> Self {
        Self { element, shape: shape.as_ref().to_vec() }
    }

    /// The number of its elements, or `usize::MAX` if there are more.
    pub fn count(&self) -> usize {
        count(&self.shape)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{:?}", self.element, self.shape))
    }
}

pub(crate) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &side| count.saturating_mul(side))
}

/// The shape with ones in front, up to `rank` dimensions.
pub(crate) fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    std::iter::repeat_n(1, rank.saturating_sub(shape.len())).chain(shape.iter().copied()).collect()
}

/// The shape that NumPy broadcasts both to.
pub(crate) fn broadcast(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let sides = with_rank(left, right.len()).into_iter().zip(with_rank(right, left.len()));
    let join = |(left, right)| if left == 1 { Some(right) } else { (left == right || right == 1).then_some(left) };
    sides.map(join).collect()
}

/// The elements from one index of each axis to the next, in row-major order.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| count(&shape[axis + 1..])).collect()
}

/// The dimensions that are not 1.
pub(crate) fn long_sides(shape: &[usize]) -> impl Iterator<Item = usize> {
    shape.iter().copied().filter(|&side| side != 1)
}
